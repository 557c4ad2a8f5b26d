//! A team's webhook hears of each trouble once, and once of its end.

use databus_testkit::{
    Databus, Document, Inbox, Kafka, Method, Record, Route, eventually, free_address, numbered,
    postgres_url, printed, sql, unique,
};
use serde_json::{Value, json};

fn team(inbox: &Inbox) -> Document {
    let url = format!("{}/hook-secret", inbox.url);
    Document::team().with(
        "notify",
        json!({"url": url, "token": "sesame", "after": "2s"}),
    )
}

/// Waits for the last of these events, and returns what the webhook took.
#[track_caller]
fn expect(inbox: &Inbox, events: &[&str]) -> Vec<Value> {
    let taken = || {
        let posts = inbox.posts().into_iter();
        Vec::from_iter(posts.filter_map(|post| (post.answered == 200).then_some(post.body)))
    };
    let taken = eventually(taken, |taken| taken.len() >= events.len());
    let seen = Vec::from_iter(taken.iter().map(|notice| notice["event"].as_str().unwrap()));
    assert_eq!(seen, events, "{taken:#?}");
    taken
}

#[test]
fn a_held_rule_is_told_of_once_by_a_whole_fleet_and_across_restarts() {
    let (route, inbox, strangers) = (Route::new(4), Inbox::open(), Inbox::open());
    let (database, group, nowhere) = (postgres_url(), unique("group"), free_address());
    let mut servers = [(); 2].map(|()| Databus::start("serve", &database));
    let patient = |inbox| team(inbox).with("notify.after", Value::Null);
    let theirs = Document::rule("fine", &route.input).with("team", "payments");
    let their_topic = Kafka::b().fresh("payments.out").create(1);
    servers[0].apply([
        patient(&inbox),
        patient(&strangers).with("name", "payments"),
        (route.source().with("kafka.group", &group)).with("teams", ["growth", "payments"]),
        route.destination(),
        Document::destination("other", &Kafka::b().brokers).with("teams", ["payments"]),
        route.rule(),
        theirs.to("other", &their_topic.name),
    ]);
    route.input.kafka.await_members(&group, 2);

    servers[0].apply([route.destination().brokers(&nowhere)]);
    route.input.send_numbered(0..100);
    let notice = expect(&inbox, &["held"]).remove(0);
    assert_eq!(notice["rules"], json!(["growth/all"]));
    assert!(
        notice["reason"]
            .as_str()
            .unwrap()
            .contains("cannot reach Kafka")
    );
    assert!(!notice.to_string().contains(&nowhere), "{notice}");
    assert!(
        inbox.posts()[0]
            .head
            .contains("authorization: bearer sesame")
    );
    assert!(servers.iter().all(|server| server.is_ready()));

    for server in &mut servers {
        server.terminate();
        server.restart();
        route.input.kafka.await_members(&group, 2);
        server.await_held("all", "cannot reach Kafka");
    }
    servers[0].apply([route.destination()]);

    route.output.expect_once(0..100);
    expect(&inbox, &["held", "recovered"]);
    assert!(strangers.posts().is_empty(), "{:#?}", strangers.posts());
}

#[test]
fn retention_is_warned_of_and_then_its_loss_is_told() {
    let (route, inbox) = (Route::new(1), Inbox::open());
    route.input.configure(&[("retention.ms", "3600000")]);
    let databus = route.run();
    databus.apply([team(&inbox)]);
    databus.pause("all");

    let fifty_minutes_ago = jiff::Timestamp::now().as_millisecond() - 3_000_000;
    route.input.send((0..100).map(|n| Record {
        timestamp: Some(fifty_minutes_ago),
        ..numbered(n, 1)
    }));
    expect(&inbox, &["expiring"]);
    route.input.delete_before(60);
    databus.resume("all");

    let notices = expect(&inbox, &["expiring", "lost", "recovered"]);
    let reason = notices[1]["reason"].as_str().unwrap();
    assert!(reason.contains("offsets 0 to 59"), "{reason}");
}

