//! Consecutive events of one partition, still in the buffers that they were fetched into.
#![allow(unsafe_code)]

use std::{
    ffi::{c_int, c_void},
    ops::Range,
    sync::Arc,
};

use databus_model::{Event, Headers, PartitionId};
use rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR as NO_ERROR;
use rdkafka_sys as sys;

use crate::native::{Handle, Owned, items};

/// Small enough that workers share a hot partition, large enough that a batch's own costs vanish.
const MAX_EVENTS: usize = 2048;
const MAX_BYTES: usize = 1 << 20;

pub(crate) type Message = Owned<sys::rd_kafka_message_t>;

pub struct Batch {
    pub partition: PartitionId,
    /// Covers its events, and the offsets before and after them that hold none.
    pub offsets: Range<i64>,
    /// Whether nothing came after it when it was fetched.
    pub at_end: bool,
    entries: Vec<Entry>,
    bytes: usize,
    /// Last, because the client must outlive its messages.
    _handle: Arc<Handle>,
}

/// What a worker needs of a message, so that it does not wait for the message's own memory.
struct Entry {
    offset: i64,
    timestamp: i64,
    /// These three live as long as the message, and are lent out for no longer.
    key: Option<&'static [u8]>,
    value: Option<&'static [u8]>,
    headers: &'static [u8],
    _message: Message,
}

/// The start of librdkafka's private `rd_kafka_msg_t`; the workspace pins its version for this.
///
/// The public call for headers parses and copies them, with several allocations for each record,
/// and cuts a name at a NUL.
#[repr(C)]
struct Consumed {
    public: sys::rd_kafka_message_t,
    _link: [*const c_void; 2],
    _flags_and_timestamp_type: [c_int; 2],
    _timestamp: i64,
    _parsed_headers: *const c_void,
    _status_and_broker: [c_int; 2],
    headers_length: i32,
    headers: *const u8,
}

impl Batch {
    pub(crate) fn new(handle: Arc<Handle>, partition: PartitionId, from: i64) -> Self {
        Self {
            partition,
            offsets: from..from,
            at_end: false,
            entries: Vec::new(),
            bytes: 0,
            _handle: handle,
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.entries.len() >= MAX_EVENTS || self.bytes >= MAX_BYTES
    }

    pub(crate) fn push(&mut self, message: Message) {
        assert_eq!(fields(&message).err, NO_ERROR, "only records are pushed");
        // SAFETY: a record's public fields are the start of that structure. The entry keeps the
        // message alive, and with it the buffer that its key, value and headers lie in.
        let entry = unsafe {
            let consumed = &*message.as_ptr().cast::<Consumed>();
            let (public, headers_length) = (&consumed.public, consumed.headers_length.max(0));
            self.bytes += public.len + public.key_len + headers_length as usize;
            Entry {
                offset: public.offset,
                timestamp: sys::rd_kafka_message_timestamp(public, std::ptr::null_mut()),
                key: items(public.key.cast(), public.key_len),
                value: items(public.payload.cast(), public.len),
                headers: items(consumed.headers, headers_length as usize).unwrap_or_default(),
                _message: message,
            }
        };
        self.offsets.end = entry.offset + 1;
        self.at_end = false;
        self.entries.push(entry);
    }

    pub fn events(&self) -> impl ExactSizeIterator<Item = Event<'_>> {
        self.entries.iter().map(|entry| Event {
            partition: &self.partition,
            offset: entry.offset,
            timestamp: entry.timestamp,
            key: entry.key,
            value: entry.value,
            headers: Headers::from_record(entry.headers),
        })
    }
}

pub(crate) fn fields(message: &Message) -> &sys::rd_kafka_message_t {
    // SAFETY: we own the message, and librdkafka no longer writes to these fields.
    unsafe { &*message.as_ptr() }
}
