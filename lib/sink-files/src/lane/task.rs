//! A lane's task: reads its marks, sends its parts and commits its sets, one thing at a time.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use databus_sink::{Origin, backoff};
use databus_store::{FileCommit, Mark};
use foldhash::HashMap;
use tokio::time::{sleep, timeout_at};

use super::{Lane, file::Part, set::Set};
use crate::{
    crash,
    sink::Shared,
    staging::{Attempt, Staged},
    storage::Upload,
};

/// A lane that has had no event for this long is forgotten.
const IDLE: Duration = Duration::from_secs(600);

pub struct Task {
    pub shared: Arc<Shared>,
    pub lane: Arc<Lane>,
    /// By staged name.
    pub uploads: HashMap<String, Upload>,
    /// Since the last commit.
    failures: u32,
}

/// What the task takes from the lane at one moment.
struct Work {
    attempt: Attempt,
    parts: Vec<Part>,
    sealed: Set,
}

pub async fn run(shared: Arc<Shared>, lane: Arc<Lane>) {
    let mut task = Task {
        shared,
        lane,
        uploads: HashMap::default(),
        failures: 0,
    };
    while task.await_work().await {
        let work = task.take_work();
        if let Err(error) = task.work(work).await {
            task.fail(task.shared.explain(&error));
            sleep(backoff(task.failures)).await;
            task.failures += 1;
        }
    }
}

impl Task {
    /// Returns `false` when the lane is over.
    async fn await_work(&mut self) -> bool {
        loop {
            let until = {
                let mut state = self.lane.state.lock();
                if state.open.due.is_some_and(|due| due <= Instant::now()) {
                    state.seal(&self.shared.share);
                }
                let is_unused = self.shared.is_closed() || state.used_at.elapsed() >= IDLE;
                let has_files = !state.open.files.is_empty() || !state.sealed.files.is_empty();
                if is_unused && !has_files {
                    state.is_retired = true;
                    state.marks.clear();
                    self.shared.abandoned.lock().append(&mut state.abandoned);
                    drop(state);
                    self.shared.lanes.lock().remove(&self.lane.id);
                    return false;
                }
                if state.has_work() || state.trouble.is_some() {
                    return true;
                }
                state.open.due.unwrap_or(state.used_at + IDLE)
            };
            _ = timeout_at(until.into(), self.lane.work.notified()).await;
        }
    }

    fn take_work(&mut self) -> Work {
        let mut state = self.lane.state.lock();
        // No commit is under way, so nothing more of these attempts will be committed.
        if !state.abandoned.is_empty() {
            self.uploads.retain(|name, _| {
                let staged = Staged::parse(self.shared.store.id(), name);
                staged.is_some_and(|staged| staged.attempt == state.attempt)
            });
            self.shared.abandoned.lock().append(&mut state.abandoned);
            self.shared.sweep.notify_one();
        }
        state.committing = mem::take(&mut state.sealed.spans);
        Work {
            attempt: state.attempt,
            parts: mem::take(&mut state.parts),
            sealed: mem::take(&mut state.sealed),
        }
    }

    async fn work(&mut self, work: Work) -> Result<()> {
        for part in work.parts {
            self.send(part).await?;
            crash::after("part");
        }
        if !work.sealed.files.is_empty() {
            self.commit(work.attempt, work.sealed).await?;
            self.failures = 0;
        }
        let newcomer = self.lane.state.lock().newcomer.clone();
        if let Some(newcomer) = newcomer {
            newcomer.judge(&self.shared).await?;
            // Whoever has brought another meanwhile brings it again.
            self.lane.state.lock().newcomer = None;
        }
        self.read_marks().await
    }

    async fn send(&mut self, part: Part) -> Result<()> {
        let (storage, name) = (self.shared.storage()?, part.staged);
        let mut upload = match self.uploads.remove(&name) {
            Some(upload) => upload,
            None => storage.begin_upload(&name).await?,
        };
        storage.add_part(&name, &mut upload, part.bytes).await?;
        self.uploads.insert(name, upload);
        Ok(())
    }

    /// A mark counts only once its files are published, so this finishes earlier commits first.
    /// It also ends the lane's trouble, if the file system takes a file.
    async fn read_marks(&mut self) -> Result<()> {
        let (wanted, is_troubled, attempt) = {
            let state = self.lane.state.lock();
            (state.wanted.clone(), state.trouble.is_some(), state.attempt)
        };
        if wanted.is_empty() && !is_troubled {
            return Ok(());
        }
        let (storage, store) = (self.shared.storage()?, &self.shared.store);
        if is_troubled {
            let probe = attempt.name(store.id(), &self.any_origin(&wanted));
            storage.stage(&probe, b"probe".into()).await?;
            storage.remove_staged(&probe).await?;
        }
        let is_ours = |commit: &FileCommit| {
            let mut partitions = commit.advances.iter().map(|advance| &advance.partition);
            partitions.any(|partition| wanted.iter().any(|it| it.partition == *partition))
        };
        let (mut marks, others) = loop {
            let (marks, commits) = store.file_marks(self.lane.source_id, self.lane.id).await?;
            match commits.iter().position(|(commit, _)| is_ours(commit)) {
                Some(at) => self.shared.take_over(&commits[at].0, commits[at].1).await?,
                None => break (marks, commits),
            }
        };
        for advance in others.iter().flat_map(|(commit, _)| &commit.advances) {
            marks.remove(&advance.partition);
        }
        // A partition that the store no longer has is new to nobody, so nothing has to be skipped.
        for Origin {
            partition, epoch, ..
        } in &wanted
        {
            let mark = marks.entry(partition.clone());
            mark.or_insert(Mark {
                epoch: *epoch,
                next: 0,
            });
        }

        let mut state = self.lane.state.lock();
        let is_superseded = |origin: &Origin| {
            let mark = marks.get(&origin.partition);
            mark.is_some_and(|mark| mark.epoch != origin.epoch)
        };
        if state
            .open
            .origins()
            .chain(state.sealed.origins())
            .any(is_superseded)
        {
            state.discard();
        }
        // Open files go on from the marks that they began at, so that a commit sees any change.
        for (partition, mark) in marks {
            let known = state.marks.entry(partition).or_insert(mark);
            if known.epoch != mark.epoch {
                *known = mark;
            }
        }
        state.wanted.retain(|origin| !wanted.contains(origin));
        state.trouble = None;
        self.shared.sweep.notify_one();
        Ok(())
    }

    /// The outcome may be unknown, so the marks are read again.
    fn fail(&self, trouble: String) {
        let mut state = self.lane.state.lock();
        state.discard();
        state.marks.clear();
        for span in mem::take(&mut state.committing).values() {
            state.want_mark(&span.origin);
        }
        state.trouble = Some(trouble);
    }

    fn any_origin(&self, wanted: &[Origin]) -> Origin {
        wanted.first().cloned().unwrap_or(Origin {
            source_id: self.lane.source_id,
            partition: Default::default(),
            epoch: 0,
        })
    }
}
