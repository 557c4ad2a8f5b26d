use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt};

use super::*;

on_both!(a_newer_store_is_refused, the_first_operator_token_is_kept);

async fn refusal(url: &str) -> String {
    Store::open(url).await.err().unwrap().to_string()
}

async fn a_newer_store_is_refused(db: Fixture) {
    let mut session = db.store.database.writer().await.unwrap();
    session
        .script("INSERT INTO databus_migrations VALUES (999)")
        .await
        .unwrap();
    assert!(refusal(&db.url).await.contains("upgrade Databus"));
}

async fn the_first_operator_token_is_kept(db: Fixture) {
    for hash in ["first", "second"] {
        assert_eq!(db.store.operator_token_hash(hash).await.unwrap(), "first");
    }
}

#[tokio::test]
async fn servers_that_start_together_share_one_store() {
    let folder = TempDir::new().unwrap();
    for url in [sqlite_url(&folder), databus_testkit::postgres_url()] {
        let mut servers = tokio::task::JoinSet::new();
        for url in vec![url; 6] {
            servers.spawn(async move { Store::open(&url).await.unwrap().id().to_owned() });
        }
        let ids = servers.join_all().await;
        assert!(ids.iter().all(|id| *id == ids[0]));
    }
}

#[tokio::test]
async fn only_its_owner_can_read_a_new_sqlite_file() {
    let folder = TempDir::new().unwrap();
    let _store = Store::open(&sqlite_url(&folder)).await.unwrap();
    let mode = |file: fs::DirEntry| file.metadata().unwrap().permissions().mode() & 0o777;
    let modes = fs::read_dir(&folder)
        .unwrap()
        .map(|file| mode(file.unwrap()));
    assert_eq!(Vec::from_iter(modes), [0o600; 3]);
}

#[tokio::test]
async fn an_unusable_database_is_named_with_the_cause_and_without_its_password() {
    let folder = TempDir::new().unwrap();
    let text = folder.path().join("notes.txt");
    fs::write(&text, "not a database, though long enough to be one").unwrap();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = silent.local_addr().unwrap();
    let absent = databus_testkit::postgres_url() + "-absent?password=hunter2";
    for (url, cause) in [
        (
            format!("postgres://u:hunter2@{silent}/db"),
            "no answer within",
        ),
        (absent, "does not exist"),
        (
            "mysql://u:hunter2@host/db".to_owned(),
            "write sqlite://FILE",
        ),
        (format!("sqlite://{}", text.display()), "not a database"),
        (
            format!("sqlite://{}/no/db", folder.path().display()),
            "cannot create",
        ),
    ] {
        let refusal = refusal(&url).await;
        assert!(
            refusal.contains(cause) && !refusal.contains("hunter2"),
            "{refusal}"
        );
    }
}

#[tokio::test]
async fn calls_and_watches_recover_when_postgres_drops_their_connections() {
    let db = Fixture::postgres().await;
    let mut watch = Store::open(&db.url).await.unwrap().watch();
    db.apply(&rule("before", "a", "")).await.unwrap();
    watch.wait_for(|revision| revision.0 == 2).await.unwrap();
    let sql = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
               WHERE datname = current_database() AND pid <> pg_backend_pid()";
    db.store
        .database
        .reader()
        .await
        .unwrap()
        .script(sql)
        .await
        .unwrap();
    db.apply(&rule("after", "a", "")).await.unwrap();
    watch.wait_for(|revision| revision.0 == 3).await.unwrap();
}
