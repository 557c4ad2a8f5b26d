//! The CPU time to scan an event and find its rules: by the number of rules, against `quamina`,
//! and on shapes of rules and events that the reference workload lacks.

mod shapes;

use std::{hint::black_box, time::Duration};

use databus_rules::{Condition, GROUP, Index, RuleSet, Scanner, Scratch};
use databus_testkit::workload;
use quamina::Quamina;
use rustix::time::{ClockId, clock_gettime};
use serde_json::Value;

const SEED: u64 = 1;
const EVENTS: usize = 100_000;
/// `quamina` is given fewer, for it takes up to a hundred times as long.
const PEER_EVENTS: usize = 10_000;
const ROUNDS: usize = 7;

struct Matcher {
    index: Index<usize>,
    scanners: [Scanner; GROUP],
    scratch: Scratch,
}

fn main() {
    let events = Events::new(workload::events(SEED).take(EVENTS));
    let rules = workload::rules(SEED, 100_000);
    by_rule_count(&events, &rules);
    against_quamina(&rules);
    edits(&rules);
    other_shapes();
}

fn by_rule_count(events: &Events, rules: &[workload::Rule]) {
    println!(
        "{EVENTS} events of {} bytes; the least of {ROUNDS} rounds\n",
        events.mean_size()
    );
    let mut scanner = Scanner::default();
    let ignored = events
        .time(|event| assert!(serde_json::from_slice::<serde::de::IgnoredAny>(event).is_ok()));
    let scanned = events.time(|event| assert!(scanner.scan(event).is_ok()));
    println!("{:<32}{ignored:>9.0} ns", "serde_json, validating only");
    println!("{:<32}{scanned:>9.0} ns\n", "the scan alone");

    let filters = rules.iter().map(|rule| Value::from(&*rule.when));
    let patterns = rules.iter().map(|rule| rule.pattern.clone());
    for (spelling, conditions) in [
        ("filters", Vec::from_iter(filters)),
        ("patterns", patterns.collect()),
    ] {
        let mut fewest = None;
        for count in [100, 1_000, 100_000] {
            let (time, matches) = Matcher::new(&conditions[..count]).time(events);
            let ratio = time / *fewest.get_or_insert(time);
            let title = format!("{count} {spelling}");
            println!(
                "{title:<32}{time:>9.0} ns  {ratio:.2}x of 100  {matches:.2} matches an event"
            );
        }
    }
    println!();
}

/// Both get the same patterns, and must find the same matches before either is timed.
fn against_quamina(rules: &[workload::Rule]) {
    let events = Events::new(workload::events(SEED).take(PEER_EVENTS));
    for count in [100, 1_000] {
        let patterns: Vec<_> = rules[..count]
            .iter()
            .map(|rule| rule.pattern.clone())
            .collect();
        let mut ours = Matcher::new(&patterns);
        let mut peer = Quamina::new();
        for (number, pattern) in patterns.iter().enumerate() {
            peer.add_pattern(number, &pattern.to_string()).unwrap();
        }
        for event in events.iter() {
            let (mut found, mut expected) = (Vec::new(), peer.matches_for_event(event).unwrap());
            ours.find(&[event], |rule| found.push(rule));
            found.sort_unstable();
            expected.sort_unstable();
            assert_eq!(found, expected, "for {}", String::from_utf8_lossy(event));
        }
        let theirs = events.time(|event| drop(black_box(peer.matches_for_event(event))));
        let ratio = theirs / ours.time(&events).0;
        let title = format!("quamina, {count} patterns");
        println!("{title:<32}{theirs:>9.0} ns  {ratio:.2}x of ours, with the same matches");
    }
    println!();
}

/// The mean includes the merges that these edits cause.
fn edits(rules: &[workload::Rule]) {
    const EDITS: usize = 2_000;
    let parse = |rule: &workload::Rule| Condition::parse(&Value::from(&*rule.when)).unwrap();
    let mut set = RuleSet::default();
    let loading = cpu_time(|| {
        (0..)
            .zip(rules)
            .for_each(|(id, rule)| set.insert(id, parse(rule), ()));
        black_box(set.index());
    });
    let editing = cpu_time(|| {
        for (id, rule) in (0..).step_by(37).zip(rules.iter().rev().take(EDITS)) {
            set.insert(id, parse(rule), ());
            black_box(set.index());
        }
    });
    let (count, each) = (rules.len(), editing / EDITS as u32);
    println!("{count} filters: {loading:.0?} to parse and index, {each:.1?} for each edit\n");
}

fn other_shapes() {
    for shape in shapes::all() {
        let events = Events::new(shape.events.into_iter());
        let mut scanner = Scanner::default();
        let scanned = events.time(|event| assert!(scanner.scan(event).is_ok()));
        let mut matcher = None;
        let loading = cpu_time(|| matcher = Some(Matcher::new(&shape.conditions)));
        let (time, matches) = matcher.unwrap().time(&events);
        let (title, ratio) = (
            format!("{} {}", shape.conditions.len(), shape.name),
            time / scanned,
        );
        println!(
            "{title:<44}{time:>9.0} ns {ratio:>6.1} scans {matches:>8.2} matches  loaded in {loading:.0?}"
        );
    }
}

impl Matcher {
    fn new(conditions: &[Value]) -> Self {
        let mut set = RuleSet::default();
        for (number, condition) in conditions.iter().enumerate() {
            set.insert(number as u64, Condition::parse(condition).unwrap(), number);
        }
        Self {
            index: set.index(),
            scanners: Default::default(),
            scratch: Scratch::default(),
        }
    }

    fn find(&mut self, group: &[&[u8]], mut matched: impl FnMut(usize)) {
        let mut roots = [[None; 2]; GROUP];
        for ((root, scanner), event) in roots.iter_mut().zip(&mut self.scanners).zip(group) {
            root[0] = Some(scanner.scan(event).unwrap());
        }
        let roots = &roots[..group.len()];
        (self.index).matches_each(roots, &mut self.scratch, |_, &rule| matched(rule));
    }

    /// Nanoseconds and matches for each event. As in a router, a few are matched together.
    fn time(&mut self, events: &Events) -> (f64, f64) {
        let (all, mut matches) = (Vec::from_iter(events.iter()), 0);
        let time = events.time_round(|| {
            for group in all.chunks(self.index.group()) {
                self.find(group, |rule| {
                    black_box(rule);
                    matches += 1;
                });
            }
        });
        (time, f64::from(matches) / (ROUNDS * all.len()) as f64)
    }
}

/// Events back to back, as in a fetched batch.
struct Events {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Events {
    fn new(events: impl Iterator<Item = String>) -> Self {
        let mut bytes = Vec::new();
        let append = |event: String| {
            bytes.extend_from_slice(event.as_bytes());
            bytes.len()
        };
        let ends = events.map(append).collect();
        Self { bytes, ends }
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts
            .zip(&self.ends)
            .map(|(start, &end)| &self.bytes[start..end])
    }

    fn mean_size(&self) -> usize {
        self.bytes.len() / self.ends.len()
    }

    fn time(&self, mut work: impl FnMut(&[u8])) -> f64 {
        self.time_round(|| self.iter().for_each(&mut work))
    }

    /// Nanoseconds for each event, in the quickest round.
    fn time_round(&self, mut round: impl FnMut()) -> f64 {
        let rounds = (0..ROUNDS).map(|_| cpu_time(&mut round));
        rounds.min().unwrap().as_nanos() as f64 / self.ends.len() as f64
    }
}

fn cpu_time(work: impl FnOnce()) -> Duration {
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let start = now();
    work();
    now() - start
}
