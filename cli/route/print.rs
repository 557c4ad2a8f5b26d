//! Prints a JSON line for each delivery and each dead letter, in the order of the input.

use std::{
    collections::HashSet,
    io::{self, Write},
    ptr,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use databus_model::{Event, LaneId, PlaceKind};
use databus_pipeline::{DeadLetter, Delivery, Lane, Output, Routes};
use databus_rules::Scanner;
use databus_sink::formats::Formats;

use super::{
    lines::{self, Batch},
    values::Values,
};

pub struct Printer<'a, W> {
    routes: &'a Routes,
    out: W,
    scanner: Scanner,
    formats: Formats,
    lines_are_json: bool,
    in_base64: bool,
}

enum Outcome<'a> {
    Delivered(&'a Lane, Delivery<'a>),
    /// Without a lane, the event could not be decoded, or a grant's steps refused it.
    Dead(Option<&'a Lane>, &'a DeadLetter),
}

impl<'a, W: Write> Printer<'a, W> {
    pub fn new(routes: &'a Routes, values: &Values, out: W) -> Self {
        let scanner = Scanner::default();
        Self {
            routes,
            out,
            scanner,
            formats: Formats::new(crate::sinks::open_format),
            lines_are_json: values.decoder.is_none(),
            in_base64: values.in_base64,
        }
    }

    pub fn print(&mut self, batch: &Batch, output: &Output) -> io::Result<()> {
        let mut outcomes = Vec::new();
        // Each of a rule's lanes carries the rule's dead letters.
        let mut buried = HashSet::new();
        for parcel in output.parcels() {
            let lane = self.routes.lane(parcel.lane);
            let deliveries = output.deliveries(parcel, &batch.events);
            outcomes.extend(
                deliveries.filter_map(|one| Some((one.event, Outcome::Delivered(lane?, one)))),
            );
            let letters = parcel.dead.iter().filter(|letter| buried.insert(letter.id));
            outcomes.extend(letters.map(|letter| {
                let lane = lane.filter(|_| !letter.of_grant);
                (letter.event, Outcome::Dead(lane, letter))
            }));
        }
        outcomes.sort_by_key(|&(event, _)| event);

        let first = output.parcels().first();
        let all_json =
            self.lines_are_json && first.is_none_or(|parcel| parcel.lane != LaneId::UNDECODABLE);
        for (event, outcome) in outcomes {
            let event = &batch.events[event];
            match outcome {
                Outcome::Delivered(lane, delivery) => {
                    self.delivery(event, lane, &delivery, all_json)?
                }
                Outcome::Dead(lane, letter) => {
                    self.dead(lines::number(event), lane, letter.target, &letter.reason)?
                }
            }
        }
        if let Some(overlong) = batch.overlong {
            self.dead(overlong.line, None, false, &overlong.to_string())?;
        }
        self.out.flush()
    }

    fn delivery(
        &mut self,
        event: &Event,
        lane: &Lane,
        delivery: &Delivery,
        is_json: bool,
    ) -> io::Result<()> {
        if let Some(reason) = self.formats.refusal(lane, delivery, event) {
            return self.dead(lines::number(event), Some(lane), true, &reason);
        }
        self.open(lines::number(event), Some(lane), true)?;
        match lane.target_of(delivery).map(|target| target.kind()) {
            // A legal topic needs no escapes.
            None => self.write([r#","topic":""#, delivery.topic, "\""])?,
            Some(PlaceKind::Webhook) => {}
            Some(kind) => {
                self.write([",\"", kind.noun(), "\":"])?;
                self.text(Some(delivery.topic.as_bytes()))?;
            }
        }
        if delivery.key.is_some() {
            self.write([r#","key":"#])?;
            self.text(delivery.key)?;
        }
        if !delivery.headers.packed().is_empty() {
            for (place, (name, value)) in delivery.headers.iter().enumerate() {
                self.write([if place == 0 { r#","headers":{"# } else { "," }])?;
                self.text(Some(name))?;
                self.write([":"])?;
                self.text(value)?;
            }
            self.write(["}"])?;
        }
        self.write([r#","value":"#])?;
        let known_json =
            |value| is_json && event.value.is_some_and(|source| ptr::eq(source, value));
        match delivery.value {
            Some(value) if known_json(value) || self.scanner.scan(value).is_ok() => {
                self.json(value)?
            }
            Some(value) if self.in_base64 => {
                self.write(["\"", &BASE64_STANDARD.encode(value), r#"","json":false"#])?
            }
            other => {
                self.text(other)?;
                self.write([r#","json":false"#])?;
            }
        }
        self.write(["}\n"])
    }

    fn dead(
        &mut self,
        line: i64,
        lane: Option<&Lane>,
        of_target: bool,
        reason: &str,
    ) -> io::Result<()> {
        self.open(line, lane, of_target)?;
        self.write([r#","dead":"#])?;
        self.text(Some(reason.as_bytes()))?;
        self.write(["}\n"])
    }

    /// Starts a line. Names need no escapes.
    fn open(&mut self, line: i64, lane: Option<&Lane>, with_destination: bool) -> io::Result<()> {
        write!(self.out, r#"{{"line":{line},"rule":"#)?;
        let Some(lane) = lane else {
            return self.write(["null"]);
        };
        self.write(["\"", &lane.team, "/", &lane.rule, "\""])?;
        if with_destination {
            self.write([r#","destination":""#, &lane.destination, "\""])?;
        }
        Ok(())
    }

    /// Copies valid JSON but for its line breaks, which can only be white space.
    fn json(&mut self, mut rest: &[u8]) -> io::Result<()> {
        while let Some(line_break) = memchr::memchr2(b'\n', b'\r', rest) {
            self.out.write_all(&rest[..line_break])?;
            rest = &rest[line_break + 1..];
        }
        self.out.write_all(rest)
    }

    fn text(&mut self, bytes: Option<&[u8]>) -> io::Result<()> {
        Ok(serde_json::to_writer(
            &mut self.out,
            &bytes.map(String::from_utf8_lossy),
        )?)
    }

    fn write<const N: usize>(&mut self, pieces: [&str; N]) -> io::Result<()> {
        pieces
            .iter()
            .try_for_each(|piece| self.out.write_all(piece.as_bytes()))
    }
}
