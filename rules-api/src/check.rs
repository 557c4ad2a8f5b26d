//! Checks what the store cannot: that routers will be able to run what a plan puts. Blocks.

mod connections;
mod steps;

use databus_model::{Key, Kind, Resource, Rule};
use databus_pipeline::check_rule;
use databus_store::{Error, Plan};

use crate::{Problem, Service};

/// A field, and what is wrong with it.
type Finding = (String, String);

pub fn plan(service: &Service, plan: &Plan) -> Result<(), Problem> {
    for stored in plan.put() {
        let checked = match &stored.resource {
            Resource::Source(source) => connections::source(source),
            Resource::Destination(destination) => connections::destination(destination),
            Resource::Rule(written) => rule(written, plan),
            Resource::Team(_) | Resource::Plugin(_) | Resource::Value(_) => Ok(()),
        };
        checked
            .map_err(|(field, message)| Error::invalid(&stored.resource.key(), field, message))?;
    }
    // Last, since it may have to compile.
    steps::all(service, plan)
}

/// The store has already checked that the team is granted the source.
fn rule(rule: &Rule, plan: &Plan) -> Result<(), Finding> {
    let destination = |name: &_| match &plan
        .resource(&Key::global(Kind::Destination, name))?
        .resource
    {
        Resource::Destination(destination) => Some(destination),
        _ => None,
    };
    check_rule(rule, None, destination).map_err(|problem| (problem.field, problem.message))
}
