//! A stored resource as text, which takes a sixth of the memory. Routers hold their rules so.

use std::sync::Arc;

use serde_json::{from_str, to_string};

use crate::{Kind, Name, Revision, Stored};

#[derive(Clone, Debug)]
pub struct Packed {
    id: i64,
    revision: Revision,
    kind: Kind,
    /// Two lines of JSON: the resource, and its bindings.
    text: Arc<str>,
}

impl Packed {
    pub fn new(stored: &Stored) -> Self {
        let lines = [to_string(&stored.resource), to_string(&stored.bindings)];
        let lines = lines.map(|line| line.expect("a resource is JSON"));
        Self {
            id: stored.id,
            revision: stored.revision,
            kind: stored.resource.key().kind,
            text: lines.join("\n").into(),
        }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// If not, it does not refer to the resource. This is much quicker than unpacking.
    pub fn may_name(&self, name: &Name) -> bool {
        self.text.contains(&format!("\"{name}\""))
    }

    pub fn unpack(&self) -> Stored {
        let (resource, bindings) = self.text.rsplit_once('\n').unwrap_or_default();
        Stored {
            id: self.id,
            revision: self.revision,
            resource: from_str(resource).expect("a resource reads back as it was written"),
            bindings: from_str(bindings).expect("bindings read back as they were written"),
        }
    }
}
