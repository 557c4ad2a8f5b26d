//! Events a second into one topic: through the endpoint, and from a producer with its settings.

use std::{
    slice, thread,
    time::{Duration, Instant},
};

use databus_testkit::{Databus, Document, Kafka, TEAM, Topic, median, workload};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

const EVENTS: usize = 480_000;
const BATCH: usize = 1000;
const CONNECTIONS: usize = 8;
const RUNS: usize = 5;

pub fn compare() {
    let events = Vec::from_iter(workload::events(1).take(BATCH));
    let folder = tempfile::TempDir::new().unwrap();
    let api = Databus::start("api", &format!("sqlite://{}/db", folder.path().display()));
    api.apply_with([Document::team()], &[]);
    // The first run warms up the broker.
    let runs = [(); RUNS + 1].map(|()| {
        let bare = rate(|topic| produce(topic, &events));
        [bare, rate(|topic| post(&api, topic, &events))]
    });
    let rates = |side: usize| median(runs[1..].iter().map(|run| run[side]));
    let (bare, ingest) = (rates(0), rates(1));
    println!("\n| Sender | Events a second | Of the bare producer |\n| --- | --- | --- |");
    println!("| Bare producer | {bare:.0} | |");
    let share = 100.0 * ingest / bare;
    println!(
        "| Ingest, {CONNECTIONS} connections, {BATCH} events a request | {ingest:.0} | {share:.0}% |"
    );
}

/// `prepare` connects with one batch, and gives what sends the events that are timed.
fn rate<F: FnOnce()>(prepare: impl FnOnce(&Topic) -> F) -> f64 {
    let topic = Kafka::a().fresh("bench").create(1);
    let (send, began) = (prepare(&topic), Instant::now());
    send();
    let rate = EVENTS as f64 / began.elapsed().as_secs_f64();
    assert_eq!(
        topic.kafka.counter(slice::from_ref(&topic))(),
        BATCH + EVENTS
    );
    topic.delete();
    rate
}

fn produce<'a>(topic: &Topic, events: &'a [String]) -> impl FnOnce() + use<'a> {
    let settings = [
        ("enable.idempotence", "true"),
        ("linger.ms", "5"),
        ("queue.buffering.max.messages", "0"),
    ];
    let producer: BaseProducer = topic.kafka.config(&settings).create().unwrap();
    let name = topic.name.clone();
    let send = move |batches| {
        for _ in 0..batches {
            for event in events {
                (producer.send(BaseRecord::<(), _>::to(&name).payload(event))).unwrap();
            }
            producer.poll(Duration::ZERO);
        }
        // The client's own `flush` would stand still for a tenth of a second.
        while producer.in_flight_count() > 0 {
            producer.poll(Duration::from_millis(1));
        }
    };
    send(1);
    move || send(EVENTS / BATCH)
}

fn post(api: &Databus, topic: &Topic, events: &[String]) -> impl FnOnce() + use<> {
    api.apply_with([Document::source(topic)], &[]);
    let (token, http) = (
        api.as_team(TEAM, "writer").token,
        reqwest::blocking::Client::new(),
    );
    let url = format!("{}/api/v1/ingest/{}", api.url, topic.name);
    let body: &'static [u8] = events.join("\n").into_bytes().leak();
    let send = move |batches| {
        for _ in 0..batches {
            let request = http.post(&url).bearer_auth(&token).body(body);
            let answer = request
                .header("content-type", "application/x-ndjson")
                .send();
            answer.unwrap().error_for_status().unwrap().bytes().unwrap();
        }
    };
    send(1);
    move || {
        thread::scope(|scope| {
            for _ in 0..CONNECTIONS {
                scope.spawn(|| send(EVENTS / BATCH / CONNECTIONS));
            }
        });
    }
}
