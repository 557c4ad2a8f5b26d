//! Sends each chunk until Kafka has it, and tells of its bad lines.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow, bail};
use databus_api::{IngestOptions, Ingested, OnInvalid, Problem};
use indicatif::ProgressBar;
use reqwest::{Method, RequestBuilder, StatusCode, header};
use serde::Serialize;

use super::{
    Args,
    chunk::{Chunk, MAX_LINE},
    counted,
};
use crate::client::{Api, one_line};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(60);
const REQUEST_TIME: Duration = Duration::from_secs(90);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Courier<'a> {
    api: &'a Api,
    args: &'a Args,
    has_been_answered: bool,
    pub bar: ProgressBar,
    pub tally: Tally,
}

#[derive(Default, Serialize)]
pub struct Tally {
    pub sent: usize,
    pub invalid: usize,
}

enum Failure {
    /// With how long the server asks to be left alone.
    Passing(anyhow::Error, Option<Duration>),
    Lasting(anyhow::Error),
}

impl<'a> Courier<'a> {
    pub fn new(api: &'a Api, args: &'a Args) -> Self {
        Self {
            api,
            args,
            has_been_answered: false,
            bar: ProgressBar::new(0).with_message("0"),
            tally: Tally::default(),
        }
    }

    /// `id` stands for the file.
    pub async fn deliver(&mut self, path: &Path, id: &str, chunk: &Chunk) -> anyhow::Result<()> {
        let at = |line: usize| format!("{}:{}", path.display(), chunk.start.lines + line as u64);
        if chunk.bytes.is_empty() {
            let (at, limit) = (at(1), MAX_LINE >> 20);
            self.warn(&format!("{at}: not sent: the line is over {limit} MiB"));
            self.tally.invalid += 1;
            return Ok(());
        }
        let answer = self.persist(id, chunk).await;
        let answer = answer.with_context(|| format!("cannot send from {} on", at(1)))?;
        for bad in &answer.errors {
            let fate = if bad.kept {
                "sent as it is"
            } else {
                "not sent"
            };
            self.warn(&format!("{}: {fate}: {}", at(bad.line), bad.reason));
        }
        if let more @ 1.. = answer.invalid - answer.errors.len() {
            self.warn(&format!("and {} after it", counted(more, "bad line")));
        }
        self.tally.sent += answer.accepted;
        self.tally.invalid += answer.invalid;
        self.bar.set_message(self.tally.sent.to_string());
        Ok(())
    }

    async fn persist(&mut self, id: &str, chunk: &Chunk) -> anyhow::Result<Ingested> {
        let patience = (self.args.timeout).or((!self.args.follow).then_some(DEFAULT_PATIENCE));
        let (began, mut pause, mut told) = (Instant::now(), FIRST_PAUSE, String::new());
        loop {
            let (cause, asked) = match self.attempt(self.request(id, chunk)).await {
                Ok(answer) => return Ok(answer),
                Err(Failure::Passing(cause, asked)) => (cause, asked),
                Err(Failure::Lasting(cause)) => return Err(cause),
            };
            if patience.is_some_and(|patience| began.elapsed() >= patience) {
                bail!("gave up after {:.0?}: {cause}", began.elapsed());
            }
            if told != cause.to_string() {
                told = cause.to_string();
                self.warn(&format!("trying again: {told}"));
            }
            // Senders that one outage has stopped come back at different times.
            let wait = pause.max(asked.unwrap_or_default().min(DEFAULT_PATIENCE));
            tokio::time::sleep(wait.mul_f64(1.0 + fastrand::f64() / 2.0)).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    fn request(&self, id: &str, chunk: &Chunk) -> RequestBuilder {
        let Args { source, follow, .. } = self.args;
        let options = IngestOptions {
            topic: self.args.topic.clone(),
            key: self.args.key.clone(),
            id: Some(self.args.id.as_deref().unwrap_or(id).to_owned()),
            offset: Some(chunk.start.offset),
            // A log will be rotated away, so its bad lines are kept as dead letters.
            invalid: Some(if *follow {
                OnInvalid::Keep
            } else {
                OnInvalid::Skip
            }),
        };
        (self.api.request(Method::POST, &format!("ingest/{source}")))
            .query(&options)
            .header(header::CONTENT_TYPE, "application/x-ndjson")
            .timeout(REQUEST_TIME)
            .body(chunk.bytes.clone())
    }

    async fn attempt(&mut self, request: RequestBuilder) -> Result<Ingested, Failure> {
        // Before the first answer, the address is more likely wrong than the server down.
        let may_pass = self.has_been_answered || self.args.follow || self.args.timeout.is_some();
        let silence = |error| match may_pass {
            true => Failure::Passing(self.api.silence(error), None),
            false => Failure::Lasting(self.api.silence(error)),
        };
        let response = request.send().await.map_err(silence)?;
        let status = response.status();
        let asked = response.headers().get(header::RETRY_AFTER);
        let asked = asked.and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let body = response.bytes().await.map_err(silence)?;
        self.has_been_answered = true;
        let cause = match serde_json::from_slice::<Problem>(&body) {
            _ if let (StatusCode::OK, Ok(answer)) = (status, serde_json::from_slice(&body)) => {
                return Ok(answer);
            }
            Ok(problem) => anyhow!(problem.detail),
            Err(_) => anyhow!("{} answered {status}", self.api.address()),
        };
        Err(match status.as_u16() {
            408 | 429 | 500.. => Failure::Passing(cause, asked.map(Duration::from_secs)),
            401 => Failure::Lasting(anyhow!("{cause}. Set DATABUS_TOKEN to a writer's token")),
            _ => Failure::Lasting(cause),
        })
    }

    fn warn(&self, text: &str) {
        (self.bar).suspend(|| eprintln!("warning: {}", one_line(text, 1000)));
    }
}
