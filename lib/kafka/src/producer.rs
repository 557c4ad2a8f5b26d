//! Writes records, and reports on them in batches.
#![allow(unsafe_code)]

use std::{ffi::c_void, ptr, sync::Arc, time::Duration};

use databus_model::Connection;
use rdkafka::types::RDKafkaType;
use rdkafka_sys::{self as sys, rd_kafka_vtype_t as Field, rd_kafka_vu_s__bindgen_ty_1 as Value};

use crate::{
    Code, Error, Result,
    native::{Handle, NativeTopic, Owned, check, error_outcome, millis},
    settings,
};

const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(30);
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Producer(Arc<Handle>);

/// All of them are idempotent, and put a key in the partition that Java's producer would.
#[derive(Clone, Copy)]
pub enum Guarantee<'a> {
    /// Retries for ever. When a broker refuses a batch, the whole producer fails, so that no later
    /// record overtakes it.
    Gapless,
    /// Sends each record alone, so that a refusal is about that record.
    OneByOne,
    /// Gives up on a record after this long, for a sender that waits and can try again.
    Within(Duration),
    Transactional {
        id: &'a str,
    },
}

pub struct TopicWriter {
    topic: NativeTopic,
    producer: Producer,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// Zero stands for now.
    pub timestamp: i64,
    /// Comes back in the record's report.
    pub tag: usize,
}

pub struct Report {
    pub tag: usize,
    /// The size of its key and value.
    pub bytes: usize,
    pub outcome: Result<()>,
}

impl Producer {
    /// No batch of several records is larger than `batch_bytes`.
    pub fn new(connection: &Connection, guarantee: Guarantee, batch_bytes: usize) -> Result<Self> {
        let mut config = settings::client(connection)?;
        config
            .set("enable.idempotence", "true")
            .set("partitioner", "murmur2_random")
            .set("linger.ms", "5")
            .set("batch.size", batch_bytes.to_string())
            // The topic's own limit decides what is too large, and the caller bounds the queue.
            .set("message.max.bytes", "100000000")
            .set("queue.buffering.max.messages", "0")
            .set("queue.buffering.max.kbytes", i32::MAX.to_string())
            .set("topic.metadata.propagation.max.ms", "5000");
        match guarantee {
            Guarantee::Gapless => config
                .set("message.timeout.ms", "0")
                .set("enable.gapless.guarantee", "true"),
            Guarantee::OneByOne => config
                .set("message.timeout.ms", "0")
                .set("batch.num.messages", "1")
                .set("linger.ms", "0")
                .set("max.in.flight", "1"),
            Guarantee::Within(time) => {
                config.set("message.timeout.ms", time.as_millis().to_string())
            }
            Guarantee::Transactional { id } => config
                .set("transactional.id", id)
                .set(
                    "transaction.timeout.ms",
                    TRANSACTION_TIMEOUT.as_millis().to_string(),
                )
                .set("retry.backoff.ms", "20"),
        };
        Ok(Self(Arc::new(Handle::new(
            &config,
            RDKafkaType::RD_KAFKA_PRODUCER,
        )?)))
    }

    pub fn writer(&self, topic: &str) -> Result<TopicWriter> {
        Ok(TopicWriter {
            topic: self.0.topic(topic)?,
            producer: self.clone(),
        })
    }

    /// Has the client forget that `topic` was missing or forbidden, if it no longer is.
    pub fn refresh(&self, topic: &str) -> Result<()> {
        let refreshed = self.0.client().fetch_metadata(Some(topic), CALL_TIMEOUT);
        refreshed
            .map(drop)
            .map_err(|error| self.0.explain(error.into()))
    }

    /// Waits up to `timeout` for the next batch of reports. Each record gets exactly one.
    pub fn reports(&self, timeout: Duration) -> Vec<Report> {
        let Some(event) = self.0.poll(timeout) else {
            return Vec::new();
        };
        // SAFETY: the event is alive, and owns each message that it returns.
        let next = || unsafe { sys::rd_kafka_event_message_next(event.as_ptr()).as_ref() };
        let report = |message: &sys::rd_kafka_message_t| Report {
            tag: message._private.addr(),
            bytes: message.len + message.key_len,
            outcome: check(message.err),
        };
        let reports: Vec<_> = std::iter::from_fn(next).map(report).collect();
        if reports.first().is_some_and(|report| report.outcome.is_ok()) {
            self.0.succeeded();
        }
        reports
    }

    /// Whether it has failed for good, and must be replaced.
    pub fn has_failed(&self) -> bool {
        // SAFETY: the client is alive, and the error's text is optional.
        check(unsafe { sys::rd_kafka_fatal_error(self.0.as_ptr(), ptr::null_mut(), 0) }).is_err()
    }