#[test]
fn a_failing_webhook_is_tried_again_and_hears_that_no_router_runs() {
    let (route, inbox) = (Route::new(1), Inbox::open());
    inbox.answer_with(503);
    let api = Databus::start("api", &postgres_url());

    api.apply_with(
        [
            team(&inbox),
            route.source(),
            route.destination(),
            route.rule(),
        ],
        &[],
    );
    eventually(|| inbox.posts().len(), |&tries| tries >= 2);
    inbox.answer_with(200);

    let notice = expect(&inbox, &["held"]).remove(0);
    assert_eq!(notice, inbox.posts()[0].body);
    assert_eq!(notice["rules"], Value::Null);
    assert!(
        notice["text"]
            .as_str()
            .unwrap()
            .contains("no router is running")
    );

    let editor = api.as_team("growth", "editor");
    let shown = [
        api.json(&["get"]).to_string(),
        api.json(&["history", "team", "growth"]).to_string(),
        editor.json(&["get"]).to_string(),
        api.process.log(),
    ];
    let shown = shown.concat();
    assert!(
        !shown.contains("hook-secret") && !shown.contains("sesame"),
        "{shown}"
    );
    let refusal = printed(&editor.try_apply([team(&Inbox::open())], &[]));
    assert!(refusal.contains("only the operator"), "{refusal}");
}

#[test]
fn the_last_webhook_can_go_while_a_notice_waits_for_it() {
    let (route, down, inbox) = (Route::new(1), Inbox::open(), Inbox::open());
    down.answer_with(503);
    let database = postgres_url();
    let api = Databus::start("api", &database);
    let documents = [
        team(&down),
        route.source(),
        route.destination(),
        route.rule(),
    ];
    api.apply_with(documents, &[]);
    eventually(|| down.posts().len(), |&tries| tries >= 1);

    api.apply_with([Document::team()], &[]);
    let memory = || sql(&database, "SELECT memory FROM notifier");
    eventually(memory, |memory| !memory.contains("growth"));
    api.apply_with([team(&inbox)], &[]);

    let notice = expect(&inbox, &["held"]).remove(0);
    assert_ne!(notice["id"], down.posts()[0].body["id"]);
}

#[test]
fn what_a_plugin_says_is_not_passed_on() {
    let (route, inbox) = (Route::new(1), Inbox::open());
    let databus = route.run_rules([]);
    databus.upload_probe("probe");
    let crashing = route.rule().step("probe", json!({"do": "panic"}));
    databus.apply([team(&inbox), crashing]);

    route.input.send_numbered(0..2000);

    databus.await_held("all", "told to panic");
    let notice = expect(&inbox, &["held"]).remove(0).to_string();
    assert!(notice.contains("a plugin keeps failing"), "{notice}");
    assert!(!(notice + &databus.process.log()).contains("told to panic"));
}

#[test]
fn a_replay_that_is_held_or_overtaken_is_told_of_under_its_rule() {
    let (route, inbox) = (Route::new(1), Inbox::open());
    let databus = route.run();
    route.input.send_numbered(0..100);
    route.output.expect_once(0..100);
    databus.await_caught_up();
    databus.apply([team(&inbox), route.destination().brokers(&free_address())]);

    let range = json!({"from": "earliest"}).to_string();
    databus.http(
        Method::POST,
        "/api/v1/teams/growth/rules/all/replays",
        range,
    );
    expect(&inbox, &["held"]);
    route.input.delete_before(60);
    databus.apply([route.destination()]);

    let lost = expect(&inbox, &["held", "lost", "recovered"]).remove(1);
    assert_eq!(lost["rules"], json!(["growth/all"]));
    let reason = lost["reason"].as_str().unwrap();
    assert!(
        reason.starts_with("in a replay: offsets 0 to 59"),
        "{reason}"
    );
}
