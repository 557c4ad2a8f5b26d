//! The binary under test: a running server, and the ways in which users talk to it.

use std::{
    env, fs,
    ops::Deref,
    path::PathBuf,
    process::{Command, Output},
    sync::LazyLock,
};

use reqwest::{Method, StatusCode, blocking};
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Document, Process, TEAM, free_address, postgres_url, run, succeed, wait_until};

pub const TOKEN: &str = "the-operator-token-of-the-tests";

pub struct Databus {
    pub process: Process,
    pub client: Client,
    command: Command,
    _sqlite: Option<TempDir>,
}

#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub token: String,
}

/// `databus ARGUMENTS`, with a cache that the tests share among themselves.
pub fn command(arguments: &[&str]) -> Command {
    let binary = env::var_os("CARGO_BIN_EXE_databus").expect("run this through cargo");
    let binary = PathBuf::from(binary);
    let mut command = Command::new(&binary);
    command.env("XDG_CACHE_HOME", binary.with_file_name("test-cache"));
    command.env("DATABUS_ADMIN_TOKEN", TOKEN).args(arguments);
    command
}

impl Databus {
    /// `databus serve` on a new SQLite database, with the team and these documents applied.
    #[track_caller]
    pub fn running(documents: impl IntoIterator<Item = Document>) -> Self {
        let databus = Self::serve();
        databus.apply([Document::team()].into_iter().chain(documents));
        databus
    }

    /// `databus serve` on a new SQLite database.
    pub fn serve() -> Self {
        let directory = TempDir::new().unwrap();
        let database = format!("sqlite://{}/databus.db", directory.path().display());
        let mut databus = Self::start("serve", &database);
        databus._sqlite = Some(directory);
        databus
    }

    /// An API server and a router on a new PostgreSQL database, with the team and these documents.
    #[track_caller]
    pub fn apart(documents: impl IntoIterator<Item = Document>) -> [Self; 2] {
        let database = postgres_url();
        let [api, router] = ["api", "router"].map(|role| Self::start(role, &database));
        api.apply([Document::team()].into_iter().chain(documents));
        [api, router]
    }

    /// `role` is `serve`, `router` or `api`.
    pub fn start(role: &str, database: &str) -> Self {
        Self::launch(command(&[role, "--database", database]))
    }

    /// Runs a server's command on a free port, and waits until it answers.
    pub fn launch(mut command: Command) -> Self {
        let address = free_address();
        command.args(["--listen", &address]);
        let mut databus = Self {
            process: Process::spawn(&mut command),
            client: Client {
                url: format!("http://{address}"),
                token: TOKEN.to_owned(),
            },
            command,
            _sqlite: None,
        };
        databus.await_health();
        databus
    }

    /// Sends SIGTERM, and expects a clean exit.
    #[track_caller]
    pub fn terminate(&mut self) {
        self.process.signal(Signal::TERM);
        let status = self.process.await_exit();
        assert!(status.success(), "SIGTERM ended it with {status}");
    }

    /// Starts it again. If it still runs, it gets SIGKILL first.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = Process::spawn(&mut self.command);
        self.await_health();
    }

    fn await_health(&mut self) {
        wait_until(|| {
            assert!(self.process.is_running(), "it ended at once");
            let answer = self.client.request(Method::GET, "/healthz").send();
            answer.is_ok_and(|answer| answer.status().is_success())
        });
    }
}

impl AsRef<Process> for Databus {
    fn as_ref(&self) -> &Process {
        &self.process
    }
}

impl Deref for Databus {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Client {
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = command(arguments);
        command.env("DATABUS_URL", &self.url);
        command.env("DATABUS_TOKEN", &self.token);
        command
    }

    /// Runs a command that must succeed, and returns what it printed.
    #[track_caller]
    pub fn cli(&self, arguments: &[&str]) -> String {
        String::from_utf8(succeed(&mut self.command(arguments), b"")).unwrap()
    }

