//! One suite, run against SQLite and against PostgreSQL.

/// Makes a test for each database out of each `async fn(Fixture)`.
macro_rules! on_both {
    ($($name:ident),* $(,)?) => {
        on_both!(@ sqlite $($name)*);
        on_both!(@ postgres $($name)*);
    };
    (@ $database:ident $($name:ident)*) => {
        mod $database {
            $(
                #[tokio::test]
                async fn $name() {
                    super::$name(super::Fixture::$database().await).await;
                }
            )*
        }
    };
}

mod bookkeeping;
mod edits;
mod files;
mod opening;
mod plugins;
mod routers;

use databus_lanes::Checkpoint;
use databus_model::*;
use tempfile::TempDir;

use crate::{Applied, Edit, Result, Store};

const BASE: &str = "[
    {kind: Team, name: t},
    {kind: Source, name: s, kafka: {brokers: b}, topics: [in], teams: [t]},
    {kind: Source, name: s2, kafka: {brokers: b}, topics: [in], teams: [t]},
    {kind: Destination, name: a, kafka: {brokers: b}, teams: [t]},
    {kind: Destination, name: b, kafka: {brokers: b}, teams: [t]},
    {kind: Destination, name: c, kafka: {brokers: b}, teams: [t]},
]";

/// A store at revision 1, which holds [`BASE`].
struct Fixture {
    store: Store,
    url: String,
    _folder: Option<TempDir>,
}

impl Fixture {
    async fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self::open(sqlite_url(&folder), Some(folder)).await
    }

    async fn postgres() -> Self {
        Self::open(databus_testkit::postgres_url(), None).await
    }

    async fn open(url: String, _folder: Option<TempDir>) -> Self {
        let store = Store::open(&url).await.unwrap();
        let fixture = Self {
            store,
            url,
            _folder,
        };
        fixture.apply(BASE).await.unwrap();
        fixture
    }

    async fn edit(&self, edit: Edit) -> Result<Applied> {
        self.store.commit(self.store.plan(edit).await?).await
    }

    async fn apply(&self, documents: &str) -> Result<Applied> {
        self.edit(putting(documents)).await
    }

    async fn refusal(&self, documents: &str) -> String {
        self.apply(documents).await.unwrap_err().to_string()
    }

    async fn delete(&self, keys: &[&str]) -> Result<Applied> {
        self.edit(deleting(keys)).await
    }

    async fn get(&self, text: &str) -> Stored {
        self.store.get(&key(text)).await.unwrap()
    }

    async fn lane(&self, destination: &str) -> LaneId {
        self.get("rule/t/r").await.bindings.lanes[&name(destination)]
    }

    /// Stores partition 0 of source `s` as live at 100, with these lanes apart.
    async fn checkpoint(&self, apart: &[(LaneId, i64)]) {
        let source = self.get("source/s").await.id;
        let mut rows = self
            .store
            .claim(source, &[partition(0)])
            .await
            .unwrap()
            .rows;
        rows[0].2 = Checkpoint::at(100);
        for (lane, offset) in apart {
            rows[0].2.apart.entry(*offset).or_default().push(*lane);
        }
        assert_eq!(self.store.save(source, &rows).await.unwrap(), []);
    }
}

fn sqlite_url(folder: &TempDir) -> String {
    format!("sqlite://{}/a b%20#.db", folder.path().display())
}

fn putting(documents: &str) -> Edit {
    let documents = parse_documents(documents).unwrap();
    Edit {
        author: "ada".to_owned(),
        put: documents.into_iter().map(|each| each.resource).collect(),
        ..Edit::default()
    }
}

fn deleting(keys: &[&str]) -> Edit {
    Edit {
        delete: keys.iter().map(|text| key(text)).collect(),
        ..putting("")
    }
}

/// A rule of team `t` on source `s`. Each letter of `destinations` is one.
fn rule(name: &str, destinations: &str, more: &str) -> String {
    let target = |destination| format!("{{destination: {destination}, topic: t.x}},");
    let to: String = destinations.chars().map(target).collect();
    format!("---\n{{kind: Rule, team: t, name: {name}, source: s, to: [{to}], {more}}}\n")
}

fn key(text: &str) -> Key {
    crate::resources::decode_key(text).unwrap()
}

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

fn partition(number: i32) -> PartitionId {
    PartitionId {
        topic: "in".into(),
        topic_id: TopicId(u128::MAX),
        number,
    }
}
