use super::*;
use crate::{Action, Error, Outcome, Precondition, Token, resources::load_one, session::Session};

on_both!(
    pages_cover_a_kind_or_a_team_once,
    pruning_spares_other_teams_and_what_is_used,
    a_dry_run_stores_nothing,
    a_precondition_is_checked_again_under_the_lock,
    a_team_over_a_quota_can_only_shrink,
    the_audit_log_follows_changes_and_tokens,
);

/// Names that sort differently by bytes and by a language's rules, in teams that share a prefix.
const VALUES: &str = "[
    {kind: Team, name: t-x}, {kind: Team, name: t0},
    {kind: Value, team: t, name: ab, value: 1}, {kind: Value, team: t, name: a-c, value: 1},
    {kind: Value, team: t-x, name: v, value: 1}, {kind: Value, team: t0, name: v, value: 1},
]";

async fn pages_cover_a_kind_or_a_team_once(db: Fixture) {
    db.apply(VALUES).await.unwrap();
    let walk = async |team: Option<Name>| {
        let mut seen = vec![String::new()];
        loop {
            let page = db
                .store
                .page(Kind::Value, team.as_ref(), &seen[seen.len() - 1], 1);
            match page.await.unwrap().pop() {
                Some(stored) => seen.push(stored.resource.key().to_string()),
                None => return seen.join(" "),
            }
        }
    };
    assert_eq!(walk(None).await, " t-x/v t/a-c t/ab t0/v");
    assert_eq!(walk(Some(name("t"))).await, " t/a-c t/ab");
}

#[tokio::test]
async fn postgres_reads_one_row_for_one_key_after_the_table_has_grown() {
    let db = Fixture::postgres().await;
    let session = &mut db.store.transaction().await.unwrap();
    let rows_read = async |session: &mut Session| {
        load_one(session, &key("team/t")).await.unwrap();
        let sql = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables
                   WHERE relname = 'resources'";
        session.row::<(i64,)>(sql, &[]).await.unwrap().0
    };
    // Often enough for PostgreSQL to consider keeping a plan.
    let mut before = 0;
    for _ in 0..10 {
        before = rows_read(session).await;
    }
    let growth = "INSERT INTO resources
                  SELECT 'rule/t/r' || n, n, 1, '', '' FROM generate_series(1, 50000) AS n";
    session.script(growth).await.unwrap();
    assert_eq!(rows_read(session).await - before, 1);
}

async fn pruning_spares_other_teams_and_what_is_used(db: Fixture) {
    db.apply(VALUES).await.unwrap();
    db.apply(&rule("old", "a", "")).await.unwrap();
    let kept = rule(
        "r",
        "a",
        "steps: [{plugin: builtin/jq, config: {$value: ab}}]",
    );
    for (more, pruned) in [
        ("{kind: Team, name: t0}", "rule/t/old"),
        ("{kind: Value, team: t, name: new, value: 1}", "value/t/a-c"),
    ] {
        let mut edit = putting(&format!("{kept}---\n{more}"));
        edit.prune = true;
        let changes = db.edit(edit).await.unwrap().changes.into_iter();
        let deleted = changes.filter(|change| change.outcome == Outcome::Deleted);
        assert_eq!(
            Vec::from_iter(deleted.map(|change| change.key)),
            [key(pruned)]
        );
    }
}

async fn a_dry_run_stores_nothing(db: Fixture) {
    let dry = |edit| Edit {
        dry_run: true,
        ..edit
    };
    let applied = db.edit(dry(putting(&rule("r", "a", "")))).await.unwrap();
    assert_eq!(
        (applied.revision, applied.changes[0].outcome),
        (Revision(1), Outcome::Created)
    );
    assert!(db.store.get(&key("rule/t/r")).await.is_err());
    let refusal = db.edit(dry(deleting(&["team/t"]))).await.unwrap_err();
    assert!(refusal.to_string().contains("in use"), "{refusal}");
}

