//! Templates: text with placeholders for an event's fields, its time and its origin.

mod folder;

use std::{fmt::NumBuffer, fmt::Write};

use jiff::{Timestamp, fmt::strtime::BrokenDownTime, tz::TimeZone};

pub use self::folder::PathTime;
use crate::{
    Json, Mistake, Path, filter,
    json::Kind,
    mistake::{closest, excerpt},
    time::read_time,
};

const PLACEHOLDERS: &str = "{$.path}, {$.path|fallback}, {time:FORMAT}, {topic}, {partition}, {offset}, {id} and {var.NAME}";

/// A template can repeat a whole event any number of times.
const MAX_RENDERED: usize = 128 << 20;

#[derive(Clone, Debug)]
pub struct Template {
    /// The text before the first placeholder.
    start: Box<str>,
    /// Each placeholder, with the text after it.
    rest: Vec<(Placeholder, String)>,
    zone: TimeZone,
}

#[derive(Clone, Debug)]
enum Placeholder {
    Field(Path, Option<String>),
    Variable(String, Option<String>),
    Time(String),
    Topic,
    Partition,
    Offset,
    Id,
}

/// What a template can refer to.
pub struct Facts<'a> {
    /// `None` when the value is not JSON.
    pub value: Option<Json<'a>>,
    /// The field that holds the event's time. Without one, it is `timestamp`.
    pub time: Option<&'a Path>,
    /// Milliseconds since 1970, or negative for none.
    pub timestamp: i64,
    pub topic: &'a str,
    pub partition: i32,
    pub offset: i64,
    pub id: u128,
    /// Of several with one name, the last counts.
    pub variables: &'a [(String, String)],
}

impl Template {
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        let (start, mut at) = read_text(text, 0);
        let mut rest = Vec::new();
        while at < text.len() {
            let (placeholder, end) = read_placeholder(text, at)?;
            let (after, end) = read_text(text, end);
            rest.push((placeholder, after));
            at = end;
        }
        let (start, zone) = (start.into(), TimeZone::UTC);
        Ok(Self { start, rest, zone })
    }

    /// Writes its times in `zone` instead of UTC.
    pub fn in_zone(self, zone: TimeZone) -> Self {
        Self { zone, ..self }
    }

    /// The text that everything it renders starts with.
    pub fn start(&self) -> &str {
        &self.start
    }

    /// Whether it has no placeholders, so that [`Self::start`] is all of it.
    pub fn is_fixed(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn reads_fields(&self) -> bool {
        self.rest
            .iter()
            .any(|part| matches!(part.0, Placeholder::Field(..)))
    }

    pub fn reads_time(&self) -> bool {
        self.rest
            .iter()
            .any(|part| matches!(part.0, Placeholder::Time(_)))
    }

    /// Whether it has a variable without a fallback.
    pub fn needs_variables(&self) -> bool {
        self.rest
            .iter()
            .any(|part| matches!(part.0, Placeholder::Variable(_, None)))
    }

    /// Something that it could render, with fallbacks where it has them. For checking its own text.
    pub fn example(&self) -> String {
        let mut example = self.start.to_string();
        for (placeholder, after) in &self.rest {
            match placeholder {
                Placeholder::Field(_, Some(fallback))
                | Placeholder::Variable(_, Some(fallback))
                    if !fallback.is_empty() =>
                {
                    example += fallback;
                }
                Placeholder::Time(format) => {
                    _ = write_time(Timestamp::UNIX_EPOCH, &self.zone, format, &mut example)
                }
                _ => example += "x",
            }
            example += after;
        }
        example
    }

    /// Appends the text to `out`, or says which value is missing.
    pub fn render(&self, facts: &Facts, out: &mut String) -> Result<(), String> {
        self.render_within(MAX_RENDERED, facts, out)
    }

    /// The same, but it gives up at the placeholder that takes the text past `most` bytes.
    pub fn render_within(
        &self,
        most: usize,
        facts: &Facts,
        out: &mut String,
    ) -> Result<(), String> {
        let first = out.len();
        out.push_str(&self.start);
        for (placeholder, after) in &self.rest {
            placeholder.render(facts, &self.zone, out)?;
            out.push_str(after);
            check_length(out.len() - first, most)?;
        }
        Ok(())
    }
}

#[inline]
fn check_length(length: usize, most: usize) -> Result<(), String> {
    match length > most {
        true => Err(format!("it would be longer than {most} bytes")),
        false => Ok(()),
    }
}

impl Placeholder {
    fn render(&self, facts: &Facts, zone: &TimeZone, out: &mut String) -> Result<(), String> {
        match self {
            Self::Field(path, fallback) => match (facts.field(path), fallback) {
                (Ok(json), _) if path.steps.is_empty() => *out += json.raw(),
                (Ok(json), _) => *out += json.as_str().unwrap_or(json.raw()),
                (Err(_), Some(fallback)) => *out += fallback,
                (Err(state), None) => return Err(format!("{path} is {state}")),
            },
            Self::Variable(name, fallback) => {
                let set = facts.variables.iter().rfind(|variable| variable.0 == *name);
                let text = set.map(|variable| &variable.1).or(fallback.as_ref());
                *out += text.ok_or_else(|| format!("no step set the variable {name}"))?;
            }
            Self::Time(format) => write_time(facts.time()?, zone, format, out)?,
            Self::Topic => *out += facts.topic,
            Self::Partition => *out += facts.partition.format_into(&mut NumBuffer::new()),
            Self::Offset => *out += facts.offset.format_into(&mut NumBuffer::new()),
            Self::Id => _ = write!(out, "{:032x}", facts.id),
        }
        Ok(())
    }
}

