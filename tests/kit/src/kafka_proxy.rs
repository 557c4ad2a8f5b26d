//! A second address of a one-broker cluster, with faults that the broker cannot be told to have.
//! It knows enough of Kafka's protocol to advertise itself in the broker's place.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    ops::Deref,
    sync::{Arc, Condvar, Mutex, mpsc},
    thread,
    time::Duration,
};

use memchr::memmem;

use crate::{Kafka, Proxy, proxy::Pump};

const PRODUCE: i16 = 0;
const FETCH: i16 = 1;
const METADATA: i16 = 3;
const FIND_COORDINATOR: i16 = 10;
const JOIN_GROUP: i16 = 11;
const DESCRIBE_CLUSTER: i16 = 60;
/// Fetch, ListOffsets, Metadata, ApiVersions, OffsetForLeaderEpoch, DescribeConfigs, DescribeCluster.
const READ_ONLY: [i16; 7] = [FETCH, 2, METADATA, 18, 23, 32, DESCRIBE_CLUSTER];
const NOT_ENOUGH_REPLICAS: i16 = 19;
/// The broker refuses a write to this partition, and the number marks the refusal in its answer.
const NO_SUCH_PARTITION: [u8; 4] = [0x7f, 0xdb, 0x7f, 0xdb];

pub struct KafkaProxy {
    proxy: Proxy,
    shared: Arc<Shared>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub requests: usize,
    /// Those that could change anything on the cluster.
    pub changing_requests: usize,
    pub fetched_bytes: usize,
    pub group_joins: usize,
    pub held_acks: usize,
    pub failed_writes: usize,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    holding_acks: bool,
    ack_delay: Duration,
    failing_partition: Option<i32>,
    counts: Counts,
}

/// What the pump of answers must know about a request.
struct Request {
    api: i16,
    failed_partition: Option<i32>,
}

impl KafkaProxy {
    pub fn new(kafka: &Kafka) -> Self {
        let broker_port = kafka.brokers.rsplit_once(':').unwrap().1.parse().unwrap();
        let shared = Arc::<Shared>::default();
        let each = shared.clone();
        let proxy = Proxy::start(&kafka.brokers, move |own_port| -> [Pump; 2] {
            let (asked, unanswered) = mpsc::channel();
            let (up, down) = (each.clone(), each.clone());
            [
                Box::new(move |client, broker| {
                    relay(client, broker, |frame| {
                        drop(asked.send(up.on_request(frame)))
                    })
                }),
                Box::new(move |broker, client| {
                    relay(broker, client, |frame| {
                        let request = unanswered.recv().unwrap();
                        down.on_answer(&request, frame, [broker_port, own_port]);
                    })
                }),
            ]
        });
        Self { proxy, shared }
    }

    /// While this holds, the broker takes writes but the producer does not hear of it.
    pub fn hold_acks(&self, hold: bool) {
        self.shared.state.lock().unwrap().holding_acks = hold;
        self.shared.released.notify_all();
    }

    /// The producer hears of each write this much later.
    pub fn delay_acks(&self, delay: Duration) {
        self.shared.state.lock().unwrap().ack_delay = delay;
    }

    /// Writes to this partition of any topic fail as if its replicas were gone.
    pub fn fail_partition(&self, partition: Option<i32>) {
        self.shared.state.lock().unwrap().failing_partition = partition;
    }

    pub fn counts(&self) -> Counts {
        self.shared.state.lock().unwrap().counts
    }
}

impl Deref for KafkaProxy {
    type Target = Proxy;

    fn deref(&self) -> &Proxy {
        &self.proxy
    }
}

impl Shared {
    fn on_request(&self, frame: &mut [u8]) -> Request {
        let api = i16::from_be_bytes([frame[0], frame[1]]);
        let mut state = self.state.lock().unwrap();
        state.counts.requests += 1;
        state.counts.changing_requests += usize::from(!READ_ONLY.contains(&api));
        let failed_partition = state.failing_partition.filter(|_| api == PRODUCE);
        if let Some(failing) = failed_partition {
            for at in produced_partitions(frame) {
                if frame[at..at + 4] == failing.to_be_bytes() {
                    frame[at..at + 4].copy_from_slice(&NO_SUCH_PARTITION);
                }
            }
        }
        Request {
            api,
            failed_partition,
        }
    }

    fn on_answer(&self, request: &Request, frame: &mut [u8], ports: [u16; 2]) {
        let mut state = self.state.lock().unwrap();
        match request.api {
            METADATA | FIND_COORDINATOR | DESCRIBE_CLUSTER => {
                let endpoint = |port| [&b"127.0.0.1"[..], &i32::from(port).to_be_bytes()].concat();
                let [broker, own] = ports.map(endpoint);
                overwrite(frame, &broker, &own);
            }
            FETCH => state.counts.fetched_bytes += frame.len(),
            JOIN_GROUP => state.counts.group_joins += 1,
            PRODUCE => {
                if let Some(partition) = request.failed_partition {
                    let error = NOT_ENOUGH_REPLICAS.to_be_bytes();
                    let refusal = [&partition.to_be_bytes()[..], &error].concat();
                    state.counts.failed_writes += overwrite(frame, &NO_SUCH_PARTITION, &refusal);
                }
                state.counts.held_acks += usize::from(state.holding_acks);
                let delay = state.ack_delay;
                drop(self.released.wait_while(state, |state| state.holding_acks));
                thread::sleep(delay);
            }
            _ => {}
        }
    }
}

fn relay(
    mut from: &TcpStream,
    mut to: &TcpStream,
    mut edit: impl FnMut(&mut [u8]),
) -> io::Result<()> {
    loop {
        let mut length = [0; 4];
        from.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        from.read_exact(&mut frame)?;
        edit(&mut frame);
        to.write_all(&[&length[..], &frame].concat())?;
    }
}

/// Writes `new` wherever `old` starts, and counts the places.
fn overwrite(frame: &mut [u8], old: &[u8], new: &[u8]) -> usize {
    let places: Vec<_> = memmem::find_iter(frame, old).collect();
    for &at in &places {
        frame[at..at + new.len()].copy_from_slice(new);
    }
    places.len()
}

/// Where the partition numbers are in a Produce request without tagged fields.
fn produced_partitions(frame: &[u8]) -> Vec<usize> {
    const NO_TAGS: usize = 1;
    const ACKS_AND_TIMEOUT: usize = 6;
    let version = frame[3];
    assert!(
        (9..=12).contains(&version),
        "Produce v{version} is laid out differently"
    );

    // Reads a length, which is written as a varint of one more, with zero for null.
    let length = |at: &mut usize| {
        let size = frame[*at..]
            .iter()
            .position(|byte| byte & 0x80 == 0)
            .unwrap()
            + 1;
        let groups = frame[*at..*at + size].iter().rev();
        *at += size;
        let value = groups.fold(0, |value, byte| value << 7 | usize::from(byte & 0x7f));
        value.saturating_sub(1)
    };
    let client_id = usize::from(u16::from_be_bytes([frame[8], frame[9]]));
    let mut at = 10 + client_id + NO_TAGS;
    let transactional_id = length(&mut at);
    at += transactional_id + ACKS_AND_TIMEOUT;
    let mut places = Vec::new();
    for _topic in 0..length(&mut at) {
        at += length(&mut at);
        for _partition in 0..length(&mut at) {
            places.push(at);
            at += 4;
            at += length(&mut at) + NO_TAGS;
        }
        at += NO_TAGS;
    }
    places
}
