//! Writes a dead letter, cutting it down if the event is too large for that topic too.

use databus_kafka::dead_letter::Envelope;
use databus_model::{Event, Headers};
use databus_pipeline::{DeadLetter, Delivery};
use databus_sink::Closed;

use crate::shipping::{Admitted, Shipping};

const MAX_CAUSE: usize = 2000;
/// How much of the value and of the cause a letter keeps, on each try after the first.
const CUTS: [usize; 2] = [1000, 100];

impl Shipping<'_> {
    pub fn write_dead_letter(
        &self,
        admitted: &Admitted,
        letter: &DeadLetter,
    ) -> Result<(), Closed> {
        let whole = self.events[letter.event];
        let mut refusal = self.try_dead_letter(admitted, letter, whole, None)?;
        for cut in CUTS {
            if refusal.is_none() {
                break;
            }
            let value = whole.value.map(|value| &value[..value.len().min(cut)]);
            let start = Event {
                key: Some(b""),
                value,
                headers: Headers::default(),
                ..whole
            };
            refusal = self.try_dead_letter(admitted, letter, start, Some(cut))?;
        }
        let topic = self.source.dead_letter_topic[0].as_str().into();
        refusal.map_or(Ok(()), |reason| {
            Err(Closed {
                topic,
                fixed: true,
                reason,
                busy: false,
            })
        })
    }

    /// Returns the reason if the topic refuses it.
    fn try_dead_letter(
        &self,
        admitted: &Admitted,
        letter: &DeadLetter,
        event: Event,
        cut: Option<usize>,
    ) -> Result<Option<String>, Closed> {
        let cause = &letter.reason[..letter.reason.floor_char_boundary(cut.unwrap_or(MAX_CAUSE))];
        let only = admitted.lane.filter(|_| letter.target);
        let envelope = Envelope {
            cause: cause.to_owned(),
            rule: admitted
                .lane
                .filter(|_| !letter.of_grant)
                .map(|lane| format!("{}/{}", lane.team, lane.rule)),
            destination: only.map(|lane| lane.destination.to_string()),
            lane: only.map(|lane| lane.id),
            partition: event.partition.clone(),
            offset: event.offset,
            timestamp: event.timestamp,
            truncated: cut.is_some(),
        };
        let headers = envelope.headers(event.headers);
        let topics = &self.source.dead_letter_topic;
        let delivery = Delivery {
            event: letter.event,
            id: letter.id,
            topic: &topics[0],
            file: None,
            key: event.key,
            value: event.value,
            headers: Headers::from_packed(&headers),
            // Retention counts from now, however old the event is.
            timestamp: jiff::Timestamp::now().as_millisecond(),
        };
        let mut sent = self.send(admitted, &self.source.dead_letters, &[delivery], topics)?;
        Ok(sent.refused.pop().map(|(_, reason)| reason))
    }
}
