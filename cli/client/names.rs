//! Kinds and names as they are typed on the command line, and their paths in the API.

use databus_api::path_of;
use databus_model::{InvalidName, Key, Kind, likely_spelling};

use crate::exit::Invalid;

/// One resource, as `KIND NAME`, or a rule as just `TEAM/NAME`.
#[derive(clap::Args)]
pub struct Subject {
    /// team, source, destination, plugin, value or rule; or just a rule's TEAM/NAME
    kind: String,
    /// NAME, or TEAM/NAME for what belongs to a team
    name: Option<String>,
}

impl Subject {
    pub fn key(&self) -> Result<Key, Invalid> {
        let key = match &self.name {
            Some(name) => kind(&self.kind)
                .map_err(|advice| format!("{:?} is not a kind: {advice}", self.kind))
                .and_then(|kind| key(kind, name)),
            None if self.kind.contains('/') => rule(&self.kind),
            None => Err("name a rule as TEAM/NAME, or anything else as KIND NAME".to_owned()),
        };
        key.map_err(Invalid)
    }
}

/// Singular or plural, in any case.
pub fn kind(text: &str) -> Result<Kind, String> {
    let lower = text.to_lowercase();
    let noun = lower.trim_suffix('s');
    Kind::ALL
        .into_iter()
        .find(|kind| kind.noun() == noun)
        .ok_or_else(|| {
            let nouns = Kind::ALL.map(Kind::noun);
            match likely_spelling(noun, &nouns) {
                Some(likely) => format!("did you mean {likely}?"),
                None => format!("expected one of {}", nouns.join(", ")),
            }
        })
}

/// `TEAM/NAME` for what belongs to a team, else `NAME`.
pub fn key(kind: Kind, text: &str) -> Result<Key, String> {
    let name = |text: &str| text.parse().map_err(|error: InvalidName| error.to_string());
    match (kind.belongs_to_a_team(), text.split_once('/')) {
        (true, Some((team, rest))) => Ok(Key::in_team(kind, &name(team)?, &name(rest)?)),
        (true, None) => Err(format!(
            "name the {} with its team: TEAM/{text}",
            kind.noun()
        )),
        (false, _) => Ok(Key::global(kind, &name(text)?)),
    }
}

pub fn rule(text: &str) -> Result<Key, String> {
    key(Kind::Rule, text)
}

/// A rule if the text has a slash, else a resource of the `other` kind.
pub fn rule_or(other: Kind, text: &str) -> Result<Key, String> {
    key(
        if text.contains('/') {
            Kind::Rule
        } else {
            other
        },
        text,
    )
}

pub fn path(key: &Key) -> String {
    format!("{}/{}", path_of(key.kind, key.team.as_deref()), key.name)
}
