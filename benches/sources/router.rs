//! A router works off a backlog in each format. The events wait in two open transactions: the
//! first warms it up, and the second is timed.

use std::slice;

use databus_testkit::{Databus, Record, Route, Sender, wait_until};

use crate::{Twin, pipeline};

/// How often the twin's events repeat in each transaction.
const ROUNDS: [usize; 2] = [3, 20];

pub fn costs(pair: &[Twin; 2]) -> [f64; 2] {
    pair.each_ref().map(cost)
}

fn cost(twin: &Twin) -> f64 {
    let (route, (_, deliveries)) = (Route::new(1), pipeline::run(twin));
    let senders = ROUNDS.map(|rounds| {
        let sender = Sender::transactional(&route.input);
        let values = twin.values.iter().cycle().take(rounds * twin.values.len());
        sender.begin(values.map(|value| Record::new(value.clone())));
        (sender, rounds)
    });
    let mut documents = twin.documents(&route.input, &route.output.name);
    documents.push(route.destination().with("name", "out"));
    let databus = Databus::running(documents);
    let written = route.output.kafka.counter(slice::from_ref(&route.output));
    let mut expected = 0;
    let [warm, done] = senders.map(|(sender, rounds)| {
        expected += rounds * deliveries;
        sender.commit();
        wait_until(|| written() >= expected);
        databus.process.cpu_time()
    });
    drop(databus);
    assert_eq!(written(), expected);
    route.input.delete();
    route.output.delete();
    (done - warm).as_nanos() as f64 / (ROUNDS[1] * twin.values.len()) as f64
}
