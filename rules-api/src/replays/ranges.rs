//! Asks Kafka which offsets a replay or a redrive covers. Every call blocks.

use databus_kafka::{Cluster, Place};
use databus_model::{OffsetRange, PartitionId, Source};

use super::{Bound, ReplayRequest};
use crate::Problem;

/// The ranges, and a warning if Kafka has deleted their start.
pub fn of_source(
    source: &Source,
    request: &ReplayRequest,
) -> Result<(Vec<OffsetRange>, Option<String>), Problem> {
    let cluster = Cluster::connect(&source.connection())?;
    let mut partitions = partitions(&cluster, source)?;
    partitions.retain(|partition| {
        request
            .partition
            .is_none_or(|only| only == partition.number)
    });
    if partitions.is_empty() {
        return Err(Problem::invalid(format!(
            "source {} has no such partition or topic",
            source.name
        )));
    }
    let held = held(&cluster, &partitions)?;
    let resolve = |bound| match bound {
        Bound::Earliest => Ok(held.iter().map(|held| held.start).collect()),
        Bound::Now => Ok(held.iter().map(|held| held.end).collect()),
        Bound::Offset(offset) => Ok(vec![offset; held.len()]),
        Bound::Time(time) => cluster.offsets(&partitions, Place::Time(time.as_millisecond())),
    };
    let starts = resolve(request.from)?;
    let ends = resolve(request.to.unwrap_or(Bound::Now))?;

    let is_cut = |(held, start): &(&OffsetRange, &i64)| match request.from {
        Bound::Offset(_) => **start < held.start,
        // Kafka answers with its first event, and cannot say how old the deleted ones were.
        Bound::Time(_) => **start == held.start && held.start > 0,
        Bound::Earliest | Bound::Now => false,
    };
    let cut: Vec<_> = held.iter().zip(&starts).filter(is_cut).collect();
    let warning = cut.first().map(|(first, _)| {
        let certainty = match request.from {
            Bound::Offset(_) => "Kafka no longer holds the start",
            _ => "Kafka no longer holds anything before the start, so events after it may be gone too",
        };
        format!(
            "{certainty}: in {} of {} partitions the replay begins at the earliest offset, such as {} in {}",
            cut.len(),
            held.len(),
            first.start,
            first.partition
        )
    });
    let ranges = held
        .iter()
        .zip(starts.iter().zip(ends))
        .map(|(held, (start, end))| OffsetRange {
            partition: held.partition.clone(),
            start: held.start.max(*start),
            end: held.end.min(end),
        });
    Ok((ranges.collect(), warning))
}

/// All that the source's dead-letter topic holds. It need not exist.
pub fn of_dead_letters(source: &Source) -> Result<Vec<OffsetRange>, Problem> {
    let cluster = Cluster::connect(&source.dead_letter_connection())?;
    match cluster.topic(&source.dead_letter_topic()) {
        Err(error) if error.is_missing_topic() => Ok(Vec::new()),
        topic => held(&cluster, &Vec::from_iter(topic?.partitions())),
    }
}

pub fn partitions(cluster: &Cluster, source: &Source) -> Result<Vec<PartitionId>, Problem> {
    let selection = cluster.select(&source.topics, &source.dead_letter_topic())?;
    if let Some((topic, reason)) = selection.unreadable.first() {
        return Err(Problem::invalid(format!(
            "cannot read topic {topic}: {reason}"
        )));
    }
    Ok(selection.partitions())
}

/// The offsets that each partition holds now.
pub fn held(cluster: &Cluster, partitions: &[PartitionId]) -> Result<Vec<OffsetRange>, Problem> {
    let starts = cluster.offsets(partitions, Place::Earliest)?;
    let ends = cluster.offsets(partitions, Place::Latest)?;
    let ranges = partitions.iter().cloned().zip(starts.into_iter().zip(ends));
    Ok(ranges
        .map(|(partition, (start, end))| OffsetRange {
            partition,
            start,
            end,
        })
        .collect())
}
