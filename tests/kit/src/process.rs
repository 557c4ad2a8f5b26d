//! Child processes that end with their test, and show their log if it fails.

use std::{
    fs::{self, File},
    io::{Seek, Write},
    process::{Child, Command, ExitStatus, Output, Stdio},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use crate::{eventually, wait_until};

const LINES_SHOWN: usize = 60;

pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let appender = || File::options().append(true).open(log.path()).unwrap();
        command.stdin(Stdio::null()).stdout(appender());
        let child = command.stderr(appender()).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        Self { child, log }
    }

    /// Its standard output and error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn await_log(&mut self, text: &str) {
        wait_until(|| {
            let running = self.is_running();
            let found = self.log().contains(text);
            assert!(found || running, "it ended without saying {text:?}");
            found
        });
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn await_exit(&mut self) -> ExitStatus {
        eventually(|| self.child.try_wait().unwrap(), Option::is_some).unwrap()
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// User and system time, over all its threads.
    pub fn cpu_time(&self) -> Duration {
        const TICK: Duration = Duration::from_millis(10);
        let stat = self.proc_file("stat");
        let after_name = stat.rsplit_once(')').unwrap().1;
        let times = after_name.split_whitespace().skip(11).take(2);
        times.map(|ticks| TICK * ticks.parse().unwrap()).sum()
    }

    /// The most memory that it has had resident, in MiB.
    pub fn peak_memory(&self) -> u64 {
        self.peak_memory_while_running().expect("it has ended")
    }

    pub fn peak_memory_while_running(&self) -> Option<u64> {
        let status = self.proc_file("status");
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))?;
        let kibibytes = line.trim_end_matches("kB").trim();
        Some(kibibytes.parse::<u64>().unwrap() / 1024)
    }

    /// The processes that it has started, and that have not ended.
    pub fn children(&self) -> Vec<Pid> {
        let child = |entry: fs::DirEntry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let status = fs::read_to_string(entry.path().join("status")).ok()?;
            let is_ours = status.contains(&format!("\nPPid:\t{}\n", self.child.id()));
            (is_ours && !status.contains("(zombie)")).then_some(pid)
        };
        let processes = fs::read_dir("/proc").unwrap().flatten();
        processes.filter_map(child).collect()
    }

    fn proc_file(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.child.id())).unwrap()
    }
}

impl AsRef<Self> for Process {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let last = &lines[lines.len().saturating_sub(LINES_SHOWN)..];
            eprintln!("--- process {} ---\n{}", self.child.id(), last.join("\n"));
        }
    }
}

/// Runs a command to its end, with `input` as its standard input.
pub fn run(command: &mut Command, input: &[u8]) -> Output {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).unwrap();
    file.rewind().unwrap();
    let output = command.stdin(file).output();
    output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"))
}

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
pub fn succeed(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let output = run(command, input);
    assert!(
        output.status.success(),
        "{:?} failed:\n{}{}",
        command.get_args().collect::<Vec<_>>(),
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    output.stdout
}
