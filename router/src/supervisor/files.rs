//! What lanes that write files need from their source: when to close files before they are due,
//! and when a folder is complete.

use anyhow::Result;
use databus_kafka::{Cluster, Place};
use databus_model::{LaneId, PartitionId};
use databus_sink::Gathered;
use databus_store::Marker;
use foldhash::HashMap;

use crate::{Shared, plan::Plan, source::Source};

pub fn flush(source: &Source, is_due: impl Fn(&Gathered) -> bool) {
    let is_due = |it: &Gathered| it.origin.source_id == source.id && is_due(it);
    for outlet in source.plan.load().outlets.values() {
        outlet.sink.flush(&is_due);
    }
}

/// Closes the files of rules that were edited, paused or deleted, and of replays that are over.
pub fn flush_finished(source: &Source) {
    let plan = source.plan.load_full();
    let mut over = Vec::new();
    for replay in &plan.replays {
        let is_over = |lane: &&LaneId| {
            source.owned().iter().all(|partition| {
                let progress = partition.progress.lock();
                let state = progress.replays.get(&replay.id);
                state.is_none_or(|state| progress.ledger.given(**lane) >= state.end)
            })
        };
        over.extend(replay.lanes.values().filter(is_over).copied());
    }
    flush(source, |it| {
        let lane = plan.lane(it.lane);
        over.contains(&it.lane) || lane.is_none_or(|lane| lane.version > it.version)
    });
}

/// A folder is complete once its lane has published all that the source held when it fell due.
pub fn complete_folders(
    shared: &Shared,
    source: &Source,
    cluster: &Cluster,
    partitions: &[PartitionId],
) -> Result<()> {
    let (plan, store, runtime) = (source.plan.load_full(), &shared.store, &shared.runtime);
    let mut targets = plan.routes.gathering_lanes().flat_map(|lane| &lane.files);
    if partitions.is_empty() || !targets.any(|target| target.written.success) {
        return Ok(());
    }
    let mut due = runtime.block_on(store.due_markers(source.id))?;
    due.retain(|marker| plan.has(marker.lane) && !is_replaying(&plan, marker));
    let (waiting, new): (Vec<_>, Vec<_>) = due.into_iter().partition(|it| it.ends.is_some());
    if !new.is_empty() {
        let ends = cluster.offsets(partitions, Place::Latest)?;
        let ends = Vec::from_iter(partitions.iter().cloned().zip(ends));
        runtime.block_on(store.set_marker_ends(&new, &ends))?;
    }
    if waiting.is_empty() {
        return Ok(());
    }

    let stored = HashMap::from_iter(runtime.block_on(store.checkpoints(source.id))?);
    let unreached = |marker: &Marker| {
        let mut ends = marker.ends.clone().unwrap_or_default();
        ends.retain(|(id, end)| {
            let offset = stored.get(id).map(|stored| stored.offset(marker.lane));
            partitions.contains(id) && offset.is_none_or(|offset| offset < *end)
        });
        ends
    };
    let (mut complete, mut held_by_files) = (Vec::new(), Vec::new());
    for marker in waiting {
        match unreached(&marker) {
            ends if ends.is_empty() => complete.push(marker),
            ends if has_given(source, marker.lane, &ends) => held_by_files.push(marker.lane),
            _ => {}
        }
    }
    flush(source, |it| held_by_files.contains(&it.lane));
    Ok(runtime.block_on(store.set_markers_complete(&complete))?)
}

fn is_replaying(plan: &Plan, marker: &Marker) -> bool {
    plan.replay(marker.writer).is_some()
}

/// Whether this router has some of these partitions, and has given the lane all that they need.
fn has_given(source: &Source, lane: LaneId, ends: &[(PartitionId, i64)]) -> bool {
    let owned = source.partitions.read().clone();
    let ours = ends
        .iter()
        .filter_map(|(id, end)| Some((owned.get(id)?, end)));
    let given = ours.map(|(partition, end)| partition.progress.lock().ledger.given(lane) >= *end);
    given.min().unwrap_or_default()
}
