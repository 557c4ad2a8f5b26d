//! Converts a shipment for its formats, before the lane is locked.

use std::sync::Arc;

use databus_model::Event;
use databus_pipeline::{Delivery, FilePlace, FileTarget, Lane, Problem};
use databus_rules::Scanner;
use databus_sink::{Sent, Shipment, columns::Record};

use crate::{Writing, format::Batch};

/// Deliveries taken at a time, which bounds how far a lane can overshoot its limits.
const STEP: usize = 1024;

/// A lane's targets at one version of its rule.
pub struct Targets {
    pub version: u64,
    all: Vec<Arc<Target>>,
}

pub struct Target {
    pub paths: Arc<FileTarget>,
    pub writing: Writing,
}

pub struct Converted<'a> {
    pub version: u64,
    pub rows: Vec<Row<'a>>,
    /// One for each target.
    pub batches: Vec<Batch>,
    pub sent: Sent,
}

/// A delivery that its format takes.
pub struct Row<'a> {
    /// In the shipment.
    pub event: usize,
    pub folder: &'a str,
    pub place: FilePlace<'a>,
    pub target: &'a Arc<Target>,
    /// In its target's batch.
    pub index: usize,
}

impl Targets {
    pub fn new(lane: &Lane) -> Result<Self, Problem> {
        let all = lane.files.iter().map(|paths| {
            let (paths, writing) = (paths.clone(), Writing::new(&paths.written)?);
            Ok(Arc::new(Target { paths, writing }))
        });
        Ok(Self {
            version: lane.version,
            all: all.collect::<Result<_, Problem>>()?,
        })
    }
}

impl<'a> Converted<'a> {
    /// Takes whole events, and none after one that is refused.
    pub fn new(targets: &'a Targets, shipment: &Shipment<'a>) -> Self {
        let layouts = targets.all.iter().map(|target| &target.writing.layout);
        let mut converted = Self {
            version: targets.version,
            rows: Vec::with_capacity(shipment.deliveries.len().min(STEP)),
            batches: layouts.map(Batch::new).collect(),
            sent: Sent::default(),
        };
        let mut scanner = Scanner::default();
        for of_event in shipment.deliveries.chunk_by(|a, b| a.event == b.event) {
            for delivery in of_event {
                let event = &shipment.events[delivery.event];
                if let Err(reason) = converted.push(targets, delivery, event, &mut scanner) {
                    let sent = &mut converted.sent;
                    sent.refused.push((sent.handled, reason));
                }
                converted.sent.handled += 1;
            }
            if converted.sent.handled >= STEP || !converted.sent.refused.is_empty() {
                break;
            }
        }
        converted
    }

    fn push(
        &mut self,
        targets: &'a Targets,
        delivery: &Delivery<'a>,
        source: &Event,
        scanner: &mut Scanner,
    ) -> Result<(), String> {
        let place = delivery.file.ok_or("the target names no path")?;
        let batch = &mut self.batches[place.target];
        batch.push(&Record::of(scanner, delivery, source))?;
        self.rows.push(Row {
            event: delivery.event,
            folder: delivery.topic,
            place,
            target: &targets.all[place.target],
            index: batch.len() - 1,
        });
        Ok(())
    }
}
