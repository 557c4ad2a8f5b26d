use databus_model::Packed;

use super::*;
use crate::{Error, Outcome};

on_both!(
    changes_are_read_from_any_revision,
    an_apply_is_all_or_nothing,
    references_are_checked_against_the_whole_edit,
    a_plan_is_stale_once_what_it_uses_changes,
    what_is_in_use_cannot_be_deleted,
    a_replaced_destination_keeps_its_lane,
    a_backlog_is_not_dropped_unasked,
    secrets_stay_out_of_history_and_survive_their_placeholder,
    an_edit_names_the_sources_that_it_touches,
    concurrent_writers_lose_nothing,
    ten_thousand_rules_go_in_one_apply,
);

async fn changes_are_read_from_any_revision(db: Fixture) {
    let exact = rule("r", "a", r#"when: {id: [18446744073709551615, "\0'é"]}"#);
    db.apply(&(exact.clone() + &rule("gone", "a", "")))
        .await
        .unwrap();
    db.delete(&["rule/t/gone"]).await.unwrap();
    let again = db.apply(&exact).await.unwrap();
    assert_eq!(again.changes[0].outcome, Outcome::Unchanged);
    assert_eq!(again.revision, Revision(3));

    let all = db.store.changes_since(Revision(0)).await.unwrap();
    assert_eq!(
        (
            all.revision,
            all.put.len() + all.rules.len(),
            all.deleted.len()
        ),
        (Revision(3), 7, 0)
    );
    let later = db.store.changes_since(Revision(1)).await.unwrap();
    let put = Vec::from_iter(Packed::unpack(&later.rules).map(|(_, rule)| rule));
    assert_eq!(put, [db.get("rule/t/r").await]);
    assert_eq!(later.put, []);
    assert_eq!(put[0].resource, putting(&exact).put[0]);
    assert_eq!(later.deleted, [key("rule/t/gone")]);

    let history = db
        .store
        .history(&key("rule/t/gone"), Revision::END, 9)
        .await
        .unwrap();
    let kept = history
        .iter()
        .map(|old| (old.revision.0, &*old.author, old.resource.is_some()));
    assert_eq!(Vec::from_iter(kept), [(3, "ada", false), (2, "ada", true)]);
    assert!(
        history[0]
            .at
            .duration_until(jiff::Timestamp::now())
            .as_mins()
            == 0
    );
}

async fn an_apply_is_all_or_nothing(db: Fixture) {
    let refusal = db
        .refusal(&(rule("good", "a", "") + &rule("bad", "z", "")))
        .await;
    assert!(refusal.contains("rule t/bad: destination z does not exist"));
    let mut edit = deleting(&["team/t"]);
    edit.put = putting("{kind: Team, name: new}").put;
    assert!(matches!(db.edit(edit).await, Err(Error::Conflict(_))));
    let changes = db.store.changes_since(Revision(1)).await.unwrap();
    assert_eq!(
        (
            changes.revision,
            changes.put.len() + changes.rules.len(),
            changes.deleted.len()
        ),
        (Revision(1), 0, 0)
    );
}

async fn references_are_checked_against_the_whole_edit(db: Fixture) {
    let destination = |teams| {
        format!("---\n{{kind: Destination, name: z, kafka: {{brokers: b}}, teams: {teams}}}")
    };
    db.apply(&(rule("r", "z", "") + &destination("[t]")))
        .await
        .unwrap();
    let withdrawn = db.refusal(&(rule("r", "z", "") + &destination("[]"))).await;
    assert!(withdrawn.contains("destination z is not granted to team t"));
    assert!(
        db.refusal(&destination("[typo]"))
            .await
            .contains("team typo does not exist")
    );
    let step = "steps: [{plugin: builtin/x, config: {a: [{$value: v}]}}]";
    assert!(
        db.refusal(&rule("r", "a", step))
            .await
            .contains("value t/v does not exist")
    );
}

async fn a_plan_is_stale_once_what_it_uses_changes(db: Fixture) {
    let on_a = db.store.plan(putting(&rule("r", "a", ""))).await.unwrap();
    let on_b = db.store.plan(putting(&rule("q", "b", ""))).await.unwrap();
    let narrowed =
        "{kind: Destination, name: a, kafka: {brokers: b}, teams: [{name: t, allow: [x]}]}";
    db.apply(narrowed).await.unwrap();
    assert!(matches!(db.store.commit(on_a).await, Err(Error::Stale)));
    assert_eq!(db.store.commit(on_b).await.unwrap().revision, Revision(3));
}

async fn what_is_in_use_cannot_be_deleted(db: Fixture) {
    db.apply(&rule("r", "a", "")).await.unwrap();
    let old = db.get("source/s").await.id;
    for used in ["source/s", "destination/a", "team/t"] {
        let refusal = db.delete(&[used]).await.unwrap_err().to_string();
        assert!(refusal.contains("is in use by"), "{refusal}");
    }
    db.delete(&["source/s", "rule/t/r"]).await.unwrap();
    assert!(matches!(
        db.delete(&["source/s"]).await,
        Err(Error::NotFound(_))
    ));
    db.apply(BASE).await.unwrap();
    assert_ne!(db.get("source/s").await.id, old);
}

async fn a_replaced_destination_keeps_its_lane(db: Fixture) {
    db.apply(&rule("r", "aba", "")).await.unwrap();
    let (a, b) = (db.lane("a").await, db.lane("b").await);
    assert_ne!(a, b);
    db.apply(&rule("r", "bc", "")).await.unwrap();
    assert_eq!((db.lane("c").await, db.lane("b").await), (a, b));
    db.apply(&rule("r", "abc", "")).await.unwrap();
    let added = db.lane("a").await;
    assert!(added > b);
    db.apply(&rule("r", "b", "").replace("source: s", "source: s2"))
        .await
        .unwrap();
    assert!(db.lane("b").await > added);
}

async fn a_backlog_is_not_dropped_unasked(db: Fixture) {
    db.apply(&rule("r", "ab", "")).await.unwrap();
    db.store
        .set_paused(&key("rule/t/r"), true, "ada")
        .await
        .unwrap();
    db.checkpoint(&[(db.lane("a").await, 60), (db.lane("b").await, 120)])
        .await;
    let moved = rule("r", "ab", "").replace("source: s", "source: s2");
    for dropping in [rule("r", "b", ""), moved] {
        let refusal = db.refusal(&dropping).await;
        assert!(
            refusal.contains("40 events behind on destination a"),
            "{refusal}"
        );
    }
    assert!(db.delete(&["rule/t/r"]).await.is_err());
    db.apply(&rule("r", "a", "")).await.unwrap();
    let retargeted = db.apply(&rule("r", "c", "")).await.unwrap();
    assert_eq!(retargeted.changes[0].backlog, Some(40));
    assert!(db.get("rule/t/r").await.bindings.paused);
    let mut edit = deleting(&["rule/t/r"]);
    edit.discard_backlog = true;
    db.edit(edit).await.unwrap();
}

async fn secrets_stay_out_of_history_and_survive_their_placeholder(db: Fixture) {
    let documents = "[
        {kind: Value, team: t, name: v, value: hunter2, secret: true},
        {kind: Destination, name: z, kafka: {brokers: b, sasl: {username: u, password: hunter2}}},
    ]";
    let hidden = documents.replace("hunter2", REDACTED);
    assert!(db.refusal(&hidden).await.contains("write the real one"));
    let revision = db.apply(documents).await.unwrap().revision;
    assert_eq!(db.apply(&hidden).await.unwrap().revision, revision);
    assert!(db.apply(&hidden.replace("true", "false")).await.is_err());
    for (secret, shown) in putting(documents).put.into_iter().zip(putting(&hidden).put) {
        let history = db
            .store
            .history(&secret.key(), Revision::END, 9)
            .await
            .unwrap();
        assert_eq!(history[0].resource, Some(shown));
        assert_eq!(db.store.get(&secret.key()).await.unwrap().resource, secret);
    }
}

