//! One entry of a rule's `to`: its templates, and the grant that what they make must stay within.

mod files;
pub(crate) mod form;
mod grant;
mod rows;
mod topic;

use std::{ops::Range, sync::Arc};

use databus_model::{Destination, PlaceKind, Rule};
use databus_rules::{Facts, Path, Template};
use jiff::{Timestamp, tz::TimeZone};

pub use self::{
    files::{FileTarget, STAGING},
    rows::RowTarget,
};
use self::{form::Form, grant::Grant, topic::TopicTarget};
use crate::{Problem, id::Signature, interner::Interner};

pub(crate) struct Target {
    pub signature: Signature,
    pub form: Form,
    kind: Kind,
}

enum Kind {
    /// With the event's own key, which is what most targets are.
    FixedTopic(Arc<str>),
    Topic(Box<TopicTarget>),
    Files(Arc<FileTarget>),
    Rows(Arc<RowTarget>),
}

/// Where a target's texts were rendered to.
#[derive(Default)]
pub(crate) struct Rendered {
    /// Or the folder, the table or the index.
    pub topic: Range<usize>,
    pub key: Option<Range<usize>>,
    pub value: Option<Range<usize>>,
    pub file: Option<RenderedFile>,
}

#[derive(Debug)]
pub(crate) struct RenderedFile {
    pub target: u16,
    /// The name follows the folder, up to here.
    pub name_end: usize,
    pub time: Option<Timestamp>,
}

/// What the templates of one target have in common.
struct Setting<'a> {
    rule: &'a Rule,
    written: &'a databus_model::Target,
    /// Among the rule's targets with the same destination.
    place: usize,
    time: Option<Path>,
    zone: TimeZone,
    grant: Option<Grant>,
}

impl Target {
    /// The target at `place` in the rule. A problem's field is relative to it.
    pub fn new(
        rule: &Rule,
        place: usize,
        source: Option<&databus_model::Source>,
        destination: Option<&Destination>,
    ) -> Result<Self, Problem> {
        let setting = Setting::new(rule, place, destination)?;
        let (Rule { team, name, .. }, written) = (rule, setting.written);
        let names = format!("{team}/{name}/{}/{}", written.destination, setting.place);
        check_kind(rule, place, destination)?;
        let kind = match written.kind() {
            PlaceKind::Topic => TopicTarget::compile(written.place(), setting)?,
            PlaceKind::Path => Kind::Files(Arc::new(FileTarget::new(written.place(), setting)?)),
            _ => Kind::Rows(Arc::new(RowTarget::new(setting)?)),
        };
        Ok(Self {
            signature: Signature::of(&names),
            form: Form::of(source, written, destination)?,
            kind,
        })
    }

    pub fn share_topic(&mut self, topics: &mut Interner<str>) {
        if let Kind::FixedTopic(topic) = &mut self.kind {
            topics.share(topic);
        }
    }

    pub fn fixed_topic(&self) -> Option<Arc<str>> {
        match &self.kind {
            Kind::FixedTopic(topic) => Some(topic.clone()),
            Kind::Topic(target) => target.fixed_topic().map(Arc::from),
            Kind::Files(_) | Kind::Rows(_) => None,
        }
    }

    pub fn files(&self) -> Option<&Arc<FileTarget>> {
        match &self.kind {
            Kind::Files(target) => Some(target),
            _ => None,
        }
    }

    pub fn rows(&self) -> Option<&Arc<RowTarget>> {
        match &self.kind {
            Kind::Rows(target) => Some(target),
            _ => None,
        }
    }

    pub fn needs_scan(&self) -> bool {
        self.reads_fields() || self.form == Form::Json
    }

    pub fn reads_fields(&self) -> bool {
        match &self.kind {
            Kind::FixedTopic(_) => false,
            Kind::Topic(target) => target.reads_fields(),
            Kind::Files(target) => target.reads_fields(),
            Kind::Rows(target) => target.reads_fields(),
        }
    }

    /// Appends what its templates make to `text`, or gives the reason for a dead letter.
    pub fn render(&self, facts: Facts, text: &mut String) -> Result<Rendered, String> {
        let start = text.len();
        let rendered = match &self.kind {
            Kind::FixedTopic(topic) => {
                text.push_str(topic);
                Ok(Rendered {
                    topic: start..text.len(),
                    ..Rendered::default()
                })
            }
            Kind::Topic(target) => target.render(facts, text),
            Kind::Files(target) => target.render(facts, text),
            Kind::Rows(target) => target.render(facts, text),
        };
        rendered.inspect_err(|_| text.truncate(start))
    }
}

