//! The form in which a target gets an event of a source that is not plain JSON.

use databus_decode::SCHEMA_HEADER;
use databus_model::{
    Destination, Event, FileFormat, Format, Headers, Rule, Source, Target, ValueFormat,
};

use crate::{
    Problem,
    output::{Part, Store},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// Nothing was decoded, so there is only one form.
    Plain,
    /// As it came, unless a step has changed the value.
    Original,
    Json,
}

impl Form {
    /// A problem's field is relative to the target.
    pub fn of(
        source: Option<&Source>,
        written: &Target,
        destination: Option<&Destination>,
    ) -> Result<Self, Problem> {
        let format = source.map_or(Format::Json, |source| source.format);
        let asks_for_json = written.format == Some(FileFormat::Json)
            || destination.is_some_and(|it| it.format == Some(ValueFormat::Json));
        let is_plain_text = written.format == Some(FileFormat::Text)
            && written.columns.is_empty()
            && written.text.line.is_none();
        Ok(match format {
            Format::Avro if written.has_own_schema() => Self::Original,
            _ if written.has_own_schema() => {
                let message = "this format needs columns, such as [{name: event, from: $, \
                               type: json}], or an Avro source";
                return Err(Problem::new("columns", message));
            }
            Format::Raw if asks_for_json => {
                let message = "it asks for JSON, and the events of a raw source are not decoded";
                return Err(Problem::new("destination", message));
            }
            Format::Raw => Self::Plain,
            Format::Json if !source.is_some_and(Source::is_framed) => Self::Plain,
            Format::Delimited if is_plain_text && !asks_for_json => Self::Original,
            _ if written.topic.is_some() && !asks_for_json => Self::Original,
            _ => Self::Json,
        })
    }

    /// The value and the headers to deliver, from those of `event` as its steps left them.
    /// `None` if there is no JSON to deliver, which the source has a dead letter for.
    pub fn parts(
        self,
        event: &Event,
        is_json: bool,
        (value, headers): (Part, Part),
        store: &mut Store,
    ) -> Option<(Part, Part)> {
        let value = match (self, value) {
            (Self::Json, Part::Unchanged) => is_json.then(|| store.keep(event.value, None))?,
            (_, value @ (Part::Unchanged | Part::Null)) => return Some((value, headers)),
            (_, changed) => changed,
        };
        if event.headers.get(SCHEMA_HEADER).is_none() {
            return Some((value, headers));
        }
        // It would have consumers read the JSON with that schema.
        let mut others = Vec::new();
        for (name, value) in event.headers.iter() {
            if name != SCHEMA_HEADER.as_bytes() {
                Headers::pack(&mut others, name, value);
            }
        }
        Some((value, store.keep(Some(&others), None)))
    }
}

/// A raw event has no fields, unless a step makes JSON of it.
pub(crate) fn check_raw(rule: &Rule, targets: &[super::Target]) -> Result<(), Problem> {
    let lacking = format!(
        "the events of source {} are raw, with no fields",
        rule.source
    );
    if rule.when.is_some() {
        let message = format!("{lacking}: choose them by their key and headers, with `meta`");
        return Err(Problem::new("when", message));
    }
    match targets.iter().position(super::Target::reads_fields) {
        Some(place) if rule.steps.is_empty() => Err(Problem::new(
            format!("to[{place}]"),
            format!("{lacking}, unless a step makes JSON of them"),
        )),
        _ => Ok(()),
    }
}
