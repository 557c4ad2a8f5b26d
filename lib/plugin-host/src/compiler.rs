//! Compiles plugins in a child process, since a compiler can be made to hang or exhaust memory.
//!
//! The child reads its limits and the WASM from standard input. It writes machine code to
//! standard output, or a refusal to standard error.

use std::{
    ffi::OsString,
    fs,
    io::{self, Read, Write},
    os::unix::process::ExitStatusExt,
    process::{self, Command, Output, Stdio},
    thread,
    time::{Duration, Instant},
};

use databus_model::Name;
use parking_lot::{Condvar, Mutex};
use rustix::process::{Resource, Rlimit, Signal, getppid, getrlimit, setrlimit};

use crate::{Limits, Refusal, admission, host::new_engine, limits::MIB};

const MAX_CHILDREN: usize = 4;
/// So that one team's slow uploads leave room for the others'.
const MAX_CHILDREN_OF_A_TEAM: usize = 2;
/// Routing comes first on a busy machine.
const NICENESS: i32 = 5;
/// A child that is stuck without using the CPU ends after this many times its CPU limit.
const WALL_TIME_FACTOR: u64 = 10;
const WATCH_INTERVAL: Duration = Duration::from_millis(20);

const EXIT_REFUSED: i32 = 65;
const EXIT_STUCK: i32 = 66;
const EXIT_OVER_MEMORY: i32 = 67;

pub struct Compiler {
    program: OsString,
    arguments: Vec<OsString>,
    /// The team that each child works for.
    children: Mutex<Vec<Option<Name>>>,
    child_ended: Condvar,
}

impl Compiler {
    pub fn new(command: &Command) -> Self {
        Self {
            program: command.get_program().to_owned(),
            arguments: command.get_args().map(ToOwned::to_owned).collect(),
            children: Mutex::default(),
            child_ended: Condvar::new(),
        }
    }

    pub fn precompile(
        &self,
        team: Option<&Name>,
        wasm: &[u8],
        limits: &Limits,
    ) -> Result<Vec<u8>, Refusal> {
        let mut children = self.children.lock();
        let is_ours = |child: &Option<Name>| child.as_ref() == team;
        self.child_ended.wait_while(&mut children, |children| {
            let ours = children.iter().filter(|child| is_ours(child)).count();
            children.len() == MAX_CHILDREN || ours == MAX_CHILDREN_OF_A_TEAM
        });
        children.push(team.cloned());
        drop(children);
        let output = self.run_child(wasm, limits);
        (self.children.lock().extract_if(.., |child| is_ours(child))).next();
        self.child_ended.notify_all();

        let unavailable = |cause: String| {
            let program = self.program.display();
            Refusal::Unavailable(format!(
                "cannot run {program} to compile the plugin: {cause}"
            ))
        };
        let output = output.map_err(|error| unavailable(error.to_string()))?;
        let said = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        let too_costly = |limit: String| {
            let advice = "make it smaller, or split its largest functions";
            Refusal::Code(format!(
                "compiling the plugin took more than {limit}: {advice}"
            ))
        };
        let signal = output.status.signal().and_then(Signal::from_named_raw);
        match (output.status.code(), signal) {
            (Some(0), _) => Ok(output.stdout),
            (Some(EXIT_REFUSED), _) => Err(Refusal::Code(said)),
            (Some(EXIT_STUCK), _) | (_, Some(Signal::XCPU)) => {
                Err(too_costly(format!("{:?}", limits.compile_time)))
            }
            (Some(EXIT_OVER_MEMORY), _) => {
                let limit = limits.compile_memory_bytes / MIB;
                Err(too_costly(format!("{limit} MiB of memory")))
            }
            _ => Err(unavailable(format!("{} {said}", output.status))),
        }
    }

    fn run_child(&self, wasm: &[u8], limits: &Limits) -> io::Result<Output> {
        let mut child = Command::new(&self.program)
            .args(&self.arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            let seconds = limits.compile_time.as_secs().to_le_bytes();
            let bytes = (limits.compile_memory_bytes as u64).to_le_bytes();
            // A child that stops reading has ended, and its status says why.
            let _ = ([&seconds, &bytes, wasm].iter()).try_for_each(|part| stdin.write_all(part));
        }
        child.wait_with_output()
    }
}

/// The whole life of the child that [`Options::compiler`](crate::Options::compiler) starts.
pub fn run_compiler() -> io::Result<()> {
    let mut stdin = io::stdin().lock();
    let mut number = || {
        let mut bytes = [0; 8];
        (stdin.read_exact(&mut bytes)).map(|()| u64::from_le_bytes(bytes))
    };
    let (seconds, bytes) = (number()?, number()?);
    lower_limit(Resource::Core, 0)?;
    lower_limit(Resource::Cpu, seconds)?;
    rustix::process::nice(NICENESS)?;
    let wall_time = Duration::from_secs(seconds.saturating_mul(WALL_TIME_FACTOR));
    thread::spawn(move || process::exit(watch(wall_time, bytes)));

    let mut wasm = Vec::new();
    stdin.read_to_end(&mut wasm)?;
    match admission::precompile(&new_engine()?, &wasm) {
        Ok(compiled) => {
            let mut stdout = io::stdout().lock();
            stdout.write_all(&compiled)?;
            stdout.flush()
        }
        Err(refusal) => {
            eprintln!("{refusal}");
            process::exit(EXIT_REFUSED)
        }
    }
}

/// Returns the exit code once a limit is passed or the parent has gone.
/// Memory is watched, not capped with an rlimit, which would count the gigabytes that the allocator
/// reserves and never touches.
fn watch(wall_time: Duration, memory_bytes: u64) -> i32 {
    let (start, parent) = (Instant::now(), getppid());
    while start.elapsed() < wall_time && getppid() == parent {
        if resident_bytes().is_some_and(|resident| resident > memory_bytes) {
            return EXIT_OVER_MEMORY;
        }
        thread::sleep(WATCH_INTERVAL);
    }
    EXIT_STUCK
}

fn resident_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.split_once("VmRSS:")?.1.split_whitespace().next()?;
    Some(kib.parse::<u64>().ok()? * 1024)
}

fn lower_limit(resource: Resource, limit: u64) -> io::Result<()> {
    let Rlimit { current, maximum } = getrlimit(resource);
    let current = Some(limit.min(current.unwrap_or(u64::MAX)));
    Ok(setrlimit(resource, Rlimit { current, maximum })?)
}
