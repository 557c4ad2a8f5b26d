//! Asks destinations themselves: whether a rule's tables fit, and whether a connection works.

use std::collections::BTreeMap;

use axum::{Json, extract::State};
use databus_model::{Destination, Guarantee, Key, Kind, Name, Resource, Stored, Target};
use databus_sink::inspection::{Fit, Inspected};
use databus_store::{Error, Plan};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Problem, Service, Shared, request::Named};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DestinationCheck {
    /// Whether nothing is wrong, with it or with any of its tables.
    pub ok: bool,
    /// What answered.
    pub server: Option<String>,
    /// Why it cannot be used.
    pub problem: Option<String>,
    /// Those that rules write to.
    pub tables: Vec<TableCheck>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TableCheck {
    /// `team/name`.
    pub rule: String,
    pub table: String,
    pub guarantee: Option<Guarantee>,
    pub problem: Option<String>,
}

/// A target that names a table, with its rule and its place there.
type Use<'a> = (Key, usize, &'a Target);

pub async fn destination(
    State(service): Shared,
    Named(key): Named,
) -> Result<Json<DestinationCheck>, Problem> {
    let Resource::Destination(destination) = service.store.get(&key).await?.resource else {
        return Err(Error::NotFound(key.described()).into());
    };
    let rules = service.store.list(Kind::Rule, None).await?;
    let uses = tables(rules.iter()).remove(&key.name).unwrap_or_default();
    let inspection = inspect(&service, &destination, &uses).await;
    let fits = inspection.iter().flat_map(|inspected| &inspected.targets);
    let tables = uses.iter().zip(fits).map(|((rule, _, target), fit)| {
        let (guarantee, problem) = match fit.clone() {
            Fit::Fits(guarantee) => (Some(guarantee), None),
            Fit::Misfit(problem) | Fit::Unknown(problem) => (None, Some(problem)),
        };
        TableCheck {
            rule: rule.to_string(),
            table: target.place().to_owned(),
            guarantee,
            problem,
        }
    });
    let tables = Vec::from_iter(tables);
    Ok(Json(DestinationCheck {
        ok: inspection.is_ok() && tables.iter().all(|table| table.problem.is_none()),
        problem: inspection.as_ref().err().cloned(),
        server: inspection.ok().map(|inspected| inspected.server),
        tables,
    }))
}

/// Refuses a changed rule whose table does not fit. A destination that does not answer only gives
/// a warning, so that an outage blocks no edit.
pub async fn plan(service: &Service, plan: &Plan) -> Result<Vec<String>, Error> {
    let mut warnings = Vec::new();
    for (name, uses) in tables(plan.put().filter(|stored| plan.changes(stored))) {
        let stored = plan.resource(&Key::global(Kind::Destination, name));
        let Some(Resource::Destination(destination)) = stored.map(|it| &it.resource) else {
            continue;
        };
        let inspection = inspect(service, destination, &uses).await;
        let unchecked = |why| format!("destination {name}: tables were not checked: {why}");
        let fits = inspection.map_err(|why| warnings.push(unchecked(why)));
        let fits = fits.map_or(Vec::new(), |inspected| inspected.targets);
        for ((rule, place, target), fit) in uses.iter().zip(fits) {
            match fit {
                Fit::Misfit(why) => {
                    return Err(Error::invalid(rule, format!("to[{place}].table"), why));
                }
                Fit::Unknown(why) => warnings.push(unchecked(why)),
                Fit::Fits(Guarantee::AtLeastOnce) => warnings.push(format!(
                    "table {} does not deduplicate, so it gets rows at least once",
                    target.place()
                )),
                Fit::Fits(_) => {}
            }
        }
    }
    warnings.dedup();
    Ok(warnings)
}

/// By destination.
fn tables<'a>(resources: impl Iterator<Item = &'a Stored>) -> BTreeMap<&'a Name, Vec<Use<'a>>> {
    let mut uses = BTreeMap::<_, Vec<_>>::new();
    for (stored, rule) in resources.filter_map(|stored| Some((stored, stored.rule()?))) {
        let targets = rule.to.iter().enumerate();
        for (place, target) in targets.filter(|(_, target)| target.table.is_some()) {
            let of_destination = uses.entry(&target.destination).or_default();
            of_destination.push((stored.resource.key(), place, target));
        }
    }
    uses
}

async fn inspect(
    service: &Service,
    destination: &Destination,
    uses: &[Use<'_>],
) -> Result<Inspected, String> {
    let targets = uses.iter().map(|&(_, _, target)| target.clone()).collect();
    (service.inspect)(destination.kind()?, targets).await
}
