//! What is refused when it is applied, and what only the endpoint itself can tell.

use databus_model::{Destination, Endpoint, PlaceKind, Protocol, Rule, Target};
use databus_pipeline::Problem;
use databus_sink::{
    columns::{Columns, Scratch, problem},
    formats::FormatCheck,
    inspection::{Fit, Inspected, Inspection},
};
use foldhash::HashMap;

use crate::{
    client::{Fault, LOOKUP_PATIENCE, connect, within},
    http::Address,
    limits::Limits,
    postgres,
    table::columns_of,
    text::Document,
    webhook,
};

pub fn check_rule(rule: &Rule) -> Result<(), Problem> {
    rule.to.iter().enumerate().try_for_each(|(place, target)| {
        check_target(target).map_err(|it| problem(format!("to[{place}].{}", it.field), it.message))
    })
}

fn check_target(target: &Target) -> Result<(), Problem> {
    match (target.kind(), target.columns.is_empty()) {
        (PlaceKind::Topic | PlaceKind::Path, _) => return Ok(()),
        (PlaceKind::Table, true) => {
            let message = "a table needs its `columns`, as in \
                           columns: [{name: user_id, from: $.user.id, type: int64}]";
            return Err(problem("table", message));
        }
        (_, true) => return Ok(()),
        (_, false) => Columns::new(&target.columns)?,
    };
    for (place, key) in target.upsert.iter().enumerate() {
        let at = format!("upsert[{place}]");
        if !target.columns.iter().any(|column| column.name == *key) {
            return Err(problem(at, format!("{key:?} is none of the `columns`")));
        }
        if target.upsert[..place].contains(key) {
            return Err(problem(at, format!("{key} is listed twice")));
        }
    }
    Ok(())
}

pub fn check_destination(destination: &Destination) -> Result<(), Problem> {
    destination
        .endpoints()
        .try_for_each(|(protocol, endpoint)| {
            check_endpoint(protocol, endpoint)
                .map_err(|it| problem(format!("{}.{}", protocol.field(), it.field), it.message))
        })
}

fn check_endpoint(protocol: Protocol, endpoint: &Endpoint) -> Result<(), Problem> {
    use Protocol::{Clickhouse, Postgres, Starrocks, Webhook};

    Limits::new(protocol, endpoint).map_err(|(at, why)| problem(format!("batch.{at}"), why))?;
    let has_databases = matches!(protocol, Postgres | Clickhouse | Starrocks);
    let strays = [
        ("secret", endpoint.secret.is_some() && protocol != Webhook),
        ("database", endpoint.database.is_some() && !has_databases),
        (
            "headers",
            !endpoint.headers.is_empty() && protocol == Postgres,
        ),
    ];
    if let Some((field, _)) = strays.into_iter().find(|(_, is_stray)| *is_stray) {
        let message = format!("`{field}` does not go with `{}`", protocol.field());
        return Err(problem(field, message));
    }
    // Only a server that has a variable can tell what it holds.
    let is_known = |text: &&str| !text.contains("${");
    if let Some(secret) = endpoint.secret.as_deref().filter(is_known) {
        webhook::keys(secret).map_err(|why| problem("secret", why))?;
    }
    Address::headers(endpoint).map_err(|why| problem("headers", why))?;
    let parsed = match protocol {
        _ if !is_known(&&*endpoint.url) => Ok(()),
        Postgres => postgres::options(endpoint).map(drop),
        Starrocks => Address::parse(endpoint).and_then(|mut it| it.require_database().map(drop)),
        _ => Address::parse(endpoint).map(drop),
    };
    parsed.map_err(|why| problem("url", why))
}

/// Refuses what no endpoint would take. What a table's own types refuse shows only when it runs.
pub fn open_format(target: &Target) -> FormatCheck {
    let (mut scratch, mut out) = (Scratch::default(), Vec::new());
    if target.kind() == PlaceKind::Table {
        let columns = columns_of(target);
        return Box::new(move |record| columns.each(record, &mut scratch, |_, _| Ok(())).err());
    }
    let document = Document::new(target);
    Box::new(move |record| {
        out.clear();
        document.write(record, &mut scratch, &mut out).err()
    })
}

pub async fn inspect(protocol: Protocol, endpoint: &Endpoint, targets: &[Target]) -> Inspection {
    let client = connect(protocol, endpoint)?;
    let server = within(LOOKUP_PATIENCE, client.check()).await;
    let server = server.map_err(|fault| fault.to_string())?;
    let (mut known, mut fits) = (HashMap::<_, Fit>::default(), Vec::new());
    for target in targets {
        let written = serde_json::to_string(target).expect("a target always serializes");
        let fit = match known.get(&written) {
            Some(fit) => fit.clone(),
            None => match within(LOOKUP_PATIENCE, async { Ok(client.open(target).await) }).await {
                Ok(Ok(writer)) => Fit::Fits(writer.guarantee()),
                Ok(Err(Fault::Misfit(why))) => Fit::Misfit(why),
                Ok(Err(fault)) => Fit::Unknown(fault.to_string()),
                Err(silence) => return Err(silence.to_string()),
            },
        };
        known.insert(written, fit.clone());
        fits.push(fit);
    }
    Ok(Inspected {
        server,
        targets: fits,
    })
}
