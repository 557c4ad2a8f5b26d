//! The servers of `tests/endpoints/serve`, started when a test needs one.

use std::{
    net::TcpStream,
    process::Command,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use reqwest::{Method, blocking};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::{PATIENCE, Process, free_address, run, sql, succeed, wait_until};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ServerKind {
    Postgres,
    Clickhouse,
    Chdb,
    Starrocks,
    Opensearch,
    Webhook,
}

/// Its login is `default`, with the password `secret`.
pub struct Server {
    pub kind: ServerKind,
    pub address: String,
    /// ClickHouse's, for its own client.
    pub second_port: String,
    process: Process,
    http: blocking::Client,
    _directory: TempDir,
}

impl Server {
    /// Tests that run at the same time share one, which ends with the last of them.
    pub fn shared(kind: ServerKind) -> Arc<Self> {
        static RUNNING: [Mutex<Weak<Server>>; 6] = [const { Mutex::new(Weak::new()) }; 6];
        let running = RUNNING[kind as usize].lock();
        let mut running = running.unwrap_or_else(PoisonError::into_inner);
        let server = running.upgrade();
        let server = server.unwrap_or_else(|| Arc::new(Self::start(kind)));
        *running = Arc::downgrade(&server);
        server
    }

    /// Runs a statement, and returns what it prints.
    #[track_caller]
    pub fn sql(&self, statement: &str) -> String {
        match self.kind {
            ServerKind::Postgres => sql(&self.postgres_url(), statement),
            ServerKind::Starrocks => self.http(Method::POST, "sql", statement),
            _ => self.http(Method::POST, "", statement),
        }
    }

    /// Sends a request that must succeed, and returns the body of the answer.
    #[track_caller]
    pub fn http(&self, method: Method, path: &str, body: impl ToString) -> String {
        let url = format!("http://{}/{path}", self.address);
        let request = self.http.request(method, url).body(body.to_string());
        let request = request.header("content-type", "application/json");
        let answer = request.basic_auth("default", Some("secret")).send();
        let answer = answer.unwrap();
        let (status, body) = (answer.status(), answer.text().unwrap());
        assert!(status.is_success(), "{path}: {status}: {body}");
        body
    }

    pub fn postgres_url(&self) -> String {
        format!("postgres://default:secret@{}/postgres", self.address)
    }

    fn start(kind: ServerKind) -> Self {
        let script = || {
            let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../endpoints/serve");
            let mut script = Command::new(path);
            script.arg(format!("{kind:?}").to_lowercase());
            script
        };
        succeed(&mut script(), b"");
        let (directory, addresses) = (TempDir::new().unwrap(), [(); 2].map(|()| free_address()));
        let ports = (addresses.each_ref()).map(|address| address.split_once(':').unwrap().1);
        let http = blocking::Client::builder().timeout(PATIENCE);
        let mut server = Self {
            kind,
            address: addresses[0].clone(),
            second_port: ports[1].to_owned(),
            process: Process::spawn(script().arg(directory.path()).args(ports)),
            http: http.pool_max_idle_per_host(0).build().unwrap(),
            _directory: directory,
        };
        wait_until(|| {
            assert!(server.process.is_running(), "{kind:?} ended at once");
            server.is_ready()
        });
        server
    }

    fn is_ready(&self) -> bool {
        match self.kind {
            ServerKind::Postgres => {
                let mut ask = Command::new("pg_isready");
                run(ask.args(["--dbname", &self.postgres_url()]), b"")
                    .status
                    .success()
            }
            ServerKind::Opensearch => {
                let url = format!(
                    "http://{}/_cluster/health?wait_for_status=yellow",
                    self.address
                );
                self.http
                    .get(url)
                    .send()
                    .is_ok_and(|it| it.status().is_success())
            }
            _ => TcpStream::connect(&self.address).is_ok(),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Killed, PostgreSQL would leave its shared memory behind.
        if self.kind == ServerKind::Postgres && self.process.is_running() {
            self.process.signal(Signal::QUIT);
            self.process.await_exit();
        }
    }
}
