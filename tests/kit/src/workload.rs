//! The reference workload: seeded game telemetry of about 500 bytes an event, and rules over it.
//!
//! The first 100 rules are broad and the rest narrow, so an event matches about 0.6 rules of 100
//! and 1.4 of 100,000: sizes differ in the work of the index, not in fan-out.

use fastrand::Rng;
use serde_json::{Value, json};

const BROAD_RULES: usize = 100;
const SERVERS: u32 = 100_000;
const KINDS: [(&str, usize); 10] = [
    ("heartbeat", 5),
    ("login", 4),
    ("logout", 4),
    ("level_up", 3),
    ("purchase", 3),
    ("recharge", 2),
    ("chat", 2),
    ("quest", 2),
    ("guild", 1),
    ("item", 1),
];
const COUNTRIES: [&str; 10] = ["AR", "CA", "CN", "EG", "ES", "JP", "NG", "PL", "US", "VN"];
const CITIES: [&str; 6] = ["Córdoba", "Lagos", "大阪", "Kraków", "Denver", "Montréal"];
const TAGS: [&str; 8] = [
    "vip", "trial", "lapsed", "invited", "payer", "tester", "guest", "streamer",
];
const WORDS: [&str; 8] = [
    "meet", "at", "the", "\"keep\"", "bring", "potions", "谢谢", "d:\\maps",
];

/// One condition in both of its spellings.
#[derive(Clone, Debug)]
pub struct Rule {
    pub name: String,
    /// As a JSONPath filter.
    pub when: String,
    /// As an EventBridge pattern.
    pub pattern: Value,
}

/// An endless stream of events, each one line of JSON.
pub fn events(seed: u64) -> impl Iterator<Item = String> {
    let mut rng = Rng::with_seed(seed);
    let weighted = KINDS.iter().flat_map(|&(kind, weight)| vec![kind; weight]);
    let kinds: Vec<_> = weighted.collect();
    (0..).map(move |number| {
        let kind = pick(&mut rng, &kinds);
        event(&mut rng, number, kind).to_string()
    })
}

/// Rules named `r0`, `r1` and so on. A longer list starts with the rules of a shorter one.
pub fn rules(seed: u64, count: usize) -> Vec<Rule> {
    let mut rng = Rng::with_seed(!seed);
    let rule = |number| {
        let (when, pattern) = match number {
            ..BROAD_RULES => broad_rule(&mut rng),
            _ => narrow_rule(&mut rng),
        };
        Rule {
            name: format!("r{number}"),
            when,
            pattern,
        }
    };
    (0..count).map(rule).collect()
}

fn event(rng: &mut Rng, number: u64, kind: &str) -> Value {
    let server = rng.u32(..SERVERS);
    let tags = rng.usize(..4);
    json!({
        "id": format!("evt-{:032x}", rng.u128(..)),
        "ts": 1_800_000_000_000 + number * 7,
        "app": app(rng),
        "event": kind,
        "user": {"id": rng.u32(..1_000_000_000), "session": format!("{:024x}", rng.u128(..1 << 96))},
        "device": device(rng),
        "geo": {"country": pick(rng, &COUNTRIES), "city": pick(rng, &CITIES)},
        "tags": rng.choose_multiple(TAGS, tags),
        "props": props(rng, kind, server),
        "server": format!("srv-{server}"),
        "test": rng.u8(..50) == 0,
    })
}

fn device(rng: &mut Rng) -> Value {
    let (release, build) = (rng.u8(1..40), rng.u32(..1_000_000));
    let link = pick(rng, &["wlan", "lte"]);
    json!({
        "os": pick(rng, &["ios", "android", "windows"]),
        "version": format!("{}.{}", rng.u8(9..19), rng.u8(..8)),
        "agent": format!("Launcher/{release}.0 (handheld; aarch64; rev {build}) Renderer/12.4 Link/{link}"),
        "screen": {"w": pick(rng, &[720, 1170, 1440]), "h": pick(rng, &[1600, 2532])},
    })
}

fn props(rng: &mut Rng, kind: &str, server: u32) -> Value {
    let items: Vec<_> = (0..rng.u8(..4))
        .map(|_| json!({"sku": format!("sku-{}", rng.u16(..5000)), "qty": rng.u8(1..10)}))
        .collect();
    let mut props = json!({
        "level": rng.u8(1..100),
        "scene": format!("zone/{server}/{}", pick(rng, &["port", "woods", "crypt"])),
        "items": items,
    });
    match kind {
        "purchase" | "recharge" => props["amount"] = json!(f64::from(rng.u16(50..20_000)) / 100.0),
        "chat" => {
            let words: Vec<_> = (0..rng.u8(3..41)).map(|_| pick(rng, &WORDS)).collect();
            props["text"] = json!(words.join(" "));
        }
        _ => {}
    }
    props
}

/// A slice of everything, by app, kind or country.
fn broad_rule(rng: &mut Rng) -> (String, Value) {
    let (app, (kind, _)) = (app(rng), pick(rng, &KINDS));
    let (country, tag, floor) = (pick(rng, &COUNTRIES), pick(rng, &TAGS), rng.u8(20..91));
    match rng.u8(..4) {
        0 => (
            format!("$.app == '{app}' && $.event == '{kind}'"),
            json!({"app": [app], "event": [kind]}),
        ),
        1 => (
            format!("$.app == '{app}' && $.geo.country == '{country}' && $.props.level >= {floor}"),
            json!({
                "app": [app],
                "geo": {"country": [country]},
                "props": {"level": [{"numeric": [">=", floor]}]},
            }),
        ),
        2 => (
            format!("$.app == '{app}' && $.props.amount > {floor}"),
            json!({"app": [app], "props": {"amount": [{"numeric": [">", floor]}]}}),
        ),
        _ => (
            format!("$.event == '{kind}' && $.geo.country == '{country}' && $.tags[?@ == '{tag}']"),
            json!({"event": [kind], "geo": {"country": [country]}, "tags": [tag]}),
        ),
    }
}

/// The events of one server, or of three.
fn narrow_rule(rng: &mut Rng) -> (String, Value) {
    let numbers = [(); 3].map(|()| rng.u32(..SERVERS));
    let [a, b, c] = numbers.map(|number| format!("srv-{number}"));
    let zone = format!("zone/{}/", numbers[0]);
    let (low, os) = (rng.u8(1..61), pick(rng, &["ios", "android"]));
    let high = low + 30;
    match rng.u8(..4) {
        0 => (
            format!("$.server == '{a}' && $.test == false"),
            json!({"server": [a], "test": [false]}),
        ),
        1 => (
            format!("$.server == '{a}' && $.props.level >= {low} && $.props.level < {high}"),
            json!({"server": [a], "props": {"level": [{"numeric": [">=", low, "<", high]}]}}),
        ),
        2 => {
            let servers = format!("$.server == '{a}' || $.server == '{b}' || $.server == '{c}'");
            (
                format!("({servers}) && $.device.os == '{os}'"),
                json!({"server": [a, b, c], "device": {"os": [os]}}),
            )
        }
        _ => (
            format!("match($.props.scene, '{zone}.*') && $.event != 'heartbeat'"),
            json!({
                "props": {"scene": [{"prefix": zone}]},
                "event": [{"anything-but": ["heartbeat"]}],
            }),
        ),
    }
}

fn app(rng: &mut Rng) -> String {
    format!("game-{:02}", rng.u8(..12))
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
