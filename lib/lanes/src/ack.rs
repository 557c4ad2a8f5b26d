//! How a sink tells the ledger what became of a parcel: from any thread, at any later time.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering::SeqCst},
};

use crate::{letters::Followers, run::Run};

const NOT_FAILED: i64 = i64::MAX;

/// Answers for some events of one parcel. Dropped without [`Ack::done`], it fails them.
pub struct Ack {
    pub(crate) receipt: Arc<Receipt>,
    first: i64,
}

/// The ledger's side of a parcel's acks.
pub(crate) struct Receipt {
    open_acks: AtomicUsize,
    failed_at: AtomicI64,
    kept: AtomicBool,
    pub run: Arc<Run>,
    pub followers: Followers,
    watcher: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

impl Ack {
    /// Another ack for the same parcel, for the events from `first` on.
    pub fn split(&self, first: i64) -> Self {
        self.receipt.ack(first)
    }

    /// The same, for a sink that will answer only minutes later. Nothing else waits for it.
    pub fn keep(&self, first: i64) -> Self {
        self.receipt.kept.store(true, SeqCst);
        self.split(first)
    }

    /// The event at `offset` was not delivered. The lane will resend from its first such event.
    pub fn fail(&self, offset: i64) {
        self.receipt.failed_at.fetch_min(offset, SeqCst);
        self.receipt.run.make_void();
    }

    /// Whether an earlier event of the lane has failed. A sink must then send nothing more under
    /// this ack, or it would overtake that event.
    pub fn is_void(&self) -> bool {
        self.receipt.run.is_void()
    }

    /// Has the thread that answers last call `watcher`, unless an event of the parcel failed.
    pub fn when_delivered(&self, watcher: impl Fn() + Send + Sync + 'static) {
        self.receipt.watcher.get_or_init(|| Box::new(watcher));
    }

    /// Every event that has not been failed is delivered.
    pub fn done(mut self) {
        self.first = NOT_FAILED;
    }
}

impl Drop for Ack {
    fn drop(&mut self) {
        if self.first != NOT_FAILED {
            self.fail(self.first);
        }
        if self.receipt.open_acks.fetch_sub(1, SeqCst) == 1
            && let Some(watcher) = self.receipt.watcher.get()
            && self.receipt.failed_at().is_none()
        {
            watcher();
        }
    }
}

impl Receipt {
    pub fn new(run: Arc<Run>) -> Arc<Self> {
        Arc::new(Self {
            open_acks: AtomicUsize::new(0),
            failed_at: AtomicI64::new(NOT_FAILED),
            kept: AtomicBool::new(false),
            run,
            followers: Followers::default(),
            watcher: OnceLock::new(),
        })
    }

    pub fn ack(self: &Arc<Self>, first: i64) -> Ack {
        self.open_acks.fetch_add(1, SeqCst);
        Ack {
            receipt: self.clone(),
            first,
        }
    }

    pub fn is_open(&self) -> bool {
        self.open_acks.load(SeqCst) > 0
    }

    pub fn is_kept(&self) -> bool {
        self.kept.load(SeqCst)
    }

    /// Final once the receipt is no longer open.
    pub fn failed_at(&self) -> Option<i64> {
        Some(self.failed_at.load(SeqCst)).filter(|&offset| offset != NOT_FAILED)
    }
}
