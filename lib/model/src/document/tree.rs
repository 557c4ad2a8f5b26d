//! Turns the YAML parser's events into one tree for each document, with positions and in bounds.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    rc::Rc,
};

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::{DocumentError, Position};

const MAX_DEPTH: usize = 100;
/// YAML's own limit of 1,024 characters would refuse some JSON.
const MAX_KEY: usize = 1 << 16;
/// Aliases may repeat this many bytes, and ten more for each byte of the text.
const ALIAS_ALLOWANCE: usize = 16 << 20;
const BYTES_PER_NODE: usize = 16;

/// Cheap to clone, so that an alias copies nothing.
#[derive(Clone)]
pub struct Node {
    pub at: Position,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    /// Unquoted, so it may be text, a number, a boolean or null.
    Plain(Rc<str>),
    Quoted(Rc<str>),
    List(Rc<[Node]>),
    Map(Rc<[(Node, Node)]>),
}

impl Node {
    pub fn quoted(at: Position, text: &str) -> Self {
        let content = Content::Quoted(text.into());
        Self { at, content }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Plain(text) | Content::Quoted(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        let spellings = ["", "~", "null", "Null", "NULL"];
        matches!(&self.content, Content::Plain(text) if spellings.contains(&&**text))
    }

    /// A map's field by name, or a list's item by number.
    pub fn child(&self, name: &str) -> Option<&Node> {
        match &self.content {
            Content::Map(fields) => {
                let field = fields.iter().find(|(key, _)| key.text() == Some(name));
                field.map(|(_, value)| value)
            }
            Content::List(items) => items.get(name.parse::<usize>().ok()?),
            _ => None,
        }
    }

    /// Takes what repeating this node would cost out of `allowance`.
    fn charge(&self, depth: usize, allowance: &mut usize) -> Option<()> {
        let cost = BYTES_PER_NODE + self.text().map_or(0, str::len);
        *allowance = allowance.checked_sub(cost).filter(|_| depth <= MAX_DEPTH)?;
        let mut charge = |node: &Node| node.charge(depth + 1, allowance);
        match &self.content {
            Content::List(items) => items.iter().try_for_each(charge),
            Content::Map(fields) => fields
                .iter()
                .try_for_each(|(key, value)| charge(key).and_then(|()| charge(value))),
            _ => Some(()),
        }
    }
}

/// Visits each document that is not empty. The items of a top-level list are documents too.
pub fn for_each_document(
    text: &str,
    visit: impl FnMut(&Node) -> Result<(), DocumentError>,
) -> Result<(), DocumentError> {
    for_each_root(text, true, visit)
}

pub fn for_each_root(
    text: &str,
    split_lists: bool,
    mut visit: impl FnMut(&Node) -> Result<(), DocumentError>,
) -> Result<(), DocumentError> {
    let text = as_yaml(text.trim_start_matches('\u{feff}'));
    let options = granit_parser::options! { simple_key_max_lookahead: MAX_KEY };
    let mut reader = Reader {
        parser: Parser::new_from_str_with_options(&text, options),
        anchors: HashMap::new(),
        alias_allowance: ALIAS_ALLOWANCE + 10 * text.len(),
    };
    let mut in_list = false;
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(()),
            (Event::SequenceStart { .. }, _) if split_lists && !in_list => in_list = true,
            (Event::SequenceEnd { .. }, _) => in_list = false,
            (event, at) if event.is_node() || event.is_alias() => {
                let node = reader.node(event, at, 0)?;
                if !node.is_null() {
                    visit(&node)?;
                }
            }
            _ => {}
        }
    }
}

