//! One entry of a rule's `to`: its templates, and the grant that its topics must stay within.

use std::ops::Range;

use databus_model::{Destination, OWN_TOPICS, Rule, check_topic};
use databus_rules::{Facts, Path, Template, Wildcard};

use crate::{Problem, id::Signature};

pub(crate) struct Target {
    pub signature: Signature,
    topic: Template,
    /// `None` for a fixed topic and the event's own key, which is what most targets are.
    variable: Option<Box<Variable>>,
}

struct Variable {
    key: Option<Template>,
    time: Option<Path>,
    grant: Option<Grant>,
}

/// The topics that a team may write to on one destination.
struct Grant {
    globs: Vec<Wildcard>,
    /// For messages.
    described: String,
}

/// Where a target's texts were rendered to.
pub(crate) struct Rendered {
    pub topic: Range<usize>,
    pub key: Option<Range<usize>>,
}

impl Target {
    /// The target at `place` in the rule. A problem's field is relative to it.
    pub fn new(
        rule: &Rule,
        place: usize,
        destination: Option<&Destination>,
    ) -> Result<Self, Problem> {
        let written = &rule.to[place];
        let grant = destination
            .map(|destination| Grant::new(rule, destination))
            .transpose()?;
        let template = |field, text: &str| match Template::parse(text) {
            Ok(template) if template.needs_variables() && rule.steps.is_empty() => Err(
                Problem::new(field, "variables are set by steps, and the rule has none"),
            ),
            parsed => parsed.map_err(|mistake| Problem::new(field, mistake)),
        };
        let topic = template("topic", &written.topic)?;
        check_template(&topic, grant.as_ref()).map_err(|message| Problem::new("topic", message))?;
        let key = written
            .key
            .as_deref()
            .map(|key| template("key", key))
            .transpose()?;
        let time = written.time.as_deref().map(str::parse::<Path>).transpose();
        let time = time.map_err(|mistake| Problem::new("time", mistake))?;

        let Rule { team, name, .. } = rule;
        let destination = &written.destination;
        let earlier = rule.to[..place]
            .iter()
            .filter(|other| other.destination == *destination);
        let varies = !topic.is_fixed() || key.is_some();
        Ok(Self {
            signature: Signature::of(&format!("{team}/{name}/{destination}/{}", earlier.count())),
            topic,
            variable: varies.then(|| Box::new(Variable { key, time, grant })),
        })
    }

    pub fn fixed_topic(&self) -> Option<&str> {
        self.topic.is_fixed().then(|| self.topic.start())
    }

    pub fn reads_fields(&self) -> bool {
        self.variable
            .as_deref()
            .is_some_and(|Variable { key, time, .. }| {
                let reads = |template: &Template| {
                    template.reads_fields() || (time.is_some() && template.reads_time())
                };
                reads(&self.topic) || key.as_ref().is_some_and(reads)
            })
    }

    /// Appends the topic and the key to `text`, or gives the reason for a dead letter.
    pub fn render(&self, facts: Facts, text: &mut String) -> Result<Rendered, String> {
        let start = text.len();
        let rendered = match &self.variable {
            Some(variable) => variable.render(&self.topic, facts, text),
            None => {
                text.push_str(self.topic.start());
                let topic = start..text.len();
                Ok(Rendered { topic, key: None })
            }
        };
        rendered.inspect_err(|_| text.truncate(start))
    }
}

impl Variable {
    fn render(
        &self,
        topic: &Template,
        facts: Facts,
        text: &mut String,
    ) -> Result<Rendered, String> {
        let facts = Facts {
            time: self.time.as_ref(),
            ..facts
        };
        let render = |what: &str, template: &Template, text: &mut String| {
            let start = text.len();
            match template.render(&facts, text) {
                Ok(()) => Ok(start..text.len()),
                Err(reason) => Err(format!("cannot make the {what}: {reason}")),
            }
        };
        let rendered = render("topic", topic, text)?;
        if !topic.is_fixed() {
            check_name(&text[rendered.clone()], self.grant.as_ref())?;
        }
        let key = self.key.as_ref().map(|key| render("key", key, text));
        Ok(Rendered {
            topic: rendered,
            key: key.transpose()?,
        })
    }
}

impl Grant {
    fn new(rule: &Rule, destination: &Destination) -> Result<Self, Problem> {
        let (team, name) = (&rule.team, &destination.name);
        let globs = destination.allowed(team);
        if globs.is_empty() {
            let message = format!(
                "team {team} is not granted destination {name}; ask the operator to add it to the destination's teams"
            );
            return Err(Problem::new("destination", message));
        }
        Ok(Self {
            described: format!(
                "the grant of team {team} on {name}, which allows {}",
                globs.join(", ")
            ),
            globs: globs.iter().map(|glob| Wildcard::glob(glob)).collect(),
        })
    }
}

/// Refuses a template that can give no topic which [`check_name`] accepts.
fn check_template(topic: &Template, grant: Option<&Grant>) -> Result<(), String> {
    if topic.is_fixed() {
        return check_name(topic.start(), grant);
    }
    check_name(&topic.example(), None)
        .map_err(|reason| format!("with its placeholders filled, {reason}"))?;
    let start = topic.start();
    match grant.filter(|grant| !grant.globs.iter().any(|glob| glob.may_start_with(start))) {
        Some(grant) => Err(format!(
            "a topic that starts with {start:?} is outside {}",
            grant.described
        )),
        None => Ok(()),
    }
}

fn check_name(topic: &str, grant: Option<&Grant>) -> Result<(), String> {
    check_topic(topic).map_err(|invalid| invalid.to_string())?;
    if topic.starts_with(OWN_TOPICS) {
        return Err(format!(
            "{topic:?} starts with {OWN_TOPICS:?}, which Databus keeps for its own topics"
        ));
    }
    match grant.filter(|grant| !grant.globs.iter().any(|glob| glob.matches(topic))) {
        Some(grant) => Err(format!(
            "the topic {topic:?} is outside {}",
            grant.described
        )),
        None => Ok(()),
    }
}
