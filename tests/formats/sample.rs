//! Seeded events with a field of every type, each with the row that a reader should print for it.

use fastrand::Rng;
use jiff::{SignedDuration, civil::DateTime};
use serde_json::{Map, Value, json};

pub const COLUMNS: &str = "[
    {name: n, from: $.n, type: int64, required: true},
    {name: word, from: $.word, type: string},
    {name: flag, from: $.flag, type: bool},
    {name: small, from: $.small, type: int32},
    {name: big, from: $.big, type: int64},
    {name: single, from: $.single, type: float},
    {name: twice, from: $.twice, type: double},
    {name: price, from: $.price, type: decimal, precision: 9, scale: 2},
    {name: vast, from: $.vast, type: decimal, precision: 38, scale: 10},
    {name: moment, from: $.moment, type: timestamp},
    {name: day, from: $.day, type: date},
    {name: blob, from: $.blob, type: binary},
    {name: never, from: $.never, type: string},
    {name: rest, from: rest, type: json}]";

pub const TYPES: [(&str, &str); 14] = [
    ("n", "int64"),
    ("word", "string"),
    ("flag", "bool"),
    ("small", "int32"),
    ("big", "int64"),
    ("single", "float"),
    ("twice", "double"),
    ("price", "decimal(9,2)"),
    ("vast", "decimal(38,10)"),
    ("moment", "timestamp"),
    ("day", "date"),
    ("blob", "binary"),
    ("never", "string"),
    ("rest", "string"),
];

const PIECES: [&str; 15] = [
    "plain", ",", "\"", "\n", "\r\n", "\t", "\\", "\\N", "|", "||", " ", "\u{1}", "é", "🦀", "NULL",
];
const REST: &str = r#"{"z":1.50,"a":[18446744073709551616]}"#;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

pub fn word(rng: &mut Rng) -> String {
    (0..rng.u8(..5)).map(|_| pick(rng, PIECES)).collect()
}

pub fn events(seed: u64, count: i64) -> (Vec<String>, Vec<Value>) {
    let mut rng = Rng::with_seed(seed);
    (0..count).map(|n| event(&mut rng, n)).unzip()
}

fn event(rng: &mut Rng, n: i64) -> (String, Value) {
    let (mut text, mut row) = (format!(r#"{{"n":{n},"#), Map::new());
    row.insert("n".into(), json!(n));
    // Some stretches have no nulls, which columnar formats store differently.
    let has_nulls = n / 300 % 2 == 1;
    for (name, _) in &TYPES[1..TYPES.len() - 1] {
        let (written, read) = match rng.u8(..8) {
            0 if has_nulls => ("null".into(), Value::Null),
            _ => field(rng, name, n),
        };
        if !read.is_null() || rng.bool() {
            text += &format!(r#""{name}":{written},"#);
        }
        row.insert(name.to_string(), read);
    }
    row.insert("rest".into(), json!(REST));
    (text + &REST[1..], row.into())
}

/// As it is written in the event, and as it is read back.
fn field(rng: &mut Rng, name: &str, n: i64) -> (String, Value) {
    let same = match name {
        "word" => json!(word(rng)),
        "flag" => json!(n % 2000 > 700 || rng.bool()),
        "small" => json!(pick(rng, [i32::MIN, i32::MAX, 0, 0, 0, -1, 127, 128])),
        "big" => json!(integer(rng, n)),
        "single" => json!(f64::from(rng.f32() * 1e6)),
        "twice" => json!((rng.f64() - 0.5) * pick(rng, [1.0, 1e300, 1e-300])),
        "price" => return decimal(rng, 9, 2),
        "vast" => return decimal(rng, 38, 10),
        "moment" => return moment(rng),
        "day" => {
            json!((EPOCH + SignedDuration::from_hours(24 * rng.i64(-719_162..2_932_897))).date())
        }
        "blob" => json!(pick(rng, ["AA==", "/w4KDQ==", "3q2+7w=="])),
        _ => Value::Null,
    };
    (same.to_string(), same)
}

/// Stretches of the patterns that run-length encodings tell apart.
fn integer(rng: &mut Rng, n: i64) -> i64 {
    match n / 200 % 6 {
        0 => 7,
        1 => n * pick(&mut Rng::with_seed(n as u64 / 20), [-129, -128, 127, 128]),
        2 if n % 13 == 0 => rng.i64(1 << 34..1 << 35),
        2 => rng.i64(0..100),
        3 => pick(rng, [i64::MIN, i64::MIN + 1, i64::MAX, 0]),
        _ => rng.i64(..) >> rng.u8(..64),
    }
}

fn decimal(rng: &mut Rng, precision: u32, scale: u32) -> (String, Value) {
    let (limit, unit) = (10_u128.pow(precision), 10_u128.pow(scale));
    let any = rng.u128(1..limit);
    let size = pick(rng, [limit - 1, any, any % 70_000 + 1, 128, 1]);
    let (sign, scale) = (pick(rng, ["", "-"]), scale as usize);
    let text = format!("{sign}{}.{:0scale$}", size / unit, size % unit);
    (text.clone(), json!(text))
}

/// Within the years that pyarrow can read from ORC.
fn moment(rng: &mut Rng) -> (String, Value) {
    let any = rng.i64(0..1_000_000);
    let fraction = pick(rng, [0, 1, 999, 1000, 500_000, any]);
    let seconds = match rng.i64(-9_000_000_000..9_000_000_000) {
        any if any % 4 == 0 => pick(rng, [-2, 0, 1_420_070_399]),
        any => any,
    };
    let time = EPOCH + SignedDuration::from_micros(seconds * 1_000_000 + fraction);
    let read = time.strftime("%Y-%m-%d %H:%M:%S.%6f").to_string();
    (format!("\"{time}Z\""), json!(read))
}

fn pick<T, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    rng.choice(choices).unwrap()
}
