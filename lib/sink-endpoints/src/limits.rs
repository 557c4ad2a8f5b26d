//! When a batch leaves, and how much may wait and be under way.

use std::time::Duration;

use databus_model::{Endpoint, Protocol};

const MAX_COUNT: usize = 1_000_000;
/// StarRocks and the search clusters take 100 MB in one request.
const MAX_SIZE: usize = 64 << 20;
const MAX_AGE: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub struct Limits {
    pub count: usize,
    pub size: usize,
    pub age: Duration,
    /// Requests under way at once. One team gets a quarter of them, and one lane half of that.
    pub requests: usize,
}

impl Limits {
    /// An error has the field at fault.
    pub fn new(protocol: Protocol, endpoint: &Endpoint) -> Result<Self, (&'static str, String)> {
        let (count, mebibytes, milliseconds, requests) = match protocol {
            Protocol::Postgres => (100_000, 8, 200, 16),
            Protocol::Clickhouse | Protocol::Starrocks => (250_000, 16, 1000, 16),
            Protocol::Elasticsearch | Protocol::Opensearch => (5000, 5, 200, 16),
            Protocol::Webhook if endpoint.batch.is_some() => (100, 1, 1000, 64),
            Protocol::Webhook => (1, 1, 0, 64),
        };
        let batch = endpoint.batch.clone().unwrap_or_default();
        let limits = Self {
            count: batch.count.unwrap_or(count),
            size: batch.size.map_or(mebibytes << 20, |size| size.1 as usize),
            age: (batch.age).map_or(Duration::from_millis(milliseconds), |age| age.1),
            requests,
        };
        let Self {
            count, size, age, ..
        } = limits;
        if !(1..=MAX_COUNT).contains(&count) {
            return Err(("count", format!("{count} is not from 1 to {MAX_COUNT}")));
        }
        if !(1..=MAX_SIZE).contains(&size) {
            return Err(("size", format!("{size} bytes is not from 1 byte to 64MiB")));
        }
        if age > MAX_AGE {
            return Err(("age", format!("{age:?} is over the limit of 10m")));
        }
        Ok(limits)
    }

    pub fn lane_requests(self) -> usize {
        self.requests / 8
    }

    /// Rows wait with the events that they were made of, and one batch fills while another is sent.
    pub fn lane_bytes(self) -> usize {
        (self.size * 8).max(16 << 20)
    }

    pub fn lane_rows(self) -> usize {
        (self.count * 8).max(2000)
    }

    pub fn sink_bytes(self) -> usize {
        self.lane_bytes() + (2 * self.lane_bytes()).max(128 << 20)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_stuck_lanes_leave_room_for_a_third() {
        for protocol in [
            Protocol::Postgres,
            Protocol::Clickhouse,
            Protocol::Opensearch,
        ] {
            let limits = Limits::new(protocol, &Endpoint::default()).unwrap();
            assert!(
                limits.sink_bytes() >= 3 * limits.lane_bytes(),
                "{protocol:?}"
            );
        }
    }
}
