//! Made-up game telemetry, and the example rules.

use fastrand::Rng;
use serde_json::json;

pub const RULES: &str = include_str!("sample.yaml");
/// For events whose shape is not known.
pub const CATCH_ALL: &str = include_str!("everything.yaml");

const APPS: [&str; 3] = ["chess", "karts", "quest"];
const PLAYERS: [&str; 6] = ["ada", "bo", "chen", "dara", "emil", "fen"];
const REASONS: [&str; 3] = ["cheating", "abuse", "lag"];

pub fn events() -> impl Iterator<Item = String> {
    let mut random = Rng::with_seed(1);
    std::iter::repeat_with(move || event(&mut random))
}

fn event(random: &mut Rng) -> String {
    let mut event = match random.u8(..10) {
        0..3 => json!({"event": "purchase", "amount": f64::from(random.u8(1..120)) + 0.99}),
        3..5 => json!({"event": "level_up", "level": random.u8(2..100)}),
        5 => json!({"event": "report", "reason": random.choice(REASONS)}),
        6 => json!({"event": "login"}),
        _ => json!({"event": "heartbeat"}),
    };
    let player = random.usize(..PLAYERS.len());
    event["app"] = json!(random.choice(APPS));
    event["user"] =
        json!({"id": 1001 + player, "email": format!("{}@example.com", PLAYERS[player])});
    event.to_string()
}
