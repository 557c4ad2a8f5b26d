//! A live sample of a source, or of what a rule makes of it. The server reads Kafka by itself.

use std::{
    thread,
    time::{Duration, Instant},
};

use axum::{
    Extension, Json,
    extract::{Query, State},
};
use databus_model::{Name, OffsetRange, Source};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Message, Record, Trial,
    admission::admitted,
    draft::Draft,
    lens::{Lens, granted_source},
    reader::Reader,
    sample::SEARCHED,
};
use crate::{Caller, Problem, Shared, request::Named};

/// The most messages in one answer.
const MAX_MESSAGES: usize = 50;
/// Keeps `after` short enough for a URL.
const MAX_PARTITIONS: usize = 4096;
/// How long a request waits for something to show, and then how long it searches what has come.
const PATIENCE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(200);

#[derive(Deserialize, JsonSchema)]
pub struct Resume {
    /// The `next` of the answer before. Without it, the tap starts now.
    #[schemars(extend("pattern" = "^[0-9.]*$"))]
    after: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct AsTeam {
    /// See the source as this team does. Needed only by a token of several teams.
    pub team: Option<Name>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Tap {
    /// Oldest first.
    pub messages: Vec<Message>,
    /// Whether events came too fast, so that only the newest were looked at.
    pub skipped: bool,
    /// Pass it as `after` to go on from here.
    pub next: String,
}

/// What events go through before they are shown.
struct Filter {
    lens: Lens,
    rule: Option<Trial>,
}

pub async fn source(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(key): Named,
    Query(resume): Query<Resume>,
    Query(AsTeam { team }): Query<AsTeam>,
) -> Result<Json<Tap>, Problem> {
    let (source, team) = granted_source(&service.store, &caller, &key, team).await?;
    let after = resume.offsets()?;
    admitted(team.clone(), move || {
        let lens = Lens::new(&service, &source, team.as_ref())?;
        listen(&source, after, Filter { lens, rule: None }).map(Json)
    })
    .await
}

pub async fn rule(
    State(service): Shared,
    Named(key): Named,
    Query(resume): Query<Resume>,
) -> Result<Json<Tap>, Problem> {
    let draft = Draft::load(&service.store, key.clone(), Vec::new()).await?;
    let after = resume.offsets()?;
    admitted(key.team, move || {
        let lens = Lens::new(&service, &draft.source, Some(&draft.rule.team))?;
        let rule = Some(draft.compile(&service)?);
        listen(&draft.source, after, Filter { lens, rule }).map(Json)
    })
    .await
}

fn listen(source: &Source, mut after: Vec<i64>, mut filter: Filter) -> Result<Tap, Problem> {
    let mut reader = Reader::open(source)?;
    reader.partitions.truncate(MAX_PARTITIONS);
    let most = match filter.rule.is_some() || filter.lens.is_narrowed() {
        true => SEARCHED,
        false => MAX_MESSAGES,
    };
    let (mut tap, started) = (Tap::default(), Instant::now());
    loop {
        let held = reader.held()?;
        let ends: Vec<_> = held.iter().map(|held| held.end).collect();
        // At the start, and when the source has other partitions than it had.
        if after.len() != ends.len() {
            after.clone_from(&ends);
        }
        let unread = held.into_iter().zip(after).map(|(held, next)| OffsetRange {
            start: held.start.max(next),
            ..held
        });
        let mut unread: Vec<_> = unread.collect();
        let waiting = unread.iter().map(|range| (range.end - range.start).max(0));
        tap.skipped |= waiting.sum::<i64>() > most as i64;
        let reading = reader.newest(&mut unread, most)?;
        tap.skipped |= !reading.is_whole();
        filter.pass(reading.records, &mut tap)?;
        after = ends;
        if !tap.messages.is_empty() || started.elapsed() >= PATIENCE {
            tap.next = Vec::from_iter(after.iter().map(i64::to_string)).join(".");
            return Ok(tap);
        }
        thread::sleep(POLL);
    }
}

impl Filter {
    /// `records` are newest first.
    fn pass(&mut self, records: Vec<Record>, tap: &mut Tap) -> Result<(), Problem> {
        let deadline = Instant::now() + PATIENCE;
        for record in records {
            if tap.messages.len() >= MAX_MESSAGES || Instant::now() > deadline {
                tap.skipped = true;
                break;
            }
            let mut messages = Vec::new();
            for seen in self.lens.see(record)? {
                let room = MAX_MESSAGES.saturating_sub(tap.messages.len() + messages.len());
                let (shown, count) = self.show(&seen, room)?;
                tap.skipped |= count > room;
                messages.extend(shown);
            }
            tap.messages.splice(..0, messages);
        }
        Ok(())
    }

    /// At most `room` of the event's messages, and how many it has.
    fn show(&mut self, seen: &Record, room: usize) -> Result<(Vec<Message>, usize), Problem> {
        let Some(rule) = self.rule.as_mut().filter(|_| room > 0) else {
            return Ok((Vec::from_iter((room > 0).then(|| Message::of(seen))), 1));
        };
        let fate = rule.run(seen)?;
        let shown = fate.outputs.iter().take(room).map(|sent| rule.show(sent));
        Ok((shown.collect(), fate.deliveries))
    }
}

impl Resume {
    fn offsets(&self) -> Result<Vec<i64>, Problem> {
        let offsets = self.after.as_deref().unwrap_or_default();
        let offsets = offsets.split_terminator('.').map(str::parse);
        (offsets.collect::<Result<_, _>>())
            .map_err(|_| Problem::unreadable("`after` must be the `next` of an earlier answer"))
    }
}
