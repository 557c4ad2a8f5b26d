//! Plugins' code, addressed by its digest, and the numbered versions that point at it.

use std::{collections::HashMap, time::Duration};

use databus_model::{Digest, Key, Name, Pin, Plugin, Quota, Resource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Action, Applied, Change, Error, Outcome, Plan, Result, Store,
    audit::Note,
    commit::{quotas, write},
    reports,
    resources::{decode_key, encode_key, key_rows, load_one},
    revision::Draft,
    session::{Argument, Session, from_millis, from_text},
};

/// How long code that no version points at is kept, for the apply that follows its upload.
const UNCLAIMED_CODE: Duration = Duration::from_secs(3600);

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PluginVersion {
    pub version: u32,
    pub digest: Digest,
    pub bytes: i64,
    pub author: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: jiff::Timestamp,
    /// How many rules pin it.
    pub rules: i64,
}

impl Store {
    /// Keeps code for a Plugin document to name. Nothing runs it until one is applied.
    pub async fn upload_code(&self, team: &Name, code: &[u8]) -> Result<Digest> {
        let digest = Digest::of(code);
        let mut draft = self.draft().await?;
        let sql = "INSERT INTO plugin_code VALUES ($1, $2, {now}, $3)
                   ON CONFLICT (digest, team) DO UPDATE SET uploaded_at = excluded.uploaded_at";
        let arguments = [
            digest.to_string().into(),
            (**team).into(),
            Argument::Bytes(code),
        ];
        draft.session.execute(sql, &arguments).await?;
        forget_unclaimed_code(&mut draft.session).await?;
        draft.session.commit().await?;
        Ok(digest)
    }

    pub async fn plugin_code(&self, digest: &Digest) -> Result<Vec<u8>> {
        let sql = "SELECT code FROM plugin_code WHERE digest = $1 LIMIT 1";
        let mut session = self.database.reader().await?;
        let found = session.rows(sql, &[digest.to_string().into()]).await?.pop();
        let (code,) = found.ok_or_else(|| Error::NotFound(format!("plugin code {digest}")))?;
        Ok(code)
    }

    /// Oldest first.
    pub async fn plugin_versions(&self, plugin: &Key) -> Result<Vec<PluginVersion>> {
        versions(&mut self.database.reader().await?, plugin).await
    }

    /// Deleting the current version makes the highest other one current, if there is one.
    pub async fn delete_plugin_version(
        &self,
        key: &Key,
        version: u32,
        author: &str,
    ) -> Result<Applied> {
        let mut draft = self.draft().await?;
        let session = &mut draft.session;
        let mut stored = load_one(session, key).await?;
        let mut others = versions(session, key).await?;
        let described = format!("plugin {key}@{version}");
        let place = others.iter().position(|other| other.version == version);
        let deleted = others.remove(place.ok_or_else(|| Error::NotFound(described.clone()))?);
        write::require_unused(session, &write::version_key(key, version), &described).await?;

        let sql = "UPDATE plugin_versions SET digest = NULL WHERE plugin = $1 AND version = $2";
        session
            .execute(sql, &[encode_key(key).into(), i64::from(version).into()])
            .await?;
        forget_unclaimed_code(session).await?;
        match (others.pop(), &mut stored.resource) {
            (None, _) => write::delete(&mut draft, &[&stored]).await?,
            (Some(highest), Resource::Plugin(plugin)) if plugin.digest == Some(deleted.digest) => {
                plugin.digest = Some(highest.digest);
                write::put(&mut draft, &[&stored]).await?;
            }
            _ => {}
        }
        let mut change = Change::new(key.clone(), Outcome::Deleted);
        change.version = Some(version);
        draft
            .notes
            .push(Note::about(key, Action::Deleted, described));
        Ok(Applied {
            revision: self.publish(draft, author).await?,
            changes: vec![change],
            sources: Default::default(),
            lanes: Default::default(),
        })
    }
}

/// The versions of the plugins that a plan deals with.
#[derive(Default)]
pub struct Catalogue {
    pins: HashMap<Key, Vec<Pin>>,
    /// Deleted versions count too.
    highest: HashMap<Key, u32>,
    added: Vec<(Key, Pin)>,
}

impl Catalogue {
    pub async fn load(session: &mut Session, plugins: &[Key]) -> Result<Self> {
        let sql = "SELECT plugin, version, digest FROM plugin_versions
                   WHERE plugin IN (SELECT value ->> 0 FROM {rows}) ORDER BY version";
        let rows: Vec<(String, i64, Option<String>)> =
            session.rows_for(sql, &key_rows(plugins), &[]).await?;
        let mut catalogue = Self::default();
        for (key, version, digest) in rows {
            let (key, version) = (decode_key(&key)?, version as u32);
            catalogue.highest.insert(key.clone(), version);
            if let Some(digest) = digest.as_deref().map(from_text).transpose()? {
                catalogue
                    .pins
                    .entry(key)
                    .or_default()
                    .push(Pin { version, digest });
            }
        }
        Ok(catalogue)
    }

