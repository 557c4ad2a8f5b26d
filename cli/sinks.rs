//! The kinds of destination. Only the binary links their sinks, so it lends them to the services.

use std::{pin::Pin, sync::Arc};

use databus_kafka::Cluster;
use databus_model::{DestinationKind, Name, Resource, Rule, Target};
use databus_pipeline::Problem;
use databus_sink::{
    Connector, KafkaOptions, KafkaSink, Sink,
    formats::FormatCheck,
    inspection::{Inspected, Inspection},
};
use databus_sink_endpoints::EndpointSink;
use databus_sink_files::{Budget, FileSink, Writing, format::Batch};
use databus_store::Store;
use tokio::{runtime::Handle, task::spawn_blocking};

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
            DestinationKind::Endpoint(protocol, endpoint) => {
                let store = self.store.clone();
                Box::new(EndpointSink::new(*protocol, endpoint, store, &self.runtime))
            }
        }
    }
}

/// What only a sink can tell about a resource. `before` is the rule that it is an edit of.
pub fn check(resource: &Resource, before: Option<&Rule>) -> Result<(), Problem> {
    match resource {
        Resource::Rule(rule) => {
            databus_sink_files::check_rule(rule, before)?;
            databus_sink_endpoints::check_rule(rule)
        }
        Resource::Destination(destination) => {
            databus_sink_endpoints::check_destination(destination)?;
            let mut files = destination.files.iter();
            files.try_for_each(databus_sink_files::check_destination)
        }
        _ => Ok(()),
    }
}

pub fn inspect(
    kind: DestinationKind,
    targets: Vec<Target>,
) -> Pin<Box<dyn Future<Output = Inspection> + Send>> {
    Box::pin(async move {
        let server = match kind {
            DestinationKind::Endpoint(protocol, endpoint) => {
                return databus_sink_endpoints::inspect(protocol, &endpoint, &targets).await;
            }
            DestinationKind::Files(files) => databus_sink_files::inspect(&files).await?,
            DestinationKind::Kafka(kafka) => {
                let list = move || Cluster::connect(&kafka.connection())?.select(&["^".into()], "");
                let listed = spawn_blocking(list).await.map_err(|it| it.to_string())?;
                listed.map_err(|error| error.to_string())?;
                "Kafka answers, and lists its topics".to_owned()
            }
        };
        let targets = Vec::new();
        Ok(Inspected { server, targets })
    })
}

pub fn open_format(target: &Target) -> FormatCheck {
    if target.path.is_none() {
        return databus_sink_endpoints::open_format(target);
    }
    let mut batch = Batch::new(&Writing::new(target).expect("the rule was checked").layout);
    Box::new(move |record| {
        batch.truncate(0);
        batch.push(record).err()
    })
}
