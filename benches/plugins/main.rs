//! The CPU time that plugins take: a filter against validating the event and against Extism,
//! `reshape` against native `serde_json`, and every built-in on small and on large events.

#[path = "../../cli/allocator.rs"]
mod allocator;
mod extism;
#[path = "../routes.rs"]
mod routes;

use std::{fs, hint::black_box, time::Duration};

use databus_model::{Event, PartitionId};
use databus_plugin_host::{BUILTINS, Code, Host, Input, Instance, Options, Verdict, join_fields};
use databus_rules::{Path, Scanner};
use databus_testkit::workload;
use rustix::time::{ClockId, clock_gettime};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::routes::{Routed, compile, events};

const SEED: u64 = 1;
const SMALL_EVENTS: usize = 20_000;
const LARGE_EVENTS: usize = 50;
const LARGE_BYTES: usize = 100_000;
const ROUNDS: usize = 9;
const INSTANCES: usize = 200;

fn main() {
    let host = Host::new(Options::default()).unwrap();
    let small: Vec<_> = workload::events(SEED).take(SMALL_EVENTS).collect();
    let large: Vec<_> = small[..LARGE_EVENTS]
        .iter()
        .map(|e| enlarged(e, &small))
        .collect();
    let partition = PartitionId::default();
    let [small, large] = [&small, &large].map(|values| events(&partition, values));
    let [small_size, large_size] = [&small, &large]
        .map(|events| events.iter().map(|event| value(event).len()).sum::<usize>() / events.len());
    println!("events of {small_size} and {large_size} bytes; the least of {ROUNDS} rounds\n");

    for name in BUILTINS {
        let time = cpu_time(|| drop(builtin(&host, name)));
        println!("compiling {name:<12}{time:>8.1?}");
    }
    every_builtin(&host, &small, &large);
    filter(&host, &small);
    reshape(&host, "small", &small);
    reshape(&host, "large", &large);
}

fn filter(host: &Host, events: &[Event]) {
    let allowing = |values: &[&str]| json!({"field": "$.device.os", "allow": values});
    let (some, all) = (["ios", "android"], ["ios", "android", "windows"]);
    let mut ours = Calls::new(&builtin(host, "allowlist"), &allowing(&some), events);
    let mut peer = extism::Filter::allowing(&some);
    let fields: Vec<_> = ours
        .fields
        .iter()
        .map(|it| it.as_bytes().to_vec())
        .collect();
    let kept = ours.verdicts().map(|verdict| verdict == Verdict::Keep);
    assert!(kept.eq(fields.iter().map(|field| peer.keeps(field))));

    // This step keeps every event, so that both rules make the same deliveries.
    let step = json!({"plugin": "builtin/allowlist", "config": allowing(&all)});
    // The condition holds for every event, but makes the pipeline scan each.
    let [mut bare, mut filtered] =
        [&[], &[step][..]].map(|steps| Routed::new(compile(host, &["$.ts > 0"], steps)));
    let validate = |event| serde_json::from_slice::<IgnoredAny>(value(event)).is_ok();
    let [validating, without, with, call, peer_call] = race(
        events.len(),
        [
            &mut || assert!(events.iter().all(validate)),
            &mut || assert_eq!(bare.run(events), events.len()),
            &mut || assert_eq!(filtered.run(events), events.len()),
            &mut || ours.run(),
            &mut || {
                fields
                    .iter()
                    .for_each(|field| _ = black_box(peer.keeps(field)))
            },
        ],
    );
    let added = with - without;
    println!("validating with serde_json        {validating:>9.0} ns");
    println!(
        "what a filter step adds to a rule {added:>9.0} ns  {:.2}x of validating",
        added / validating
    );
    println!("the filter's call alone           {call:>9.0} ns");
    println!(
        "the same call under Extism        {peer_call:>9.0} ns  {:.1}x of ours\n",
        peer_call / call
    );
}

fn reshape_config() -> Value {
    json!({
        "remove": ["$.device.agent"],
        "rename": {"$.user.id": "$.user_id"},
        "cast": {"$.user_id": "string"},
        "set": {"$.env": "prod"},
    })
}

fn reshape_natively(json: &[u8]) -> Vec<u8> {
    let mut tree: Value = serde_json::from_slice(json).unwrap();
    tree["device"]
        .as_object_mut()
        .unwrap()
        .shift_remove("agent");
    let id = tree["user"].as_object_mut().unwrap().shift_remove("id");
    tree["user_id"] = id.unwrap().to_string().into();
    tree["env"] = "prod".into();
    let mut printed = Vec::with_capacity(json.len() + 64);
    serde_json::to_writer(&mut printed, &tree).unwrap();
    printed
}

fn reshape(host: &Host, size: &str, events: &[Event]) {
    let mut ours = Calls::new(&builtin(host, "reshape"), &reshape_config(), events);
    let parse = |json: &[u8]| serde_json::from_slice::<Value>(json).unwrap();
    for (verdict, event) in ours.verdicts().zip(events) {
        let Verdict::Emit(outputs) = verdict else {
            panic!("{verdict:?}")
        };
        let edited = parse(value(&outputs[0].apply(event)));
        assert_eq!(edited, parse(&reshape_natively(value(event))));
    }
    let natively = |event| drop(black_box(reshape_natively(value(event))));
    let [plugin, native] = race(
        events.len(),
        [&mut || ours.run(), &mut || events.iter().for_each(natively)],
    );
    let ratio = plugin / native;
    println!("reshape, {size} events {plugin:>9.0} ns  {ratio:.2}x of serde_json's {native:.0} ns");
}

