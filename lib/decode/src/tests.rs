//! Each format, from a value's bytes to its JSON.

mod avro;
mod delimited;

use databus_model::{Event, Headers, PartitionId, Source};
use serde_json::{Value, json};

use crate::{Buffer, Decoder, check_format};

fn source(fields: Value) -> Source {
    let mut source = json!({"name": "s", "kafka": {"brokers": "b:1"}, "topics": ["t"]});
    let fields = fields.as_object().unwrap().clone();
    source.as_object_mut().unwrap().extend(fields);
    serde_json::from_value(source).unwrap()
}

fn decode(decoder: &Decoder, value: &[u8]) -> Result<String, String> {
    let (partition, mut buffer) = (PartitionId::default(), Buffer::default());
    let event = |value| Event {
        partition: &partition,
        offset: 0,
        timestamp: 0,
        key: None,
        value,
        headers: Headers::default(),
    };
    let decoded = decoder.decode(&[None, Some(value), None].map(event), &mut buffer);
    assert_eq!((decoded.events[2].value, decoded.flaw(2)), (None, None));
    let json = String::from_utf8(decoded.events[1].value.unwrap().into()).unwrap();
    decoded.flaw(1).map_or(Ok(json), |flaw| Err(flaw.into()))
}

/// Text with all that any format has to escape.
fn random_text(random: &mut fastrand::Rng) -> String {
    let letters = Vec::from_iter("abcdefgh ,|\"\\\n\t\u{1}é€😀".chars());
    let kinds = if random.bool() { 8 } else { letters.len() };
    let text = (0..random.usize(..40)).map(|_| letters[random.usize(..kinds)]);
    text.collect()
}

#[test]
fn framed_json_loses_its_frame_and_bare_json_stays() {
    let decoder = Decoder::of(&source(json!({"framing": "confluent"}))).unwrap();
    let with_guid = [&[1][..], &[7; 16], b"{}"].concat();
    for value in [&b"\0\0\0\0\x07{}"[..], &with_guid, b"{}"] {
        assert_eq!(decode(&decoder, value).unwrap(), "{}");
    }
}

#[test]
fn a_mistake_in_the_options_is_named() {
    let columns = json!([{"name": "a"}]);
    let delimited = |options| json!({"format": "delimited", "delimited": options});
    let registry = |url| json!({"format": "avro", "schema_registry": {"url": url}});
    for (fields, field) in [
        (json!({"format": "avro"}), "format"),
        (json!({"format": "delimited"}), "format"),
        (json!({"delimited": {"columns": columns}}), "delimited"),
        (json!({"format": "raw", "framing": "confluent"}), "framing"),
        (registry("registry:8081"), "schema_registry.url"),
        (registry("http://me:secret@registry"), "schema_registry.url"),
        (delimited(json!({"columns": []})), "delimited.columns"),
        (
            delimited(json!({"columns": [{"name": "a"}, {"name": "a"}]})),
            "delimited.columns[1].name",
        ),
        (
            delimited(json!({"columns": columns, "separator": "\\t"})),
            "delimited.separator",
        ),
        (
            json!({"format": "raw", "teams": [{"name": "t", "when": "$.a"}]}),
            "teams[0]",
        ),
    ] {
        assert_eq!(check_format(&source(fields)).unwrap_err().0, field);
    }
}
