//! Refuses an edit that takes a team over a quota, or further over one that was lowered.

use std::collections::BTreeMap;

use databus_model::{Key, Kind, Name, Quota, Resource, Stored};

use crate::{
    Error, Plan, Result,
    resources::{decode_key, key_range, key_rows},
    session::Session,
};

/// Call it once the edit's rows are written.
pub async fn enforce(session: &mut Session, plan: &Plan) -> Result<()> {
    let changed = rule_keys(plan.put().filter(|stored| plan.changes(stored)));
    let deleted = rule_keys(plan.deleted());

    let created = changed.iter().filter(|key| plan.before(key).is_none());
    let sql = "INSERT INTO rule_counts VALUES ($1, $2)
               ON CONFLICT (team) DO UPDATE SET rules = rule_counts.rules + excluded.rules
               RETURNING rules";
    for (team, (net, last)) in balances(created, &deleted) {
        let (needed,) = session.row(sql, &[(**team).into(), net.into()]).await?;
        if net > 0 {
            check(plan, last, "name", Quota::Rules, needed)?;
        }
    }

    let sql = "DELETE FROM unindexed WHERE key IN (SELECT value ->> 0 FROM {rows}) RETURNING key";
    let touched = key_rows(changed.iter().chain(&deleted));
    let cleared: Vec<(String,)> = session.rows_for(sql, &touched, &[]).await?;
    let cleared = cleared.iter().map(|(key,)| decode_key(key));
    let cleared = cleared.collect::<Result<Vec<_>>>()?;
    let marked = changed.iter().filter(|key| plan.unindexed.contains(key));
    let marked: Vec<_> = marked.collect();
    let sql = "INSERT INTO unindexed SELECT value ->> 0 FROM {rows}";
    let rows = key_rows(marked.iter().copied());
    session.execute_for(sql, &rows, &[]).await?;
    let sql = "SELECT COUNT(*) FROM unindexed WHERE key > $1 AND key < $2";
    for (team, (net, last)) in balances(marked.into_iter(), &cleared) {
        if net > 0 {
            let range = key_range(Kind::Rule, Some(team)).map(Into::into);
            let (needed,) = session.row(sql, &range).await?;
            check(plan, last, "when", Quota::UnindexedConditions, needed)?;
        }
    }
    Ok(())
}

/// Blames `field` of `key`, which the plan puts.
pub fn check(plan: &Plan, key: &Key, field: &str, quota: Quota, needed: i64) -> Result<()> {
    let team = key.team.as_ref().map(|team| Key::global(Kind::Team, team));
    match team.and_then(|team| Some(&plan.resource(&team)?.resource)) {
        Some(Resource::Team(team)) => team
            .check_quota(quota, needed as usize)
            .map_err(|message| Error::invalid(key, field, message)),
        _ => Ok(()),
    }
}

fn rule_keys<'a>(resources: impl Iterator<Item = &'a Stored>) -> Vec<Key> {
    let keys = resources.map(|stored| stored.resource.key());
    keys.filter(|key| key.kind == Kind::Rule).collect()
}

/// For each team, how many more rules it gains than it loses, and the last that it gains, if any.
fn balances<'a>(
    gained: impl Iterator<Item = &'a Key>,
    lost: &'a [Key],
) -> BTreeMap<&'a Name, (i64, &'a Key)> {
    let mut teams = BTreeMap::new();
    let lost = lost.iter().map(|key| (key, -1));
    for (key, change) in lost.chain(gained.map(|key| (key, 1))) {
        if let Some(team) = &key.team {
            let (net, last) = teams.entry(team).or_insert((0, key));
            (*net, *last) = (*net + change, key);
        }
    }
    teams
}
