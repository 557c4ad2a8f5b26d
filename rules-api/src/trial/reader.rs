//! Reads the ends of a source's partitions, in no consumer group. Every call blocks.

use std::{
    cmp::Reverse,
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use databus_decode::Decoder;
use databus_kafka::{Cluster, Code, Error, Fetched, Fetcher, Pace};
use databus_model::{OffsetRange, PartitionId, Source};

use super::{Record, decoding::decode};
use crate::{Problem, replays::ranges};

pub const MAX_BYTES: usize = 32 << 20;
const READ_TIME: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(100);

pub struct Reader {
    cluster: Cluster,
    fetcher: Fetcher,
    decoder: Option<Arc<Decoder>>,
    pub partitions: Vec<PartitionId>,
}

pub struct Reading {
    /// Newest first.
    pub records: Vec<Record>,
    /// The partitions that time or memory ran out on, each with the offset that it was to reach.
    pub unfinished: HashMap<PartitionId, i64>,
    /// Whether the oldest were left out, since their JSON would take too much memory.
    is_cut: bool,
}

impl Reading {
    pub fn is_whole(&self) -> bool {
        self.unfinished.is_empty() && !self.is_cut
    }
}

impl Reader {
    pub fn open(source: &Source) -> Result<Self, Problem> {
        let cluster = Cluster::connect(&source.connection())?;
        let mut partitions = ranges::partitions(&cluster, source)?;
        partitions.sort();
        Ok(Self {
            fetcher: Fetcher::new(&source.connection(), Pace::Roaming)?,
            decoder: Decoder::of(source),
            cluster,
            partitions,
        })
    }

    /// What each partition holds now.
    pub fn held(&self) -> Result<Vec<OffsetRange>, Problem> {
        ranges::held(&self.cluster, &self.partitions)
    }

    /// Reads about `most` offsets in all from the ends of the ranges, and cuts them off.
    pub fn newest(&mut self, ranges: &mut [OffsetRange], most: usize) -> Result<Reading, Problem> {
        let mut reading = Reading {
            records: Vec::new(),
            unfinished: HashMap::new(),
            is_cut: false,
        };
        for range in cut_ends(ranges, most) {
            self.fetcher.start(&range.partition, range.start)?;
            reading.unfinished.insert(range.partition, range.end);
        }
        let read = self.fill(&mut reading);
        self.fetcher.stop_all();
        read?;
        if reading.records.is_empty() && !reading.unfinished.is_empty() {
            let detail = format!("no event came within {READ_TIME:?}");
            return Err(Error::new(Code::OperationTimedOut, detail).into());
        }
        let age = |record: &Record| Reverse((record.timestamp, record.offset));
        reading.records.sort_by_key(age);
        if let Some(decoder) = &self.decoder {
            let decoded = decode(decoder, &mut reading.records)?;
            reading.is_cut = decoded < reading.records.len();
            reading.records.truncate(decoded);
        }
        Ok(reading)
    }

    fn fill(&mut self, reading: &mut Reading) -> Result<(), Problem> {
        let (deadline, mut bytes) = (Instant::now() + READ_TIME, 0);
        while !reading.unfinished.is_empty() && bytes < MAX_BYTES && Instant::now() < deadline {
            for fetched in self.fetcher.fetch(POLL) {
                let Some(&end) = reading.unfinished.get(fetched.partition()) else {
                    continue;
                };
                let is_finished = match &fetched {
                    Fetched::Batch(batch) => {
                        for event in batch.events().take_while(|event| event.offset < end) {
                            let record = Record::of(&event);
                            bytes += record.size();
                            reading.records.push(record);
                        }
                        batch.at_end || batch.offsets.end >= end
                    }
                    // Retention has just deleted the start.
                    Fetched::Failed { error, .. } if error.is_out_of_range() => true,
                    Fetched::Failed { error, .. } => return Err(error.clone().into()),
                };
                if is_finished {
                    self.fetcher.stop(fetched.partition());
                    reading.unfinished.remove(fetched.partition());
                }
            }
        }
        Ok(())
    }
}

/// Each range gets an equal share. Short ones leave what they cannot use to the others.
fn cut_ends(ranges: &mut [OffsetRange], most: usize) -> Vec<OffsetRange> {
    let mut unread = Vec::from_iter(ranges.iter_mut().filter(|range| range.start < range.end));
    unread.sort_by_key(|range| range.end - range.start);
    let (mut left, count) = (most as i64, unread.len() as i64);
    let ends = (0..).zip(unread).map(|(served, range)| {
        let share = (left / (count - served)).max(1);
        let end = OffsetRange {
            start: range.start.max(range.end - share),
            ..range.clone()
        };
        left -= end.end - end.start;
        range.end = end.start;
        end
    });
    ends.collect()
}
