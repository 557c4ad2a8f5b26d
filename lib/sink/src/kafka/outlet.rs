//! The producers of an at-least-once sink. Topics share one unless they need different treatment.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use databus_kafka::{Guarantee, Producer, Result, TopicWriter};
use foldhash::HashMap;

use super::{Shared, spawn};

const POLL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shape {
    /// A refusal fails the whole producer, so topics that have failed before are kept apart.
    Batched {
        batch_bytes: usize,
        suspect: bool,
    },
    OneByOne,
}

/// Keeps its producer running. A topic changes writers only when it has nothing in flight.
pub struct Writer {
    pub topic: TopicWriter,
    _outlet: Arc<Producer>,
}

#[derive(Default)]
pub struct Outlets(HashMap<Shape, Weak<Producer>>);

impl Shape {
    /// `None` when records go one by one.
    pub fn batch_bytes(self) -> Option<usize> {
        match self {
            Self::Batched { batch_bytes, .. } => Some(batch_bytes),
            Self::OneByOne => None,
        }
    }
}

impl Outlets {
    pub fn writer(&mut self, shared: &Arc<Shared>, shape: Shape, topic: &str) -> Result<Writer> {
        let running = self.0.get(&shape).and_then(Weak::upgrade);
        let outlet = match running.filter(|producer| !producer.has_failed()) {
            Some(outlet) => outlet,
            None => start(shared, shape)?,
        };
        self.0.insert(shape, Arc::downgrade(&outlet));
        let writer = outlet.writer(topic)?;
        if !matches!(shape, Shape::Batched { suspect: false, .. }) {
            outlet.refresh(topic)?;
        }
        Ok(Writer {
            topic: writer,
            _outlet: outlet,
        })
    }
}

fn start(shared: &Arc<Shared>, shape: Shape) -> Result<Arc<Producer>> {
    let (guarantee, batch_bytes) = match shape.batch_bytes() {
        Some(batch_bytes) => (Guarantee::Gapless, batch_bytes),
        None => (Guarantee::OneByOne, 1),
    };
    let producer = Producer::new(&shared.options.connection, guarantee, batch_bytes)?;
    let outlet = Arc::new(producer.clone());
    let in_use = Arc::downgrade(&outlet);
    spawn("sink-reports", shared, move |shared| {
        while in_use.strong_count() > 0 {
            take_reports(shared, &producer);
        }
        let rebuilds = databus_metrics::REBUILDS.of(["producer"]);
        rebuilds.increment(producer.has_failed().into());
        producer.purge();
    });
    Ok(outlet)
}

fn take_reports(shared: &Shared, producer: &Producer) {
    let reports = producer.reports(POLL);
    if !reports.is_empty() {
        return shared.settle(reports);
    }
    // The answers that were on their way have come by now. The rest never will.
    if producer.has_failed() {
        producer.purge();
        shared.update(|state| {
            for (_, topic) in &mut state.topics {
                if topic
                    .writer
                    .as_ref()
                    .is_some_and(|writer| writer.topic.producer().has_failed())
                {
                    topic.recheck();
                }
            }
            state.needs_keeper = true;
        });
    }
}
