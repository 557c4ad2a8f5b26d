//! Unusual events, unusual fan-out, and the ways of delivering other than live.

use databus_testkit::workload;
use serde_json::json;

use crate::{
    Case,
    backlog::{Backlog, Way},
};

/// How much a case of one shape of event routes.
const BYTES: usize = 400_000_000;
const MOST_EVENTS: usize = 1_000_000;

/// `file` holds JSON Lines.
pub fn all(file: Option<String>) -> Vec<Case> {
    let case = |name, size, backlog: fn(usize) -> Backlog| {
        Case::new(name, size, "delivery", move |size| backlog(size).cost())
    };
    let mut cases = vec![
        case("bytes in a small event", 1000, sized),
        case("bytes in a medium event", 100_000, sized),
        case("bytes in a large event", 500_000, sized),
        case("levels of nesting", 1000, nested),
        case("escapes in an event", 10_000, escaped),
        case("rules that each event matches", 1000, |rules| Backlog {
            rules,
            ..usual(MOST_EVENTS / rules)
        }),
        case("destination topics", 2000, spread),
        case("source partitions", 1000, |partitions| Backlog {
            partitions,
            ..usual(MOST_EVENTS)
        }),
        case("events in one partition, 1 ms each", 20_000, hot),
        case("events to route live", 2_000_000, usual),
        case("events to catch up on", 2_000_000, |events| Backlog {
            way: Way::CatchUp,
            ..usual(events)
        }),
        case("events to replay", 2_000_000, |events| Backlog {
            way: Way::Replay,
            ..usual(events)
        }),
        case("events under `exactly_once`", 2_000_000, |events| Backlog {
            exactly_once: true,
            ..usual(events)
        }),
    ];
    cases.extend(file.map(|file| {
        Case::new("events of `--input`", 500_000, "delivery", move |events| {
            Backlog::of(file.lines().map(String::from).collect(), events).cost()
        })
    }));
    cases
}

fn usual(events: usize) -> Backlog {
    Backlog {
        when: "$.props.level > 0",
        ..Backlog::of(workload::events(2).take(10_007).collect(), events)
    }
}

fn repeated(value: String) -> Backlog {
    let events = MOST_EVENTS.min(BYTES / value.len());
    Backlog::of(vec![value], events)
}

fn sized(bytes: usize) -> Backlog {
    let item = |n| json!({"sku": format!("sku-{n:06}"), "qty": n % 9 + 1});
    let count = bytes / (item(0).to_string().len() + 1);
    repeated(json!({"items": Vec::from_iter((0..count).map(item))}).to_string())
}

fn nested(levels: usize) -> Backlog {
    repeated(r#"{"a":"#.repeat(levels) + "1" + &"}".repeat(levels))
}

/// The condition reads the text, so its escapes are decoded too.
fn escaped(escapes: usize) -> Backlog {
    let text = r#"a\"b\\c\n\u00e9\u4e16"#.repeat(escapes / 5);
    Backlog {
        when: "length($.text) > 1",
        ..repeated(format!(r#"{{"text":"{text}"}}"#))
    }
}

fn spread(topics: usize) -> Backlog {
    let naming =
        |(n, event): (usize, String)| event.replacen('{', &format!(r#"{{"topic":{n},"#), 1);
    let values = (0..topics).zip(workload::events(2)).map(naming).collect();
    Backlog {
        topics,
        values,
        ..usual(MOST_EVENTS)
    }
}

fn hot(events: usize) -> Backlog {
    Backlog {
        partitions: 1,
        probe: Some(json!({"do": "wait", "ms": 1})),
        ..usual(events)
    }
}
