//! Tries each delivery for a file in its format, to show the dead letters that a router would write.

use std::collections::HashMap;

use databus_model::{Event, LaneId};
use databus_pipeline::{Delivery, Lane};
use databus_rules::Scanner;
use databus_sink::columns::Record;
use databus_sink_files::{Writing, format::Batch};

#[derive(Default)]
pub struct Formats {
    /// By lane and target.
    batches: HashMap<(LaneId, usize), Batch>,
    scanner: Scanner,
}

impl Formats {
    pub fn refusal(&mut self, lane: &Lane, delivery: &Delivery, source: &Event) -> Option<String> {
        let target = delivery.file?.target;
        let batch = self.batches.entry((lane.id, target)).or_insert_with(|| {
            let writing = Writing::new(&lane.files[target].written);
            Batch::new(&writing.expect("the rule was checked").layout)
        });
        batch.truncate(0);
        let record = Record::of(&mut self.scanner, delivery, source);
        batch.push(&record).err()
    }
}
