//! The typed columns of a rule's file targets, which refuse an event that does not fit them.

use std::collections::HashMap;

use databus_model::{Event, LaneId};
use databus_pipeline::{Delivery, Lane};
use databus_rules::Scanner;
use databus_sink::columns::{Columns, Record, Rows};

#[derive(Default)]
pub struct Tables {
    /// By lane, and then by the target's place in it.
    columns: HashMap<(LaneId, usize), Columns>,
    scanner: Scanner,
    rows: Rows,
}

impl Tables {
    pub fn new<'a>(lanes: impl Iterator<Item = &'a Lane>) -> Self {
        let columns = lanes.flat_map(|lane| {
            let targets = lane.files.iter().enumerate();
            targets.filter_map(|(place, target)| {
                let columns = Columns::new(&target.written.columns).ok()?;
                Some(((lane.id, place), columns))
            })
        });
        Self {
            columns: columns.collect(),
            ..Self::default()
        }
    }

    /// The delivery's row as text, to compare by, or the reason for a dead letter.
    /// Empty for a target without columns.
    pub fn row(
        &mut self,
        lane: LaneId,
        delivery: &Delivery,
        source: &Event,
    ) -> Result<Vec<u8>, String> {
        let (target, mut text) = (delivery.file.map(|file| (lane, file.target)), Vec::new());
        if let Some(columns) = target.and_then(|target| self.columns.get(&target)) {
            self.rows.truncate(0);
            let record = Record::of(&mut self.scanner, delivery, source);
            columns.convert(&record, &mut self.rows)?;
            for value in self.rows.get(0).values() {
                value.write_text(&mut text);
                text.push(0);
            }
        }
        Ok(text)
    }
}
