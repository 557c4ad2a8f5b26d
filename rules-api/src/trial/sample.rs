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
const FIRST_WINDOW: usize = 100;
/// A narrowed grant may leave few events, so up to this many are read.
pub const SEARCHED: usize = 50_000;

#[derive(Default)]
pub struct Sample {
    /// The newest come first.
    pub records: Vec<Record>,
    bytes: usize,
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
        let (mut unread, now) = (reader.held()?, jiff::Timestamp::now().as_millisecond());
        let (mut sample, deadline) = (Self::default(), Instant::now() + RUN_TIME);
        let is_done = |sample: &Self| {
            sample.records.len() >= size || sample.bytes >= MAX_BYTES || Instant::now() > deadline
        };
        // Backwards in growing windows, since the events' size and the grant's share are unknown.
        let (mut window, mut searched) = (FIRST_WINDOW.min(size), 0);
        while window > 0 && !is_done(&sample) && unread.iter().any(|it| it.start < it.end) {
            let reading = reader.newest(&mut unread, window)?;
            let is_whole = reading.is_whole();
            if !is_whole && searched > 0 {
                break;
            }
            let largest = reading.records.iter().map(Record::size).max();
            for record in reading.records {
                if is_done(&sample) {
                    break;
                }
                let reaches_now = !reading.unfinished.contains_key(&record.partition);
                sample.add(record, reaches_now.then_some(now), &mut lens)?;
            }
            searched += window;
            let wanted = match lens.is_narrowed() {
                _ if !is_whole => 0,
                true => SEARCHED,
                false => size.saturating_sub(sample.records.len()),
            };
            let fitting = (MAX_BYTES / 2).div_ceil(largest.unwrap_or(1));
            window = (4 * window)
                .min(wanted)
                .min(fitting)
                .min(SEARCHED - searched);
        }
        sample.records.truncate(size);
        Ok(sample)
    }

    /// Events must come newest first. Without `now`, newer ones than the first were left unread.
    fn add(&mut self, record: Record, now: Option<i64>, lens: &mut Lens) -> Result<(), Problem> {
        let time = record.timestamp;
        let span = self.spans.entry(record.partition.clone());
        let (first, _) = span.or_insert((time, time.max(now.unwrap_or(time))));
        *first = time.min(*first);
        for seen in lens.see(record)? {
            self.bytes += seen.size();
            self.records.push(seen);
        }
        Ok(())
    }

    /// How many events a second one sampled event stands for. `None` without timestamps.
    pub fn weight(&self, record: &Record) -> Option<f64> {
        let &(first, last) = self.spans.get(&record.partition)?;
        (first >= 0).then(|| 1000.0 / (last - first).max(1) as f64)
    }
}
