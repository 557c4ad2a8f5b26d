//! One commit: stage the files, record them in the store, publish them, and only then answer.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::Result;
use databus_model::OffsetRange;
use databus_sink::{Origin, backoff};
use databus_store::{Advance, Error, FileCommit, Move};
use serde::Serialize;
use tokio::{task::spawn_blocking, time::sleep};

use super::{file::File, set::Set, task::Task};
use crate::{
    crash,
    publish::each,
    staging::Attempt,
    storage::{Storage, Upload},
};

const LETTER_PATIENCE: Duration = Duration::from_secs(30);
const LETTER_POLL: Duration = Duration::from_millis(5);

/// In the form that Redshift's `COPY ... MANIFEST` reads.
#[derive(Default, Serialize)]
struct Manifest {
    entries: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    url: String,
    mandatory: bool,
    meta: Meta,
}

#[derive(Serialize)]
struct Meta {
    content_length: u64,
    record_count: u64,
}

/// A staged file, and its entry if it goes in a folder's manifest.
type StagedFile = (Move, Option<(String, Entry)>);

impl Task {
    pub async fn commit(&mut self, attempt: Attempt, mut set: Set) -> Result<()> {
        let markers = set.files.iter().filter_map(|file| file.marker.clone());
        let markers = Vec::from_iter(BTreeMap::from_iter(markers));
        let commit = self.stage(attempt, &mut set).await?;
        crash::after("staged");

        let covers = set.covers.drain().map(|(partition, offsets)| OffsetRange {
            partition,
            start: offsets.start,
            end: offsets.end,
        });
        let covers = Vec::from_iter(covers);
        if !self.await_letters().await || !self.record(&commit, &covers, &markers).await? {
            let mut state = self.lane.state.lock();
            state.discard();
            state.marks.clear();
            state.committing.clear();
            return Ok(());
        }
        crash::after("committed");

        self.shared.publish(&commit).await?;
        let mut state = self.lane.state.lock();
        for advance in commit.advances {
            let mark = state.marks.entry(advance.partition);
            mark.and_modify(|mark| mark.next = advance.to);
        }
        state
            .committing
            .drain()
            .for_each(|(_, span)| span.ack.done());
        Ok(())
    }

    async fn stage(&mut self, attempt: Attempt, set: &mut Set) -> Result<FileCommit> {
        let storage = self.shared.storage()?;
        let files = set.files.drain(..);
        let files = files.map(|file| (self.uploads.remove(&file.staged), file));
        let files = Vec::from_iter(files);
        let staged = each(files, |(upload, file)| stage_file(storage, file, upload)).await?;

        let (advances, origin) = self.advances();
        let staged_name = || attempt.name(self.shared.store.id(), &origin);
        let mut commit = FileCommit {
            id: staged_name(),
            source_id: self.lane.source_id,
            destination: self.shared.name.clone(),
            lane: self.lane.own,
            writer: self.lane.id,
            files: Vec::new(),
            manifests: Vec::new(),
            advances,
        };
        let mut manifests = BTreeMap::<String, Manifest>::new();
        for (file, listed) in staged {
            commit.files.push(file);
            if let Some((folder, entry)) = listed {
                manifests.entry(folder).or_default().entries.push(entry);
            }
        }
        for (folder, manifest) in manifests {
            let now = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ");
            let path = format!("{folder}/{now}-{:016x}.json", fastrand::u64(..));
            let staged = staged_name();
            storage
                .stage(&staged, serde_json::to_vec(&manifest)?)
                .await?;
            commit.manifests.push(Move { staged, path });
        }
        storage.stage(&commit.id, Vec::new()).await?;
        Ok(commit)
    }

    /// Also gives one of their claims.
    fn advances(&self) -> (Vec<Advance>, Origin) {
        let state = self.lane.state.lock();
        let advances = state.committing.iter().map(|(partition, span)| Advance {
            partition: partition.clone(),
            epoch: span.origin.epoch,
            from: state.marks.get(partition).map_or(0, |mark| mark.next),
            to: span.next,
        });
        let any = state.committing.values().next().expect("a file has events");
        (advances.collect(), any.origin.clone())
    }

    /// A mark must not pass a dead letter that is not written. Returns whether the set may commit.
    async fn await_letters(&mut self) -> bool {
        let deadline = Instant::now() + LETTER_PATIENCE;
        loop {
            {
                let state = self.lane.state.lock();
                let spans = || state.committing.values();
                let awaits = spans().any(|span| span.ack.awaits_letter(span.next - 1));
                if spans().any(|span| span.ack.is_void()) || (awaits && Instant::now() > deadline) {
                    return false;
                }
                if !awaits {
                    return true;
                }
            }
            sleep(LETTER_POLL).await;
        }
    }

    /// Asks until the store answers: staged files must stay while they may be committed.
    async fn record(
        &mut self,
        commit: &FileCommit,
        covers: &[OffsetRange],
        markers: &[(String, i64)],
    ) -> Result<bool> {
        let mut failures = 0;
        loop {
            match self
                .shared
                .store
                .commit_files(commit, covers, markers)
                .await
            {
                Err(error @ Error::Database { .. }) => {
                    self.lane.state.lock().trouble = Some(format!("cannot commit files: {error}"));
                }
                outcome => return Ok(outcome?),
            }
            sleep(backoff(failures)).await;
            failures += 1;
        }
    }
}

async fn stage_file(storage: &Storage, file: File, upload: Option<Upload>) -> Result<StagedFile> {
    let File {
        content,
        target,
        staged,
        path,
        held: _held,
        ..
    } = file;
    let (record_count, sent) = (content.rows(), content.drained());
    let rest = spawn_blocking(move || content.finish()).await??;
    let content_length = sent + rest.len() as u64;
    match upload {
        None => storage.stage(&staged, rest).await?,
        Some(mut upload) => {
            storage.add_part(&staged, &mut upload, rest).await?;
            storage.end_upload(&staged, upload).await?;
        }
    }
    crash::after("staging");
    let listed = target.paths.written.manifest.then(|| {
        let entry = Entry {
            url: format!("{}/{path}", storage.url),
            mandatory: true,
            meta: Meta {
                content_length,
                record_count,
            },
        };
        (target.paths.manifests(), entry)
    });
    Ok((Move { staged, path }, listed))
}
