//! Consecutive events of one partition, still in the buffers that they were fetched into.
#![allow(unsafe_code)]

use std::{ffi::c_char, hint::black_box, ops::Range, ptr, sync::Arc};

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
    headers: Vec<u8>,
    bytes: usize,
    /// Last, because the client must outlive its messages.
    _handle: Arc<Handle>,
}

/// What a worker needs of a message, so that it does not wait for the message's own memory.
struct Entry {
    offset: i64,
    timestamp: i64,
    /// These two live as long as the message, and are lent out for no longer.
    key: Option<&'static [u8]>,
    value: Option<&'static [u8]>,
    headers: Range<usize>,
    _message: Message,
}

impl Batch {
    pub(crate) fn new(handle: Arc<Handle>, partition: PartitionId, from: i64) -> Self {
        Self {
            partition,
            offsets: from..from,
            at_end: false,
            entries: Vec::new(),
            headers: Vec::new(),
            bytes: 0,
            _handle: handle,
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.entries.len() >= MAX_EVENTS || self.bytes >= MAX_BYTES
    }

    pub(crate) fn push(&mut self, message: Message) {
        let headers_start = self.headers.len();
        pack_headers(&message, &mut self.headers);
        let fields = fields(&message);
        self.offsets.end = fields.offset + 1;
        self.at_end = false;
        self.bytes += fields.len + fields.key_len + self.headers.len() - headers_start;
        // SAFETY: the message is alive, and the entry keeps it so for its key and value.
        self.entries.push(unsafe {
            Entry {
                offset: fields.offset,
                timestamp: sys::rd_kafka_message_timestamp(fields, ptr::null_mut()),
                key: items(fields.key.cast(), fields.key_len),
                value: items(fields.payload.cast(), fields.len),
                headers: headers_start..self.headers.len(),
                _message: message,
            }
        });
    }

    pub fn events(&self) -> impl ExactSizeIterator<Item = Event<'_>> {
        self.entries.iter().map(|entry| Event {
            partition: &self.partition,
            offset: entry.offset,
            timestamp: entry.timestamp,
            key: entry.key,
            value: entry.value,
            headers: Headers::from_packed(&self.headers[entry.headers.clone()]),
        })
    }
}

/// Headers follow the value, and another thread received them. Touching them all in one loop has
/// the processor wait for many at a time, and not for each when it is parsed.
pub(crate) fn warm_headers(messages: &[Message]) {
    for fields in messages.iter().map(fields) {
        // SAFETY: the message is alive, and owns its value.
        let value: Option<&[u8]> = unsafe { items(fields.payload.cast(), fields.len) };
        black_box(value.and_then(<[u8]>::last).copied());
    }
}

pub(crate) fn fields(message: &Message) -> &sys::rd_kafka_message_t {
    // SAFETY: we own the message, and librdkafka no longer writes to these fields.
    unsafe { &*message.as_ptr() }
}

fn pack_headers(message: &Message, packed: &mut Vec<u8>) {
    let mut headers = ptr::null_mut();
    // SAFETY: the message is alive and owns its headers, and each header its name and value.
    unsafe {
        if sys::rd_kafka_message_headers(message.as_ptr(), &mut headers) != NO_ERROR {
            return;
        }
        for index in 0..sys::rd_kafka_header_cnt(headers) {
            let (mut name, mut value, mut length) = (ptr::null(), ptr::null(), 0);
            sys::rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut length);
            let name = items(name.cast(), name_length(name)).unwrap_or_default();
            Headers::pack(packed, name, items(value.cast(), length));
        }
    }
}

/// The API gives a name as a C string, which would cut it at a NUL. Its true length is two words
/// before it, in `rd_kafka_header_t`; the workspace pins librdkafka's version for this.
///
/// # Safety
/// `name` came from `rd_kafka_header_get_all`.
unsafe fn name_length(name: *const c_char) -> usize {
    // SAFETY: the name is the last field of that structure, after its length and one pointer.
    unsafe { name.cast::<usize>().sub(2).read() }
}
