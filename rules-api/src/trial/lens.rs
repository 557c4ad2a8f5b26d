//! A source as one team sees it. No event that a trial reads from Kafka goes around this.

use databus_model::{Bindings, Key, Kind, LaneId, Name, Resource, Source, SourceGrant, Stored};
use databus_store::{Error, Store};
use serde_json::json;

use super::{Record, Trial, draft::compile};
use crate::{Caller, Problem, Service, resources::source_of};

const EVERYTHING: &str = "everything";

/// Under a narrowed grant, a rule of the team that takes everything.
pub struct Lens(Option<Trial>);

impl Lens {
    /// Without a team it hides nothing. Blocks.
    pub fn new(service: &Service, source: &Source, team: Option<&Name>) -> Result<Self, Problem> {
        let is_narrowed = |team: &&Name| !source.grant(team).is_some_and(SourceGrant::is_whole);
        let Some(team) = team.filter(is_narrowed) else {
            return Ok(Self(None));
        };
        let rule = json!({
            "kind": "Rule", "team": team, "name": EVERYTHING, "source": source.name,
            "to": [{"destination": EVERYTHING, "topic": EVERYTHING}],
        });
        let rule: Resource = serde_json::from_value(rule).map_err(Error::Unreadable)?;
        let key = rule.key();
        let bindings = Bindings {
            lanes: [(key.name.clone(), LaneId(1))].into(),
            ..Bindings::default()
        };
        let resources = vec![
            Stored::offline(Resource::Source(source.clone()), Bindings::default()),
            Stored::offline(rule, bindings),
        ];
        let routes = compile(service, resources, &source.name, |why| {
            Problem::invalid(why)
        })?;
        Ok(Self(Some(Trial::new(routes, &key, service.open_format))))
    }

    pub fn is_narrowed(&self) -> bool {
        self.0.is_some()
    }

    /// Nothing for an event outside the grant, and several if the grant's steps split it.
    pub fn see(&mut self, record: Record) -> Result<Vec<Record>, Problem> {
        let Some(trial) = &mut self.0 else {
            return Ok(vec![record]);
        };
        let outputs = trial.run(&record)?.outputs.into_iter();
        Ok(outputs.map(|sent| sent.record).collect())
    }
}

/// The source, and the team whose grant the caller reads it through: `chosen`, or its only one.
/// The operator needs none.
pub async fn granted_source(
    store: &Store,
    caller: &Caller,
    key: &Key,
    chosen: Option<Name>,
) -> Result<(Source, Option<Name>), Problem> {
    let source = source_of(store, key).await?;
    if caller.operator && chosen.is_none() {
        return Ok((source, None));
    }
    let teams = source.teams.iter().map(SourceGrant::team);
    let own: Vec<_> = teams
        .filter(|team| caller.operator || caller.teams.contains_key(team))
        .filter(|team| chosen.as_ref().is_none_or(|chosen| chosen == *team))
        .cloned()
        .collect();
    match (&own[..], chosen) {
        ([team], _) => Ok((source, Some(team.clone()))),
        ([], Some(team)) if caller.operator => Err(Problem::invalid(format!(
            "{} is not granted to {}",
            key.described(),
            Key::global(Kind::Team, &team).described()
        ))),
        ([], _) => Err(Error::NotFound(key.described()).into()),
        _ => Err(Problem::invalid(format!(
            "several of your teams may read {}: choose one with `team`",
            key.described()
        ))),
    }
}
