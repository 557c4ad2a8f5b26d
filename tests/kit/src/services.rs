//! The services that `tests/services` runs, found through the variables that it prints.

use std::{fs, net::TcpListener, process::Command};

use tempfile::TempDir;

use crate::{Kafka, Process, process::succeed};

/// A cluster of one test's own, which it may kill.
pub struct PrivateBroker {
    process: Process,
    directory: TempDir,
}

impl PrivateBroker {
    pub fn start() -> Self {
        let directory = TempDir::new().unwrap();
        let process = Self::launch(&directory);
        Self { process, directory }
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
        self.process = Self::launch(&self.directory);
    }

    fn launch(directory: &TempDir) -> Process {
        let mut process = Process::spawn(script().arg("broker").arg(directory.path()));
        process.await_log("Kafka Server started");
        process
    }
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
