//! `databus route`: runs JSON Lines through the router's own pipeline, with no Kafka and no store.

pub mod lines;
mod print;
pub mod rules;
mod values;

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufWriter, Read, Write},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, bail};
use databus_model::{LaneId, Name};
use databus_pipeline::{Cause, Routes, Worker};
use serde::Serialize;

use self::{lines::Lines, print::Printer, values::Values};
use crate::{client::read_documents, exit::Invalid};

#[derive(clap::Args)]
pub struct Args {
    /// A YAML or JSON file of rules and plugins, or a folder of them. May be repeated
    #[arg(short, long, value_name = "PATH", required = true)]
    file: Vec<PathBuf>,
    /// JSON Lines, or the lines of a delimited or raw source [default: standard input]
    events: Option<PathBuf>,
    /// Each line is a value in Base64, and values are printed so too: for Avro, or any bytes
    #[arg(long)]
    base64: bool,
    /// Print only how many events each rule's conditions match
    #[arg(long)]
    count: bool,
    /// Use only the rules of this source [default: all rules]
    #[arg(long, value_name = "NAME")]
    source: Option<Name>,
    /// The topic that the events seem to come from [default: the source's first, or its name]
    #[arg(long)]
    topic: Option<String>,
}

#[derive(Serialize)]
struct Counts {
    events: u64,
    matches: BTreeMap<String, u64>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let events = args.events.filter(|path| path.as_os_str() != "-");
    let (name, input): (_, Box<dyn Read>) = match events {
        Some(path) => {
            let name = path.display().to_string();
            let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
            (name, Box::new(file))
        }
        None if args.file.iter().any(|path| path.as_os_str() == "-") => {
            bail!(Invalid(
                "the rules come from standard input, so name a file of events".into()
            ))
        }
        None => ("standard input".to_owned(), Box::new(io::stdin().lock())),
    };
    let loaded = rules::load(&read_documents(&args.file)?, args.source.as_ref())?;
    let lines = Lines::new(input, name, &args.topic.unwrap_or(loaded.topic));
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let values = Values::new(&loaded.routes, args.base64);
    match args.count {
        true => count(&loaded.routes, lines, values, &mut out)?,
        false => route(&loaded.routes, lines, values, &mut out)?,
    }
    Ok(out.flush()?)
}

fn route(
    routes: &Routes,
    mut lines: Lines,
    mut values: Values,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let mut worker = match values.decoder {
        Some(_) => Worker::offline(),
        None => Worker::offline().taking_json(),
    };
    let mut printer = Printer::new(routes, &values, out);
    while let Some(batch) = lines.next_rows(values.decoder)? {
        let batch = values.read(batch)?;
        let output = worker.run(routes, &batch.events, |_, _| true, Duration::MAX);
        for log in worker.take_logs() {
            eprintln!(
                "{}: {}/{} ({}): {}",
                log.level, log.team, log.rule, log.plugin, log.message
            );
        }
        for stop in output
            .parcels()
            .iter()
            .filter_map(|parcel| parcel.stop.as_ref())
        {
            if let Cause::PluginFailing { reason, .. } = &stop.cause {
                bail!(
                    "line {}: cannot start {reason}",
                    lines::number(&batch.events[stop.event])
                );
            }
        }
        printer.print(&batch, &output)?;
    }
    Ok(())
}

fn count(
    routes: &Routes,
    mut lines: Lines,
    mut values: Values,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    // Lanes are numbered from 1 without gaps.
    let mut by_lane = vec![0; routes.lanes().count() + 1];
    let (mut worker, mut events) = (Worker::offline(), 0);
    let (mut undecodable, mut first_undecodable) = (0_u64, None);
    let mut note = |line, reason: &dyn std::fmt::Display| {
        undecodable += 1;
        first_undecodable.get_or_insert_with(|| format!("line {line}: {reason}"));
    };
    let (decoder, mut buffer) = (values.decoder, databus_decode::Buffer::default());
    while let Some(batch) = lines.next_rows(values.decoder)? {
        let batch = values.read(batch)?;
        let decoded = decoder.map(|decoder| decoder.decode(&batch.events, &mut buffer));
        let seen = decoded.as_ref().map_or(&batch.events, |it| &it.events);
        for (index, event) in seen.iter().enumerate() {
            events += 1;
            let matched = |LaneId(lane)| by_lane[lane as usize] += 1;
            if let Err(reason) = worker.matches(routes, event, matched) {
                match decoded.as_ref().and_then(|it| it.flaw(index)) {
                    Some(flaw) => note(lines::number(event), &flaw),
                    None => note(lines::number(event), &reason),
                }
            }
        }
        if let Some(overlong) = batch.overlong {
            events += 1;
            note(overlong.line, &overlong);
        }
    }
    if let Some(first) = first_undecodable {
        eprintln!(
            "warning: {undecodable} of {events} events cannot be decoded; the first is {first}"
        );
    }
    let mut matches = BTreeMap::new();
    for lane in routes.lanes() {
        let rule = format!("{}/{}", lane.team, lane.rule);
        *matches.entry(rule).or_default() += by_lane[lane.id.0 as usize];
    }
    let counts = serde_json::to_string(&Counts { events, matches })?;
    Ok(writeln!(out, "{counts}")?)
}
