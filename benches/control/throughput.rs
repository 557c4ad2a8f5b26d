//! A router works off the same backlog with ten edits a second, and without.
//!
//! The events wait in an open transaction, so that sending them is not counted. Whole runs show
//! all that edits cost, and all of the machine's noise. A run in which edits start and stop by
//! turns has less noise, but its quiet turns still pay for the traces of edits in the index.

use std::{
    process::Command,
    thread,
    time::{Duration, Instant},
};

use databus_testkit::{Databus, Record, Sender, succeed, workload};

use crate::{Options, PARTITIONS, Rig, SEED, editor::next_edit};

const EDIT_INTERVAL: Duration = Duration::from_millis(100);
const EDITS_IN_A_TURN: u32 = 3;
/// The events repeat after this many.
const DISTINCT_EVENTS: usize = 50_000;

/// Whether the turn with this number has edits.
type Schedule = fn(usize) -> bool;

#[derive(Clone, Copy)]
struct Turn {
    is_editing: bool,
    events: f64,
    seconds: f64,
    /// The router's.
    cpu_nanos: f64,
}

pub fn compare(rig: &Rig, router: &mut Databus, options: &Options) {
    let events: Vec<_> = workload::events(SEED).take(DISTINCT_EVENTS).collect();
    let mut run = |schedule: Schedule| {
        // A new router's index holds no traces of edits, and new topics keep the disk from filling.
        router.terminate();
        rig.renew_topics();
        router.restart();
        let sender = Sender::transactional(&rig.input);
        let all = events.iter().cycle().take(options.events).zip(0..);
        sender.begin(all.map(|(event, n)| Record {
            partition: n % PARTITIONS,
            ..Record::new(event.as_str())
        }));
        rig.api.apply([rig.rule(0)]);
        // Or the brokers' earlier writes would go to disk in the middle of some runs.
        succeed(&mut Command::new("sync"), b"");
        sender.commit();
        work_off(rig, router, options.events, schedule)
    };
    let titles = "     quiet   editing   change".repeat(2);
    println!("{:>41} {:>28}\n{titles:>70}", "events/s", "CPU ns/event");
    let (mut whole, mut mixed) = (Vec::new(), Vec::new());
    for number in 0..options.runs {
        let mut schedules: [Schedule; 2] = [|_| false, |_| true];
        schedules.rotate_left(number % 2);
        let pair = schedules.map(&mut run).concat();
        print("whole runs", &pair);
        whole.extend(pair);
        let turns = run([|turn| turn % 2 == 0, |turn| turn % 2 == 1][number % 2]);
        print("by turns", &turns);
        mixed.extend(turns);
    }
    print("all whole", &whole);
    print("all by turns", &mixed);
}

/// Leaves out the first turn and the last, in which the router is not busy throughout.
fn work_off(rig: &Rig, router: &Databus, events: usize, schedule: Schedule) -> Vec<Turn> {
    let reading = || {
        (
            router.metric("events_read"),
            Instant::now(),
            router.process.cpu_time(),
        )
    };
    let (mut turns, mut before) = (Vec::new(), reading());
    while before.0 < events {
        let is_editing = schedule(turns.len());
        for edit in 1..=EDITS_IN_A_TURN {
            if is_editing {
                rig.api.put(&next_edit(rig));
            }
            thread::sleep((EDIT_INTERVAL * edit).saturating_sub(before.1.elapsed()));
        }
        let now = reading();
        if now.0 > 0 {
            turns.push(Turn {
                is_editing,
                events: (now.0 - before.0) as f64,
                seconds: (now.1 - before.1).as_secs_f64(),
                cpu_nanos: (now.2 - before.2).as_nanos() as f64,
            });
        }
        before = now;
    }
    assert!(turns.len() >= 4, "a run is too short: raise --events");
    turns[1..turns.len() - 1].to_vec()
}

fn print(name: &str, turns: &[Turn]) {
    let cells = |figure: fn(&Turn) -> f64, per: fn(&Turn) -> f64| {
        let [quiet, editing] = [false, true].map(|is_editing| {
            let own = || turns.iter().filter(|turn| turn.is_editing == is_editing);
            own().map(figure).sum::<f64>() / own().map(per).sum::<f64>()
        });
        let change = (editing / quiet - 1.0) * 100.0;
        format!("{quiet:>10.0}{editing:>10.0}{change:>+8.1}%")
    };
    let rate = cells(|turn| turn.events, |turn| turn.seconds);
    let cost = cells(|turn| turn.cpu_nanos, |turn| turn.events);
    println!("{name:<12}{rate}{cost}");
}
