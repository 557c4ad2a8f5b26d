//! Moves committed files to their paths. Any router may do it, any number of times.
//!
//! A commit stages an empty witness under its own id, which outlives its row in the store. Where
//! the witness is, a staged file that is missing has been published. Where it is not, the files
//! were staged somewhere else, as after a change of the destination's URL.

use std::time::Duration;

use anyhow::{Result, ensure};
use databus_store::{FileCommit, Move};
use futures::{StreamExt, TryStreamExt, stream};

use crate::{crash, sink::Shared};

/// How many calls to a file system one lane makes at a time.
const CALLS: usize = 16;
/// The time that a commit staged somewhere else gets to be published there.
const GRACE: Duration = Duration::from_secs(10);

impl Shared {
    pub async fn publish(&self, commit: &FileCommit) -> Result<()> {
        let storage = self.storage()?;
        for moves in [&commit.files, &commit.manifests] {
            let publish = |Move { staged, path }| async move {
                let moved = storage.publish(&staged, &path).await;
                moved.inspect(|_| crash::after("publishing"))
            };
            if each(moves.clone(), publish).await?.contains(&false) {
                let is_witnessed = storage.is_staged(&commit.id).await?;
                ensure!(is_witnessed, "staged files were moved by someone else");
            }
        }
        crash::after("published");
        self.store.files_published(commit).await?;
        crash::after("forgotten");
        storage.remove_staged(&commit.id).await
    }

    /// Publishes what an earlier owner or an earlier try has committed.
    pub async fn take_over(&self, commit: &FileCommit, age: Duration) -> Result<()> {
        if self.storage()?.is_staged(&commit.id).await? {
            return self.publish(commit).await;
        }
        ensure!(
            age > GRACE,
            "waiting for files that were staged at another address"
        );
        if self.store.revoke_files(commit).await? {
            let (destination, files) = (&self.name, commit.files.len());
            tracing::warn!(%destination, files, "staged files are gone; their events are written again");
        }
        Ok(())
    }
}

/// Calls several at a time, and stops at the first failure.
pub(crate) async fn each<T, U, F: Future<Output = Result<U>>>(
    items: Vec<T>,
    call: impl FnMut(T) -> F,
) -> Result<Vec<U>> {
    let calls = Vec::from_iter(items.into_iter().map(call));
    stream::iter(calls).buffered(CALLS).try_collect().await
}
