//! Checks what the store cannot: that routers will be able to run what a plan puts. Blocks.

mod connections;

use databus_model::Resource;
use databus_store::{Error, Plan};

use crate::{Problem, Service};

pub fn plan(_service: &Service, plan: &Plan) -> Result<(), Problem> {
    for stored in plan.put() {
        let checked = match &stored.resource {
            Resource::Source(source) => connections::source(source),
            Resource::Destination(destination) => connections::destination(destination),
            _ => Ok(()),
        };
        checked
            .map_err(|(field, message)| Error::invalid(&stored.resource.key(), field, message))?;
    }
    Ok(())
}
