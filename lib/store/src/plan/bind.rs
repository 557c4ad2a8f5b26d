//! Gives a rule its lanes, and each of its steps a version of its plugin.

use std::collections::{BTreeMap, HashSet};

use databus_model::{Key, Kind, LaneId, Name, Pin, PluginRef, Resource, Rule, Stored};

use crate::{Error, Plan, Result, revision::Ids};

/// A destination keeps its lane. A new one takes over the lane of one that the edit removes.
pub fn lanes(rule: &Rule, old: Option<&Stored>, ids: &mut Ids) -> BTreeMap<Name, LaneId> {
    let mut lanes = BTreeMap::new();
    let mut freed = Vec::new();
    if let Some((old, old_rule)) = old.and_then(|old| Some((old, old.rule()?)))
        && old_rule.source == rule.source
    {
        let staying: HashSet<_> = rule.to.iter().map(|target| &target.destination).collect();
        let mut old_lanes = old.bindings.lanes.clone();
        for target in &old_rule.to {
            match old_lanes.remove_entry(&target.destination) {
                Some((name, lane)) if staying.contains(&name) => _ = lanes.insert(name, lane),
                Some((_, lane)) => freed.push(lane),
                None => {}
            }
        }
    }
    let mut freed = freed.into_iter();
    for target in &rule.to {
        let lane = || freed.next().unwrap_or_else(|| LaneId(ids.take() as u64));
        lanes.entry(target.destination.clone()).or_insert_with(lane);
    }
    lanes
}

impl Plan {
    pub(super) fn pins(&self, rule: &Rule, old: Option<&Stored>) -> Result<Vec<Option<Pin>>> {
        let pins = rule.steps.iter().enumerate().map(|(n, step)| {
            let restored = self.edit.rollback.as_ref();
            let restored = restored.and_then(|rollback| rollback.plugins.get(n));
            let wanted = restored.unwrap_or(&step.plugin);
            let PluginRef::Team { name, version } = wanted else {
                return Ok(None);
            };
            let plugin = Key::in_team(Kind::Plugin, &rule.team, name);
            let uploaded = self.after.contains_key(&plugin);
            let pin = match (version, old.and_then(|old| old_pin(old, n, name))) {
                (Some(version), _) => self.plugins.find(&plugin, |pin| pin.version == *version),
                (None, Some(kept)) if !uploaded => Some(kept),
                (None, _) => self.current_pin(&plugin),
            };
            pin.cloned().map(Some).ok_or_else(|| {
                let key = Key::in_team(Kind::Rule, &rule.team, &rule.name);
                let message = format!(
                    "plugin {wanted} does not exist: `databus plugin list` shows the versions"
                );
                Error::invalid(&key, format!("steps[{n}].plugin"), message)
            })
        });
        pins.collect()
    }

    /// The version that was uploaded last.
    pub(crate) fn current_pin(&self, key: &Key) -> Option<&Pin> {
        let Resource::Plugin(plugin) = &self.resource(key)?.resource else {
            return None;
        };
        self.plugins
            .find(key, |pin| Some(&pin.digest) == plugin.digest.as_ref())
    }
}

/// The version of `plugin` that the rule ran: in the same step, or else in its first that has it.
fn old_pin<'a>(old: &'a Stored, step: usize, plugin: &Name) -> Option<&'a Pin> {
    let steps = &old.rule()?.steps;
    let runs_it = |&n: &usize| {
        let named = steps.get(n).map(|step| &step.plugin);
        matches!(named, Some(PluginRef::Team { name, .. }) if name == plugin)
    };
    let found = std::iter::once(step).chain(0..steps.len()).find(runs_it)?;
    old.bindings.pins.get(found)?.as_ref()
}
