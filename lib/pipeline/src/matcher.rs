//! Decodes events, and finds the rules that each matches.

use std::io::Write;

use databus_model::Event;
use databus_rules::{GROUP, InvalidJson, Json, Scanner, Scratch, prefetch};
use smallvec::SmallVec;

use crate::{Routes, rule::Filed};

/// Only the first event of a group may be longer, so only one scanner's buffers grow large.
const MAX_GROUPED_BYTES: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Matcher {
    scanners: [Scanners; GROUP],
    scratch: Scratch,
    views: Vec<u64>,
}

#[derive(Default)]
struct Scanners {
    value: Scanner,
    meta: Scanner,
    meta_text: Vec<u8>,
}

/// What one event matches.
pub(crate) struct Finding<'a, 'r> {
    /// Of the event, among those that were given.
    pub index: usize,
    pub value: Option<Json<'a>>,
    /// An undecodable event still has those that never read its value.
    pub rules: &'a [&'r Filed],
    /// The views that it lies in.
    pub views: &'a [u64],
    pub undecodable: Option<Undecodable>,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Undecodable {
    #[error("the value is null, not JSON")]
    Null,
    #[error("the value is empty, not JSON")]
    Empty,
    #[error("the value is not valid JSON: {0}")]
    Json(#[from] InvalidJson),
}

impl Matcher {
    /// Gives `found` one finding for each event, in order.
    pub fn find<'r>(
        &mut self,
        routes: &'r Routes,
        events: &[Event],
        mut found: impl FnMut(Finding<'_, 'r>),
    ) {
        let (mut first, mut rules) = (0, SmallVec::<_, 64>::new());
        while first < events.len() {
            let count = group_size(routes, &events[first..]);
            let (mut roots, mut flaws) = ([[None; 2]; GROUP], [None; GROUP]);
            for (place, scanners) in self.scanners[..count].iter_mut().enumerate() {
                (roots[place], flaws[place]) = scanners.scan(routes, &events[first + place]);
            }
            let mut counts = [0; GROUP];
            rules.clear();
            (routes.index).matches_each(&roots[..count], &mut self.scratch, |place, rule| {
                if roots[place][0].is_some() || !rule.route.reads_value {
                    rules.push(rule);
                    counts[place] += 1;
                }
            });
            rules.iter().copied().for_each(prefetch);
            let mut rest = &rules[..];
            for (place, &[value, _]) in roots[..count].iter().enumerate() {
                self.views.clear();
                if let Some(gates) = routes.gates.as_ref().filter(|_| value.is_some()) {
                    gates.matches(value, None, &mut self.scratch, |&it| self.views.push(it));
                }
                found(Finding {
                    index: first + place,
                    value,
                    rules: rest.split_off(..counts[place]).unwrap_or_default(),
                    views: &self.views,
                    undecodable: flaws[place],
                });
            }
            first += count;
        }
    }
}

/// How many of the first events are matched together: at least one.
fn group_size(routes: &Routes, events: &[Event]) -> usize {
    let is_small = |event: &&Event| {
        let parts = [event.key, event.value, Some(event.headers.packed())];
        (parts.iter().flatten()).all(|it| it.len() <= MAX_GROUPED_BYTES)
    };
    let others = events[1..].iter().take(routes.index.group() - 1);
    1 + others.take_while(is_small).count()
}

impl Scanners {
    /// The event's value and metadata, and the flaw that makes it a dead letter.
    #[inline(always)]
    fn scan<'a>(
        &'a mut self,
        routes: &Routes,
        event: &Event<'a>,
    ) -> ([Option<Json<'a>>; 2], Option<Undecodable>) {
        let decoded = match event.value {
            None => Err(Undecodable::Null),
            Some([]) => Err(Undecodable::Empty),
            Some(bytes) => self.value.scan(bytes).map_err(Undecodable::from),
        };
        let mut meta = None;
        if routes.reads.meta {
            self.meta_text.clear();
            if write_meta(event, &mut self.meta_text).is_ok() {
                meta = self.meta.scan(&self.meta_text).ok();
            }
        }
        let flaw = match decoded {
            // Tombstones are ordinary in a topic that is only copied.
            Err(Undecodable::Null) if !routes.reads.value => None,
            Err(_) if routes.is_raw() => None,
            decoded => decoded.err(),
        };
        ([decoded.ok(), meta], flaw)
    }
}

/// The document that `meta` conditions see.
pub fn metadata(event: &Event) -> Vec<u8> {
    let mut document = Vec::new();
    write_meta(event, &mut document).expect("a vector takes every write");
    document
}

fn write_meta(event: &Event, out: &mut Vec<u8>) -> std::io::Result<()> {
    let text = |out: &mut Vec<u8>, bytes: Option<&[u8]>| {
        serde_json::to_writer(out, &bytes.map(String::from_utf8_lossy))
    };
    let (partition, timestamp) = (event.partition.number, event.timestamp);
    write!(
        out,
        r#"{{"partition":{partition},"timestamp":{timestamp},"topic":"#
    )?;
    text(out, Some(event.partition.topic.as_bytes()))?;
    out.write_all(br#","key":"#)?;
    text(out, event.key)?;
    out.write_all(br#","headers":{"#)?;
    for (place, (name, value)) in event.headers.iter().enumerate() {
        if place > 0 {
            out.push(b',');
        }
        text(out, Some(name))?;
        out.push(b':');
        text(out, value)?;
    }
    out.write_all(b"}}")
}
