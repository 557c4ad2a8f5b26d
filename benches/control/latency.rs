//! From sending an edit until a consumer of the destination has a record that it produced.

use databus_testkit::{Databus, Document, Kafka, Reader, Traffic, median, quantile};

use crate::{Rig, editor::next_edit, millis};

const EVENTS_PER_SECOND: u64 = 500;

/// Each edit also changes another rule of the workload, so that a long series makes the router
/// build its whole index anew.
pub fn measure(rig: &Rig, router: &Databus, edits: usize) {
    let output = Kafka::b().fresh("growth.marked").create(1);
    let marking = |key: &str| {
        let rule = Document::rule("marking", &rig.input).when("$.n >= 0");
        rule.to("analytics", &output.name).with("to.0.key", key)
    };
    rig.api.apply([marking("first")]);
    let mut reader = Reader::new(&output);
    let traffic = Traffic::numbered(&rig.input, EVENTS_PER_SECOND);
    let mut await_key = |key: &str| {
        while reader.poll().and_then(|record| record.key).as_deref() != Some(key.as_bytes()) {
            assert!(!reader.has_stalled(), "no record has the key {key}");
        }
    };
    await_key("first");

    let edit = |number: usize| {
        let key = number.to_string();
        millis(|| {
            rig.post("apply", &[marking(&key), next_edit(rig)]);
            await_key(&key);
        })
    };
    let times = Vec::from_iter((0..edits.max(1)).map(edit));
    println!(
        "an edit is live after {:.0} ms (median of {}), {:.0} ms (p99), {:.0} ms (slowest)",
        median(times.clone()),
        times.len(),
        quantile(times.clone(), 0.99),
        quantile(times.clone(), 1.0),
    );
    println!(
        "the router's peak memory: {} MiB",
        router.process.peak_memory()
    );
    traffic.stop();
    output.delete();
}
