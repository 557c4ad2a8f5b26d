//! Named values: filled into steps' configurations and, if secret, cut out of what steps say.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use databus_model::{NamedValue, Revision};
use foldhash::HashSet;
use serde_json::Value;

/// The only member of a map that stands for a named value.
const REFERENCE: &str = "$value";
const PLACEHOLDER: &str = "<secret>";

/// Messages quote in part, so any run of this many bytes of a secret is concealed.
const RUN: usize = 8;
/// A secret shorter than this is concealed only as a word of its own.
const SHORTEST_INSIDE_A_WORD: usize = 4;

/// Up to [`RUN`] bytes of text, padded with a byte that text never holds.
type Piece = [u8; RUN];

/// A named value as it was at a revision.
pub(crate) struct Versioned {
    pub named: NamedValue,
    pub revision: Revision,
    /// Made when a step first says something.
    pieces: OnceLock<HashSet<Piece>>,
}

/// Secret values to keep out of what people are shown.
#[derive(Default)]
pub struct Secrets(Vec<Arc<Versioned>>);

impl Secrets {
    pub fn new(values: &[NamedValue]) -> Self {
        let versioned = |named| Versioned::new(named, Revision::default());
        Self(values.iter().map(versioned).collect())
    }

    pub fn conceal<'a>(&self, text: &'a str) -> Cow<'a, str> {
        conceal(text, &self.0)
    }
}

impl Versioned {
    pub fn new(named: &NamedValue, revision: Revision) -> Arc<Self> {
        Arc::new(Self {
            named: named.clone(),
            revision,
            pieces: OnceLock::new(),
        })
    }

    fn holds(&self, text: &[u8]) -> bool {
        let pieces = self.pieces.get_or_init(|| pieces_of(&self.named.value));
        pieces.contains(&piece(text))
    }
}

/// What is filled in is not searched for further references.
pub(crate) fn fill_in(config: &mut Value, values: &[Arc<Versioned>]) -> Result<(), String> {
    match config {
        Value::Object(fields) if fields.len() == 1 && fields.contains_key(REFERENCE) => {
            let written = &fields[REFERENCE];
            let found = values.iter().find(|value| *written == *value.named.name);
            let found = found.ok_or_else(|| format!("the team has no value named {written}"))?;
            *config = found.named.value.clone();
            Ok(())
        }
        Value::Object(fields) => (fields.values_mut()).try_for_each(|field| fill_in(field, values)),
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill_in(item, values)),
        _ => Ok(()),
    }
}

/// `text` with a placeholder wherever it quotes one of the `values` that are secret.
pub(crate) fn conceal<'a, 'b>(
    text: &'a str,
    values: impl IntoIterator<Item = &'b Arc<Versioned>>,
) -> Cow<'a, str> {
    let secrets = Vec::from_iter(values.into_iter().filter(|value| value.named.secret));
    if secrets.is_empty() {
        return text.into();
    }
    let bytes = text.as_bytes();
    let splits_a_word = |at: usize| {
        let is_in_word = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
        at > 0 && is_in_word(at - 1) && is_in_word(at)
    };
    let mut hidden = vec![false; bytes.len()];
    for start in 0..bytes.len() {
        for end in start + 1..=bytes.len().min(start + RUN) {
            let is_word = !splits_a_word(start) && !splits_a_word(end);
            if (is_word || end - start >= SHORTEST_INSIDE_A_WORD)
                && (secrets.iter()).any(|secret| secret.holds(&bytes[start..end]))
            {
                hidden[start..end].fill(true);
            }
        }
    }
    let (mut concealed, mut was_hidden) = (String::new(), false);
    for (at, character) in text.char_indices() {
        let is_hidden = hidden[at..at + character.len_utf8()].contains(&true);
        match (is_hidden, was_hidden) {
            (false, _) => concealed.push(character),
            (true, false) => concealed.push_str(PLACEHOLDER),
            (true, true) => {}
        }
        was_hidden = is_hidden;
    }
    concealed.into()
}

/// Of every name and scalar in `secret`, both bare and as a message would escape it.
fn pieces_of(secret: &Value) -> HashSet<Piece> {
    let mut pieces = HashSet::default();
    let mut add = |text: &str| {
        let (json, debug) = (Value::from(text).to_string(), format!("{text:?}"));
        for form in [text, &json[1..json.len() - 1], &debug[1..debug.len() - 1]] {
            let runs = form.as_bytes().windows(form.len().clamp(1, RUN));
            pieces.extend(runs.map(piece));
        }
    };
    let mut unvisited = vec![secret];
    while let Some(value) = unvisited.pop() {
        match value {
            Value::Object(fields) => {
                fields.keys().for_each(|name| add(name));
                unvisited.extend(fields.values());
            }
            Value::Array(items) => unvisited.extend(items),
            Value::String(text) => add(text),
            scalar => add(&scalar.to_string()),
        }
    }
    pieces
}

fn piece(text: &[u8]) -> Piece {
    let mut padded = [0xff; RUN];
    padded[..text.len()].copy_from_slice(text);
    padded
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn named(value: Value, secret: bool) -> [Arc<Versioned>; 1] {
        let named = json!({"team": "t", "name": "v", "value": value, "secret": secret});
        [Versioned::new(
            &serde_json::from_value(named).unwrap(),
            Revision(1),
        )]
    }

    #[test]
    fn a_secret_is_concealed_however_a_message_quotes_it() {
        for (secret, message, expected) in [
            (json!("hunter2"), "xhunter2x", "x<secret>x"),
            (json!("correct horse"), "at `rect hors`", "at `<secret>`"),
            (
                json!("a\"b\u{1}"),
                r#"not "a\"b\u0001""#,
                r#"not "<secret>""#,
            ),
            (
                json!("a\"b\u{1}"),
                r#"not "a\"b\u{1}""#,
                r#"not "<secret>""#,
            ),
            (
                json!({"k": [7, ""]}),
                "k is 7, ok 17",
                "<secret> is <secret>, ok 17",
            ),
            (json!("ключ-ключ"), "é ключ-кл…", "é <secret>…"),
        ] {
            assert_eq!(conceal(message, &named(secret.clone(), true)), expected);
            assert_eq!(conceal(message, &named(secret, false)), message);
        }
    }

    #[test]
    fn no_run_of_a_secret_survives() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..500 {
            let mut text = |length| -> Vec<_> {
                let letters = (0..length).filter_map(|_| random.choice(['a', 'B', ' ', 'é', '€']));
                letters.collect()
            };
            let (secret, before, after) = (text(30), text(5), text(5));
            let quoted = &secret[random.usize(..10)..random.usize(20..=30)];
            let message = String::from_iter([&before, quoted, &after].concat());
            let concealed = conceal(&message, &named(String::from_iter(&secret).into(), true));
            for run in secret.windows(RUN) {
                assert!(!concealed.contains(&String::from_iter(run)), "{concealed}");
            }
        }
    }
}
