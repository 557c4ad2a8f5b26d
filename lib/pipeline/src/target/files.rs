//! A target that writes files: the folder, the name and the line of each event.

mod names;

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use databus_decode::Decoder;
use databus_model::{Event, Target};
use databus_rules::{Facts, Path, PathTime, Template};
use jiff::{Timestamp, tz::TimeZone};

pub use self::names::STAGING;
use self::names::{check_file_name, check_folder, check_name_template, check_path_template};
use super::{Grant, Rendered, RenderedFile, Setting, columns_read_fields, make, reads_fields};
use crate::{FilePlace, Problem};

const DEFAULT_NAME: &str = "part-{id}";
const DEFAULT_FALLBACK: &str = "unknown";
const MANIFESTS: &str = "_manifests";
/// The years 1971 to 2099. A clock that was never set says 1970.
const PLAUSIBLE_SECONDS: Range<i64> = 31_536_000..4_102_444_800;

#[derive(Debug)]
pub struct FileTarget {
    pub written: Target,
    /// Its source's, lent by the compiler for files in the source's own schema.
    pub decoder: OnceLock<Arc<Decoder>>,
    /// Among its lane's targets.
    place: u16,
    path: Template,
    name: Template,
    line: Option<Template>,
    time: Option<Path>,
    zone: TimeZone,
    grant: Option<Grant>,
}

impl PartialEq for FileTarget {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl FileTarget {
    pub(super) fn new(path: &str, setting: Setting) -> Result<Self, Problem> {
        let written = setting.written;
        let at = |field| move |message| Problem::new(field, message);
        let path = setting.template("path", path.trim_end_matches('/'))?;
        check_path_template(&path, setting.grant.as_ref()).map_err(at("path"))?;
        let name = setting.template("name", written.name.as_deref().unwrap_or(DEFAULT_NAME))?;
        check_name_template(&name).map_err(at("name"))?;
        if let Some(fallback) = &written.time_fallback {
            names::check_fallback(fallback).map_err(at("time_fallback"))?;
        }
        let line = written.text.line.as_deref();
        let line = line.map(|line| setting.template("text.line", line));
        let target = Self {
            written: written.clone(),
            decoder: OnceLock::new(),
            place: setting.place as u16,
            path,
            name,
            line: line.transpose()?,
            time: setting.time,
            zone: setting.zone,
            grant: setting.grant,
        };
        target.check_options()?;
        Ok(target)
    }

    /// The folder of its manifests: below the part of its path that never varies.
    pub fn manifests(&self) -> String {
        let start = self.path.start();
        match start.rsplit_once('/') {
            _ if self.path.is_fixed() => format!("{start}/{MANIFESTS}"),
            Some((fixed, _)) => format!("{fixed}/{MANIFESTS}"),
            None => MANIFESTS.to_owned(),
        }
    }

    /// When the period ends that the folder of an event at `time` is for.
    pub fn period_end(&self, time: Timestamp) -> Option<Timestamp> {
        self.path.period_end(time)
    }

    /// The name of a new file with this `id`, whose first event is `event`.
    pub fn file_name(&self, place: &FilePlace, event: &Event, id: u128) -> Result<String, String> {
        let name = Template::parse(place.name).map_err(|mistake| mistake.to_string())?;
        let facts = Facts {
            value: None,
            time: None,
            timestamp: event.timestamp,
            topic: &event.partition.topic,
            partition: event.partition.number,
            offset: event.offset,
            id,
            variables: &[],
        };
        let (name, mut rendered) = (name.in_zone(self.zone.clone()), String::new());
        name.render_path(&facts, self.path_time(place.time), &mut rendered)?;
        Ok(rendered)
    }

    pub(super) fn reads_fields(&self) -> bool {
        let mut templates = self.line.iter().chain([&self.path, &self.name]);
        templates.any(|template| reads_fields(template, self.time.as_ref()))
            || self.written.has_own_schema()
            || columns_read_fields(&self.written)
    }

    pub(super) fn render(&self, facts: Facts, text: &mut String) -> Result<Rendered, String> {
        let facts = Facts {
            time: self.time.as_ref(),
            ..facts
        };
        let time = facts.time().ok();
        let time = time.filter(|time| PLAUSIBLE_SECONDS.contains(&time.as_second()));
        let folder = make("path", text, |out| {
            self.path.render_path(&facts, self.path_time(time), out)
        })?;
        if !self.path.is_fixed() {
            check_folder(&text[folder.clone()], self.grant.as_ref())?;
        }
        let name = make("file's name", text, |out| {
            self.name.render_path(&facts, PathTime::Later, out)
        })?;
        check_file_name(&text[name.clone()])?;
        let line = self.line.as_ref();
        let line = line.map(|line| make("line", text, |out| line.render(&facts, out)));
        Ok(Rendered {
            topic: folder,
            key: None,
            value: line.transpose()?,
            file: Some(RenderedFile {
                target: self.place,
                name_end: name.end,
                time,
            }),
        })
    }

    fn path_time(&self, time: Option<Timestamp>) -> PathTime<'_> {
        let fallback = self.written.time_fallback.as_deref();
        let fallback = PathTime::Fallback(fallback.unwrap_or(DEFAULT_FALLBACK));
        time.map_or(fallback, PathTime::At)
    }

    fn check_options(&self) -> Result<(), Problem> {
        let breaks = |line: &Template| line.example().contains(['\n', '\r']);
        if self.line.as_ref().is_some_and(breaks) {
            let message =
                "it holds a line break; each line gets its own (in YAML, write |- and not |)";
            return Err(Problem::new("text.line", message));
        }
        if self.written.success && !self.path.reads_time() {
            let message =
                "only a folder for a period can be complete; add {time:FORMAT} to the path";
            return Err(Problem::new("success", message));
        }
        if self.written.lateness.is_some() && !self.written.success {
            let message = "it only delays _SUCCESS; add success: true, or remove it";
            return Err(Problem::new("lateness", message));
        }
        match self.written.manifest {
            true => check_folder(&self.manifests(), self.grant.as_ref())
                .map_err(|reason| Problem::new("manifest", reason)),
            false => Ok(()),
        }
    }
}
