//! Events, deliveries and rates, as lines for people.

use databus_api::trial::{Effect, Message};

use crate::client::{count, one_line};

/// Of an event among other lines.
pub const BRIEF: usize = 300;

/// A delivery with where it goes; an event with where it was read.
pub fn message(message: &Message, most: usize) -> String {
    let places = [
        &message.topic,
        &message.path,
        &message.table,
        &message.index,
    ];
    let place = places.into_iter().flatten().next();
    let mut line = match (&message.destination, place) {
        (Some(destination), Some(place)) => format!("{destination} {place}"),
        (Some(destination), None) => destination.to_string(),
        _ => message.origin.to_string(),
    };
    if let Some(key) = &message.key {
        line += &format!("  key={key:?}");
    }
    for (name, value) in &message.headers {
        line += &format!("  {name}: {}", value.as_deref().unwrap_or("null"));
    }
    let cut = if message.truncated { " (cut)" } else { "" };
    let value = one_line(message.value.get(), most);
    format!("{}  {value}{cut}", one_line(&line, most))
}

/// Each line starts with `indent`.
pub fn effect(effect: &Effect, indent: &str) -> String {
    let outputs = effect.outputs.iter();
    let mut lines = Vec::from_iter(outputs.map(|sent| format!("-> {}", message(sent, BRIEF))));
    if effect.deliveries > effect.outputs.len() {
        let more = count(effect.deliveries - effect.outputs.len());
        lines.push(format!("-> and {more} more"));
    }
    let reasons = effect.reasons.iter();
    lines.extend(reasons.map(|reason| format!("dead letter: {}", one_line(reason, 1000))));
    lines.extend((effect.dropped_by).map(|step| format!("dropped by step {step}")));
    if lines.is_empty() {
        lines.push(effect.outcome.word().to_owned());
    }
    lines
        .iter()
        .map(|line| format!("{indent}{line}\n"))
        .collect()
}

/// With a decimal only where it matters.
pub fn rate(rate: impl Into<f64>) -> String {
    match rate.into() {
        0.0 => "0".to_owned(),
        ..0.1 => "<0.1".to_owned(),
        low @ ..10.0 => format!("{low:.1}"),
        high => count(high.round() as u64),
    }
}

/// Only none is 0%, and only all is 100%.
pub fn percent(share: f64) -> String {
    match share {
        0.0 | 1.0 => format!("{}%", share * 100.0),
        _ => format!("{:.1}%", (share * 100.0).clamp(0.1, 99.9)),
    }
}
