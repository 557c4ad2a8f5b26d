//! `databus send`: the lines of files, to a source's ingest endpoint.

mod chunk;
mod courier;
mod identity;
mod marks;
mod tail;

use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail};
use databus_api::parse_duration;
use databus_model::Name;
use flate2::read::MultiGzDecoder;
use indicatif::{ProgressBar, ProgressStyle};

use self::{
    chunk::{Chunk, Place},
    courier::Courier,
    identity::FileId,
    tail::Tail,
};
use super::{Api, Output, count};
use crate::{exit::Invalid, serve::shutdown_signal};

const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    source: Name,
    /// One event on each line. A name that ends in .gz is decompressed; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Go on sending what is added, through rotation and truncation, and resume after a restart
    #[arg(short = 'F', long)]
    follow: bool,
    /// One of the source's topics [default: its first]
    #[arg(long)]
    topic: Option<String>,
    /// Each event's key: a path such as $.user.id, a template, or plain text
    #[arg(long)]
    key: Option<String>,
    /// The path of each event's own id [default: an id from the host, the file and the offset]
    #[arg(long, value_name = "PATH")]
    id: Option<String>,
    /// Where --follow keeps its places [default: $XDG_STATE_HOME/databus/send]
    #[arg(long, value_name = "FOLDER", requires = "follow")]
    state: Option<PathBuf>,
    /// Give up when nothing is acknowledged for this long [default: 1m; with --follow, never]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
}

pub async fn send(args: Args, api: &Api, output: Output) -> anyhow::Result<()> {
    if args.id.as_ref().is_some_and(|id| !id.contains('$')) {
        bail!(Invalid("--id takes a path, such as $.id".into()));
    }
    let mut courier = Courier::new(api, &args);
    match args.follow {
        true => tokio::select! {
            failure = follow(&args, api, &mut courier) => failure?,
            () = shutdown_signal()? => {}
        },
        false => once(&args.files, &mut courier).await?,
    }
    courier.bar.finish_and_clear();
    let tally = &courier.tally;
    output.print(tally, || {
        format!("sent {} to {}", counted(tally.sent, "event"), args.source)
    })?;
    if tally.invalid > 0 && !args.follow {
        bail!("{} not sent", counted(tally.invalid, "bad line"));
    }
    Ok(())
}

async fn once(paths: &[PathBuf], courier: &mut Courier<'_>) -> anyhow::Result<()> {
    let unreadable = |path: &Path| format!("cannot read {}", path.display());
    // A misspelt name is found before anything is sent.
    for path in paths.iter().filter(|path| !is_standard_input(path)) {
        let about = path.metadata().with_context(|| unreadable(path))?;
        if about.is_dir() {
            bail!("{}: it is a folder", unreadable(path));
        }
        courier.bar.inc_length(about.len());
    }
    let style = "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left";
    courier.bar.set_style(ProgressStyle::with_template(style)?);
    for path in paths {
        let (file, input) = open(path, &courier.bar).with_context(|| unreadable(path))?;
        let mut input = BufReader::with_capacity(chunk::SIZE, input);
        let (mut place, mut id, mut open_row) = (Place::default(), None, None);
        while let Some(mut chunk) =
            Chunk::read(&mut input, place, true).with_context(|| unreadable(path))?
        {
            let id = id.get_or_insert_with(|| file.name_lines(0, &chunk));
            place = chunk.end;
            if let Some(apart) = open_row.and_then(|row| chunk.prepend(row)) {
                courier.deliver(path, id, &apart).await?;
            }
            open_row = chunk.split_off_open_row();
            if chunk.end.offset > chunk.start.offset {
                courier.deliver(path, id, &chunk).await?;
            }
        }
        if let Some((id, last)) = id.zip(open_row) {
            courier.deliver(path, &id, &last).await?;
        }
    }
    Ok(())
}

fn open(path: &Path, bar: &ProgressBar) -> io::Result<(FileId, Box<dyn Read>)> {
    if is_standard_input(path) {
        return Ok((FileId::unique(), Box::new(bar.wrap_read(io::stdin()))));
    }
    let file = File::open(path)?;
    let (id, input) = (FileId::of(&file.metadata()?), bar.wrap_read(file));
    Ok(match is_compressed(path) {
        true => (id, Box::new(MultiGzDecoder::new(input))),
        false => (id, Box::new(input)),
    })
}

/// Ends only in a failure.
async fn follow(args: &Args, api: &Api, courier: &mut Courier<'_>) -> anyhow::Result<()> {
    let folder = marks::folder(args.state.as_deref(), api.address())?;
    let stream = format!("{}/{}", args.source, args.topic.as_deref().unwrap_or(""));
    let mut tails = Vec::new();
    for path in &args.files {
        // A pattern such as app.log* also names the rotations, which their log's tail looks after.
        if let Some(log) = args.files.iter().find(|log| tail::is_rotation(path, log)) {
            let (path, log) = (path.display(), log.display());
            eprintln!(
                "warning: {path} is taken for a rotation of {log}, so the lines that it had when \
                 that was first followed are not sent"
            );
            continue;
        }
        let is_plain = path.metadata().ok().is_none_or(|about| about.is_file());
        if !is_plain || is_standard_input(path) || is_compressed(path) {
            let path = path.display();
            bail!(Invalid(format!("{path} is not a log that can be followed")));
        }
        if !path.exists() {
            eprintln!("warning: waiting for {} to appear", path.display());
        }
        tails.push(Tail::resume(path, &folder, &stream)?);
    }
    let style = "{spinner} {msg} events sent in {elapsed}";
    courier.bar.set_style(ProgressStyle::with_template(style)?);
    loop {
        let mut is_idle = true;
        for tail in &mut tails {
            let path = tail.path.display().to_string();
            if let Some(next) = tail
                .next()
                .with_context(|| format!("cannot follow {path}"))?
            {
                courier.deliver(&next.path, &next.id, &next.chunk).await?;
                tail.advance(next)?;
                is_idle = false;
            }
        }
        if is_idle {
            courier.bar.tick();
            tokio::time::sleep(POLL).await;
        }
    }
}

/// `1 event`, or `1,200 events`.
fn counted(number: usize, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", count(number))
}

fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "gz")
}
