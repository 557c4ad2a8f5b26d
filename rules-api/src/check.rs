//! Checks what the store cannot: that routers will be able to run what a plan puts. Blocks.

mod connections;
mod grants;
mod steps;

use databus_model::{Key, Kind, MAX_PLUGIN_BYTES, Notify, Quotas, Resource, Rule, Stored};
use databus_pipeline::check_rule;
use databus_rules::Condition;
use databus_store::{Error, Plan};

use crate::{Problem, Service, SinkCheck};

/// A field, and what is wrong with it.
type Finding = (String, String);

/// Makes the plan ready to commit.
pub fn plan(service: &Service, mut plan: Plan) -> Result<Plan, Problem> {
    documents(service.check_sinks, &plan)?;
    // Last, since they may have to compile.
    each(&plan, |resource| match resource {
        Resource::Source(source) => grants::configurations(&service.host, source),
        _ => Ok(()),
    })?;
    steps::all(service, &plan)?;
    let is_unindexed = |stored: &&Stored| stored.rule().is_some_and(|rule| !is_indexed(rule));
    let unindexed = plan.put().filter(is_unindexed);
    plan.unindexed = unindexed.map(|stored| stored.resource.key()).collect();
    Ok(plan)
}

/// All that can be checked without running a plugin.
pub fn documents(check_sinks: SinkCheck, plan: &Plan) -> Result<(), Error> {
    each(plan, |resource| match resource {
        Resource::Team(team) => quotas(&team.quotas).and(team.notify.iter().try_for_each(webhook)),
        Resource::Source(source) => connections::source(source)
            .and(databus_decode::check_format(source))
            .and(crate::ingest::check(source))
            .and(grants::of_source(source)),
        Resource::Destination(destination) => connections::destination(destination),
        Resource::Rule(written) => rule(written, plan),
        Resource::Plugin(_) | Resource::Value(_) => Ok(()),
    })?;
    each(plan, |resource| {
        let before = plan.before(&resource.key()).and_then(Stored::rule);
        check_sinks(resource, before).map_err(|problem| (problem.field, problem.message))
    })
}

fn each(plan: &Plan, check: impl Fn(&Resource) -> Result<(), Finding>) -> Result<(), Error> {
    plan.put().try_for_each(|Stored { resource, .. }| {
        check(resource).map_err(|(field, message)| Error::invalid(&resource.key(), field, message))
    })
}

fn quotas(quotas: &Quotas) -> Result<(), Finding> {
    if !(quotas.plugin_cpu > 0.0 && quotas.plugin_cpu <= 1.0) {
        let message = "`plugin_cpu` is a share of a router's cores: over 0, and at most 1";
        return Err(finding("quotas.plugin_cpu", message));
    }
    if quotas.plugin_bytes > MAX_PLUGIN_BYTES {
        let message = format!("a server admits no plugin over {MAX_PLUGIN_BYTES} bytes");
        return Err(finding("quotas.plugin_bytes", message));
    }
    Ok(())
}

fn webhook(Notify { url, .. }: &Notify) -> Result<(), Finding> {
    let parsed = reqwest::Url::parse(url);
    if url.contains("${") || parsed.is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
        return Ok(());
    }
    Err(finding(
        "notify.url",
        "write an address that starts with https:// or http://",
    ))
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
    let source = plan.resource(&Key::global(Kind::Source, &rule.source));
    let source = source.and_then(|stored| match &stored.resource {
        // An unchanged rule stays, although its grant is withdrawn.
        Resource::Source(source) => source.grant(&rule.team).and(Some(source)),
        _ => None,
    });
    check_rule(rule, source, destination).map_err(|problem| (problem.field, problem.message))
}

fn is_indexed(rule: &Rule) -> bool {
    let when = rule.when.iter().flat_map(Condition::parse);
    let meta = rule.meta.iter().flat_map(Condition::parse_meta);
    Condition::all(meta.chain(when)).is_indexed()
}

fn finding(field: impl Into<String>, message: impl ToString) -> Finding {
    (field.into(), message.to_string())
}
