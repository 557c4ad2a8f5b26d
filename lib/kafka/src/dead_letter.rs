//! A dead letter as a Kafka record: the event itself, with its cause and origin in headers.

use std::str::FromStr;

use databus_model::{Event, Headers, ID_HEADER, LaneId, PartitionId, TopicId};

const CAUSE: &str = "databus-cause";
const RULE: &str = "databus-rule";
const DESTINATION: &str = "databus-destination";
const LANE: &str = "databus-lane";
const TOPIC: &str = "databus-topic";
const TOPIC_ID: &str = "databus-topic-id";
const PARTITION: &str = "databus-partition";
const OFFSET: &str = "databus-offset";
const TIMESTAMP: &str = "databus-timestamp";
const TRUNCATED: &str = "databus-truncated";
/// The event's own `databus-id`, since the letter has one too.
const PRIOR_ID: &str = "databus-prior-id";

#[derive(Clone, Debug, PartialEq)]
pub struct Envelope {
    pub cause: String,
    /// `team/name`; none for an event that could not be decoded.
    pub rule: Option<String>,
    /// Set when only the rule's target on this destination failed.
    pub destination: Option<String>,
    /// Set with it. A lane keeps its id when its destination is replaced.
    pub lane: Option<LaneId>,
    pub partition: PartitionId,
    pub offset: i64,
    pub timestamp: i64,
    /// The event was too large for the topic, so the letter holds only the start of its value.
    pub truncated: bool,
}

/// A dead letter that was read back.
pub struct Letter<'a> {
    pub envelope: Envelope,
    /// The same each time that this failure is written.
    pub id: String,
    /// The dead letter's own record.
    pub record: Event<'a>,
    headers: Vec<u8>,
}

impl Envelope {
    /// The letter's headers, packed: the event's own, then the envelope's, which start at the cause.
    pub fn headers(&self, own: Headers) -> Vec<u8> {
        let mut packed = Vec::new();
        for (name, value) in own.iter() {
            Headers::pack(&mut packed, rename(name, ID_HEADER, PRIOR_ID), value);
        }
        let fields = [
            (CAUSE, Some(self.cause.clone())),
            (RULE, self.rule.clone()),
            (DESTINATION, self.destination.clone()),
            (LANE, self.lane.map(|lane| lane.to_string())),
            (TOPIC, Some(self.partition.topic.to_string())),
            (TOPIC_ID, Some(self.partition.topic_id.to_string())),
            (PARTITION, Some(self.partition.number.to_string())),
            (OFFSET, Some(self.offset.to_string())),
            (TIMESTAMP, Some(self.timestamp.to_string())),
            (TRUNCATED, self.truncated.then(|| "true".to_owned())),
        ];
        for (name, value) in fields {
            if let Some(value) = value {
                Headers::pack(&mut packed, name.as_bytes(), Some(value.as_bytes()));
            }
        }
        packed
    }
}

/// Returns `None` for a record that Databus did not write.
pub fn unwrap(record: Event<'_>) -> Option<Letter<'_>> {
    // Only what follows the last cause is ours: the event's own headers may have the same names.
    let all: Vec<_> = record.headers.iter().collect();
    let (own, ours) = all.split_at(
        all.iter()
            .rposition(|(name, _)| *name == CAUSE.as_bytes())?,
    );
    let mut headers = Vec::new();
    for (name, value) in own {
        Headers::pack(&mut headers, rename(name, PRIOR_ID, ID_HEADER), *value);
    }
    let envelope = Envelope {
        cause: field(ours, CAUSE)?,
        rule: field(ours, RULE),
        destination: field(ours, DESTINATION),
        lane: field(ours, LANE).map(LaneId),
        partition: PartitionId {
            topic: field::<String>(ours, TOPIC)?.into(),
            topic_id: TopicId::try_from(field::<String>(ours, TOPIC_ID)?).ok()?,
            number: field(ours, PARTITION)?,
        },
        offset: field(ours, OFFSET)?,
        timestamp: field(ours, TIMESTAMP)?,
        truncated: field(ours, TRUNCATED).unwrap_or(false),
    };
    Some(Letter {
        envelope,
        id: field(ours, ID_HEADER)?,
        record,
        headers,
    })
}

impl Letter<'_> {
    /// The event as it was read from its source, unless the letter is truncated.
    pub fn event(&self) -> Event<'_> {
        Event {
            partition: &self.envelope.partition,
            offset: self.envelope.offset,
            timestamp: self.envelope.timestamp,
            headers: Headers::from_packed(&self.headers),
            ..self.record
        }
    }
}

fn field<T: FromStr>(headers: &[(&[u8], Option<&[u8]>)], name: &str) -> Option<T> {
    let (_, value) = headers
        .iter()
        .find(|(other, _)| *other == name.as_bytes())?;
    str::from_utf8((*value)?).ok()?.parse().ok()
}

fn rename<'a>(name: &'a [u8], from: &str, to: &'a str) -> &'a [u8] {
    if name == from.as_bytes() {
        to.as_bytes()
    } else {
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_cannot_forge_its_envelope_and_comes_back_whole() {
        let partition = PartitionId {
            topic: "events".into(),
            topic_id: TopicId(7),
            number: 2,
        };
        let mut own = Vec::new();
        Headers::pack(&mut own, CAUSE.as_bytes(), Some(b"forged"));
        Headers::pack(&mut own, RULE.as_bytes(), Some(b"other/rule"));
        Headers::pack(&mut own, ID_HEADER.as_bytes(), Some(b"earlier"));
        Headers::pack(&mut own, b"\xff", None);
        let envelope = Envelope {
            cause: "not JSON".into(),
            rule: None,
            destination: None,
            lane: None,
            partition: partition.clone(),
            offset: 41,
            timestamp: 1000,
            truncated: false,
        };
        let mut packed = envelope.headers(Headers::from_packed(&own));
        Headers::pack(&mut packed, ID_HEADER.as_bytes(), Some(b"letter"));
        let record = Event {
            partition: &PartitionId::default(),
            offset: 0,
            timestamp: 2000,
            key: None,
            value: Some(b"{"),
            headers: Headers::from_packed(&packed),
        };

        let letter = unwrap(record).unwrap();

        assert_eq!(
            (&letter.envelope, letter.id.as_str()),
            (&envelope, "letter")
        );
        let event = letter.event();
        assert_eq!(
            (event.partition, event.offset, event.timestamp),
            (&partition, 41, 1000)
        );
        assert_eq!(event.headers.packed(), own);
    }
}