impl<'a> Setting<'a> {
    fn new(
        rule: &'a Rule,
        place: usize,
        destination: Option<&Destination>,
    ) -> Result<Self, Problem> {
        let written = &rule.to[place];
        let grant = destination.map(|destination| Grant::new(rule, destination));
        let time = written.time.as_deref().map(str::parse::<Path>).transpose();
        let zone = written.time_zone.as_deref().map(|name| {
            TimeZone::get(name).map_err(|_| {
                let message = format!("{name:?} is no time zone; write one such as Europe/Paris");
                Problem::new("time_zone", message)
            })
        });
        let earlier = rule.to[..place].iter();
        let earlier = earlier.filter(|other| other.destination == written.destination);
        Ok(Self {
            rule,
            written,
            place: earlier.count(),
            grant: grant.transpose()?,
            time: time.map_err(|mistake| Problem::new("time", mistake))?,
            zone: zone.unwrap_or(Ok(TimeZone::UTC))?,
        })
    }

    fn template(&self, field: &str, text: &str) -> Result<Template, Problem> {
        let template = Template::parse(text).map_err(|mistake| Problem::new(field, mistake))?;
        if template.needs_variables() && self.rule.steps.is_empty() {
            let message = "variables are set by steps, and the rule has none";
            return Err(Problem::new(field, message));
        }
        Ok(template.in_zone(self.zone.clone()))
    }
}

/// Refuses a target that names what its destination lacks, or has a field of another kind.
fn check_kind(rule: &Rule, place: usize, destination: Option<&Destination>) -> Result<(), Problem> {
    let written = &rule.to[place];
    let (name, kind) = (&written.destination, written.kind());
    let with_article = |kind: PlaceKind| match kind {
        PlaceKind::Index => "an index".to_owned(),
        _ => format!("a {}", kind.noun()),
    };
    let noun = kind.noun();
    match (destination.map_or(kind, Destination::takes), kind) {
        (wanted, _) if wanted == kind => {}
        (wanted, PlaceKind::Webhook) => {
            let message = format!("name the `{}` to write to on {name}", wanted.noun());
            return Err(Problem::new("destination", message));
        }
        (PlaceKind::Webhook, _) => {
            let message = format!("destination {name} is a webhook, and takes no {noun}");
            return Err(Problem::new(noun, message));
        }
        (wanted, _) => {
            let (wanted, given) = (with_article(wanted), with_article(kind));
            let message = format!("destination {name} takes {wanted}, not {given}");
            return Err(Problem::new(noun, message));
        }
    }
    let is_postgres = destination.is_none_or(|destination| destination.postgres.is_some());
    let same_lane = rule.to[..place].iter().find(|it| it.destination == *name);
    let (field, message) = match written.misplaced_field() {
        Some(field) if kind == PlaceKind::Webhook => (
            field,
            format!("`{field}` needs a `topic`, a `path`, a `table` or an `index` that takes it"),
        ),
        Some("key") if kind == PlaceKind::Table => (
            "key",
            "`key` does not go with `table`; to replace rows by a key, write upsert: [COLUMN]"
                .to_owned(),
        ),
        Some(field) => (
            field,
            format!("`{field}` does not go with `{noun}`; remove one of them"),
        ),
        None if !written.upsert.is_empty() && !is_postgres => (
            "upsert",
            "only PostgreSQL takes this; elsewhere the table's own key decides".to_owned(),
        ),
        None if same_lane.is_some_and(|other| other.kind() != kind) => (
            "destination",
            format!("an earlier target on {name} is of another kind"),
        ),
        None => return Ok(()),
    };
    Err(Problem::new(field, message))
}

fn columns_read_fields(written: &databus_model::Target) -> bool {
    let mut sources = written.columns.iter().map(|column| &column.from);
    sources.any(|from| from.starts_with('$') || from == "rest")
}

fn reads_fields(template: &Template, time: Option<&Path>) -> bool {
    template.reads_fields() || (time.is_some() && template.reads_time())
}

/// Where `render` wrote to.
fn make(
    what: &str,
    text: &mut String,
    render: impl FnOnce(&mut String) -> Result<(), String>,
) -> Result<Range<usize>, String> {
    let start = text.len();
    render(text).map_err(|reason| format!("cannot make the {what}: {reason}"))?;
    Ok(start..text.len())
}