    /// Why nothing is acknowledged, as far as the client knows.
    pub fn trouble(&self) -> Error {
        self.0
            .explain(Error::new(Code::OperationTimedOut, "no answer"))
    }

    /// Fails every record not yet acknowledged. Some of them may still have been written.
    pub fn purge(&self) {
        let everything = sys::RD_KAFKA_PURGE_F_QUEUE | sys::RD_KAFKA_PURGE_F_INFLIGHT;
        // SAFETY: the client is alive.
        unsafe { sys::rd_kafka_purge(self.0.as_ptr(), everything) };
    }

    /// Fences every earlier producer with this id, and ends the transaction that it left open.
    pub fn init_transactions(&self) -> Result<()> {
        // SAFETY: the client is alive, and the error is ours.
        unsafe {
            self.finish(sys::rd_kafka_init_transactions(
                self.0.as_ptr(),
                millis(CALL_TIMEOUT),
            ))
        }
    }

    pub fn begin_transaction(&self) -> Result<()> {
        // SAFETY: the client is alive, and the error is ours.
        unsafe { self.finish(sys::rd_kafka_begin_transaction(self.0.as_ptr())) }
    }

    /// Every report must have been taken first. After an error the outcome is unknown.
    pub fn commit_transaction(&self) -> Result<()> {
        // SAFETY: the client is alive, and the error is ours.
        unsafe {
            self.finish(sys::rd_kafka_commit_transaction(
                self.0.as_ptr(),
                millis(CALL_TIMEOUT),
            ))
        }
    }

    /// # Safety
    /// `error` is null, or ours to free.
    unsafe fn finish(&self, error: *mut sys::rd_kafka_error_t) -> Result<()> {
        // SAFETY: promised by the caller.
        let Some(error) = (unsafe { Owned::new(error, sys::rd_kafka_error_destroy) }) else {
            return Ok(());
        };
        // SAFETY: the error is alive.
        unsafe { error_outcome(error.as_ptr()) }.map_err(|error| self.0.explain(error))
    }
}

impl TopicWriter {
    pub fn producer(&self) -> &Producer {
        &self.producer
    }

    /// Copies the record into the producer's queue. After an error it gets no report.
    pub fn write<'a>(
        &self,
        record: Record,
        headers: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)>,
    ) -> Result<()> {
        let field = |vtype, u| sys::rd_kafka_vu_t { vtype, u };
        let bytes = |bytes| {
            let (ptr, size) = raw(bytes);
            Value {
                mem: sys::rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 { ptr, size },
            }
        };
        // SAFETY: the calls copy all bytes. The headers pass to the record unless it is refused.
        unsafe {
            let list = sys::rd_kafka_headers_new(1);
            for (name, value) in headers {
                let (value, length) = raw(value);
                let (name, name_length) = (name.as_ptr().cast(), name.len() as isize);
                sys::rd_kafka_header_add(list, name, name_length, value, length as isize);
            }
            let fields = [
                field(
                    Field::RD_KAFKA_VTYPE_RKT,
                    Value {
                        rkt: self.topic.as_ptr(),
                    },
                ),
                field(
                    Field::RD_KAFKA_VTYPE_MSGFLAGS,
                    Value {
                        i: sys::RD_KAFKA_MSG_F_COPY,
                    },
                ),
                field(Field::RD_KAFKA_VTYPE_KEY, bytes(record.key)),
                field(Field::RD_KAFKA_VTYPE_VALUE, bytes(record.value)),
                field(Field::RD_KAFKA_VTYPE_HEADERS, Value { headers: list }),
                field(
                    Field::RD_KAFKA_VTYPE_TIMESTAMP,
                    Value {
                        i64_: record.timestamp,
                    },
                ),
                field(
                    Field::RD_KAFKA_VTYPE_OPAQUE,
                    Value {
                        ptr: ptr::without_provenance_mut(record.tag),
                    },
                ),
            ];
            let error =
                sys::rd_kafka_produceva(self.producer.0.as_ptr(), fields.as_ptr(), fields.len());
            self.producer
                .finish(error)
                .inspect_err(|_| sys::rd_kafka_headers_destroy(list))
        }
    }
}

/// Null stays apart from empty.
fn raw(bytes: Option<&[u8]>) -> (*mut c_void, usize) {
    bytes.map_or((ptr::null_mut(), 0), |bytes| {
        (bytes.as_ptr().cast_mut().cast(), bytes.len())
    })
}