    /// The same with `-o json`.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        let text = self.cli(&[arguments, &["-o", "json"]].concat());
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error} in {text}"))
    }

    /// Runs a command that must fail, and returns its message.
    #[track_caller]
    pub fn refusal(&self, arguments: &[&str]) -> String {
        let output = run(&mut self.command(arguments), b"");
        assert!(!output.status.success(), "{}", printed(&output));
        printed(&output)
    }

    /// Returns, with what `apply` said, once every router runs the documents.
    #[track_caller]
    pub fn apply(&self, documents: impl IntoIterator<Item = Document>) -> String {
        self.apply_with(documents, &["--wait", "--timeout", "120s"])
    }

    #[track_caller]
    pub fn apply_with(
        &self,
        documents: impl IntoIterator<Item = Document>,
        options: &[&str],
    ) -> String {
        let output = self.try_apply(documents, options);
        assert!(output.status.success(), "{}", printed(&output));
        printed(&output)
    }

    pub fn try_apply(
        &self,
        documents: impl IntoIterator<Item = Document>,
        options: &[&str],
    ) -> Output {
        let text = serde_json::to_vec(&Vec::from_iter(documents)).unwrap();
        run(self.command(&["apply", "-f", "-"]).args(options), &text)
    }

    pub fn request(&self, method: Method, path: &str) -> blocking::RequestBuilder {
        static HTTP: LazyLock<blocking::Client> = LazyLock::new(|| {
            let builder = blocking::Client::builder().timeout(crate::PATIENCE);
            builder.pool_max_idle_per_host(0).build().unwrap()
        });
        let request = HTTP.request(method, format!("{}{path}", self.url));
        request.bearer_auth(&self.token)
    }

    /// Sends a request that must succeed, and returns the body of the answer.
    #[track_caller]
    pub fn http(&self, method: Method, path: &str, body: impl Into<Vec<u8>>) -> String {
        let request = self.request(method, path).body(body.into());
        let answer = request.send().unwrap();
        let (status, body) = (answer.status(), answer.text().unwrap());
        assert!(status.is_success(), "{path}: {status}: {body}");
        body
    }

    /// Stores one document over HTTP, at the address that its kind and name give it.
    #[track_caller]
    pub fn put(&self, document: &Document) {
        self.http(Method::PUT, &document.path(), document.0.to_string());
    }

    /// Uploads a fixture, `probe` or `probe-upgraded`, as the next version of the plugin `probe`.
    #[track_caller]
    pub fn upload_probe(&self, fixture: &str) {
        let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/../plugins/fixtures");
        let code = fs::read(format!("{fixtures}/{fixture}.wasm")).unwrap();
        self.http(
            Method::PUT,
            &format!("/api/v1/teams/{TEAM}/plugins/probe"),
            code,
        );
    }

    #[track_caller]
    pub fn pause(&self, rule: &str) {
        self.cli(&["pause", &format!("{TEAM}/{rule}"), "--wait"]);
    }

    #[track_caller]
    pub fn resume(&self, rule: &str) {
        self.cli(&["resume", &format!("{TEAM}/{rule}"), "--wait"]);
    }

    /// With a new token of the team's, in the role `viewer` or `editor`.
    #[track_caller]
    pub fn as_team(&self, team: &str, role: &str) -> Self {
        let token = self.cli(&["token", "create", team, "--role", role]);
        Self {
            url: self.url.clone(),
            token: token.trim().to_owned(),
        }
    }

    /// The counter `databus_NAME_total`, over all its series.
    pub fn metric(&self, name: &str) -> usize {
        let (text, name) = (
            self.http(Method::GET, "/metrics", ""),
            format!("databus_{name}_total"),
        );
        let series = text.lines().filter(|line| line.starts_with(&name));
        let count = |line: &str| line.rsplit_once(' ').unwrap().1.parse::<usize>().unwrap();
        series.map(count).sum()
    }

    pub fn is_ready(&self) -> bool {
        self.request(Method::GET, "/readyz")
            .send()
            .unwrap()
            .status()
            == StatusCode::OK
    }
}

/// A command's standard output and error.
pub fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}
