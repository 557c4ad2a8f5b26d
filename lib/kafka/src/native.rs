//! Ownership of librdkafka's objects, and the client handle that the other modules build on.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, c_char, c_int},
    ptr::{self, NonNull},
    slice,
    time::Duration,
};

use parking_lot::Mutex;
use rdkafka::{
    ClientConfig,
    client::{Client, DefaultClientContext},
    types::{RDKafkaRespErr, RDKafkaType},
};
use rdkafka_sys as sys;

use crate::{Code, Error, Result, topic_ids::TopicIds};

/// An object that librdkafka gave us, with the function that frees it.
pub(crate) struct Owned<T> {
    pointer: NonNull<T>,
    destroy: unsafe extern "C" fn(*mut T),
}

// SAFETY: librdkafka's handles are thread-safe, and its plain objects belong to no thread.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: as above; the plain objects are only read once they are shared.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    /// # Safety
    /// `pointer` is null, or is ours to free with `destroy`.
    pub unsafe fn new(pointer: *mut T, destroy: unsafe extern "C" fn(*mut T)) -> Option<Self> {
        NonNull::new(pointer).map(|pointer| Self { pointer, destroy })
    }

    pub fn as_ptr(&self) -> *mut T {
        self.pointer.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: promised to `new`.
        unsafe { (self.destroy)(self.as_ptr()) }
    }
}

pub(crate) type Queue = Owned<sys::rd_kafka_queue_t>;
pub(crate) type NativeEvent = Owned<sys::rd_kafka_event_t>;
pub(crate) type NativeTopic = Owned<sys::rd_kafka_topic_t>;

/// A client. Every queue, topic and message made from it must be dropped before it is.
pub(crate) struct Handle {
    main_queue: Queue,
    /// The last connection error since the client last succeeded.
    trouble: Mutex<Option<Error>>,
    brokers: String,
    pub topic_ids: TopicIds,
    client: Client<DefaultClientContext>,
}

impl Handle {
    pub fn new(config: &ClientConfig, kind: RDKafkaType) -> Result<Self> {
        let native = config.create_native_config()?;
        let events = sys::RD_KAFKA_EVENT_DR | sys::RD_KAFKA_EVENT_ERROR;
        // SAFETY: the configuration is alive and not yet shared.
        unsafe { sys::rd_kafka_conf_set_events(native.ptr(), events) };
        let client = Client::new(config, native, kind, DefaultClientContext)?;
        // SAFETY: the client is alive, and the call gives us a reference of our own.
        let main_queue = unsafe { own_queue(sys::rd_kafka_queue_get_main(client.native_ptr())) };
        let brokers = config
            .get("bootstrap.servers")
            .unwrap_or_default()
            .to_owned();
        Ok(Self {
            main_queue,
            trouble: Mutex::default(),
            brokers,
            topic_ids: TopicIds::default(),
            client,
        })
    }

    pub fn as_ptr(&self) -> *mut sys::rd_kafka_t {
        self.client.native_ptr()
    }

    pub fn client(&self) -> &Client<DefaultClientContext> {
        &self.client
    }

    pub fn new_queue(&self) -> Queue {
        // SAFETY: the client is alive, and the queue is new.
        unsafe { own_queue(sys::rd_kafka_queue_new(self.as_ptr())) }
    }

    pub fn topic(&self, name: &str) -> Result<NativeTopic> {
        let c_name = c_string(name)?;
        // SAFETY: the client and the name are alive, and the call gives us a reference of our own.
        let topic = unsafe {
            let topic = sys::rd_kafka_topic_new(self.as_ptr(), c_name.as_ptr(), ptr::null_mut());
            Owned::new(topic, sys::rd_kafka_topic_destroy)
        };
        topic.ok_or_else(|| Error::new(Code::InvalidTopic, format!("{name:?} is not a topic")))
    }

    /// Returns the next batch of delivery reports, noting logs and errors on the way.
    pub fn poll(&self, timeout: Duration) -> Option<NativeEvent> {
        let mut timeout = timeout;
        loop {
            let event = next_event(&self.main_queue, timeout)?;
            // SAFETY: the event is alive.
            match unsafe { sys::rd_kafka_event_type(event.as_ptr()) } {
                sys::RD_KAFKA_EVENT_DR => return Some(event),
                sys::RD_KAFKA_EVENT_LOG => self.learn(log(&event)),
                _ => self.note(event_outcome(&event).err()),
            }
            timeout = Duration::ZERO;
        }
    }

