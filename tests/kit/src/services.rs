//! The services that `tests/services` runs, found through the variables that it prints.

use std::{fs, net::TcpListener, path::Path, process::Command};

use tempfile::TempDir;

use crate::{Kafka, Process, Signal, process::succeed};

/// A cluster of one test's own, which it may kill.
pub struct PrivateBroker {
    process: Process,
    directory: TempDir,
}

impl PrivateBroker {
    pub fn start() -> Self {
        Self::of_kind("plain")
    }

    /// With listeners for TLS beside its plain one. `tests/services` describes them.
    pub fn with_tls() -> Self {
        Self::of_kind("tls")
    }

    /// The path of one of its files, such as `ca.pem`.
    pub fn file(&self, name: &str) -> String {
        self.directory.path().join(name).display().to_string()
    }

    /// The address of the listener `sasl` or `mutual`.
    pub fn listener(&self, name: &str) -> String {
        let address = fs::read_to_string(self.file(&format!("{name}-brokers")));
        address.unwrap().trim().to_owned()
    }

    pub fn kafka(&self) -> Kafka {
        let brokers = fs::read_to_string(self.directory.path().join("brokers"));
        Kafka::at(brokers.unwrap().trim())
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Comes back at the same address, with the same data.
    pub fn restart(&mut self) {
        self.kill();
        self.process = Self::launch(&self.directory, "as-before");
    }

    fn of_kind(kind: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let process = Self::launch(&directory, kind);
        Self { process, directory }
    }

    fn launch(directory: &TempDir, kind: &str) -> Process {
        let mut process = Process::spawn(script().arg("broker").arg(directory.path()).arg(kind));
        process.await_log("Kafka Server started");
        process
    }
}

/// A PostgreSQL server of one test's own, which takes only TLS.
pub struct TlsPostgres {
    process: Process,
    directory: TempDir,
}

impl TlsPostgres {
    pub fn start() -> Self {
        let directory = TempDir::new().unwrap();
        let mut process = Process::spawn(script().arg("postgres").arg(directory.path()));
        process.await_log("ready to accept connections");
        Self { process, directory }
    }

    /// Without a query.
    pub fn url(&self) -> String {
        let port = fs::read_to_string(self.directory.path().join("postgres/port"));
        format!("postgres://databus@127.0.0.1:{}/postgres", port.unwrap())
    }

    pub fn ca(&self) -> String {
        format!("{}/postgres/ca.pem", self.directory.path().display())
    }
}

impl Drop for TlsPostgres {
    fn drop(&mut self) {
        self.process.signal(Signal::QUIT);
        self.process.await_exit();
    }
}

/// Fills a folder with `NAME.pem` and `NAME.key` for a new `ca`, and its `server` and `client`.
pub fn certify(folder: &Path) {
    succeed(script().arg("certificates").arg(folder), b"");
}

/// The URL of a new, empty PostgreSQL database.
pub fn postgres_url() -> String {
    let server = address("DATABUS_TEST_POSTGRES");
    let name = unique("test");
    sql(
        &format!("{server}/postgres"),
        &format!("CREATE DATABASE \"{name}\""),
    );
    format!("{server}/{name}")
}

/// Runs a statement, and returns a line for each row.
pub fn sql(database: &str, statement: &str) -> String {
    let mut psql = Command::new("psql");
    psql.args(["--no-psqlrc", "--tuples-only", "--no-align", database]);
    String::from_utf8(succeed(psql.args(["--command", statement]), b"")).unwrap()
}

/// Runs one of Kafka's Java tools, such as `AclCommand`, and returns what it printed.
pub fn kafka_tool(class: &str, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let class = format!("org.apache.kafka.tools.{class}");
    succeed(script().args(["tool", &class]).args(arguments), input)
}

/// A name that no other test, in this run or an earlier one, has used.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:010x}", fastrand::u64(..1 << 40))
}

/// A loopback address to listen on. Its port is below those of outgoing connections.
pub fn free_address() -> String {
    let candidates =
        std::iter::repeat_with(|| format!("127.0.0.1:{}", fastrand::u16(10_000..32_000)));
    let mut free = candidates.filter(|address| TcpListener::bind(address).is_ok());
    free.next().unwrap()
}

pub(crate) fn address(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| {
        panic!("{variable} is not set: use tests/run, or eval \"$(tests/services start)\"")
    })
}

fn script() -> Command {
    Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../services"))
}
