//! Reads resources from YAML or JSON text, and says exactly where a mistake is.

mod decode;
mod tree;

use std::collections::HashMap;

use serde::{Deserialize, de::DeserializeOwned};

use crate::{Key, Kind, Resource};
use tree::{Content, Node};

/// The most text that a file or a request may hold.
pub const MAX_DOCUMENT_BYTES: usize = 128 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub resource: Resource,
    pub line: usize,
}

/// Both count from 1, the column in characters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("line {}, column {}: {message}", at.line, at.column)]
pub struct DocumentError {
    pub at: Position,
    pub message: String,
}

/// Reads YAML documents, or an array of them in JSON or YAML.
pub fn parse_documents(text: &str) -> Result<Vec<Document>, DocumentError> {
    let mut documents = Vec::new();
    let mut lines = HashMap::new();
    tree::for_each_document(text, |node| {
        let resource = resource(node)?;
        let (key, line) = (resource.key(), node.at.line);
        if let Some(first) = lines.insert(key.clone(), line) {
            let message = format!("{} is already defined on line {first}", key.described());
            return Err(node.at.error(message));
        }
        documents.push(Document { resource, line });
        Ok(())
    })?;
    Ok(documents)
}

/// Reads documents that are not resources, in the same way.
pub fn parse_each<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, DocumentError> {
    let mut documents = Vec::new();
    tree::for_each_document(text, |node| {
        documents.push(T::deserialize(node).map_err(|mistake| mistake.or_at(node.at))?);
        Ok(())
    })?;
    Ok(documents)
}

/// Reads the one document for `key`. It may leave out its kind, team and name.
pub fn parse_document_for(key: &Key, text: &str) -> Result<Resource, DocumentError> {
    let mut found = None;
    tree::for_each_document(text, |node| {
        match found.replace(resource(&with_identity(node, key)?)?) {
            Some(_) => Err(node.at.error("expected only one document")),
            None => Ok(()),
        }
    })?;
    let start = Position { line: 1, column: 1 };
    found.ok_or_else(|| start.error("expected a document, found nothing"))
}

/// Reads a step's `config` alone, as it would be read in a rule. No text is null.
pub fn parse_config(text: &str) -> Result<serde_json::Value, DocumentError> {
    let mut found = None;
    tree::for_each_root(text, false, |node| {
        let config = Deserialize::deserialize(node).map_err(|mistake| mistake.or_at(node.at))?;
        match found.replace(config) {
            Some(_) => Err(node.at.error("expected only one document")),
            None => Ok(()),
        }
    })?;
    Ok(found.unwrap_or_default())
}

/// Finds a field, such as `to[1].topic`, in the document that [`parse_documents`] gave at `index`.
/// A field that is not written there is found at the nearest one around it.
pub fn locate(text: &str, index: usize, field: &str) -> Option<Position> {
    let (mut seen, mut found) = (0, None);
    let outcome = tree::for_each_document(text, |mut node| {
        if seen == index {
            for part in field.split(['.', '[', ']']).filter(|part| !part.is_empty()) {
                let Some(child) = node.child(part) else { break };
                node = child;
            }
            found = Some(node.at);
        }
        seen += 1;
        Ok(())
    });
    outcome.ok().and(found)
}

/// The one of `known` that `word` is probably a misspelling of.
pub fn likely_spelling<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = known.iter().filter_map(|&candidate| {
        let allowed = candidate.len().div_ceil(3);
        let distance = (word.len() <= 2 * candidate.len())
            .then(|| strsim::damerau_levenshtein(&word, &candidate.to_lowercase()))?;
        (distance <= allowed).then_some((distance, candidate))
    });
    scored.min().map(|(_, candidate)| candidate)
}

/// Picks the type by hand: serde would buffer a tagged enum, and lose positions on the way.
fn resource(node: &Node) -> Result<Resource, DocumentError> {
    let fields = fields(node)?;
    let Some(kind) = node.child("kind") else {
        let message =
            "missing field `kind`: write Team, Source, Destination, Plugin, Value or Rule";
        return Err(node.at.error(message));
    };
    let others = fields.iter().filter(|(key, _)| key.text() != Some("kind"));
    let body = &Node {
        at: node.at,
        content: Content::Map(others.cloned().collect()),
    };
    let decoded = Kind::deserialize(kind).and_then(|kind| match kind {
        Kind::Team => Deserialize::deserialize(body).map(Resource::Team),
        Kind::Source => Deserialize::deserialize(body).map(Resource::Source),
        Kind::Destination => Deserialize::deserialize(body).map(Resource::Destination),
        Kind::Plugin => Deserialize::deserialize(body).map(Resource::Plugin),
        Kind::Value => Deserialize::deserialize(body).map(Resource::Value),
        Kind::Rule => Deserialize::deserialize(body).map(Resource::Rule),
    });
    decoded.map_err(|mistake| mistake.or_at(node.at))
}

fn with_identity(node: &Node, key: &Key) -> Result<Node, DocumentError> {
    let mut fields = fields(node)?.to_vec();
    let kind = format!("{:?}", key.kind);
    let team = key.team.as_deref().map(|team| ("team", team));
    for (field, wanted) in [("kind", &*kind), ("name", &key.name)]
        .into_iter()
        .chain(team)
    {
        match node.child(field) {
            None => fields.push((Node::quoted(node.at, field), Node::quoted(node.at, wanted))),
            Some(given) if given.text() == Some(wanted) => {}
            Some(given) => {
                let message = format!("`{field}` must be {wanted:?}, as in the path, or left out");
                return Err(given.at.error(message));
            }
        }
    }
    Ok(Node {
        at: node.at,
        content: Content::Map(fields.into()),
    })
}

fn fields(node: &Node) -> Result<&[(Node, Node)], DocumentError> {
    match &node.content {
        Content::Map(fields) => Ok(fields),
        _ => {
            let start: String = node.text().unwrap_or("[").chars().take(30).collect();
            let message = format!("expected a document with `kind` and `name`, found {start:?}");
            Err(node.at.error(message))
        }
    }
}

impl Position {
    fn error(self, message: impl Into<String>) -> DocumentError {
        let message = message.into();
        DocumentError { at: self, message }
    }
}

#[cfg(test)]
mod tests;
