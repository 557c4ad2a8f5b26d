//! Tries deliveries in their target's format, to show the dead letters that a router would write.

use databus_model::{Event, LaneId, Target};
use databus_pipeline::{Delivery, Lane};
use databus_rules::Scanner;
use foldhash::HashMap;

use crate::columns::Record;

/// Gives the reason why a target's format refuses a record.
pub type FormatCheck = Box<dyn FnMut(&Record) -> Option<String>>;
/// Lent by the binary, which alone links the formats. The target must have passed its checks.
pub type OpenFormat = fn(&Target) -> FormatCheck;

pub struct Formats {
    open: OpenFormat,
    /// By lane and target.
    checks: HashMap<(LaneId, usize), FormatCheck>,
    scanner: Scanner,
}

impl Formats {
    pub fn new(open: OpenFormat) -> Self {
        Self {
            open,
            checks: HashMap::default(),
            scanner: Scanner::default(),
        }
    }

    pub fn refusal(&mut self, lane: &Lane, delivery: &Delivery, source: &Event) -> Option<String> {
        let target = lane.target_of(delivery)?;
        let check = self.checks.entry((lane.id, delivery.file?.target));
        let check = check.or_insert_with(|| (self.open)(target));
        check(&Record::of(&mut self.scanner, delivery, source))
    }
}