    pub fn find(&self, plugin: &Key, wanted: impl Fn(&Pin) -> bool) -> Option<&Pin> {
        self.pins.get(plugin)?.iter().find(|pin| wanted(pin))
    }

    /// Gives the plugin's code a version, unless it has one.
    pub fn add(&mut self, key: &Key, plugin: &Plugin) {
        if let Some(digest) = plugin.digest.clone()
            && self.find(key, |pin| pin.digest == digest).is_none()
        {
            let version = self.highest.get(key).map_or(1, |highest| highest + 1);
            let pin = Pin { version, digest };
            self.pins.entry(key.clone()).or_default().push(pin.clone());
            self.added.push((key.clone(), pin));
        }
    }
}

pub async fn add_versions(draft: &mut Draft, plan: &Plan) -> Result<()> {
    let mut rows = Vec::new();
    for (key, pin) in &plan.plugins.added {
        // Again under the lock, since unclaimed code goes without a revision.
        let bytes = code_size(&mut draft.session, key, Some(&pin.digest)).await?;
        quotas::check(plan, key, "file", Quota::PluginBytes, bytes)?;
        rows.push((encode_key(key), pin.version, &key.team, &pin.digest));
    }
    let sql = "INSERT INTO plugin_versions
               SELECT value ->> 0, CAST(value ->> 1 AS BIGINT), value ->> 2, value ->> 3, $2 FROM {rows}";
    let revision = [draft.revision().0.into()];
    draft.session.execute_for(sql, &rows, &revision).await
}

/// Checks that each plugin among `resources` names code that its team has uploaded.
pub async fn require_code(session: &mut Session, resources: &[Resource]) -> Result<()> {
    for resource in resources {
        if let Resource::Plugin(plugin) = resource {
            code_size(session, &resource.key(), plugin.digest.as_ref()).await?;
        }
    }
    Ok(())
}

/// Fails alike for code that nobody uploaded, and for another team's.
async fn code_size(session: &mut Session, plugin: &Key, digest: Option<&Digest>) -> Result<i64> {
    let sql =
        "SELECT CAST(length(code) AS BIGINT) FROM plugin_code WHERE digest = $1 AND team = $2";
    let digest = digest.map(Digest::to_string).unwrap_or_default();
    let team = plugin.team.as_deref().unwrap_or_default();
    let found = session
        .rows(sql, &[digest.into(), team.into()])
        .await?
        .pop();
    let message = "its code has not been uploaded: give `file` and use `databus apply`";
    let (bytes,) = found.ok_or_else(|| Error::invalid(plugin, "digest", message))?;
    Ok(bytes)
}

pub async fn forget_plugin(session: &mut Session, plugin: &Key) -> Result<()> {
    let sql = "UPDATE plugin_versions SET digest = NULL WHERE plugin = $1";
    session.execute(sql, &[encode_key(plugin).into()]).await?;
    reports::forget_journal(session, &encode_key(plugin)).await?;
    forget_unclaimed_code(session).await
}

async fn forget_unclaimed_code(session: &mut Session) -> Result<()> {
    let sql = "DELETE FROM plugin_code WHERE uploaded_at < {now} - $1 AND NOT EXISTS (
                   SELECT 1 FROM plugin_versions AS v
                   WHERE v.digest = plugin_code.digest AND v.team = plugin_code.team)";
    session
        .execute(sql, &[(UNCLAIMED_CODE.as_millis() as i64).into()])
        .await
}

async fn versions(session: &mut Session, plugin: &Key) -> Result<Vec<PluginVersion>> {
    let sql = "SELECT version, digest, CAST(length(code) AS BIGINT), author, at,
                      (SELECT COUNT(*) FROM uses WHERE used = plugin || '@' || version)
               FROM plugin_versions JOIN plugin_code USING (digest, team) JOIN revisions USING (revision)
               WHERE plugin = $1 ORDER BY version";
    let rows: Vec<(i64, String, i64, String, i64, i64)> =
        session.rows(sql, &[encode_key(plugin).into()]).await?;
    let versions = rows
        .into_iter()
        .map(|(version, digest, bytes, author, at, rules)| {
            Ok(PluginVersion {
                version: version as u32,
                digest: from_text(&digest)?,
                bytes,
                author,
                at: from_millis(at),
                rules,
            })
        });
    versions.collect()
}