fn every_builtin(host: &Host, small: &[Event], large: &[Event]) {
    let users: Vec<_> = (0..100_000).map(|n| format!("srv-{}", n * 2)).collect();
    let schema = json!({
        "required": ["id", "app", "user"],
        "properties": {
            "app": {"type": "string", "pattern": "^game-[0-9]+$"},
            "user": {"required": ["id"], "properties": {"id": {"type": "integer", "minimum": 0}}},
            "history": {"items": {"required": ["id"]}},
        },
    });
    println!("\nbuilt-in             small ns    large ns    start  KiB an instance");
    for (name, remark, config) in [
        (
            "allowlist",
            "",
            json!({"field": "$.server", "allow": users[..10]}),
        ),
        (
            "allowlist",
            "100,000",
            json!({"field": "$.server", "allow": users}),
        ),
        ("expiry", "", json!({"field": "$.ts", "max_age": "36500d"})),
        ("json-schema", "", json!({"schema": schema})),
        (
            "jq",
            "",
            json!({"program": ".area = .device.screen.w * .device.screen.h"}),
        ),
        ("mask", "redact", json!({"fields": ["$.user.id"]})),
        (
            "mask",
            "hash",
            json!({"fields": ["$.user.id"], "hash_key": "key"}),
        ),
        ("reshape", "", reshape_config()),
    ] {
        let code = builtin(host, name);
        let [small_ns, large_ns] = [small, large].map(|events| {
            let mut calls = Calls::new(&code, &config, events);
            assert!(
                !calls
                    .verdicts()
                    .any(|verdict| matches!(verdict, Verdict::Reject(_)))
            );
            race(events.len(), [&mut || calls.run()])[0]
        });
        let (start, kib) = footprint(&code, &config, &small[..10]);
        let title = format!("{name} {remark}");
        println!("{title:<18}{small_ns:>11.0}{large_ns:>12.0}{start:>9.1?}{kib:>8}");
    }
    println!();
}

/// The time to start an instance, and its memory once it has seen some events.
fn footprint(code: &Code, config: &Value, events: &[Event]) -> (Duration, usize) {
    let private_kib = || {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let field = |name| status.split_once(name).unwrap().1.split_whitespace().next();
        let kib = ["RssAnon:", "VmPTE:"].map(|name| field(name).unwrap().parse::<usize>());
        kib.into_iter().map(Result::unwrap).sum::<usize>()
    };
    let (configured, mut calls) = (
        code.configure(config).unwrap(),
        Calls::new(code, config, events),
    );
    let (mut instances, mut starting, before) = (Vec::new(), Duration::ZERO, private_kib());
    for _ in 0..INSTANCES {
        starting += cpu_time(|| {
            let fresh = configured.instantiate().unwrap();
            instances.push(std::mem::replace(&mut calls.instance, fresh));
        });
        calls.run();
    }
    let grown = private_kib().saturating_sub(before);
    (starting / INSTANCES as u32, grown / INSTANCES)
}

/// An instance, and events whose declared fields have been found, as a router's scan finds them.
struct Calls<'a> {
    instance: Instance,
    events: &'a [Event<'a>],
    fields: Vec<String>,
}

impl<'a> Calls<'a> {
    fn new(code: &Code, config: &Value, events: &'a [Event<'a>]) -> Self {
        let configured = code.configure(config).unwrap();
        let paths = configured.needs().fields.iter();
        let paths: Vec<Path> = paths.map(|path| path.parse().unwrap()).collect();
        let mut scanner = Scanner::default();
        let fields = events.iter().map(|event| {
            let root = scanner.scan(value(event)).unwrap();
            join_fields(paths.iter().map(|path| Some(path.find(root)?.raw()))).into_owned()
        });
        Self {
            instance: configured.instantiate().unwrap(),
            events,
            fields: fields.collect(),
        }
    }

    fn verdicts(&mut self) -> impl Iterator<Item = Verdict> {
        let inputs = self.events.iter().zip(&self.fields);
        inputs.map(|(event, fields)| self.instance.process(&Input { event, fields }).unwrap())
    }

    fn run(&mut self) {
        self.verdicts().for_each(|verdict| drop(black_box(verdict)));
    }
}

fn builtin(host: &Host, name: &str) -> Code {
    host.builtin(&name.parse().unwrap()).unwrap()
}

/// `event` with an array of `others` as one more field.
fn enlarged(event: &str, others: &[String]) -> String {
    let mut text = format!(r#"{},"history":[{event}"#, &event[..event.len() - 1]);
    for other in others {
        if text.len() < LARGE_BYTES {
            text.extend([",", other]);
        }
    }
    text + "]}"
}

fn value<'a>(event: &Event<'a>) -> &'a [u8] {
    event.value.unwrap()
}

/// Nanoseconds for each event in each contender's quickest round. They take turns.
fn race<const N: usize>(events: usize, mut contenders: [&mut dyn FnMut(); N]) -> [f64; N] {
    let mut least = [Duration::MAX; N];
    for _ in 0..ROUNDS {
        for (least, contender) in least.iter_mut().zip(&mut contenders) {
            *least = cpu_time(contender).min(*least);
        }
    }
    least.map(|time| time.as_nanos() as f64 / events as f64)
}

/// Of all threads, so that a runtime's timers and compilers count too.
fn cpu_time(work: impl FnOnce()) -> Duration {
    let now = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap();
    let start = now();
    work();
    now() - start
}