impl<'a> Facts<'a> {
    /// The field, or a word for why it cannot be used.
    fn field(&self, path: &Path) -> Result<Json<'a>, &'static str> {
        match self.value.and_then(|value| path.find(value)) {
            Some(json) if json.kind() == Kind::Null && !path.steps.is_empty() => Err("null"),
            found => found.ok_or("missing"),
        }
    }

    /// The event's time, or why it has none.
    pub fn time(&self) -> Result<Timestamp, String> {
        let Some(path) = self.time else {
            let time = Timestamp::from_millisecond(self.timestamp).ok();
            let time = time.filter(|_| self.timestamp >= 0);
            return time.ok_or_else(|| "the event has no Kafka timestamp".into());
        };
        let json = self
            .field(path)
            .map_err(|state| format!("{path} is {state}"))?;
        read_time(json).ok_or_else(|| {
            let written = excerpt(json.raw());
            format!("{path} is {written}, not seconds or milliseconds since 1970, nor ISO 8601")
        })
    }
}

fn write_time(
    time: Timestamp,
    zone: &TimeZone,
    format: &str,
    out: &mut String,
) -> Result<(), String> {
    let written = BrokenDownTime::from(&time.to_zoned_datetime(zone.clone())).format(format, out);
    written.map_err(|error| error.to_string())
}

/// Reads up to the next placeholder, and gives the text and its end.
fn read_text(template: &str, mut at: usize) -> (String, usize) {
    let mut text = String::new();
    while let Some(character) = template[at..].chars().next() {
        let doubled = ["{{", "}}"]
            .iter()
            .any(|pair| template[at..].starts_with(pair));
        if character == '{' && !doubled {
            break;
        }
        text.push(character);
        at += character.len_utf8() + usize::from(doubled);
    }
    (text, at)
}

/// Reads the placeholder whose brace is at `open`, and gives its end.
fn read_placeholder(template: &str, open: usize) -> Result<(Placeholder, usize), Mistake> {
    let start = open + 1;
    // A path may hold braces and bars of its own, in quoted names.
    let is_path = template[start..].starts_with('$');
    let path = is_path
        .then(|| filter::parse_path(template, start))
        .transpose()?;
    let after_path = start + path.as_ref().map_or(0, |path| path.written.len());
    let Some((inside, _)) = template[after_path..].split_once('}') else {
        let message = "this brace is never closed; add }, or write {{ for a brace";
        return Err(Mistake::at(template, open..start, message));
    };
    let close = after_path + inside.len();
    let mistake = |message: &str| Mistake::at(template, after_path..close, message);
    let (name, fallback) = match inside.split_once('|') {
        Some((name, fallback)) => (name, Some(fallback.to_owned())),
        None => (inside, None),
    };
    let placeholder = match (path, inside) {
        (Some(path), _) if name.is_empty() => Placeholder::Field(path, fallback),
        (Some(_), _) => return Err(mistake("expected } or |fallback} after the path")),
        (None, "topic") => Placeholder::Topic,
        (None, "partition") => Placeholder::Partition,
        (None, "offset") => Placeholder::Offset,
        (None, "id") => Placeholder::Id,
        _ => match (inside.strip_prefix("time:"), name.strip_prefix("var.")) {
            (Some(format), _) if format.contains('%') => {
                let tried = write_time(
                    Timestamp::UNIX_EPOCH,
                    &TimeZone::UTC,
                    format,
                    &mut String::new(),
                );
                tried.map_err(|error| mistake(&format!("invalid time format: {error}")))?;
                Placeholder::Time(format.to_owned())
            }
            (_, Some(name)) if !name.is_empty() => Placeholder::Variable(name.to_owned(), fallback),
            _ => return Err(mistake(&unknown_placeholder(inside))),
        },
    };
    Ok((placeholder, close + 1))
}

fn unknown_placeholder(written: &str) -> String {
    let is_name = |character: char| character.is_alphanumeric() || matches!(character, '_' | '.');
    let advice = match closest(written, &["topic", "partition", "offset"]) {
        _ if written == "time" || written.starts_with("time:") => {
            return "a time needs a strftime format, as in {time:%Y-%m-%d}".into();
        }
        Some(known) => format!("write {{{known}}}"),
        None if !written.is_empty() && written.chars().all(is_name) => {
            format!(
                "for a field, write {{$.{}}}",
                excerpt(written.trim_start_matches('.'))
            )
        }
        None => format!("there are {PLACEHOLDERS}"),
    };
    format!("unknown placeholder; {advice}")
}