    /// A topic's id, and a broker that hangs up on the wrong protocol, show only in the log.
    fn learn(&self, line: String) {
        self.topic_ids.learn(&line);
        if line.contains("Disconnected") {
            self.note(Some(Error::new(Code::BrokerTransportFailure, line)));
        }
    }

    fn note(&self, error: Option<Error>) {
        // "All brokers are down" always follows the error that says why.
        if let Some(error) = error.filter(|error| error.code != Code::AllBrokersDown) {
            let mut trouble = self.trouble.lock();
            // A broker that refuses credentials also hangs up, at times before it has said why.
            let is_hang_up = !error.is_refusal() && !error.to_string().contains("Connect to");
            if !(is_hang_up && trouble.as_ref().is_some_and(Error::is_refusal)) {
                *trouble = Some(error);
            }
        }
    }

    pub fn succeeded(&self) {
        *self.trouble.lock() = None;
    }

    /// A time-out says little, so this names the connection error behind it.
    pub fn explain(&self, error: Error) -> Error {
        let vague = [
            Code::OperationTimedOut,
            Code::BrokerTransportFailure,
            Code::AllBrokersDown,
        ];
        if !vague.contains(&error.code) {
            return error;
        }
        let cause = self.trouble.lock().clone().unwrap_or(error).diagnosed();
        cause.about(format_args!("cannot reach Kafka at {}", self.brokers))
    }
}

/// # Safety
/// `queue` is ours to free.
unsafe fn own_queue(queue: *mut sys::rd_kafka_queue_t) -> Queue {
    // SAFETY: promised by the caller.
    unsafe { Owned::new(queue, sys::rd_kafka_queue_destroy) }.expect("a queue is never null")
}

pub(crate) fn next_event(queue: &Queue, timeout: Duration) -> Option<NativeEvent> {
    // SAFETY: the queue is alive, and an event that it returns is ours.
    unsafe {
        let event = sys::rd_kafka_queue_poll(queue.as_ptr(), millis(timeout));
        Owned::new(event, sys::rd_kafka_event_destroy)
    }
}

pub(crate) fn event_outcome(event: &NativeEvent) -> Result<()> {
    // SAFETY: the event is alive and owns its text.
    unsafe {
        let code = sys::rd_kafka_event_error(event.as_ptr());
        outcome(code, sys::rd_kafka_event_error_string(event.as_ptr()))
    }
}

fn log(event: &NativeEvent) -> String {
    let (mut facility, mut line, mut level) = (ptr::null(), ptr::null(), 0);
    // SAFETY: this is a log event, and it owns the text that the call points to.
    let line = unsafe {
        sys::rd_kafka_event_log(event.as_ptr(), &mut facility, &mut line, &mut level);
        text(line)
    };
    tracing::debug!(target: "librdkafka", "{line}");
    line
}

pub(crate) fn check(code: RDKafkaRespErr) -> Result<()> {
    // SAFETY: a null detail is allowed.
    unsafe { outcome(code, ptr::null()) }
}

/// # Safety
/// `detail` is null or a C string.
pub(crate) unsafe fn outcome(code: RDKafkaRespErr, detail: *const c_char) -> Result<()> {
    if code == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
        return Ok(());
    }
    // SAFETY: promised by the caller; the code's own description is static.
    let message = unsafe {
        let described = !detail.is_null() && *detail != 0;
        text(if described {
            detail
        } else {
            sys::rd_kafka_err2str(code)
        })
    };
    Err(Error::new(code, message))
}

/// # Safety
/// `error` is null or alive.
pub(crate) unsafe fn error_outcome(error: *const sys::rd_kafka_error_t) -> Result<()> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: promised by the caller; the error owns its text.
    unsafe {
        outcome(
            sys::rd_kafka_error_code(error),
            sys::rd_kafka_error_string(error),
        )
    }
}

/// # Safety
/// `pointer` is null or a C string.
pub(crate) unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: promised by the caller.
    unsafe { CStr::from_ptr(pointer) }
        .to_string_lossy()
        .into_owned()
}

/// # Safety
/// `start` is null, or points to `length` items that outlive `'a`.
pub(crate) unsafe fn items<'a, T>(start: *const T, length: usize) -> Option<&'a [T]> {
    // SAFETY: promised by the caller.
    (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, length) })
}

pub(crate) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::new(Code::InvalidArgument, format!("{text:?} has a NUL")))
}

pub(crate) fn millis(duration: Duration) -> c_int {
    duration.as_millis().try_into().unwrap_or(c_int::MAX)
}
