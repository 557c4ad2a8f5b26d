//! What a lane's senders and its task share, under one lock.

use std::{collections::HashMap, io, mem, time::Instant};

use databus_model::PartitionId;
use databus_sink::{Origin, Shipment};
use databus_store::Mark;

use super::{
    Refusal,
    convert::Converted,
    file::Part,
    schemas::Newcomer,
    set::{MAX_FILES, Set, Spans},
};
use crate::{budget::Share, sink::Shared, staging::Attempt};

/// A lane takes nothing more while this many bytes wait for its task.
const MAX_WAITING: usize = 12 << 20;

pub const JUDGING: &str = "comparing a new schema with those of earlier files";

pub struct State {
    pub open: Set,
    /// Takes no more events, and waits for the task.
    pub sealed: Set,
    /// Those of the set that the task is committing.
    pub committing: Spans,
    pub parts: Vec<Part>,
    /// As stored. Each holds only for the claim with its epoch.
    pub marks: HashMap<PartitionId, Mark>,
    /// The claims whose marks the task is to read.
    pub wanted: Vec<Origin>,
    /// The schema that the task is to judge.
    pub newcomer: Option<Newcomer>,
    pub attempt: Attempt,
    pub abandoned: Vec<Attempt>,
    pub trouble: Option<String>,
    pub used_at: Instant,
    /// The task has ended, and the sink no longer lists this lane.
    pub is_retired: bool,
}

impl State {
    pub fn new() -> Self {
        Self {
            open: Set::default(),
            sealed: Set::default(),
            committing: Spans::default(),
            parts: Vec::new(),
            marks: HashMap::new(),
            wanted: Vec::new(),
            newcomer: None,
            attempt: Attempt::new(),
            abandoned: Vec::new(),
            trouble: None,
            used_at: Instant::now(),
            is_retired: false,
        }
    }

    pub fn gate(&self) -> Result<(), Refusal> {
        let parts = self.parts.iter().map(|part| part.held.bytes());
        let waiting = parts.sum::<usize>() + self.sealed.memory();
        match &self.trouble {
            Some(trouble) => Err(Refusal::Trouble(trouble.clone())),
            None if self.is_retired || !self.wanted.is_empty() => Err(Refusal::Busy(
                "looking up which events are in files already",
            )),
            None if self.newcomer.is_some() => Err(Refusal::Busy(JUDGING)),
            None if waiting >= MAX_WAITING || self.sealed.files.len() >= MAX_FILES => {
                Err(Refusal::Busy("earlier files are still being written"))
            }
            None => Ok(()),
        }
    }

    /// Opens only once the claim's mark is known.
    pub fn admit(&mut self, origin: &Origin) -> Result<(), Refusal> {
        self.used_at = Instant::now();
        self.want_mark(origin);
        self.gate()
    }

    pub fn append(
        &mut self,
        shared: &Shared,
        shipment: &Shipment,
        converted: &Converted,
    ) -> Result<(), Refusal> {
        let Some(mark) = self.want_mark(shipment.origin) else {
            return self.gate();
        };
        let offset = |event: usize| shipment.offsets[event];
        // Checked under the lock: what was discarded a moment ago must not be overtaken.
        let is_wanted = !shipment.ack.is_void() && mark.epoch == shipment.origin.epoch;
        if !is_wanted {
            shipment.ack.fail(offset(shipment.deliveries[0].event));
            return Ok(());
        }
        // An event also comes again when only its dead letter could not be written.
        let spans = [&self.open.spans, &self.sealed.spans, &self.committing];
        let span = spans
            .iter()
            .find_map(|it| it.get(&shipment.origin.partition));
        let next = span.map_or(mark.next, |span| span.next);
        let known = converted
            .rows
            .partition_point(|row| offset(row.event) < next);
        let mut rows = &converted.rows[known..];
        while !rows.is_empty() {
            let taken = self
                .open
                .take(shared, self.attempt, shipment, converted, rows);
            let taken = taken.map_err(|error| self.fail_to_encode(&error))?;
            self.parts.extend(taken.parts);
            if taken.is_full {
                self.seal(&shared.share);
            }
            rows = &rows[taken.rows..];
        }
        Ok(())
    }

    pub fn seal(&mut self, share: &Share) {
        for file in &mut self.open.files {
            file.held = share.leaving.hold(file.held.bytes());
        }
        self.sealed.absorb(mem::take(&mut self.open));
    }

    /// Compresses what its files have gathered. If that frees little, it closes them.
    pub fn shrink(&mut self, share: &Share) {
        let before = self.open.memory();
        let shrunk = self.open.files.iter_mut().try_for_each(|file| {
            file.content.flush()?;
            self.parts.extend(file.settle(share));
            Ok(())
        });
        match shrunk {
            Err(error) => _ = self.fail_to_encode(&error),
            Ok(()) if self.open.memory() > before / 4 * 3 => self.seal(share),
            Ok(()) => {}
        }
    }

    /// Drops every file that the task has not taken. Their acks fail, so their events come again.
    pub fn discard(&mut self) {
        (self.open, self.sealed, self.parts) = Default::default();
        let attempt = mem::replace(&mut self.attempt, Attempt::new());
        self.abandoned.push(attempt);
    }

    pub fn has_work(&self) -> bool {
        !(self.sealed.files.is_empty()
            && self.parts.is_empty()
            && self.wanted.is_empty()
            && self.newcomer.is_none()
            && self.abandoned.is_empty())
    }

    /// The mark of this claim or of a later one. Without either, it has the task read it.
    pub fn want_mark(&mut self, origin: &Origin) -> Option<Mark> {
        let mark = self.marks.get(&origin.partition);
        let mark = mark.filter(|mark| mark.epoch >= origin.epoch).copied();
        if mark.is_none() && !self.wanted.contains(origin) {
            self.wanted.push(origin.clone());
        }
        mark
    }

    fn fail_to_encode(&mut self, error: &io::Error) -> Refusal {
        self.discard();
        let trouble = self
            .trouble
            .insert(format!("cannot encode a file: {error}"));
        Refusal::Trouble(trouble.clone())
    }
}
