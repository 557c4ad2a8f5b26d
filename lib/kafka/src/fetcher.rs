//! Reads given partitions from given offsets, in batches. It is in no consumer group.
#![allow(unsafe_code)]

use std::{
    collections::HashMap,
    ptr,
    sync::Arc,
    time::{Duration, Instant},
};

use databus_model::{Connection, PartitionId};
use rdkafka::types::RDKafkaType;
use rdkafka_sys as sys;

use crate::{
    Batch, Code, Error, Result,
    batch::{Message, fields},
    native::{Handle, NativeTopic, Owned, Queue, check, millis, outcome},
    settings, topic_ids,
};

const MAX_MESSAGES: usize = 4096;

pub struct Fetcher {
    /// By the address of the topic's handle and the partition, which is what a message carries.
    cursors: HashMap<(usize, i32), Cursor>,
    queue: Queue,
    handle: Arc<Handle>,
}

struct Cursor {
    partition: PartitionId,
    next: i64,
    topic: NativeTopic,
}

#[derive(Clone, Copy)]
pub enum Pace {
    /// Stays on its partitions, so it reads ahead what keeps its workers busy during a fetch.
    Steady { workers: usize },
    /// Moves often, so it reads little ahead and never waits long for an answer.
    Roaming,
    /// The same for a reader that gets through few events in each visit.
    Crawling,
}

pub enum Fetched {
    /// Starts where the partition's last batch ended.
    Batch(Batch),
    /// The partition has been stopped at `offset`.
    Failed {
        partition: PartitionId,
        offset: i64,
        error: Error,
    },
}

impl Fetcher {
    pub fn new(connection: &Connection, pace: Pace) -> Result<Self> {
        let (ahead_kib, fetch_kib, wait_ms) = match pace {
            Pace::Steady { workers } => ((2 << 10) * workers.clamp(2, 8), 8 << 10, 100),
            Pace::Roaming => (2 << 10, 1 << 10, 10),
            Pace::Crawling => (512, 256, 10),
        };
        let mut config = settings::client(connection)?;
        config
            .debug(topic_ids::DEBUG_CONTEXT)
            .set("isolation.level", "read_committed")
            .set("check.crcs", "true")
            .set("auto.offset.reset", "error")
            .set("enable.auto.commit", "false")
            .set("enable.auto.offset.store", "false")
            .set("enable.partition.eof", "true")
            .set("queued.max.messages.kbytes", ahead_kib.to_string())
            .set("fetch.max.bytes", (fetch_kib << 10).to_string())
            // Only caps requests, but the client refuses a fetch size below it.
            .set("message.max.bytes", (fetch_kib << 10).to_string())
            .set("fetch.wait.max.ms", wait_ms.to_string())
            .set("fetch.queue.backoff.ms", "2")
            .set("fetch.error.backoff.ms", "100");
        let handle = Arc::new(Handle::new(&config, RDKafkaType::RD_KAFKA_CONSUMER)?);
        Ok(Self {
            cursors: HashMap::new(),
            queue: handle.new_queue(),
            handle,
        })
    }

    /// Starts `partition` at `offset`, or moves it there.
    pub fn start(&mut self, partition: &PartitionId, offset: i64) -> Result<()> {
        let topic = self.handle.topic(&partition.topic)?;
        let key = (topic.as_ptr().addr(), partition.number);
        self.cursors.remove(&key);
        // SAFETY: the topic and the queue are alive, and the partition is not started.
        unsafe {
            let queue = self.queue.as_ptr();
            if sys::rd_kafka_consume_start_queue(topic.as_ptr(), key.1, offset, queue) != 0 {
                check(sys::rd_kafka_last_error())?;
            }
        }
        self.cursors.insert(
            key,
            Cursor {
                partition: partition.clone(),
                next: offset,
                topic,
            },
        );
        Ok(())
    }

    pub fn stop(&mut self, partition: &PartitionId) {
        self.cursors
            .retain(|_, cursor| cursor.partition != *partition);
    }

    pub fn stop_all(&mut self) {
        self.cursors.clear();
    }

    /// Waits up to `timeout` for something to arrive, then returns all that has.
    pub fn fetch(&mut self, timeout: Duration) -> Vec<Fetched> {
        let mut messages = self.receive(1, timeout);
        if !messages.is_empty() {
            messages.append(&mut self.receive(MAX_MESSAGES, Duration::ZERO));
        }
        // After them, so that the log has told of any topic that they came from.
        self.handle.poll(Duration::ZERO);
        let mut fetched = Vec::new();
        let mut messages = messages.into_iter().peekable();
        while let Some(first) = messages.peek() {
            let key = key(first);
            let run = std::iter::from_fn(|| messages.next_if(|next| self::key(next) == key));
            self.gather(key, run, &mut fetched);
        }
        fetched
    }