async fn a_precondition_is_checked_again_under_the_lock(db: Fixture) {
    let expecting = |precondition| Edit {
        precondition: Some(precondition),
        ..putting(&rule("r", "b", ""))
    };
    let overtaken = async |precondition, by: Edit| {
        let plan = db.store.plan(expecting(precondition)).await.unwrap();
        db.edit(by).await.unwrap();
        matches!(db.store.commit(plan).await, Err(Error::Outdated(_)))
    };
    assert!(overtaken(Precondition::Absent, putting(&rule("r", "a", ""))).await);
    let at = Precondition::At(vec![Revision(2)]);
    assert!(overtaken(at, putting(&rule("r", "c", ""))).await);
    assert!(!overtaken(Precondition::Exists, putting(&rule("other", "a", ""))).await);
    let since = Precondition::UnchangedSince(Revision(5));
    assert!(overtaken(since, deleting(&["rule/t/r"])).await);
}

async fn a_team_over_a_quota_can_only_shrink(db: Fixture) {
    let unindexed = async |name: &str, to| {
        let mut plan = db.store.plan(putting(&rule(name, to, ""))).await.unwrap();
        plan.unindexed.insert(key(&format!("rule/t/{name}")));
        db.store
            .commit(plan)
            .await
            .map_err(|error| error.to_string())
    };
    db.apply(&(rule("x", "a", "") + &rule("y", "a", "")))
        .await
        .unwrap();
    db.apply("{kind: Team, name: t, quotas: {rules: 1, unindexed_conditions: 1}}")
        .await
        .unwrap();
    assert!(
        db.refusal(&rule("z", "a", ""))
            .await
            .contains("`quotas.rules`")
    );
    unindexed("x", "b").await.unwrap();
    unindexed("x", "c").await.unwrap();
    assert!(
        unindexed("y", "b")
            .await
            .unwrap_err()
            .contains("this makes 2")
    );
    let swap = Edit {
        put: putting(&rule("z", "a", "")).put,
        ..deleting(&["rule/t/x"])
    };
    db.edit(swap).await.unwrap();
    unindexed("y", "b").await.unwrap();
    db.delete(&["rule/t/y", "rule/t/z"]).await.unwrap();
    db.apply(&rule("x", "a", "")).await.unwrap();
    assert!(
        db.refusal(&rule("y", "a", ""))
            .await
            .contains("this makes 2")
    );
}

async fn the_audit_log_follows_changes_and_tokens(db: Fixture) {
    let (team, hash) = (name("u"), Digest::of(b"text"));
    let token = Token {
        id: name("1"),
        team: team.clone(),
        role: Role::Viewer,
        source: None,
        name: None,
        author: "bob".to_owned(),
        created_at: jiff::Timestamp::UNIX_EPOCH,
        expires_at: jiff::Timestamp::MAX,
    };
    assert!(db.store.add_token(&hash, &token).await.is_err());
    db.apply("{kind: Team, name: u}").await.unwrap();
    db.store.add_token(&hash, &token).await.unwrap();
    assert!(
        db.store
            .revoke_token(&name("t"), &token.id, "eve")
            .await
            .is_err()
    );
    assert!(db.store.token(&hash).await.unwrap().is_some());
    db.delete(&["team/u"]).await.unwrap();
    assert!(db.store.token(&hash).await.unwrap().is_none());

    let entries = db.store.audit(Some(&team), i64::MAX, 9).await.unwrap();
    let told = entries.iter().map(|entry| {
        (
            &*entry.author,
            entry.action,
            &*entry.subject,
            entry.revision,
        )
    });
    let expected = [
        ("ada", Action::Deleted, "team u", Some(Revision(3))),
        ("bob", Action::Created, "viewer token:u/1", None),
        ("ada", Action::Created, "team u", Some(Revision(2))),
    ];
    assert_eq!(Vec::from_iter(told), expected);
    assert_eq!(
        db.store.audit(None, entries[2].id, 9).await.unwrap().len(),
        6
    );
}
