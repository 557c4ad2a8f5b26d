//! Counts the memories of live instances. A process that runs out of memory mappings cannot
//! allocate and aborts, so the instance that would get it there is refused instead.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use crate::Fault;

/// Each memory reserves 4 GiB of the 128 TiB of address space.
const FIT_IN_ADDRESS_SPACE: usize = 30_000;
/// A memory takes four; the fifth leaves room for the rest of the process.
const MAPPINGS_PER_MEMORY: usize = 5;

pub struct Capacity {
    total: usize,
    used: AtomicUsize,
}

/// Room for one instance, given back when dropped.
pub struct Reservation {
    capacity: Arc<Capacity>,
    memories: usize,
}

impl Capacity {
    pub fn of_this_machine() -> Arc<Self> {
        let mappings = fs::read_to_string("/proc/sys/vm/max_map_count").ok();
        let mappings = mappings.and_then(|text| text.trim().parse().ok());
        Self::new(FIT_IN_ADDRESS_SPACE.min(mappings.unwrap_or(usize::MAX) / MAPPINGS_PER_MEMORY))
    }

    fn new(total: usize) -> Arc<Self> {
        let used = AtomicUsize::new(0);
        Arc::new(Self { total, used })
    }

    pub fn reserve(self: &Arc<Self>, memories: usize) -> Result<Reservation, Fault> {
        let used = self.used.fetch_add(memories, Relaxed) + memories;
        let capacity = self.clone();
        let reservation = Reservation { capacity, memories };
        if used > self.total {
            return Err(Fault::Capacity(self.total));
        }
        Ok(reservation)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.capacity.used.fetch_sub(self.memories, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_router_refuses_instances_until_one_ends() {
        let capacity = Capacity::new(3);
        let first = capacity.reserve(2).unwrap();
        assert_eq!(capacity.reserve(2).err(), Some(Fault::Capacity(3)));
        drop(first);
        assert!(capacity.reserve(3).is_ok());
    }
}
