//! Reads the ends of a source's partitions, in no consumer group. Every call blocks.

use std::{
    cmp::Reverse,
    collections::HashMap,
    time::{Duration, Instant},
};

use databus_kafka::{Cluster, Code, Error, Fetched, Fetcher, Pace};
use databus_model::{OffsetRange, PartitionId, Source};

use super::Record;
use crate::{Problem, replays::ranges};

pub const MAX_BYTES: usize = 32 << 20;
const READ_TIME: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(100);

pub struct Reader {
    cluster: Cluster,
    fetcher: Fetcher,
    pub partitions: Vec<PartitionId>,
}

pub struct Reading {
    /// Newest first.
    pub records: Vec<Record>,
    /// The partitions that time or memory ran out on, each with the offset that it was to reach.
    pub unfinished: HashMap<PartitionId, i64>,
}

impl Reader {
    pub fn open(source: &Source) -> Result<Self, Problem> {
        let cluster = Cluster::connect(&source.connection())?;
        let mut partitions = ranges::partitions(&cluster, source)?;
        partitions.sort();
        Ok(Self {
            fetcher: Fetcher::new(&source.connection(), Pace::Roaming)?,
            cluster,
            partitions,
        })
    }

    /// What each partition holds now.
    pub fn held(&self) -> Result<Vec<OffsetRange>, Problem> {
        ranges::held(&self.cluster, &self.partitions)
    }

    /// Reads about `most` offsets in all, from the ends of the ranges.
    pub fn newest(
        &mut self,
        mut ranges: Vec<OffsetRange>,
        most: usize,
    ) -> Result<Reading, Problem> {
        share_out(&mut ranges, most);
        let mut reading = Reading {
            records: Vec::new(),
            unfinished: HashMap::new(),
        };
        for range in ranges {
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

/// Cuts the ranges down to their ends. Short ones leave what they cannot use to the others.
fn share_out(ranges: &mut Vec<OffsetRange>, most: usize) {
    ranges.retain(|range| range.start < range.end);
    ranges.sort_by_key(|range| range.end - range.start);
    let (mut left, count) = (most as i64, ranges.len() as i64);
    for (served, range) in (0..).zip(ranges) {
        let share = (left / (count - served)).max(1);
        range.start = range.start.max(range.end - share);
        left -= range.end - range.start;
    }
}
