//! Kinds and names as they are typed on the command line, and their paths in the API.

use databus_api::path_of;
use databus_model::{InvalidName, Key, Kind, likely_spelling};

/// Singular or plural, in any case.
pub fn kind(text: &str) -> Result<Kind, String> {
    let lower = text.to_lowercase();
    let noun = lower.strip_suffix('s').unwrap_or(&lower);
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
