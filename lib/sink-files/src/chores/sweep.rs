//! Finishes the commits that were left, and removes the staged files that nothing can commit.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use anyhow::Result;
use databus_store::{Advance, FileCommit};
use foldhash::HashMap;

use crate::{
    publish::each,
    sink::Shared,
    staging::{Staged, partition_hash},
};

/// A commit that is this old has been left, though its partitions have the same owner.
const LEFT: Duration = Duration::from_secs(60);
/// How long files may still be committed after their partition is gone.
const LAST_COMMIT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Sweeper {
    /// When each staged file whose partition is gone was first seen.
    orphans: HashMap<String, Instant>,
}

impl Sweeper {
    /// The order of the reads matters: a file whose claim has ended is either in a commit that a
    /// later read finds, or will never be in one.
    pub async fn sweep(&mut self, shared: &Shared) -> Result<()> {
        let abandoned = shared.abandoned.lock().clone();
        let listed = async { shared.storage()?.list_staged().await }.await;
        *shared.trouble.lock() = listed.as_ref().err().map(|error| shared.explain(error));
        let (listed, storage) = (listed?, shared.storage()?);
        let mut epochs = HashMap::default();
        if !listed.is_empty() {
            for (source_id, partition, epoch) in shared.store.epochs().await? {
                epochs.insert(partition_hash(source_id, &partition), epoch);
            }
        }
        let commits = shared.store.unpublished_files().await?;

        let committed = commits.iter().flat_map(|(commit, _)| staged_names(commit));
        let committed: HashSet<&str> = committed.collect();
        let (before, mut leftovers) = (std::mem::take(&mut self.orphans), Vec::new());
        for name in listed {
            let staged = Staged::parse(shared.store.id(), &name);
            let Some(staged) = staged.filter(|staged| !committed.contains(staged.name)) else {
                continue;
            };
            let has_ended = match epochs.get(&staged.partition) {
                Some(&epoch) => epoch != staged.epoch,
                None => {
                    let since = before.get(&name).copied().unwrap_or_else(Instant::now);
                    self.orphans.insert(name.clone(), since);
                    since.elapsed() > LAST_COMMIT
                }
            };
            if has_ended || abandoned.contains(&staged.attempt) {
                leftovers.push(name);
            }
        }
        let remove = |name: String| async move { storage.remove_staged(&name).await };
        each(leftovers, remove).await?;
        shared.abandoned.lock().drain(..abandoned.len());

        let mut outcome = Ok(());
        for (commit, age) in &commits {
            let is_fenced = |advance: &Advance| {
                let epoch = epochs.get(&partition_hash(commit.source_id, &advance.partition));
                epoch.is_some_and(|&epoch| epoch > advance.epoch)
            };
            let is_left = *age > LEFT || commit.advances.iter().any(is_fenced);
            if is_left && commit.destination == shared.name {
                outcome = outcome.and(shared.take_over(commit, *age).await);
            }
        }
        outcome
    }
}

fn staged_names(commit: &FileCommit) -> Vec<&str> {
    let moves = commit.files.iter().chain(&commit.manifests);
    let names = moves.map(|file| file.staged.as_str());
    names.chain([commit.id.as_str()]).collect()
}
