//! Puts the sample or the user's file into the embedded broker, no faster than it is routed.

use std::{
    fs::File,
    io::{self, Read},
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::{Context, anyhow};
use databus_kafka::{Cluster, Guarantee, Place, Producer, Record, TopicWriter};
use databus_model::{Connection, Kind, PartitionId};
use databus_store::Store;
use tokio::runtime::Handle;

use super::{Args, sample};
use crate::route::lines::{self, Lines};

/// The broker keeps the last 5 MiB of a partition, so no more than this may be unrouted.
const WINDOW: usize = 4 << 20;
/// The broker loses a batch unless it fits beside the one before it.
const MAX_EVENT: usize = 2 << 20;
/// The most that Kafka adds to a value, which is when it is alone in its batch.
const FRAMING: usize = 80;
const BATCH_BYTES: usize = 256 << 10;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(250);
const POLL: Duration = Duration::from_millis(20);

pub struct Feed {
    /// The user's events, and what to call them. The sample otherwise.
    input: Option<(Box<dyn Read + Send>, String)>,
    limit: Option<u64>,
}

/// Ends once all that it fed has been routed, with how many events that was.
pub type Feeding = JoinHandle<anyhow::Result<u64>>;

struct Writer {
    topic: TopicWriter,
    partition: PartitionId,
    cluster: Cluster,
    store: Store,
    runtime: Handle,
    written: u64,
    acknowledged: u64,
    unrouted_bytes: usize,
}

impl Feed {
    /// None when the events come from the user's own cluster.
    pub fn choose(args: &Args) -> anyhow::Result<Option<Self>> {
        let input: Option<(Box<dyn Read + Send>, _)> = match &args.input {
            None => None,
            Some(path) if path.as_os_str() == "-" => {
                Some((Box::new(io::stdin()), "standard input".into()))
            }
            Some(path) => {
                let name = path.display().to_string();
                let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
                Some((Box::new(file), name))
            }
        };
        Ok(args.brokers.is_none().then_some(Self {
            input,
            limit: args.events,
        }))
    }

    pub fn start(self, store: &Store, broker: &Connection, topic: &str) -> anyhow::Result<Feeding> {
        let cluster = Cluster::connect(broker)?;
        let mut writer = Writer {
            topic: Producer::new(broker, Guarantee::Gapless, BATCH_BYTES)?.writer(topic)?,
            partition: cluster
                .topic(topic)?
                .partitions()
                .next()
                .context("no partition")?,
            cluster,
            store: store.clone(),
            runtime: Handle::current(),
            written: 0,
            acknowledged: 0,
            unrouted_bytes: 0,
        };
        Ok(thread::spawn(move || {
            self.pour(&mut writer)?;
            writer.await_routing()?;
            Ok(writer.written)
        }))
    }

    fn pour(self, writer: &mut Writer) -> anyhow::Result<()> {
        let limit = self.limit.unwrap_or(u64::MAX);
        let Some((input, name)) = self.input else {
            for (_, event) in (0..limit).zip(sample::events()) {
                writer.write(Some(event.as_bytes()))?;
                if self.limit.is_none() {
                    thread::sleep(SAMPLE_INTERVAL);
                }
            }
            return Ok(());
        };
        let too_large = |line| {
            let mib = MAX_EVENT >> 20;
            anyhow!(
                "{name}:{line}: the embedded broker takes no event over {mib} MiB: try `databus route`"
            )
        };
        let mut lines = Lines::new(input, name.clone(), &writer.partition.topic);
        while writer.written < limit
            && let Some(batch) = lines.next_batch()?
        {
            for (_, event) in (writer.written..limit).zip(&batch.events) {
                if event.value.is_some_and(|value| value.len() > MAX_EVENT) {
                    return Err(too_large(lines::number(event)));
                }
                writer.write(event.value)?;
            }
            if let Some(overlong) = batch.overlong {
                return Err(too_large(overlong.line));
            }
        }
        Ok(())
    }
}

impl Writer {
    fn write(&mut self, value: Option<&[u8]>) -> anyhow::Result<()> {
        let size = value.map_or(0, <[u8]>::len) + FRAMING;
        if self.unrouted_bytes + size > WINDOW {
            self.await_routing()?;
        }
        let record = Record {
            key: None,
            value,
            timestamp: 0,
            tag: 0,
        };
        self.topic.write(record, std::iter::empty())?;
        self.written += 1;
        self.unrouted_bytes += size;
        Ok(())
    }

    fn await_routing(&mut self) -> anyhow::Result<()> {
        while self.acknowledged < self.written {
            for report in self.topic.producer().reports(POLL) {
                report
                    .outcome
                    .context("the embedded broker refused an event")?;
                self.acknowledged += 1;
            }
        }
        // Not the count of what was written, because users may write to the topic too.
        let end = self
            .cluster
            .offsets(std::slice::from_ref(&self.partition), Place::Latest)?[0];
        while !self.runtime.block_on(self.is_routed_up_to(end))? {
            thread::sleep(POLL);
        }
        self.unrouted_bytes = 0;
        Ok(())
    }

    async fn is_routed_up_to(&self, end: i64) -> anyhow::Result<bool> {
        for source in self.store.list(Kind::Source, None).await? {
            for (partition, checkpoint) in self.store.checkpoints(source.id).await? {
                let lowest = checkpoint.apart.into_keys().fold(checkpoint.live, i64::min);
                if partition == self.partition && lowest < end {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
