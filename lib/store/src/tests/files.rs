use super::*;
use crate::{Advance, FileCommit};

on_both!(
    a_commit_needs_its_epochs_and_the_marks_that_it_began_at,
    a_revoked_commit_takes_its_marks_back,
    old_sets_are_forgotten_and_cannot_be_replaced,
    a_marker_is_due_then_complete_then_gone,
);

const LANE: LaneId = LaneId(3);

impl Fixture {
    async fn epoch(&self) -> i64 {
        self.store.claim(7, &[partition(0)]).await.unwrap().rows[0].1
    }

    async fn file(&self, commit: &FileCommit) -> bool {
        let Advance { from, to, .. } = commit.advances[0];
        let markers = [("hour=1".to_owned(), 0), ("hour=2".to_owned(), i64::MAX)];
        let covers = offsets(from, to);
        self.store
            .commit_files(commit, &covers, &markers)
            .await
            .unwrap()
    }

    /// The mark, and how many commits are not published.
    async fn mark(&self) -> (i64, usize) {
        let (marks, commits) = self.store.file_marks(7, LANE).await.unwrap();
        (marks[&partition(0)].next, commits.len())
    }
}

fn commit(id: &str, epoch: i64, from: i64, to: i64) -> FileCommit {
    let partition = partition(0);
    FileCommit {
        id: id.to_owned(),
        source_id: 7,
        destination: name("lake"),
        lane: LANE,
        writer: LANE,
        files: Vec::new(),
        manifests: Vec::new(),
        advances: vec![Advance {
            partition,
            epoch,
            from,
            to,
        }],
    }
}

fn offsets(start: i64, end: i64) -> Vec<OffsetRange> {
    let partition = partition(0);
    vec![OffsetRange {
        partition,
        start,
        end,
    }]
}

async fn a_commit_needs_its_epochs_and_the_marks_that_it_began_at(db: Fixture) {
    let old = db.epoch().await;
    assert!(db.file(&commit("a", old, 0, 10)).await);
    assert!(!db.file(&commit("b", old, 0, 12)).await);
    let new = db.epoch().await;
    assert!(!db.file(&commit("c", old, 10, 20)).await);
    // Asking again tells the outcome, whoever owns the partition now.
    assert!(db.file(&commit("a", old, 0, 10)).await);
    assert_eq!(db.mark().await, (10, 1));

    db.store
        .files_published(&commit("a", old, 0, 10))
        .await
        .unwrap();
    db.store.cut_file_marks(7, &partition(0), 4).await.unwrap();
    assert_eq!(db.mark().await, (4, 0));
    let refusal = db
        .store
        .plan_replacement(7, &name("lake"), LANE, &offsets(0, 2))
        .await;
    assert!(refusal.unwrap_err().to_string().contains("cut its log"));
    assert!(db.file(&commit("d", new, 4, 6)).await);
}

async fn a_revoked_commit_takes_its_marks_back(db: Fixture) {
    let epoch = db.epoch().await;
    let (first, second) = (commit("a", epoch, 0, 10), commit("b", epoch, 10, 20));
    assert!(db.file(&first).await && db.file(&second).await);
    db.store.files_published(&first).await.unwrap();

    assert!(!db.store.revoke_files(&first).await.unwrap());
    assert!(db.store.revoke_files(&second).await.unwrap());
    assert_eq!(db.mark().await, (10, 0));
}

async fn old_sets_are_forgotten_and_cannot_be_replaced(db: Fixture) {
    let epoch = db.epoch().await;
    let age = async || {
        let sql = "UPDATE file_sets SET at = 0 WHERE id <> 'c'; UPDATE file_marks SET at = 0";
        db.store
            .database
            .writer()
            .await
            .unwrap()
            .script(sql)
            .await
            .unwrap();
        db.store.forget_old_files().await.unwrap();
    };
    let reach = async |offset| {
        let row = (partition(0), epoch, Checkpoint::at(offset));
        db.store.save(7, &[row]).await.unwrap();
    };
    for (id, from) in [("a", 0), ("b", 10), ("c", 20)] {
        assert!(db.file(&commit(id, epoch, from, from + 10)).await);
    }
    reach(20).await;
    age().await;
    assert_eq!(db.mark().await.0, 30);
    reach(30).await;
    age().await;
    assert_eq!(db.mark().await.0, 0);

    let plan = async |start| {
        db.store
            .plan_replacement(7, &name("lake"), LANE, &offsets(start, 99))
            .await
    };
    let recent = plan(25).await.unwrap();
    assert_eq!((recent.ranges, recent.is_cut), (offsets(20, 30), true));
    assert!(plan(19).await.unwrap_err().to_string().contains("31 days"));
}

async fn a_marker_is_due_then_complete_then_gone(db: Fixture) {
    let (store, lake) = (&db.store, name("lake"));
    let commit = commit("a", db.epoch().await, 0, 10);
    assert!(db.file(&commit).await);
    let due = store.due_markers(7).await.unwrap();
    for end in [10, 11] {
        store
            .set_marker_ends(&due, &[(partition(0), end)])
            .await
            .unwrap();
    }
    let [only] = &store.due_markers(7).await.unwrap()[..] else {
        panic!("one is due");
    };
    assert_eq!(
        (&*only.folder, &only.ends),
        ("hour=1", &Some(vec![(partition(0), 10)]))
    );

    store.set_markers_complete(&due).await.unwrap();
    assert_eq!(store.complete_markers(&lake).await.unwrap().len(), 0);
    store.files_published(&commit).await.unwrap();
    assert_eq!(store.complete_markers(&lake).await.unwrap().len(), 1);
    store.forget_markers(&due).await.unwrap();
    assert_eq!(store.complete_markers(&lake).await.unwrap().len(), 0);
}
