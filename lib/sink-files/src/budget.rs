//! The memory that all of a router's files may hold.
//!
//! Each destination that is in use has an equal share, so that a stuck one cannot starve the rest.

use std::sync::{
    Arc, Once,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

pub struct Budget {
    bytes: usize,
    shares: AtomicUsize,
}

pub(crate) struct Share {
    budget: Arc<Budget>,
    counted: Once,
    /// In files that take more events.
    pub open: Account,
    /// On their way to the destination.
    pub leaving: Account,
}

#[derive(Clone, Default)]
pub(crate) struct Account(Arc<AtomicUsize>);

/// Counts toward its account until it is dropped.
pub(crate) struct Held {
    account: Account,
    bytes: usize,
}

impl Budget {
    pub fn new(bytes: usize) -> Arc<Self> {
        let shares = AtomicUsize::new(0);
        Arc::new(Self { bytes, shares })
    }
}

impl Share {
    pub fn of(budget: Arc<Budget>) -> Self {
        Self {
            budget,
            counted: Once::new(),
            open: Account::default(),
            leaving: Account::default(),
        }
    }

    pub fn is_spent(&self) -> bool {
        self.open.total() + self.leaving.total() >= self.limit()
    }

    /// Half is kept for what is leaving, so that writing goes on during an upload.
    pub fn has_too_much_open(&self) -> bool {
        self.open.total() > self.limit() / 2
    }

    fn limit(&self) -> usize {
        let Budget { bytes, shares } = &*self.budget;
        self.counted.call_once(|| _ = shares.fetch_add(1, Relaxed));
        bytes / shares.load(Relaxed).max(1)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.counted.is_completed() {
            self.budget.shares.fetch_sub(1, Relaxed);
        }
    }
}

impl Account {
    pub fn hold(&self, bytes: usize) -> Held {
        self.0.fetch_add(bytes, Relaxed);
        let account = self.clone();
        Held { account, bytes }
    }

    pub fn total(&self) -> usize {
        self.0.load(Relaxed)
    }
}

impl Held {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn resize(&mut self, bytes: usize) {
        self.account.0.fetch_add(bytes, Relaxed);
        self.account.0.fetch_sub(self.bytes, Relaxed);
        self.bytes = bytes;
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.resize(0);
    }
}
