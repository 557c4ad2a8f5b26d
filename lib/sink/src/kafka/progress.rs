//! How far each lane has committed, kept in the destination cluster by the same transactions.

use std::{collections::BTreeMap, time::Duration};

use databus_kafka::{Cluster, Code, Error, Fetcher, Pace, Place, Result};
use databus_lanes::{Checkpoint, LaneId};
use databus_model::Connection;
use serde::{Deserialize, Serialize};

/// Compacted, and keyed by transactional id.
pub const TOPIC: &str = "databus.progress";
/// Small segments are compacted soon, and each commit's marker goes soon after its record. That
/// keeps the topic quick to read.
const TOPIC_CONFIG: &[(&str, &str)] = &[
    ("cleanup.policy", "compact"),
    ("segment.bytes", "4194304"),
    ("delete.retention.ms", "60000"),
];
const FORMAT: u32 = 1;
/// Longer than a dead router's open transaction can hold up a reader.
const READ_PATIENCE: Duration = Duration::from_secs(45);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    format: u32,
    /// The claim on the source partition under which it was written.
    pub epoch: i64,
    /// For each lane, the offset below which all is committed.
    next: BTreeMap<LaneId, i64>,
}

impl Progress {
    /// Call it after fencing earlier writers, so that the answer is final.
    pub fn read(connection: &Connection, id: &str) -> Result<Self> {
        let cluster = Cluster::connect(connection)?;
        if cluster
            .topic(TOPIC)
            .is_err_and(|error| error.is_missing_topic())
        {
            cluster.create_topic(TOPIC, Some(1), TOPIC_CONFIG)?;
        }
        let partitions: Vec<_> = cluster.topic(TOPIC)?.partitions().collect();
        let mut fetcher = Fetcher::new(connection, Pace::Roaming)?;
        let mut latest = None;
        for (partition, start) in partitions
            .iter()
            .zip(cluster.offsets(&partitions, Place::Earliest)?)
        {
            // Up to the high watermark: another's open transaction may hide ours for a while.
            let (mut end, mut hidden_from) = (None, None);
            let read = fetcher.read(partition, start, READ_PATIENCE, |fetcher, batch| {
                let ours = batch
                    .events()
                    .filter(|record| record.key == Some(id.as_bytes()));
                if let Some(record) = ours.last() {
                    latest = record.value.map(<[u8]>::to_vec);
                }
                end = end.or_else(|| fetcher.end(partition));
                hidden_from = batch.at_end.then_some(batch.offsets.end);
                end.filter(|&end| batch.offsets.end >= end)
            });
            read.map_err(|error| match hidden_from {
                Some(offset) if error.code == Code::OperationTimedOut => held_up(offset),
                _ => error,
            })?;
        }
        latest.map_or(
            Ok(Self {
                format: FORMAT,
                epoch: 0,
                next: BTreeMap::new(),
            }),
            |bytes| Self::decode(&bytes),
        )
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let unreadable = |why| Error::new(Code::BadMessage, format!("cannot read {TOPIC}: {why}"));
        match serde_json::from_slice::<Self>(bytes) {
            Ok(progress) if progress.format == FORMAT => Ok(progress),
            Ok(_) => Err(unreadable("a newer Databus wrote it".to_owned())),
            Err(error) => Err(unreadable(error.to_string())),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("numbers always serialize")
    }

    pub fn next(&self, lane: LaneId) -> i64 {
        self.next.get(&lane).copied().unwrap_or(i64::MIN)
    }

    pub fn advance(&mut self, lane: LaneId, offset: i64) {
        self.next.insert(lane, self.next(lane).max(offset + 1));
    }

    /// Keeps the record short: a lane needs no entry once the store's checkpoint has passed it.
    pub fn forget_passed(&mut self, checkpoint: &Checkpoint) {
        let apart: BTreeMap<_, _> = checkpoint.lanes().collect();
        self.next
            .retain(|lane, next| *next > *apart.get(lane).unwrap_or(&checkpoint.live));
    }
}

fn held_up(offset: i64) -> Error {
    let why = format!(
        "cannot read {TOPIC} past the transaction that is open at offset {offset}: if that lasts \
         over a minute, end it with Kafka's `kafka-transactions.sh find-hanging` and `abort`"
    );
    Error::new(Code::Fail, why)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_one_stays_readable() {
        let progress = Progress::decode(br#"{"format":1,"epoch":7,"next":{"3":120}}"#).unwrap();
        assert_eq!((progress.epoch, progress.next(LaneId(3))), (7, 120));
        assert!(Progress::decode(br#"{"format":2,"epoch":7,"next":{}}"#).is_err());
    }

    #[test]
    fn a_lane_is_forgotten_only_once_its_own_checkpoint_has_passed_it() {
        let mut progress =
            Progress::decode(br#"{"format":1,"epoch":1,"next":{"1":50,"2":50,"3":90}}"#).unwrap();
        progress.forget_passed(&Checkpoint {
            live: 80,
            apart: [(40, vec![LaneId(2)])].into(),
        });
        assert_eq!(progress.next, [(LaneId(2), 50), (LaneId(3), 90)].into());
    }
}
