//! How fast the pipeline alone is, by the number of workers that share one snapshot.

use std::{thread, time::Instant};

use databus_model::PartitionId;
use databus_plugin_host::{Host, Options};

use crate::{
    routes::{self, Routed},
    workload::Workload,
};

/// Gives a function of the number of workers. Each of them routes about `events`.
pub fn events_a_second(workload: &Workload, events: usize) -> impl Fn(usize) -> f64 + use<> {
    let conditions = Vec::from_iter(workload.rules.iter().map(|rule| rule.when.as_str()));
    let routes = routes::compile(&Host::new(Options::default()).unwrap(), &conditions, &[]);
    let (values, partition) = (workload.events.clone(), PartitionId::default());
    let (rounds, deliveries) = (
        events.div_ceil(values.len()),
        workload.deliveries(0..values.len()),
    );
    move |workers| {
        let events = routes::events(&partition, &values);
        let work = || {
            let mut routed = Routed::new(routes.clone());
            (0..rounds).for_each(|_| assert_eq!(routed.run(&events), deliveries));
        };
        let start = Instant::now();
        thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(work))));
        (workers * rounds * events.len()) as f64 / start.elapsed().as_secs_f64()
    }
}
