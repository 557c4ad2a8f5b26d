//! `databus plugin test`: runs one plugin on JSON Lines, within the limits that a router sets.

mod report;

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use databus_model::{Event, Name, Step};
use databus_plugin_host::{Code, Configured, Input, Instance, join_fields};
use databus_rules::{Json, Scanner};
use serde_json::Value;

use self::report::{Judged, Outcome, Report, Summary};
use super::{host, project::read_code, refused};
use crate::{
    client::{Output, output::Format},
    exit::Invalid,
    route::lines::{self, Lines},
};

#[derive(clap::Args)]
pub struct Args {
    /// A plugin's folder, a .wasm file, or builtin/NAME
    #[arg(default_value = ".")]
    plugin: PathBuf,
    /// A JSON Lines file, or - [default: the folder's events.jsonl, or standard input]
    events: Option<PathBuf>,
    /// The step's config as YAML or JSON, or @FILE [default: the folder's config.yaml]
    #[arg(short, long)]
    config: Option<String>,
    /// Show only the summary
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    output: Output,
}

struct Trial {
    configured: Configured,
    instance: Instance,
    fields: Vec<databus_rules::Path>,
    scanner: Scanner,
    summary: Summary,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let in_folder = |name| Some(args.plugin.join(name)).filter(|path| path.exists());
    let config = match args
        .config
        .as_deref()
        .map(|text| (text, text.strip_prefix('@')))
    {
        Some((_, Some(file))) => read_config(file.as_ref())?,
        Some((text, None)) => parse_config(text, "--config")?,
        None => in_folder("config.yaml").map_or(Ok(Value::Null), |file| read_config(&file))?,
    };
    let mut lines = open_events(args.events.clone().or_else(|| in_folder("events.jsonl")))?;
    let mut trial = Trial::start(&load(&args.plugin)?, &config)?;

    let mut kept = Vec::new();
    let mut out = io::BufWriter::new(io::stdout());
    while let Some(batch) = lines.next_batch()? {
        for event in &batch.events {
            let judged = trial.judge(event)?;
            match args.output.format {
                _ if args.quiet => {}
                Format::Text => write!(out, "{judged}")?,
                _ => kept.push(judged),
            }
        }
        out.flush()?;
        if let Some(overlong) = batch.overlong {
            bail!(Invalid(format!("line {}: {overlong}", overlong.line)));
        }
    }

    let report = Report::new(kept, trial.summary);
    args.output.print(&report, || report.to_string())?;
    let faults = report.faults();
    ensure!(faults == 0, "the plugin failed on {faults} of the events");
    Ok(())
}

fn load(plugin: &Path) -> anyhow::Result<Code> {
    let loaded = match plugin
        .to_str()
        .and_then(|text| text.strip_prefix("builtin/"))
    {
        Some(name) if let Ok(name) = name.parse::<Name>() => host()?.builtin(&name),
        _ => host()?.admit(&read_code(plugin)?),
    };
    loaded.map_err(refused)
}

fn read_config(file: &Path) -> Result<Value, Invalid> {
    let name = file.display().to_string();
    let text = fs::read_to_string(file);
    let text = text.map_err(|error| Invalid(format!("cannot read {name}: {error}")))?;
    parse_config(&text, &name)
}

fn parse_config(text: &str, name: &str) -> Result<Value, Invalid> {
    let config = databus_model::parse_config(text);
    let config = config.map_err(|error| Invalid(format!("{name}: {error}")))?;
    match Step::value_names_in(&config).first() {
        Some(value) => Err(Invalid(format!(
            "{name} refers to the named value {value}: write it out, \
             or try the whole rule with `databus route`"
        ))),
        None => Ok(config),
    }
}

fn open_events(path: Option<PathBuf>) -> anyhow::Result<Lines> {
    let (name, input): (_, Box<dyn Read>) = match path.filter(|path| path != "-") {
        Some(path) => {
            let name = path.display().to_string();
            let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
            (name, Box::new(file))
        }
        None => ("standard input".to_owned(), Box::new(io::stdin().lock())),
    };
    Ok(Lines::new(input, name, "events"))
}

impl Trial {
    fn start(code: &Code, config: &Value) -> anyhow::Result<Self> {
        let configured = code.configure(config).map_err(refused)?;
        let fields = configured.needs().fields.iter().map(|field| field.parse());
        let fields = fields
            .collect::<Result<_, _>>()
            .map_err(|mistake| Invalid(format!("the plugin declares a wrong field: {mistake}")))?;
        Ok(Self {
            instance: configured.instantiate()?,
            configured,
            fields,
            scanner: Scanner::default(),
            summary: Summary::default(),
        })
    }

    fn judge(&mut self, event: &Event) -> anyhow::Result<Judged> {
        let (outcome, time) = match self.scanner.scan(event.value.unwrap_or_default()) {
            Err(flaw) => (Outcome::undecodable(flaw), Duration::ZERO),
            Ok(root) => {
                let found = self
                    .fields
                    .iter()
                    .map(|path| path.find(root).map(Json::raw));
                let fields = &join_fields(found);
                let start = Instant::now();
                let verdict = self.instance.process(&Input { event, fields });
                let time = start.elapsed();
                (Outcome::of(verdict, event), time)
            }
        };
        let judged = Judged::new(
            lines::number(event),
            outcome,
            time,
            self.instance.take_logs(),
        );
        self.summary.add(&judged, self.instance.take_counts());
        if judged.is_fault() {
            self.instance = self.configured.instantiate()?;
        }
        Ok(judged)
    }
}