async fn an_edit_names_the_sources_that_it_touches(db: Fixture) {
    let value = |n| format!("---\n{{kind: Value, team: t, name: v, value: {n}}}\n");
    let step = "steps: [{plugin: builtin/x, config: {$value: v}}]";
    let other = rule("q", "b", "").replace("source: s", "source: s2");
    db.apply(&(value(1) + &rule("r", "a", step) + &other))
        .await
        .unwrap();

    let applied = db.apply(&value(2)).await.unwrap();
    assert_eq!(applied.sources, [name("s")].into());
    assert_eq!(
        applied.lanes,
        [(db.lane("a").await, key("rule/t/r"))].into()
    );
    let unchanged = "{kind: Destination, name: b, kafka: {brokers: b}, teams: [t]}";
    assert_eq!(
        db.apply(unchanged).await.unwrap().sources,
        [name("s2")].into()
    );
}

async fn concurrent_writers_lose_nothing(db: Fixture) {
    let servers = [db.store.clone(), Store::open(&db.url).await.unwrap()];
    let mut watch = Store::open(&db.url).await.unwrap().watch();
    let mut writers = tokio::task::JoinSet::new();
    for n in 0..20 {
        let (store, edit) = (
            servers[n % 2].clone(),
            putting(&rule(&format!("r{n}"), "a", "")),
        );
        writers.spawn(async move { store.commit(store.plan(edit).await?).await });
    }
    let (mut seen, mut lanes) = (Revision(1), std::collections::HashSet::new());
    while seen < Revision(21) {
        watch.wait_for(|revision| *revision > seen).await.unwrap();
        let changes = db.store.changes_since(seen).await.unwrap();
        assert_eq!(changes.rules.len() as i64, changes.revision.0 - seen.0);
        assert_eq!(changes.put, []);
        let rules = Packed::unpack(&changes.rules);
        lanes.extend(rules.map(|(_, rule)| rule.bindings.lanes[&name("a")]));
        seen = changes.revision;
    }
    assert_eq!(lanes.len(), 20);
    assert!(writers.join_all().await.iter().all(Result::is_ok));
}

async fn ten_thousand_rules_go_in_one_apply(db: Fixture) {
    let rules: String = (0..10_000)
        .map(|n| rule(&format!("r{n}"), "a", ""))
        .collect();
    db.apply(&rules).await.unwrap();
    db.apply(&rule("r7", "b", "")).await.unwrap();
    let changes = db.store.changes_since(Revision(2)).await.unwrap();
    assert_eq!((changes.rules.len(), changes.put.len()), (1, 0));
    let listed = db.store.list(Kind::Rule, Some(&name("t"))).await.unwrap();
    assert_eq!(listed.len(), 10_000);
}
