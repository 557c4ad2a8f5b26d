//! The names of staged files. Each says whose it is, so that any router can tell a leftover.

use databus_model::PartitionId;
use databus_sink::Origin;
use xxhash_rust::xxh3::xxh3_64;

/// The files of one lane, up to the next time that it has to give some up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Attempt(u64);

/// What a staged name says. The file can be committed only while this claim holds.
#[derive(Debug, PartialEq)]
pub(crate) struct Staged<'a> {
    /// Without what a file system adds to it during an upload.
    pub name: &'a str,
    pub partition: u64,
    pub epoch: i64,
    pub attempt: Attempt,
}

impl Attempt {
    pub fn new() -> Self {
        Self(fastrand::u64(..))
    }

    pub fn name(self, store_id: &str, origin: &Origin) -> String {
        let partition = partition_hash(origin.source_id, &origin.partition);
        let (epoch, unique) = (origin.epoch, fastrand::u64(..));
        format!("{store_id}-{partition:x}-{epoch:x}-{:x}-{unique:x}", self.0)
    }
}

impl<'a> Staged<'a> {
    /// `None` for a file of another database's routers.
    pub fn parse(store_id: &str, listed: &'a str) -> Option<Self> {
        let name = listed.trim_start_matches('.').split(['.', '#']).next()?;
        let numbers = name.strip_prefix(store_id)?.strip_prefix('-')?.split('-');
        let mut numbers = numbers.map(|number| u64::from_str_radix(number, 16).ok());
        Some(Self {
            name,
            partition: numbers.next()??,
            epoch: numbers.next()?? as i64,
            attempt: Attempt(numbers.next()??),
        })
    }
}

pub(crate) fn partition_hash(source_id: i64, partition: &PartitionId) -> u64 {
    xxh3_64(format!("{source_id} {partition} {}", partition.topic_id).as_bytes())
}
