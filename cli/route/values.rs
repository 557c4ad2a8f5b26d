//! What the lines of `databus route` stand for, in a source of any format.

use std::time::Duration;

use anyhow::{Context, anyhow};
use base64::{Engine, prelude::BASE64_STANDARD};
use databus_decode::Decoder;
use databus_model::{Event, Format};
use databus_pipeline::Routes;

use super::lines::{self, Batch};

const REGISTRY_PATIENCE: Duration = Duration::from_secs(15);

pub struct Values<'a> {
    /// None if the lines are JSON.
    pub decoder: Option<&'a Decoder>,
    pub in_base64: bool,
    is_at_start: bool,
    bytes: Vec<Vec<u8>>,
}

impl<'a> Values<'a> {
    /// A line cannot hold Avro but in Base64, so otherwise it is the JSON that rules would see.
    pub fn new(routes: &'a Routes, in_base64: bool) -> Self {
        let decoder = routes.decoder();
        Self {
            decoder: decoder.filter(|decoder| in_base64 || decoder.format() != Format::Avro),
            in_base64,
            is_at_start: true,
            bytes: Vec::new(),
        }
    }

    /// The batch as Kafka would hold it, ready to be decoded.
    pub fn read<'b>(&'b mut self, mut batch: Batch<'b>) -> anyhow::Result<Batch<'b>> {
        let at = |event: &Event| format!("line {}", lines::number(event));
        if self.in_base64 {
            let bytes = batch.events.iter().map(|event| {
                let decoded = BASE64_STANDARD.decode(event.value.unwrap_or_default().trim_ascii());
                decoded.with_context(|| format!("{} is not Base64", at(event)))
            });
            self.bytes = bytes.collect::<Result<_, _>>()?;
            for (event, bytes) in batch.events.iter_mut().zip(&self.bytes) {
                event.value = Some(bytes);
            }
        }
        let Some(decoder) = self.decoder else {
            return Ok(batch);
        };
        (batch.events).retain(|event| !decoder.is_blank(event.value.unwrap_or_default()));
        if let Some(first) = batch.events.first()
            && std::mem::take(&mut self.is_at_start)
        {
            let is_header = decoder.is_header(first.value.unwrap_or_default());
            if is_header.map_err(|why| anyhow!("{}: {why}", at(first)))? {
                batch.events.remove(0);
            }
        }
        let prepared = decoder.prepare(batch.events.iter().copied(), REGISTRY_PATIENCE);
        prepared.map_err(anyhow::Error::msg)?;
        Ok(batch)
    }
}
