//! Converts a shipment for its formats, before the lane is locked.

use std::sync::Arc;

use databus_decode::Registered;
use databus_model::Event;
use databus_pipeline::{Delivery, FilePlace, FileTarget, Lane, Problem};
use databus_rules::Scanner;
use databus_sink::{Sent, Shipment, columns::Record};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::schemas::Newcomer;
use crate::{
    Writing,
    format::{Batch, Layout},
};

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
    /// By their fingerprints, the source's schemas that it has met: each with its files' layout, or
    /// the reason to refuse its events.
    pub schemas: Mutex<HashMap<u64, Result<Layout, String>>>,
}

pub struct Converted<'a> {
    pub version: u64,
    pub rows: Vec<Row<'a>>,
    /// One for each target, and then one for each schema of a target without columns.
    pub batches: Vec<Batch>,
    /// The places of the latter, by target and fingerprint.
    of_schemas: HashMap<(usize, u64), usize>,
    pub sent: Sent,
}

/// A delivery that its format takes.
pub struct Row<'a> {
    /// In the shipment.
    pub event: usize,
    pub folder: &'a str,
    pub place: FilePlace<'a>,
    pub target: &'a Arc<Target>,
    pub batch: usize,
    /// In its batch.
    pub index: usize,
}

enum Unconverted {
    Refused(String),
    Waits(Newcomer),
}

impl From<String> for Unconverted {
    fn from(reason: String) -> Self {
        Self::Refused(reason)
    }
}

impl Targets {
    pub fn new(lane: &Lane) -> Result<Self, Problem> {
        let all = lane.files.iter().map(|paths| {
            let (paths, writing) = (paths.clone(), Writing::new(&paths.written)?);
            let schemas = Mutex::default();
            Ok(Arc::new(Target {
                paths,
                writing,
                schemas,
            }))
        });
        Ok(Self {
            version: lane.version,
            all: all.collect::<Result<_, Problem>>()?,
        })
    }
}

impl<'a> Converted<'a> {
    /// Takes whole events, and none after one that is refused. Takes none if it meets a new schema.
    pub fn new(targets: &'a Targets, shipment: &Shipment<'a>) -> Result<Self, Newcomer> {
        let layouts = targets.all.iter().map(|target| &target.writing.layout);
        let mut converted = Self {
            version: targets.version,
            rows: Vec::with_capacity(shipment.deliveries.len().min(STEP)),
            batches: layouts.map(Batch::new).collect(),
            of_schemas: HashMap::default(),
            sent: Sent::default(),
        };
        let mut scanner = Scanner::default();
        for of_event in shipment.deliveries.chunk_by(|a, b| a.event == b.event) {
            for delivery in of_event {
                let event = &shipment.events[delivery.event];
                match converted.push(targets, delivery, event, &mut scanner) {
                    Ok(()) => {}
                    Err(Unconverted::Waits(newcomer)) => return Err(newcomer),
                    Err(Unconverted::Refused(reason)) => {
                        let sent = &mut converted.sent;
                        sent.refused.push((sent.handled, reason));
                    }
                }
                converted.sent.handled += 1;
            }
            if converted.sent.handled >= STEP || !converted.sent.refused.is_empty() {
                break;
            }
        }
        Ok(converted)
    }

    fn push(
        &mut self,
        targets: &'a Targets,
        delivery: &Delivery<'a>,
        source: &Event,
        scanner: &mut Scanner,
    ) -> Result<(), Unconverted> {
        let place = (delivery.file).ok_or_else(|| "the target names no path".to_owned())?;
        let target = &targets.all[place.target];
        let decoder = target.paths.decoder.get();
        let (batch, datum) = match decoder.filter(|_| target.paths.written.has_own_schema()) {
            None => (place.target, None),
            Some(decoder) => {
                let (schema, datum) = decoder.datum(source)?;
                (self.batch_of(place.target, target, schema)?, Some(datum))
            }
        };
        let values = delivery.value.zip(source.value);
        let is_untouched = values.is_some_and(|(now, before)| std::ptr::eq(now, before));
        match datum.as_deref() {
            Some(datum) if is_untouched => self.batches[batch].push_avro(datum)?,
            original => {
                let record = Record::of(scanner, delivery, source);
                self.batches[batch].push_changed(&record, original)?;
            }
        }
        self.rows.push(Row {
            event: delivery.event,
            folder: delivery.topic,
            place,
            target,
            batch,
            index: self.batches[batch].len() - 1,
        });
        Ok(())
    }

    fn batch_of(
        &mut self,
        place: usize,
        target: &Arc<Target>,
        schema: Arc<Registered>,
    ) -> Result<usize, Unconverted> {
        let fingerprint = schema.schema.fingerprint;
        if let Some(&batch) = self.of_schemas.get(&(place, fingerprint)) {
            return Ok(batch);
        }
        let Some(verdict) = target.schemas.lock().get(&fingerprint).cloned() else {
            let target = target.clone();
            return Err(Unconverted::Waits(Newcomer { target, schema }));
        };
        self.batches.push(Batch::new(&verdict?));
        (self.of_schemas).insert((place, fingerprint), self.batches.len() - 1);
        Ok(self.batches.len() - 1)
    }
}
