//! Writes a dead letter, cutting it down if the event is too large for that topic too.

use databus_kafka::dead_letter::Envelope;
use databus_model::{Event, Headers};
use databus_pipeline::{DeadLetter, Delivery, Lane};
use databus_sink::{Closed, Sent};

use crate::{
    shipping::{Admitted, Shipping},
    source::Source,
};

const MAX_CAUSE: usize = 2000;
/// How much of the value and of the cause a letter keeps, on each try after the first.
const CUTS: [usize; 2] = [1000, 100];

impl Shipping<'_> {
    pub fn write_dead_letter(
        &self,
        admitted: &Admitted,
        letter: &DeadLetter,
    ) -> Result<(), Closed> {
        let (source, event) = (self.source, self.events[letter.event]);
        write(source, admitted.lane, letter, event, |delivery| {
            let topics = &source.dead_letter_topic;
            self.send(admitted, &source.dead_letters, &[delivery], topics)
        })
    }
}

/// `send` hands one record to the source's sink for dead letters.
pub fn write(
    source: &Source,
    lane: Option<&Lane>,
    letter: &DeadLetter,
    whole: Event,
    send: impl Fn(Delivery) -> Result<Sent, Closed>,
) -> Result<(), Closed> {
    let topic = &*source.dead_letter_topic[0];
    // Gives the reason if the topic refuses it.
    let try_with = |event: Event, cut| {
        let headers = envelope(lane, letter, event, cut).headers(event.headers);
        let mut sent = send(Delivery {
            event: letter.event,
            id: letter.id,
            topic,
            file: None,
            key: event.key,
            value: event.value,
            headers: Headers::from_packed(&headers),
            // Retention counts from now, however old the event is.
            timestamp: jiff::Timestamp::now().as_millisecond(),
        })?;
        Ok(sent.refused.pop().map(|(_, reason)| reason))
    };
    let mut refusal = try_with(whole, None)?;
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
        refusal = try_with(start, Some(cut))?;
    }
    refusal.map_or(Ok(()), |reason| {
        Err(Closed {
            topic: topic.into(),
            fixed: true,
            reason,
            busy: false,
        })
    })
}

fn envelope(
    lane: Option<&Lane>,
    letter: &DeadLetter,
    event: Event,
    cut: Option<usize>,
) -> Envelope {
    let cause = &letter.reason[..letter.reason.floor_char_boundary(cut.unwrap_or(MAX_CAUSE))];
    let only = lane.filter(|_| letter.target);
    Envelope {
        cause: cause.to_owned(),
        rule: lane
            .filter(|_| !letter.of_grant)
            .map(|lane| format!("{}/{}", lane.team, lane.rule)),
        destination: only.map(|lane| lane.destination.to_string()),
        lane: only.map(|lane| lane.id),
        partition: event.partition.clone(),
        offset: event.offset,
        timestamp: event.timestamp,
        truncated: cut.is_some(),
    }
}
