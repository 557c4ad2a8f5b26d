//! The kinds of destination. Only the binary links their sinks, so it lends them to the services.

use std::sync::Arc;

use databus_model::{DestinationKind, Name, Resource, Rule, Target};
use databus_pipeline::Problem;
use databus_sink::{Connector, KafkaOptions, KafkaSink, Sink, formats::FormatCheck};
use databus_sink_files::{Budget, FileSink, Writing, format::Batch};
use databus_store::Store;
use tokio::runtime::Handle;

const DEFAULT_FILE_MEMORY: u64 = 512 << 20;

pub struct Sinks {
    store: Store,
    runtime: Handle,
    file_memory: Arc<Budget>,
}

impl Sinks {
    /// Sinks run on the current tokio runtime.
    pub fn new(store: Store, file_memory: Option<u64>) -> Self {
        Self {
            store,
            runtime: Handle::current(),
            file_memory: Budget::new(file_memory.unwrap_or(DEFAULT_FILE_MEMORY) as usize),
        }
    }
}

impl Connector for Sinks {
    fn connect(&self, name: &Name, kind: &DestinationKind) -> Box<dyn Sink> {
        match kind {
            DestinationKind::Kafka(kafka) => {
                let prefix = || format!("databus-{}-{name}", self.store.id());
                Box::new(KafkaSink::new(KafkaOptions {
                    connection: kafka.connection(),
                    create_topics: kafka.create_topics,
                    transactional_prefix: kafka.exactly_once.then(prefix),
                }))
            }
            DestinationKind::Files(files) => {
                let (store, memory) = (self.store.clone(), self.file_memory.clone());
                Box::new(FileSink::new(name, files, store, memory, &self.runtime))
            }
        }
    }
}

/// What only a sink can tell about a resource. `before` is the rule that it is an edit of.
pub fn check(resource: &Resource, before: Option<&Rule>) -> Result<(), Problem> {
    match resource {
        Resource::Rule(rule) => databus_sink_files::check_rule(rule, before),
        Resource::Destination(destination) => {
            let mut files = destination.files.iter();
            files.try_for_each(databus_sink_files::check_destination)
        }
        _ => Ok(()),
    }
}

pub fn open_format(target: &Target) -> FormatCheck {
    let mut batch = Batch::new(&Writing::new(target).expect("the rule was checked").layout);
    Box::new(move |record| {
        batch.truncate(0);
        batch.push(record).err()
    })
}
