//! `schema`: the fields of a source's latest events.

use anyhow::ensure;
use databus_api::trial::Schema;
use databus_model::Name;
use reqwest::Method;

use super::shown::percent;
use crate::client::{Api, Output, count, one_line, output::Format, table};

#[derive(clap::Args)]
pub struct Args {
    source: Name,
    /// Print a JSON Schema, for builtin/json-schema
    #[arg(long, conflicts_with = "columns")]
    json_schema: bool,
    /// Print columns, for a file target
    #[arg(long)]
    columns: bool,
    /// How many of the latest events to look at
    #[arg(short = 'n', long, default_value_t = 1000)]
    events: usize,
    /// See the source as this team does
    #[arg(long)]
    team: Option<Name>,
}

pub async fn run(args: Args, api: &Api, output: Output) -> anyhow::Result<()> {
    let request = api.request(Method::GET, &format!("sources/{}/schema", args.source));
    let request = request.query(&[("events", args.events)]);
    let schema: Schema = api.send(request.query(&[("team", args.team)])).await?;
    let or = |format| match output.format {
        Format::Text => Output { format },
        _ => output,
    };
    let source = &schema.source;
    if args.json_schema {
        ensure!(
            schema.sampled > 0,
            "source {source} has no JSON event to describe"
        );
        or(Format::Json).print(&schema.json_schema, String::new)
    } else if args.columns {
        let columns = &schema.columns;
        ensure!(
            !columns.is_empty(),
            "source {source} has no JSON object with a field"
        );
        or(Format::Yaml).print(columns, String::new)
    } else {
        output.print(&schema, || described(&schema))
    }
}

fn described(schema: &Schema) -> String {
    let rows = schema.fields.iter().map(|field| {
        [
            one_line(&field.path, 200),
            field.types.join(", "),
            percent(field.presence),
            one_line(field.example.as_deref().unwrap_or_default(), 50),
        ]
    });
    let mut text = table(["FIELD", "TYPE", "PRESENT", "EXAMPLE"], rows);
    let (sampled, source) = (count(schema.sampled), &schema.source);
    text += &format!("\nFrom the latest {sampled} events of {source}.");
    if schema.unreadable > 0 {
        text += &format!(
            " {} more could not be read as JSON.",
            count(schema.unreadable)
        );
    }
    if !schema.complete {
        text += " They have more fields than can be listed.";
    }
    text
}
