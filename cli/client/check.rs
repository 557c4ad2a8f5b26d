//! `check`: has the server try a destination, and says what is wrong with it.

use anyhow::bail;
use databus_api::DestinationCheck;
use databus_model::{Key, Kind};
use reqwest::Method;

use super::{Api, Output, names, one_line};

#[derive(clap::Args)]
pub struct Check {
    /// The destination's name
    #[arg(value_parser = |text: &str| names::key(Kind::Destination, text))]
    destination: Key,
}

pub async fn check(args: Check, api: &Api, output: Output) -> anyhow::Result<()> {
    let request = api.request(Method::POST, &(names::path(&args.destination) + "/check"));
    let checked: DestinationCheck = api.send(request).await?;
    let name = &args.destination.name;
    output.print(&checked, || render(name, &checked))?;
    if !checked.ok {
        bail!("destination {name} cannot take all that rules send it");
    }
    Ok(())
}

fn render(name: &str, checked: &DestinationCheck) -> String {
    let verdict = checked.problem.as_ref().or(checked.server.as_ref());
    let mut text = format!("{name}: {}\n", verdict.map_or("", String::as_str));
    for table in &checked.tables {
        let guarantee = table.guarantee.map(|guarantee| guarantee.to_string());
        let verdict = table.problem.clone().or(guarantee).unwrap_or_default();
        text += &format!("{} to {}: {verdict}\n", table.rule, table.table);
    }
    text.lines().map(|it| one_line(it, 1000) + "\n").collect()
}
