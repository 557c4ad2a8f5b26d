//! The rows that putting or deleting a resource writes.

use std::collections::BTreeSet;

use databus_model::{Key, Kind, PluginRef, Stored};

use crate::{
    Error, Result, checkpoints,
    plan::references,
    plugins,
    resources::{decode_key, encode_key},
    revision::Draft,
    session::{Session, to_json},
    tokens,
};

/// How many resources are turned into rows at a time.
const CHUNK: usize = 2000;

pub async fn put(draft: &mut Draft, resources: &[&Stored]) -> Result<()> {
    for chunk in resources.chunks(CHUNK) {
        write_versions(draft, chunk, true).await?;
        let mut uses = Vec::new();
        for stored in chunk {
            let user = encode_key(&stored.resource.key());
            let source = stored.rule().map(|rule| &rule.source);
            uses.extend(
                used_by(stored)
                    .into_iter()
                    .map(|used| (used, user.clone(), source)),
            );
        }
        let sql = "INSERT INTO uses SELECT value ->> 0, value ->> 1, value ->> 2 FROM {rows}";
        draft.session.execute_for(sql, &uses, &[]).await?;
    }
    Ok(())
}

/// Fails if anything that stays still uses one of them.
pub async fn delete(draft: &mut Draft, resources: &[&Stored]) -> Result<()> {
    for chunk in resources.chunks(CHUNK) {
        write_versions(draft, chunk, false).await?;
    }
    for stored in resources {
        let (key, session) = (stored.resource.key(), &mut draft.session);
        if key.kind != Kind::Rule {
            require_unused(session, &encode_key(&key), &key.described()).await?;
        }
        match key.kind {
            Kind::Team => tokens::forget_team(session, &key.name).await?,
            Kind::Source => checkpoints::forget_source(session, stored.id).await?,
            Kind::Plugin => plugins::forget_plugin(session, &key).await?,
            _ => {}
        }
    }
    Ok(())
}

pub async fn require_unused(session: &mut Session, used: &str, described: &str) -> Result<()> {
    const SHOWN: usize = 3;
    let sql = "SELECT used_by FROM uses WHERE used = $1 ORDER BY used_by LIMIT $2";
    let arguments = [used.into(), (SHOWN as i64 + 1).into()];
    let users: Vec<(String,)> = session.rows(sql, &arguments).await?;
    if users.is_empty() {
        return Ok(());
    }
    let more = if users.len() > SHOWN { " and more" } else { "" };
    let shown = users
        .iter()
        .take(SHOWN)
        .map(|(key,)| Ok(decode_key(key)?.described()));
    let shown = shown.collect::<Result<Vec<_>>>()?.join(", ");
    Err(Error::Conflict(format!(
        "{described} is in use by {shown}{more}: change or delete those first"
    )))
}

/// How `uses` names one version of a plugin.
pub fn version_key(plugin: &Key, version: u32) -> String {
    format!("{}@{version}", encode_key(plugin))
}

/// Writes each resource, or its deletion, with an entry in its history, and clears what it uses.
async fn write_versions(draft: &mut Draft, resources: &[&Stored], exists: bool) -> Result<()> {
    let (mut current, mut history, mut keys) = (Vec::new(), Vec::new(), Vec::new());
    for stored in resources {
        let key = stored.resource.key();
        let (encoded, bindings) = (encode_key(&key), to_json(&stored.bindings));
        let document = exists.then(|| to_json(&stored.resource));
        let redacted = exists.then(|| to_json(&stored.resource.clone().redacted()));
        keys.push([encoded.clone()]);
        history.push((encoded.clone(), redacted, bindings.clone()));
        current.push((encoded, stored.id, document, bindings));
    }
    let (revision, session) = ([draft.revision().0.into()], &mut draft.session);
    // Without a WHERE, SQLite would take ON for the start of a join.
    let sql = "INSERT INTO resources
               SELECT value ->> 0, CAST(value ->> 1 AS BIGINT), $2, value ->> 2, value ->> 3
               FROM {rows} WHERE true
               ON CONFLICT (key) DO UPDATE SET id = excluded.id, revision = excluded.revision,
                   document = excluded.document, bindings = excluded.bindings";
    session.execute_for(sql, &current, &revision).await?;
    let sql = "INSERT INTO history SELECT value ->> 0, $2, value ->> 1, value ->> 2 FROM {rows}";
    session.execute_for(sql, &history, &revision).await?;
    let sql = "DELETE FROM uses WHERE used_by IN (SELECT value ->> 0 FROM {rows})";
    session.execute_for(sql, &keys, &[]).await
}

fn used_by(stored: &Stored) -> BTreeSet<String> {
    let references = references(&stored.resource).into_iter();
    let mut used: BTreeSet<_> = references
        .map(|reference| encode_key(&reference.key))
        .collect();
    if let Some(rule) = stored.rule() {
        for (step, pin) in rule.steps.iter().zip(&stored.bindings.pins) {
            if let (PluginRef::Team { name, .. }, Some(pin)) = (&step.plugin, pin) {
                let plugin = Key::in_team(Kind::Plugin, &rule.team, name);
                used.insert(version_key(&plugin, pin.version));
            }
        }
    }
    used
}
