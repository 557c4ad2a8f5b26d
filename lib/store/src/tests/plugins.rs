use super::*;

on_both!(
    a_rule_keeps_its_version_unless_the_apply_uploads_one,
    only_unused_versions_are_deleted_and_numbers_never_return,
    code_must_be_uploaded_by_the_same_team,
);

impl Fixture {
    /// Uploads `code`, and returns the document that makes it plugin `t/p`.
    async fn plugin(&self, code: &str) -> String {
        let digest = self.store.upload_code(&name("t"), code.as_bytes()).await;
        format!(
            "---\n{{kind: Plugin, team: t, name: p, digest: {}}}\n",
            digest.unwrap()
        )
    }

    async fn push(&self, code: &str) -> u32 {
        let applied = self.apply(&self.plugin(code).await).await.unwrap();
        applied.changes[0].version.unwrap()
    }

    async fn pinned_after(&self, documents: &str) -> u32 {
        self.apply(documents).await.unwrap();
        self.get("rule/t/r").await.bindings.pins[0]
            .clone()
            .unwrap()
            .version
    }
}

fn using(plugin: &str) -> String {
    rule("r", "a", &format!("steps: [{{plugin: {plugin}}}]"))
}

async fn a_rule_keeps_its_version_unless_the_apply_uploads_one(db: Fixture) {
    assert_eq!([db.push("one").await, db.push("one").await], [1, 1]);
    assert_eq!(db.pinned_after(&using("p")).await, 1);
    assert_eq!(db.push("two\0").await, 2);
    assert_eq!(db.pinned_after(&using("p")).await, 1);
    assert_eq!(db.pinned_after(&using("p@2")).await, 2);
    assert_eq!(
        db.pinned_after(&(using("p") + &db.plugin("three").await))
            .await,
        3
    );
    assert_eq!(
        db.pinned_after(&(using("p") + &db.plugin("one").await))
            .await,
        1
    );
    assert!(
        db.refusal(&using("p@4"))
            .await
            .contains("p@4 does not exist")
    );
    assert_eq!(
        db.store.plugin_code(&Digest::of(b"two\0")).await.unwrap(),
        b"two\0"
    );
}

async fn only_unused_versions_are_deleted_and_numbers_never_return(db: Fixture) {
    let plugin = key("plugin/t/p");
    db.push("one").await;
    db.apply(&using("p")).await.unwrap();
    db.push("two").await;
    let refusal = db
        .store
        .delete_plugin_version(&plugin, 1, "ada")
        .await
        .unwrap_err();
    assert!(refusal.to_string().contains("t/p@1 is in use by rule t/r"));
    assert!(db.delete(&["plugin/t/p"]).await.is_err());

    db.store
        .delete_plugin_version(&plugin, 2, "ada")
        .await
        .unwrap();
    let versions = db.store.plugin_versions(&plugin).await.unwrap();
    let versions = versions
        .iter()
        .map(|each| (each.version, each.bytes, each.rules));
    assert_eq!(Vec::from_iter(versions), [(1, 3, 1)]);
    db.delete(&["rule/t/r"]).await.unwrap();
    assert_eq!(db.pinned_after(&using("p")).await, 1);
    db.delete(&["rule/t/r", "plugin/t/p"]).await.unwrap();
    assert_eq!(db.push("one").await, 3);
}

async fn code_must_be_uploaded_by_the_same_team(db: Fixture) {
    let borrowed = db.plugin("one").await.replace("team: t", "team: u");
    let refusal = db.refusal(&(borrowed + "---\n{kind: Team, name: u}")).await;
    assert!(refusal.contains("has not been uploaded"));
}