/// JSON is YAML, but for a few characters that only JSON's strings may hold unescaped.
fn as_yaml(text: &str) -> Cow<'_, str> {
    let needs_escape = |c| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    if !text.contains(needs_escape) || serde_json::from_str::<IgnoredAny>(text).is_err() {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if needs_escape(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    alias_allowance: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Position), DocumentError> {
        loop {
            let next = self
                .parser
                .next()
                .expect("reading stops at the stream's end");
            let (event, span) = next.map_err(syntax_error)?;
            if !matches!(event, Event::Comment { .. } | Event::Anchor { .. }) {
                let (line, column) = (span.start.line(), span.start.col() + 1);
                return Ok((event, Position { line, column }));
            }
        }
    }

    fn node(&mut self, event: Event, at: Position, depth: usize) -> Result<Node, DocumentError> {
        if depth > MAX_DEPTH {
            return Err(at.error(format!("nested more than {MAX_DEPTH} levels deep")));
        }
        let is_text = |tag: &Tag| tag.is_yaml_core_schema_tag("str");
        if let Some(tag) = event.tag().filter(|tag| !is_text(tag)) {
            return Err(at.error(format!(
                "YAML reads `{}` as a tag: put a value that starts with `!` in quotes",
                tag.original()
            )));
        }
        let content = match &event {
            Event::Scalar { value, style, .. } => match (style, event.tag()) {
                (ScalarStyle::Plain { .. }, None) => Content::Plain(value.as_ref().into()),
                _ => Content::Quoted(value.as_ref().into()),
            },
            Event::SequenceStart { .. } => Content::List(self.children(depth)?.into()),
            Event::MappingStart { .. } => Content::Map(fields(self.children(depth)?)?.into()),
            _ => return self.alias(&event, at, depth),
        };
        let node = Node { at, content };
        if let Some(anchor) = event.anchor_id() {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Node>, DocumentError> {
        let mut children = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _) => return Ok(children),
                (event, at) => children.push(self.node(event, at, depth + 1)?),
            }
        }
    }

    fn alias(&mut self, event: &Event, at: Position, depth: usize) -> Result<Node, DocumentError> {
        let anchored = event.alias_id().and_then(|id| self.anchors.get(&id));
        let node = anchored.ok_or_else(|| at.error("this alias refers to itself"))?;
        node.charge(depth, &mut self.alias_allowance)
            .ok_or_else(|| at.error("aliases expand to too much, or nest too deeply"))?;
        Ok(node.clone())
    }
}

/// Pairs keys with their values, and merges in the maps under `<<`.
fn fields(children: Vec<Node>) -> Result<Vec<(Node, Node)>, DocumentError> {
    let mut fields = Vec::new();
    let mut merged: &[Node] = &[];
    let mut seen = HashSet::new();
    for [key, value] in children.as_chunks().0 {
        let Some(name) = key.text() else {
            let message = "a key must be text: put a value that starts with `{` in quotes";
            return Err(key.at.error(message));
        };
        if !seen.insert(name) {
            return Err(key.at.error(format!("the key `{name}` appears twice")));
        }
        // serde_json would parse the value under such a key, past the limits kept here.
        if name.starts_with("$serde_json::private") {
            return Err(key.at.error(format!("the key `{name}` is reserved")));
        }
        match (&key.content, name, &value.content) {
            (Content::Plain(_), "<<", Content::List(maps)) => merged = maps,
            (Content::Plain(_), "<<", _) => merged = std::slice::from_ref(value),
            _ => fields.push((key.clone(), value.clone())),
        }
    }
    for map in merged {
        let Content::Map(inherited) = &map.content else {
            return Err(map.at.error("`<<` takes a map, or a list of maps"));
        };
        let is_new =
            |(key, _): &&'_ (Node, Node)| key.text().is_some_and(|key| !seen.contains(key));
        fields.extend(inherited.iter().filter(is_new).cloned());
        seen.extend(inherited.iter().filter_map(|(key, _)| key.text()));
    }
    Ok(fields)
}

fn syntax_error(error: ScanError) -> DocumentError {
    let (line, column) = (error.marker().line(), error.marker().col() + 1);
    Position { line, column }.error(format!("not valid YAML or JSON: {}", error.info()))
}
