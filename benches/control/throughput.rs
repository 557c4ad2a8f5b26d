//! A router works off the same backlog with ten edits a second, and without.
//!
//! The events wait in an open transaction, so that sending them is not counted. Each run starts
//! with a new router, whose index holds no traces of edits, and the two kinds take turns to go first.

use std::{
    process::Command,
    thread,
    time::{Duration, Instant},
};

use databus_testkit::{Databus, Method, Record, Sender, succeed, workload};

use crate::{Options, PARTITIONS, Rig, SEED, editor::next_edit, median};

const EDIT_INTERVAL: Duration = Duration::from_millis(100);
const POLL: Duration = Duration::from_millis(25);
/// The events repeat after this many.
const DISTINCT_EVENTS: usize = 50_000;

#[derive(Clone, Copy)]
struct Run {
    events_per_second: f64,
    /// The router's, in nanoseconds.
    cpu_per_event: f64,
    edits_per_second: f64,
}

pub fn compare(rig: &Rig, router: &mut Databus, options: &Options) {
    if options.runs == 0 {
        return;
    }
    let events: Vec<_> = workload::events(SEED).take(DISTINCT_EVENTS).collect();
    let sender = Sender::transactional(&rig.input);
    println!(
        "{:<8} {:>28} {:>28}",
        "", "events/s", "router's CPU ns/event"
    );
    println!(
        "{:<8}{}  edits/s",
        "",
        "     quiet   editing   change".repeat(2)
    );
    let mut run = |editing| {
        router.terminate();
        router.restart();
        let all = events.iter().cycle().take(options.events).zip(0..);
        sender.begin(all.map(|(event, n)| Record {
            partition: n % PARTITIONS,
            ..Record::new(event.as_str())
        }));
        rig.api.apply([rig.rule(0)]);
        // Or the brokers' earlier writes would go to disk in the middle of some runs.
        succeed(&mut Command::new("sync"), b"");
        work_off(rig, router, &sender, options.events, editing)
    };
    let mut pairs = Vec::new();
    for number in 1..=options.runs {
        let edits_first = number % 2 == 0;
        let mut pair = [edits_first, !edits_first].map(&mut run);
        pair.rotate_left(usize::from(edits_first));
        print(&format!("run {number}"), pair);
        pairs.push(pair);
    }
    let middle = |side: usize| {
        let of = |figure: fn(&Run) -> f64| median(pairs.iter().map(|pair| figure(&pair[side])));
        Run {
            events_per_second: of(|run| run.events_per_second),
            cpu_per_event: of(|run| run.cpu_per_event),
            edits_per_second: of(|run| run.edits_per_second),
        }
    };
    print("median", [0, 1].map(middle));
}

fn work_off(rig: &Rig, router: &Databus, sender: &Sender, events: usize, editing: bool) -> Run {
    let goal = events_read(router) + events;
    sender.commit();
    let (start, cpu, mut edits) = (Instant::now(), router.process.cpu_time(), 0);
    while events_read(router) < goal {
        if editing && start.elapsed() >= EDIT_INTERVAL * edits {
            rig.api.put(&next_edit(rig));
            edits += 1;
        } else {
            thread::sleep(POLL);
        }
    }
    let (seconds, cpu) = (
        start.elapsed().as_secs_f64(),
        router.process.cpu_time() - cpu,
    );
    Run {
        events_per_second: events as f64 / seconds,
        cpu_per_event: cpu.as_nanos() as f64 / events as f64,
        edits_per_second: f64::from(edits) / seconds,
    }
}

fn events_read(router: &Databus) -> usize {
    let metrics = router.http(Method::GET, "/metrics", "");
    let mut lines = metrics.lines();
    let line = lines.find(|line| line.starts_with("databus_events_read_total"));
    line.unwrap().rsplit_once(' ').unwrap().1.parse().unwrap()
}

fn print(name: &str, [quiet, editing]: [Run; 2]) {
    let cells = |before: f64, after: f64| {
        format!(
            "{before:>10.0}{after:>10.0}{:>+8.1}%",
            (after / before - 1.0) * 100.0
        )
    };
    println!(
        "{name:<8}{}{}{:>9.1}",
        cells(quiet.events_per_second, editing.events_per_second),
        cells(quiet.cpu_per_event, editing.cpu_per_event),
        editing.edits_per_second
    );
}
