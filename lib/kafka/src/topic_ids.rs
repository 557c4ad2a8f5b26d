//! The id under which a client fetches each topic.
//!
//! When a topic is deleted and made again, librdkafka reads on from the old offset. It tells of
//! that only in its log, though before it fetches; the workspace pins its version for this.

use std::collections::HashMap;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use databus_model::{PartitionId, TopicId};
use parking_lot::Mutex;

use crate::{Code, Error, Result};

/// The part of the client's debugging log that has those lines.
pub(crate) const DEBUG_CONTEXT: &str = "metadata";

#[derive(Default)]
pub(crate) struct TopicIds(Mutex<HashMap<String, TopicId>>);

impl TopicIds {
    pub fn learn(&self, log_line: &str) {
        self.0.lock().extend(change(log_line));
    }

    /// Fails if what the client fetches under the partition's name is another topic.
    pub fn check(&self, partition: &PartitionId) -> Result<()> {
        match self.0.lock().get(&*partition.topic) {
            Some(&id) if id != partition.topic_id => {
                Err(Error::new(Code::UnknownTopicId, "the topic was recreated"))
            }
            _ => Ok(()),
        }
    }
}

/// Reads `... Topic NAME changed id from OLD to NEW`.
fn change(log_line: &str) -> Option<(String, TopicId)> {
    let (before, after) = log_line.split_once(" changed id from ")?;
    let (name, id) = (before.rsplit(' ').next()?, after.rsplit(' ').next()?);
    let id = STANDARD_NO_PAD.decode(id).ok()?.try_into().ok()?;
    Some((name.to_owned(), TopicId(u128::from_be_bytes(id))))
}
