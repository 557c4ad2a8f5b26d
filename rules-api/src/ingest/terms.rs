//! What a request asks for, with the source's defaults filled in.

use std::sync::Arc;

use axum::http::StatusCode;
use databus_decode::Decoder;
use databus_model::{Format, OWN_TOPICS, Source, check_topic};
use databus_rules::Template;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use siphasher::sip128::SipHasher;

use super::{Entrance, Posted, batch::with_text, cors, split::Shape};
use crate::{Caller, Problem};

const MAX_TEMPLATE: usize = 1024;
const JSON_LINES: [&str; 5] = ["ndjson", "jsonl", "jsonlines", "json-lines", "ldjson"];

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct IngestOptions {
    /// One of the source's topics.
    pub topic: Option<String>,
    /// Each event's key: a path such as `$.user.id`, a template, or plain text.
    pub key: Option<String>,
    /// Each event's own id, as a path or a template. Plain text is the request's id, which each
    /// event adds its place to.
    pub id: Option<String>,
    /// Where the body starts in the file that `id` stands for, in bytes.
    pub offset: Option<u64>,
    /// Defaults to `refuse`.
    pub invalid: Option<OnInvalid>,
}

/// What a bad event does to its request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnInvalid {
    /// Nothing is written.
    #[default]
    Refuse,
    /// The others are written.
    Skip,
    /// It is written too, if Kafka can take it, for the router to make a dead letter of.
    Keep,
}

pub struct Terms {
    pub topic: String,
    pub format: Format,
    pub decoder: Option<Arc<Decoder>>,
    pub shape: Shape,
    pub key: Option<Template>,
    pub id: Option<Template>,
    /// For ids. It has the store's secret, and has taken in the sender.
    pub sender: SipHasher,
    pub offset: Option<u64>,
    pub invalid: OnInvalid,
    pub received_at: Timestamp,
}

impl Terms {
    pub fn new(
        entrance: &Entrance,
        caller: &Caller,
        secret: &[u8; 16],
        options: IngestOptions,
        posted: &Posted,
        received_at: Timestamp,
    ) -> Result<Self, Problem> {
        let (source, defaults) = (&entrance.source, &entrance.source.ingest);
        let refuse = |name| move |why| Problem::unreadable(format!("`{name}`: {why}"));
        let parse = |text: Option<&String>| text.map(|text| template(text)).transpose();
        let key = parse(options.key.as_ref().or(defaults.key.as_ref())).map_err(refuse("key"))?;
        let of_request = posted.idempotency_key().map(|key| key.replace('{', "{{"));
        let id = match (&options.id, &defaults.id, of_request) {
            (None, None, Some(plain)) => Template::parse(&plain)
                .map(Some)
                .map_err(|it| it.to_string()),
            (asked, default, _) => parse(asked.as_ref().or(default.as_ref())),
        };
        let topic = topic(source, options.topic.as_ref().or(defaults.topic.as_ref()));
        let sender = caller.writer.as_ref().map_or(&caller.name, |it| &it.sender);
        Ok(Self {
            topic: topic.map_err(refuse("topic"))?,
            format: source.format,
            decoder: entrance.decoder.clone(),
            shape: shape(source, &posted.media_type())?,
            key,
            id: id.map_err(refuse("id"))?,
            sender: with_text(SipHasher::new_with_key(secret), sender),
            offset: options.offset,
            invalid: options.invalid.unwrap_or_default(),
            received_at,
        })
    }

    /// Whether the body starts where its file does.
    pub fn is_at_start(&self) -> bool {
        self.offset.unwrap_or(0) == 0
    }
}

/// Mistakes in a source's `ingest`, each with its field.
pub fn check(source: &Source) -> Result<(), (String, String)> {
    let (ingest, at) = (&source.ingest, |field| {
        move |why| (format!("ingest.{field}"), why)
    });
    if ingest.topic.is_some() {
        topic(source, ingest.topic.as_ref()).map_err(at("topic"))?;
    }
    if let Some(key) = &ingest.key {
        template(key).map_err(at("key"))?;
    }
    if let Some(id) = &ingest.id
        && !template(id).map_err(at("id"))?.reads_fields()
    {
        let why = "events would share this id: write the path of their own, such as $.id";
        return Err(at("id")(why.to_owned()));
    }
    (ingest
        .cors
        .iter()
        .try_for_each(|origin| cors::check(origin)))
    .map_err(at("cors"))
}

fn template(text: &str) -> Result<Template, String> {
    if text.len() > MAX_TEMPLATE {
        return Err(format!("it is longer than {MAX_TEMPLATE} bytes"));
    }
    let parsed = match text.starts_with("$.") || text.starts_with("$[") {
        true => Template::parse(&format!("{{{text}}}")),
        false => Template::parse(text),
    };
    parsed.map_err(|mistake| mistake.to_string())
}

/// Only a topic that the source reads, as its routers choose them.
fn topic(source: &Source, chosen: Option<&String>) -> Result<String, String> {
    let topics = || source.topics.join(", ");
    let first = source.topics.iter().find(|entry| !entry.starts_with('^'));
    let topic = chosen.or(first);
    let topic = topic.ok_or_else(|| format!("name a topic that matches {}", topics()))?;
    check_topic(topic).map_err(|invalid| invalid.to_string())?;
    let is_own = topic.starts_with("__")
        || topic.starts_with(OWN_TOPICS)
        || *topic == source.dead_letter_topic();
    let matches = |entry: &String| {
        entry.starts_with('^') && regex::Regex::new(entry).is_ok_and(|it| it.is_match(topic))
    };
    match source.topics.contains(topic) || (!is_own && source.topics.iter().any(matches)) {
        true => Ok(topic.clone()),
        false => Err(format!("the source reads {}, not {topic}", topics())),
    }
}

fn shape(source: &Source, media_type: &str) -> Result<Shape, Problem> {
    let is_json_lines = JSON_LINES.iter().any(|end| media_type.ends_with(end));
    Ok(match source.format {
        Format::Json if is_json_lines => Shape::JsonLines,
        Format::Json => Shape::Json,
        Format::Avro if is_json_lines => {
            let detail = format!(
                "source {} is Avro, so a request holds one framed value, and not lines",
                source.name
            );
            return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
        }
        Format::Avro => Shape::Whole,
        _ if media_type == "application/octet-stream" => Shape::Whole,
        _ => Shape::Lines,
    })
}
