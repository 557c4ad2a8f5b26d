//! What each resource refers to, and whether it may.

use databus_model::{Key, Kind, Name, PluginRef, Resource};

use crate::{Error, Plan, Result};

pub struct Reference {
    pub key: Key,
    /// Where the document names it.
    pub field: String,
}

pub fn references(resource: &Resource) -> Vec<Reference> {
    let mut found = Vec::new();
    let mut add = |key, field: &str| {
        let field = field.to_owned();
        found.push(Reference { key, field });
    };
    let team = |name| Key::global(Kind::Team, name);
    match resource {
        Resource::Team(_) => {}
        Resource::Source(source) => {
            for (n, grant) in source.teams.iter().enumerate() {
                add(team(grant.team()), &format!("teams[{n}]"));
            }
        }
        Resource::Destination(destination) => {
            for (n, grant) in destination.teams.iter().enumerate() {
                add(team(grant.team()), &format!("teams[{n}]"));
            }
        }
        Resource::Plugin(plugin) => add(team(&plugin.team), "team"),
        Resource::Value(value) => add(team(&value.team), "team"),
        Resource::Rule(rule) => {
            add(team(&rule.team), "team");
            add(Key::global(Kind::Source, &rule.source), "source");
            for (n, step) in rule.steps.iter().enumerate() {
                if let PluginRef::Team { name, .. } = &step.plugin {
                    let plugin = Key::in_team(Kind::Plugin, &rule.team, name);
                    add(plugin, &format!("steps[{n}].plugin"));
                }
                for name in step.value_names() {
                    let value = Key::in_team(Kind::Value, &rule.team, &name);
                    add(value, &format!("steps[{n}].config"));
                }
            }
            for (n, target) in rule.to.iter().enumerate() {
                let destination = Key::global(Kind::Destination, &target.destination);
                add(destination, &format!("to[{n}].destination"));
            }
        }
    }
    found
}

impl Plan {
    pub(super) fn check_references(&self, resource: &Resource) -> Result<()> {
        let user = resource.key();
        for Reference { key, field } in references(resource) {
            let message = match (self.resource(&key), &user.team) {
                (Some(_), None) => continue,
                (Some(used), Some(team)) if is_open_to(&used.resource, team) => continue,
                (_, Some(team)) if self.edit.by_a_team && key.owner().is_none() => format!(
                    "{} does not exist, or is not granted to team {team}: `databus get {}s` \
                     shows those that are, and the operator can grant more",
                    key.described(),
                    key.kind.noun()
                ),
                (None, _) => format!(
                    "{} does not exist: check the name, or apply a {:?} document for it",
                    key.described(),
                    key.kind
                ),
                (Some(_), Some(team)) => format!(
                    "{} is not granted to team {team}: the operator must add it to its `teams`",
                    key.described()
                ),
            };
            return Err(Error::invalid(&user, field, message));
        }
        Ok(())
    }
}

fn is_open_to(resource: &Resource, team: &Name) -> bool {
    match resource {
        Resource::Source(source) => source.grant(team).is_some(),
        Resource::Destination(destination) => {
            destination.teams.iter().any(|grant| grant.team() == team)
        }
        _ => true,
    }
}
