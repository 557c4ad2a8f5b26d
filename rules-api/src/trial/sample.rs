//! The latest events of a source, as a team sees them.

use std::{collections::HashMap, time::Instant};

use databus_model::{Name, PartitionId, Source};

use super::{
    RUN_TIME, Record,
    lens::Lens,
    reader::{MAX_BYTES, Reader},
};
use crate::{Problem, Service, page::Limit};

const DEFAULT_SIZE: usize = 1000;
/// A narrowed grant may leave few events, so this many are read for it.
pub const SEARCHED: usize = 50_000;

pub struct Sample {
    /// Newest first.
    pub records: Vec<Record>,
    /// The milliseconds that each partition's part covers, as their first and last.
    spans: HashMap<PartitionId, (i64, i64)>,
}

impl Sample {
    /// Blocks.
    pub fn take(
        service: &Service,
        source: &Source,
        team: Option<&Name>,
        size: Option<Limit>,
    ) -> Result<Self, Problem> {
        let size = size.map_or(DEFAULT_SIZE, |Limit(size)| size);
        let mut lens = Lens::new(service, source, team)?;
        let mut reader = Reader::open(source)?;
        let most = if lens.is_narrowed() { SEARCHED } else { size };
        let (held, now) = (reader.held()?, jiff::Timestamp::now().as_millisecond());
        let reading = reader.newest(held, most)?;

        let (mut records, mut spans, mut bytes) = (Vec::new(), HashMap::new(), 0);
        let deadline = Instant::now() + RUN_TIME;
        for record in reading.records {
            if records.len() >= size || bytes >= MAX_BYTES || Instant::now() > deadline {
                break;
            }
            let time = record.timestamp;
            let last = match reading.unfinished.contains_key(&record.partition) {
                true => time,
                false => time.max(now),
            };
            let span = spans.entry(record.partition.clone());
            span.or_insert((time, last)).0 = time;
            for seen in lens.see(record)? {
                bytes += seen.size();
                records.push(seen);
            }
        }
        records.truncate(size);
        Ok(Self { records, spans })
    }

    /// How many events a second one sampled event stands for. `None` without timestamps.
    pub fn weight(&self, record: &Record) -> Option<f64> {
        let &(first, last) = self.spans.get(&record.partition)?;
        (first >= 0).then(|| 1000.0 / (last - first).max(1) as f64)
    }
}
