//! A destination's sink.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use databus_lanes::Route;
use databus_sink::Sink;

use crate::{allowance::Allowance, meters::Stopwatch, patience::Patience};

pub struct Outlet {
    pub sink: Box<dyn Sink>,
    pub route: Route,
    pub live_waiting: Allowance,
    pub stopwatch: Stopwatch,
}

impl Outlet {
    pub fn new(sink: Box<dyn Sink>) -> Self {
        static ROUTES: AtomicU64 = AtomicU64::new(0);
        Self {
            sink,
            route: Route(ROUTES.fetch_add(1, Relaxed)),
            live_waiting: Patience::live_allowance(),
            stopwatch: Stopwatch::default(),
        }
    }
}
