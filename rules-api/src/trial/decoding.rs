//! Trials work on events as rules see them, so records are decoded as soon as they are read.

use std::time::Duration;

use axum::http::StatusCode;
use databus_decode::{Buffer, Decoder};
use databus_model::Format;

use super::{Record, Trial, reader::MAX_BYTES};
use crate::Problem;

const REGISTRY_PATIENCE: Duration = Duration::from_secs(10);

/// Replaces each value with its JSON. One that cannot be decoded stays, and gets a flaw. Blocks.
/// Returns how many it got through before they took [`MAX_BYTES`].
pub fn decode(decoder: &Decoder, records: &mut [Record]) -> Result<usize, Problem> {
    let prepared = decoder.prepare(records.iter().map(Record::event), REGISTRY_PATIENCE);
    prepared.map_err(|why| Problem::new(StatusCode::SERVICE_UNAVAILABLE, why))?;
    let (mut buffer, mut bytes) = (Buffer::default(), 0);
    for (done, record) in records.iter_mut().enumerate() {
        if bytes >= MAX_BYTES {
            return Ok(done);
        }
        let decoded = decoder.decode(&[record.event()], &mut buffer);
        match decoded.flaw(0) {
            Some(flaw) => record.flaw = Some(flaw.to_owned()),
            None => record.value = decoded.events[0].value.map(Vec::from),
        }
        bytes += record.size();
    }
    Ok(records.len())
}

impl Trial {
    /// The exact text that a user gives for a delimited source is a row.
    pub(super) fn given(&self, record: Record, is_exact: bool) -> Result<Record, Problem> {
        let mut records = [record];
        let decoder = self.routes.decoder();
        if let Some(decoder) = decoder.filter(|it| is_exact && it.format() == Format::Delimited) {
            decode(decoder, &mut records)?;
        }
        let [record] = records;
        Ok(record)
    }
}
