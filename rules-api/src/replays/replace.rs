//! `replay --replace`: finds the old files, and refuses unless Kafka can give all their events again.

use std::time::Duration;

use databus_kafka::{Cluster, Place};
use databus_model::{Key, Kind, LaneId, Name, OffsetRange, Source, Stored};
use databus_store::{Replacement, Store};
use tokio::time::sleep;

use crate::{Problem, blocking};

/// An edit closes the rule's open files. Those hold bad events too, so they get a moment to arrive.
const WAITS: u32 = 12;
const WAIT: Duration = Duration::from_millis(250);

pub async fn plan(
    store: &Store,
    rule: &Key,
    destination: Option<&Name>,
    source: Source,
    ranges: &[OffsetRange],
) -> Result<Replacement, Problem> {
    let (name, lane) = lane(&store.get(rule).await?, destination)?;
    let source_id = store
        .get(&Key::global(Kind::Source, &source.name))
        .await?
        .id;
    let mut replacement = store
        .plan_replacement(source_id, &name, lane, ranges)
        .await?;
    for _ in 0..WAITS {
        if replacement.is_cut {
            sleep(WAIT).await;
            replacement = store
                .plan_replacement(source_id, &name, lane, ranges)
                .await?;
        }
    }
    blocking(move || require_held(&source, &replacement.ranges).map(|()| replacement)).await
}

fn lane(stored: &Stored, wanted: Option<&Name>) -> Result<(Name, LaneId), Problem> {
    let targets = stored.rule().into_iter().flat_map(|rule| &rule.to);
    let names = targets.filter(|target| target.path.is_some());
    let mut names = Vec::from_iter(names.map(|target| &target.destination));
    names.retain(|name| wanted.is_none_or(|wanted| wanted == *name));
    names.sort();
    names.dedup();
    match (&names[..], wanted) {
        ([only], _) => Ok(((*only).clone(), stored.bindings.lanes[*only])),
        ([], None) => Err(Problem::invalid("the rule writes no files to replace")),
        ([], Some(name)) => Err(Problem::invalid(format!(
            "the rule writes no files to {name}"
        ))),
        ([first, ..], _) => Err(Problem::invalid(format!(
            "the rule writes files to several destinations: name one, as in --destination {first}"
        ))),
    }
}

fn require_held(source: &Source, ranges: &[OffsetRange]) -> Result<(), Problem> {
    let refuse = |why: String| {
        let message = format!("Kafka no longer holds every event in the old files: {why}");
        Err(Problem::invalid(message + ". Nothing was changed"))
    };
    let cluster = Cluster::connect(&source.connection())?;
    let selection = cluster.select(&source.topics, &source.dead_letter_topic())?;
    let present = selection.partitions();
    let partitions = Vec::from_iter(ranges.iter().map(|range| range.partition.clone()));
    if let Some(gone) = partitions.iter().find(|it| !present.contains(it)) {
        return refuse(format!(
            "{gone} was deleted, recreated or taken out of the source"
        ));
    }
    let mut topics = Vec::from_iter(partitions.iter().map(|it| it.topic.to_string()));
    topics.dedup();
    for (topic, config) in topics.iter().zip(cluster.configs(&topics)) {
        if config.compacted {
            return refuse(format!(
                "topic {topic} is compacted, so any of them may be gone"
            ));
        }
        // Every topic has this setting, so without it none was read.
        if config.max_message_bytes.is_none() {
            return Err(Problem::invalid(format!(
                "cannot tell whether topic {topic} is compacted: let the source's login describe \
                 its configuration. Nothing was changed"
            )));
        }
    }
    let starts = cluster.offsets(&partitions, Place::Earliest)?;
    match ranges
        .iter()
        .zip(starts)
        .find(|(range, start)| range.start < *start)
    {
        Some((
            OffsetRange {
                partition,
                start: first,
                ..
            },
            start,
        )) => refuse(format!(
            "they begin at offset {first} of {partition}, which now starts at {start}"
        )),
        None => Ok(()),
    }
}
