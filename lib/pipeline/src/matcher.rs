//! Decodes an event, and finds the rules that it matches.

use std::io::Write;

use databus_model::Event;
use databus_rules::{InvalidJson, Json, Scanner, Scratch};

use crate::{Routes, rule::Filed};

#[derive(Default)]
pub(crate) struct Matcher {
    scanner: Scanner,
    scratch: Scratch,
    meta: Vec<u8>,
    meta_scanner: Scanner,
    /// The views that the last event lies in, until they are taken.
    pub views: Vec<u64>,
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
    /// Gives `matched` each rule and the scanned value. An undecodable event still goes to the
    /// rules that never read its value.
    pub fn find<'r>(
        &mut self,
        routes: &'r Routes,
        event: &Event,
        mut matched: impl FnMut(&'r Filed, Option<Json>),
    ) -> Result<(), Undecodable> {
        let decoded = match event.value {
            None => Err(Undecodable::Null),
            Some([]) => Err(Undecodable::Empty),
            Some(bytes) => self.scanner.scan(bytes).map_err(Undecodable::from),
        };
        let value = decoded.ok();
        let meta = routes.reads.meta.then(|| {
            self.meta.clear();
            write_meta(event, &mut self.meta).ok()?;
            self.meta_scanner.scan(&self.meta).ok()
        });
        routes
            .index
            .matches(value, meta.flatten(), &mut self.scratch, |rule| {
                if value.is_some() || !rule.route.reads_value {
                    matched(rule, value);
                }
            });
        if let Some(gates) = routes.gates.as_ref().filter(|_| value.is_some()) {
            gates.matches(value, None, &mut self.scratch, |&view| {
                self.views.push(view)
            });
        }
        match decoded {
            // Tombstones are ordinary in a topic that is only copied.
            Err(Undecodable::Null) if !routes.reads.value => Ok(()),
            Err(_) if routes.is_raw() => Ok(()),
            decoded => decoded.map(drop),
        }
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
