//! The regular expressions of `match` and `search`: I-Regexp (RFC 9485), and the common extensions
//! that run in linear time.

use std::sync::OnceLock;

use regex_syntax::{
    ParserBuilder,
    hir::{Class, Dot, Hir, HirKind, Look, literal},
};

/// The limit on a regex's size, in characters and ranges of characters, with counted repetitions
/// written out.
const MAX_SIZE: u64 = 250_000;
/// Up to this size, compiling is quick and waits for the first use. The index spares most rules
/// that, and the memory.
const SMALL_SIZE: u64 = 2_500;
/// `\w` and `\p` stand for hundreds of ranges each, so too many are refused before they are parsed.
const MAX_WIDE_CLASSES: usize = 1_000;

#[derive(Debug)]
pub(crate) struct Regex {
    source: Box<str>,
    whole: bool,
    /// For `TEXT.*` on a whole string: the text.
    pub line_start: Option<Box<str>>,
    pub literals: Literals,
    compiled: OnceLock<Option<regex::Regex>>,
}

/// What a matching text must hold: one of each list that is not empty.
#[derive(Debug, Default)]
pub(crate) struct Literals {
    pub starts: Vec<Vec<u8>>,
    pub ends: Vec<Vec<u8>>,
    pub insides: Vec<Vec<u8>>,
}

pub(crate) struct InvalidRegex {
    pub reason: String,
    /// Where in the source, in bytes, if that is known.
    pub offset: Option<usize>,
}

impl Regex {
    /// With `whole` it must match all of a text, and otherwise any part.
    pub fn new(source: &str, whole: bool) -> Result<Self, InvalidRegex> {
        let too_large = || InvalidRegex {
            reason: "it is too large, with its repetitions and classes written out".into(),
            offset: None,
        };
        let escapes = source.split('\\').skip(1);
        let wide = escapes.filter(|rest| rest.starts_with(['w', 'W', 'p', 'P']));
        if source.len() as u64 > MAX_SIZE || wide.count() > MAX_WIDE_CLASSES {
            return Err(too_large());
        }
        let hir = parse(source, whole)?;
        let size = size(&hir);
        if size > MAX_SIZE {
            return Err(too_large());
        }
        let regex = Self {
            source: source.into(),
            whole,
            line_start: line_start(&hir),
            literals: Literals::of(&hir),
            compiled: OnceLock::new(),
        };
        if size > SMALL_SIZE && regex.compiled().is_none() {
            return Err(too_large());
        }
        Ok(regex)
    }

    pub fn matches(&self, text: &str) -> bool {
        match &self.line_start {
            Some(start) => is_line_starting(text.as_bytes(), start.as_bytes()),
            None => self.compiled().is_some_and(|regex| regex.is_match(text)),
        }
    }

    fn compiled(&self) -> Option<&regex::Regex> {
        let compile = || {
            let hir = parse(&self.source, self.whole).ok()?;
            let mut builder = regex::RegexBuilder::new(&hir.to_string());
            builder
                .size_limit(64 << 20)
                .nest_limit(u32::MAX)
                .build()
                .ok()
        };
        self.compiled.get_or_init(compile).as_ref()
    }
}

/// Whether `text` matches `START.*`, in which the dot stands for no line break.
#[inline]
pub(crate) fn is_line_starting(text: &[u8], start: &[u8]) -> bool {
    let rest = text.strip_prefix(start);
    rest.is_some_and(|rest| memchr::memchr2(b'\n', b'\r', rest).is_none())
}

fn parse(source: &str, whole: bool) -> Result<Hir, InvalidRegex> {
    // In I-Regexp these are plain characters, but doubled in a class the parser takes them for
    // operations on sets.
    let mut translated = String::with_capacity(source.len());
    let mut after_backslash = false;
    for character in source.chars() {
        if matches!(character, '&' | '~') && !after_backslash {
            translated.push('\\');
        }
        translated.push(character);
        after_backslash = character == '\\' && !after_backslash;
    }
    let mut parser = ParserBuilder::new().crlf(true).nest_limit(100).build();
    let hir = parser.parse(&translated).map_err(|error| {
        let (reason, span) = match &error {
            regex_syntax::Error::Parse(error) => (error.kind().to_string(), Some(error.span())),
            regex_syntax::Error::Translate(error) => (error.kind().to_string(), Some(error.span())),
            other => (other.to_string(), None),
        };
        let span = span.filter(|_| translated == source);
        let offset = span.map(|span| span.start.offset);
        InvalidRegex { reason, offset }
    })?;
    Ok(match whole {
        true => Hir::concat(vec![Hir::look(Look::Start), hir, Hir::look(Look::End)]),
        false => hir,
    })
}

fn size(hir: &Hir) -> u64 {
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.len() as u64,
        HirKind::Class(Class::Unicode(class)) => class.ranges().len() as u64 + 1,
        HirKind::Repetition(repeated) => {
            let times = repeated.max.unwrap_or(repeated.min).max(1);
            size(&repeated.sub).saturating_mul(times.into())
        }
        kind => kind.subs().iter().map(size).fold(1, u64::saturating_add),
    }
}

fn line_start(hir: &Hir) -> Option<Box<str>> {
    let HirKind::Concat(parts) = hir.kind() else {
        return None;
    };
    match parts.iter().map(Hir::kind).collect::<Vec<_>>()[..] {
        [
            HirKind::Look(Look::Start),
            HirKind::Literal(start),
            HirKind::Repetition(rest),
            HirKind::Look(Look::End),
        ] if (rest.min, rest.max) == (0, None) && *rest.sub == Hir::dot(Dot::AnyCharExceptCRLF) => {
            str::from_utf8(&start.0).ok().map(Box::from)
        }
        _ => None,
    }
}

impl Literals {
    fn of(hir: &Hir) -> Self {
        use literal::ExtractKind::{Prefix, Suffix};
        let mut literals = Self::default();
        if hir.properties().look_set_prefix().contains(Look::Start) {
            literals.starts = extract(hir, Prefix);
        }
        if hir.properties().look_set_suffix().contains(Look::End) {
            literals.ends = extract(hir, Suffix);
        }
        let parts = match hir.kind() {
            HirKind::Concat(parts) => parts,
            _ => std::slice::from_ref(hir),
        };
        let shortest = |set: &Vec<Vec<u8>>| set.iter().map(Vec::len).min().unwrap_or(0);
        let sets = parts.iter().chain([hir]).map(|part| extract(part, Prefix));
        let longest = sets.max_by_key(shortest).unwrap_or_default();
        if shortest(&longest) > shortest(&literals.starts).max(shortest(&literals.ends)) {
            literals.insides = longest;
        }
        literals
    }
}

/// Texts of which every match starts or ends with one. None, if there is no short list of them.
fn extract(hir: &Hir, side: literal::ExtractKind) -> Vec<Vec<u8>> {
    let mut extractor = literal::Extractor::new();
    let found = extractor
        .kind(side)
        .limit_class(2)
        .limit_total(64)
        .extract(hir);
    match found.literals() {
        Some(all) if found.min_literal_len() > Some(0) => {
            all.iter().map(|one| one.as_bytes().to_vec()).collect()
        }
        _ => Vec::new(),
    }
}
