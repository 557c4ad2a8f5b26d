//! A destination's sink.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use databus_lanes::Route;
use databus_sink::{KafkaOptions, KafkaSink, Sink};

use crate::{allowance::Allowance, patience::Patience};

pub struct Outlet {
    pub sink: Box<dyn Sink>,
    pub route: Route,
    pub options: KafkaOptions,
    pub live_waiting: Allowance,
}

impl Outlet {
    pub fn new(options: KafkaOptions) -> Self {
        static ROUTES: AtomicU64 = AtomicU64::new(0);
        Self {
            sink: Box::new(KafkaSink::new(options.clone())),
            route: Route(ROUTES.fetch_add(1, Relaxed)),
            options,
            live_waiting: Patience::live_allowance(),
        }
    }
}
