//! How much of its dead letters a team may see. A letter holds the event as it was in the source,
//! before the `when` and the `steps` of the team's grant.

use databus_model::{Key, Kind, Resource, Source, SourceGrant};
use databus_store::{Error, Store};

use super::DeadLetter;
use crate::Caller;

const WITHHELD_CAUSE: &str =
    "the cause is withheld, since it may quote the event: ask the operator";

#[derive(Default)]
pub struct Exposure {
    hides_events: bool,
    hides_causes: bool,
    /// The topic also holds the letters of another source, which the team may not read in full.
    /// The rule may once have read that one.
    pub is_mixed: bool,
}

impl Exposure {
    pub async fn of(
        store: &Store,
        caller: &Caller,
        rule: &Key,
        source: &Source,
    ) -> Result<Self, Error> {
        let mut exposure = Self::default();
        let Some(team) = rule.team.as_ref().filter(|_| !caller.operator) else {
            return Ok(exposure);
        };
        let place = |source: &Source| {
            (
                source.dead_letter_connection().brokers,
                source.dead_letter_topic(),
            )
        };
        for stored in store.list(Kind::Source, None).await? {
            let other = match &stored.resource {
                Resource::Source(other) if place(other) == place(source) => other,
                _ => continue,
            };
            let grant = other.grant(team);
            if grant.is_some_and(SourceGrant::is_whole) {
                continue;
            }
            let is_own = other.name == source.name;
            exposure.hides_events = true;
            exposure.hides_causes |= is_own && grant.is_none();
            exposure.is_mixed |= !is_own;
        }
        Ok(exposure)
    }

    pub(super) fn show(&self, mut letter: DeadLetter) -> DeadLetter {
        if self.hides_events {
            (letter.key, letter.value, letter.headers) = (None, None, Vec::new());
            (letter.truncated, letter.withheld) = (false, true);
        }
        if self.hides_causes {
            letter.cause = WITHHELD_CAUSE.to_owned();
        }
        letter
    }
}
