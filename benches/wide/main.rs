//! Databus on inputs unlike the reference workload, each at one size and at ten times that.

mod backlog;
mod cases;
mod commands;

use std::{fs, path::PathBuf, time::Duration};

use clap::Parser;

#[derive(Parser)]
struct Options {
    /// Run only the cases whose name holds one of these
    names: Vec<String>,
    /// A JSON Lines file, to route as one more case
    #[arg(long)]
    input: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// What one run took of the router, or of a command.
pub struct Cost {
    /// How much was done: events, deliveries or rules.
    units: usize,
    cpu: Duration,
    elapsed: Duration,
    /// The most that was resident, in MiB.
    memory: u64,
}

pub struct Case {
    name: &'static str,
    unit: &'static str,
    sizes: [usize; 2],
    run: Box<dyn Fn(usize) -> Cost>,
}

fn main() {
    let options = Options::parse();
    let file = options.input.map(|path| fs::read_to_string(path).unwrap());
    let wanted = |case: &Case| {
        let mut names = options.names.iter();
        options.names.is_empty() || names.any(|name| case.name.contains(name))
    };
    println!("| Case | Size | CPU µs | For each | A second | Cores | Peak MiB |");
    println!("| --- | ---: | ---: | --- | ---: | ---: | ---: |");
    let all = cases::all(file).into_iter().chain(commands::all());
    for case in all.filter(wanted) {
        let costs = case.sizes.map(&case.run);
        let pair = |figure: fn(&Cost) -> String| costs.each_ref().map(figure).join(" / ");
        let [small, large] = case.sizes;
        println!(
            "| {} | {small} / {large} | {} | {} | {} | {} | {} |",
            case.name,
            pair(|cost| format!("{:.2}", cost.cpu.as_secs_f64() * 1e6 / cost.units as f64)),
            case.unit,
            pair(|cost| format!("{:.0}", cost.units as f64 / cost.elapsed.as_secs_f64())),
            pair(|cost| format!("{:.3}", cost.cpu.div_duration_f64(cost.elapsed))),
            pair(|cost| cost.memory.to_string()),
        );
    }
}

impl Case {
    /// Runs at a tenth of the size, and then at the size.
    fn new(
        name: &'static str,
        size: usize,
        unit: &'static str,
        run: impl Fn(usize) -> Cost + 'static,
    ) -> Self {
        Self {
            name,
            unit,
            sizes: [size / 10, size],
            run: Box::new(run),
        }
    }
}

impl Cost {
    /// What `work` costs a running process.
    fn of(process: &databus_testkit::Process, units: usize, work: impl FnOnce()) -> Self {
        let (start, cpu) = (std::time::Instant::now(), process.cpu_time());
        work();
        Self {
            units,
            cpu: process.cpu_time() - cpu,
            elapsed: start.elapsed(),
            memory: process.peak_memory(),
        }
    }
}
