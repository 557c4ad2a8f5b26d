//! A lane, as the rule that it belongs to describes it.

use std::{
    hash::{Hash, Hasher},
    ops::Deref,
    sync::Arc,
};

use databus_model::{LaneId, Name, Target};

use crate::{Delivery, FileTarget, RowTarget};

/// One rule's deliveries to one destination.
#[derive(Clone, Debug, PartialEq)]
pub struct Lane {
    pub id: LaneId,
    pub rule: Name,
    /// Differs whenever the rule was compiled again.
    pub version: u64,
    /// Lanes to Kafka whose courses are equal share one.
    pub course: Arc<Course>,
}

/// Whose deliveries a lane carries, and where to.
#[derive(Debug, PartialEq)]
pub struct Course {
    pub team: Name,
    pub destination: Name,
    /// The topics of its targets without placeholders.
    pub fixed_topics: Box<[Arc<str>]>,
    /// Whether it has other targets than those.
    pub has_templates: bool,
    /// Its targets, if its destination takes files.
    pub files: Box<[Arc<FileTarget>]>,
    /// Its targets, if its destination is an endpoint.
    pub rows: Box<[Arc<RowTarget>]>,
    /// The deliveries that it gets for each matched event, or 1 if steps decide that.
    pub copies: usize,
}

impl Deref for Lane {
    type Target = Course;

    fn deref(&self) -> &Course {
        &self.course
    }
}

impl Course {
    /// Whether its sink holds events back, to write them with later ones.
    pub fn gathers(&self) -> bool {
        !self.files.is_empty() || !self.rows.is_empty()
    }

    /// Whether every delivery is for the same Kafka topic.
    pub fn has_one_topic(&self) -> bool {
        self.fixed_topics.len() == 1 && !self.has_templates
    }

    /// The target that made one of its deliveries, unless that is for Kafka.
    pub fn target_of(&self, delivery: &Delivery) -> Option<&Target> {
        let place = delivery.file?.target;
        let file = self.files.get(place).map(|target| &target.written);
        file.or_else(|| Some(&self.rows.get(place)?.written))
    }
}

impl Eq for Course {}

impl Hash for Course {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.team, &self.destination, &self.fixed_topics).hash(state);
    }
}
