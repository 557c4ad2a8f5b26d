//! A target on Kafka: its topic and its key.

use databus_model::{OWN_TOPICS, check_topic};
use databus_rules::{Facts, Path, Template};

use super::{Grant, Kind, Rendered, Setting, make, reads_fields};
use crate::Problem;

pub(super) struct TopicTarget {
    topic: Template,
    key: Option<Template>,
    time: Option<Path>,
    grant: Option<Grant>,
}

impl TopicTarget {
    pub fn compile(topic: &str, setting: Setting) -> Result<Kind, Problem> {
        let topic = setting.template("topic", topic)?;
        check_template(&topic, setting.grant.as_ref())
            .map_err(|message| Problem::new("topic", message))?;
        let key = setting.written.key.as_deref();
        let key = key.map(|key| setting.template("key", key)).transpose()?;
        if topic.is_fixed() && key.is_none() {
            return Ok(Kind::FixedTopic(topic.start().into()));
        }
        Ok(Kind::Topic(Box::new(Self {
            topic,
            key,
            time: setting.time,
            grant: setting.grant,
        })))
    }

    pub fn fixed_topic(&self) -> Option<&str> {
        self.topic.is_fixed().then(|| self.topic.start())
    }

    pub fn reads_fields(&self) -> bool {
        let mut templates = self.key.iter().chain([&self.topic]);
        templates.any(|template| reads_fields(template, self.time.as_ref()))
    }

    pub fn render(&self, facts: Facts, text: &mut String) -> Result<Rendered, String> {
        let facts = Facts {
            time: self.time.as_ref(),
            ..facts
        };
        let topic = make("topic", text, |out| self.topic.render(&facts, out))?;
        if !self.topic.is_fixed() {
            check_name(&text[topic.clone()], self.grant.as_ref())?;
        }
        let key = self.key.as_ref();
        let key = key.map(|key| make("key", text, |out| key.render(&facts, out)));
        Ok(Rendered {
            topic,
            key: key.transpose()?,
            ..Rendered::default()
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
    grant.map_or(Ok(()), |grant| grant.check_start("topic", topic.start()))
}

fn check_name(topic: &str, grant: Option<&Grant>) -> Result<(), String> {
    check_topic(topic).map_err(|invalid| invalid.to_string())?;
    if topic.starts_with(OWN_TOPICS) {
        return Err(format!(
            "{topic:?} starts with {OWN_TOPICS:?}, which Databus keeps for its own topics"
        ));
    }
    grant.map_or(Ok(()), |grant| grant.check("topic", topic))
}