    /// Reads one partition from `offset` until `visit` breaks, which it must do at the end.
    pub fn read<T>(
        &mut self,
        partition: &PartitionId,
        offset: i64,
        patience: Duration,
        mut visit: impl FnMut(&Self, Batch) -> Option<T>,
    ) -> Result<T> {
        self.start(partition, offset)?;
        let mut deadline = Instant::now() + patience;
        let outcome = 'reading: loop {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                let silence = Error::new(Code::OperationTimedOut, "no answer to a fetch");
                break Err(self.handle.explain(silence));
            };
            for fetched in self.fetch(left) {
                deadline = Instant::now() + patience;
                match fetched {
                    Fetched::Failed { error, .. } => break 'reading Err(error),
                    Fetched::Batch(batch) => match visit(self, batch) {
                        Some(found) => break 'reading Ok(found),
                        None => continue,
                    },
                }
            }
        };
        self.stop(partition);
        outcome
    }

    /// The partition's high watermark as of its last fetch. Asks no broker.
    pub fn end(&self, partition: &PartitionId) -> Option<i64> {
        let topic = crate::native::c_string(&partition.topic).ok()?;
        let (mut low, mut high) = (-1, -1);
        // SAFETY: the client and the name are alive.
        unsafe {
            let (client, number) = (self.handle.as_ptr(), partition.number);
            sys::rd_kafka_get_watermark_offsets(client, topic.as_ptr(), number, &mut low, &mut high)
        };
        (high >= 0).then_some(high)
    }

    fn receive(&self, most: usize, timeout: Duration) -> Vec<Message> {
        let mut raw = Vec::with_capacity(most);
        // SAFETY: the call writes at most `most` messages, says how many, and they are then ours.
        unsafe {
            let (queue, timeout) = (self.queue.as_ptr(), millis(timeout));
            let count = sys::rd_kafka_consume_batch_queue(queue, timeout, raw.as_mut_ptr(), most);
            raw.set_len(count.max(0) as usize);
            let own = |message| Owned::new(message, sys::rd_kafka_message_destroy);
            raw.into_iter().filter_map(own).collect()
        }
    }

    /// Turns one partition's run of messages into batches.
    fn gather(
        &mut self,
        key: (usize, i32),
        run: impl Iterator<Item = Message>,
        fetched: &mut Vec<Fetched>,
    ) {
        let Some(cursor) = self.cursors.get_mut(&key) else {
            return run.for_each(drop);
        };
        if let Err(recreated) = self.handle.topic_ids.check(&cursor.partition) {
            run.for_each(drop);
            return fetched.extend(self.fail(key, recreated));
        }
        let new_batch = |from| Batch::new(self.handle.clone(), cursor.partition.clone(), from);
        let (mut batch, mut failure) = (new_batch(cursor.next), None);
        for message in run {
            if batch.is_full() {
                let next = new_batch(batch.offsets.end);
                fetched.push(Fetched::Batch(std::mem::replace(&mut batch, next)));
            }
            let offset = fields(&message).offset;
            match message_outcome(&message) {
                Ok(()) if offset >= batch.offsets.end => batch.push(message),
                Ok(()) => {}
                // The end lies past the last event when transaction markers follow it.
                Err(error) if error.code == Code::PartitionEOF => {
                    batch.offsets.end = batch.offsets.end.max(offset);
                    batch.at_end = true;
                }
                // librdkafka would skip what it cannot read, so the partition stops here.
                Err(error) => {
                    failure = Some(error);
                    break;
                }
            }
        }
        cursor.next = batch.offsets.end;
        if !batch.offsets.is_empty() || batch.at_end {
            fetched.push(Fetched::Batch(batch));
        }
        fetched.extend(failure.and_then(|error| self.fail(key, error)));
    }

    /// Stops a partition where it is.
    fn fail(&mut self, key: (usize, i32), error: Error) -> Option<Fetched> {
        let cursor = self.cursors.remove(&key)?;
        Some(Fetched::Failed {
            partition: cursor.partition.clone(),
            offset: cursor.next,
            error: error.about(&cursor.partition),
        })
    }
}

impl Fetched {
    pub fn partition(&self) -> &PartitionId {
        match self {
            Self::Batch(batch) => &batch.partition,
            Self::Failed { partition, .. } => partition,
        }
    }
}

impl Error {
    /// Whether a fetch failed because the partition does not hold the offset.
    pub fn is_out_of_range(&self) -> bool {
        self.code == Code::AutoOffsetReset
    }
}

fn key(message: &Message) -> (usize, i32) {
    (fields(message).rkt.addr(), fields(message).partition)
}

fn message_outcome(message: &Message) -> Result<()> {
    let code = fields(message).err;
    // SAFETY: the message is alive and owns its error's text.
    unsafe {
        let failed = code != sys::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR;
        let detail = if failed {
            sys::rd_kafka_message_errstr(message.as_ptr())
        } else {
            ptr::null()
        };
        outcome(code, detail)
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        // SAFETY: the topic is alive, and a cursor exists only for a partition that was started.
        unsafe { sys::rd_kafka_consume_stop(self.topic.as_ptr(), self.partition.number) };
    }
}
