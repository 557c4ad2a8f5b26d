//! Lists and shows the dead letters of a rule, or a source's own.

mod exposure;
pub mod of_rules;
mod search;

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use databus_kafka::dead_letter::Letter;
use databus_model::{Key, Kind};
use databus_store::Error;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Caller, Problem, Shared,
    page::Limit,
    request::{Id, Named},
    resources::source_of,
    trial::admission::admitted,
};

pub use exposure::Exposure;

/// A list shows this many bytes of each key, value and header.
const PREVIEW: usize = 1024;
/// And one header for each this many of them.
const PREVIEW_PER_HEADER: usize = 64;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeadLetters {
    /// Newest first.
    pub letters: Vec<DeadLetter>,
    /// False if there may be older ones.
    pub complete: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeadLetter {
    pub id: String,
    /// When it was written.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
    pub cause: String,
    pub rule: Option<String>,
    /// Set when only the rule's target on this destination failed.
    pub destination: Option<String>,
    /// Where the event came from.
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub key: Option<Payload>,
    pub value: Option<Payload>,
    pub headers: Vec<(Payload, Option<Payload>)>,
    /// Whether only the start of the event is shown.
    pub truncated: bool,
    /// Whether the key, value and headers are left out, because the team may not see the source
    /// event as it was.
    pub withheld: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Payload {
    Text(String),
    Binary { base64: String },
}

#[derive(Deserialize, JsonSchema)]
pub struct Newest {
    #[serde(default)]
    limit: Limit,
}

pub async fn list(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(owner): Named,
    Query(Newest {
        limit: Limit(limit),
    }): Query<Newest>,
) -> Result<Json<DeadLetters>, Problem> {
    let (source, rule) = (source_of(&service.store, &owner).await?, rule_name(&owner));
    let exposure = Exposure::of(&service.store, &caller, &owner, &source).await?;
    let pick = move |letter: &Letter| {
        (letter.envelope.rule == rule).then(|| exposure.show(DeadLetter::new(letter, PREVIEW)))
    };
    let work = move || search::newest(&source, limit, limit, pick);
    admitted(owner.team, work).await.map(Json)
}

/// The start of an id is enough.
pub async fn get(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(owner): Named,
    Path(Id { id }): Path<Id<String>>,
) -> Result<Json<DeadLetter>, Problem> {
    let (source, rule) = (source_of(&service.store, &owner).await?, rule_name(&owner));
    let exposure = Exposure::of(&service.store, &caller, &owner, &source).await?;
    let wanted = format!("dead letter {id} of {}", owner.described());
    let pick = move |letter: &Letter| {
        let is_wanted = letter.envelope.rule == rule && letter.id.starts_with(&id);
        is_wanted.then(|| exposure.show(DeadLetter::new(letter, usize::MAX)))
    };
    let mut found = admitted(owner.team, move || search::newest(&source, 1, 1, pick)).await?;
    let wanted = if found.complete {
        wanted
    } else {
        format!("among the newest, {wanted}")
    };
    Ok(Json(found.letters.pop().ok_or(Error::NotFound(wanted))?))
}

/// A source's own letters name no rule.
fn rule_name(owner: &Key) -> Option<String> {
    (owner.kind == Kind::Rule).then(|| owner.to_string())
}

impl DeadLetter {
    fn new(letter: &Letter, most: usize) -> Self {
        let (envelope, event) = (&letter.envelope, letter.event());
        let most_headers = most / PREVIEW_PER_HEADER;
        let mut truncated = envelope.truncated || event.headers.iter().count() > most_headers;
        let mut show = |bytes: &[u8]| {
            truncated |= bytes.len() > most;
            Payload::new(bytes, most)
        };
        let headers = event.headers.iter().take(most_headers);
        Self {
            id: letter.id.clone(),
            at: Timestamp::from_millisecond(letter.record.timestamp).unwrap_or_default(),
            cause: envelope.cause.clone(),
            rule: envelope.rule.clone(),
            destination: envelope.destination.clone(),
            topic: envelope.partition.topic.to_string(),
            partition: envelope.partition.number,
            offset: envelope.offset,
            key: event.key.map(&mut show),
            value: event.value.map(&mut show),
            headers: headers
                .map(|(name, value)| (show(name), value.map(&mut show)))
                .collect(),
            truncated,
            withheld: false,
        }
    }
}

impl Payload {
    fn new(bytes: &[u8], most: usize) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self::Text(text[..text.floor_char_boundary(most)].to_owned()),
            Err(_) => Self::Binary {
                base64: BASE64_STANDARD.encode(&bytes[..bytes.len().min(most)]),
            },
        }
    }
}
