//! Templates as parts of file paths. A value is escaped as Hive does, so it is always one name.

use std::fmt::Write;

use jiff::Timestamp;

use super::{Facts, Placeholder, Template, write_time};

/// What Hive calls the partition of an empty value.
const EMPTY: &str = "__HIVE_DEFAULT_PARTITION__";
/// No folder is taken to be for more seconds than this: two years.
const LONGEST_PERIOD: i64 = 1 << 26;

/// What `{time:FORMAT}` becomes in a path.
#[derive(Clone, Copy)]
pub enum PathTime<'a> {
    At(Timestamp),
    Fallback(&'a str),
    /// It stays a placeholder, as do `{id}` and `{offset}`: the result is a template again.
    Later,
}

impl Template {
    /// Appends the path to `out`, or says which value is missing.
    pub fn render_path(
        &self,
        facts: &Facts,
        time: PathTime,
        out: &mut String,
    ) -> Result<(), String> {
        let first = out.len();
        out.push_str(&self.start);
        for (placeholder, after) in &self.rest {
            let start = out.len();
            let opens_name = start == first || out.ends_with('/');
            match (placeholder, time) {
                (Placeholder::Time(format), PathTime::At(time)) => {
                    write_time(time, &self.zone, format, out)?;
                    escape(out, start, false, |byte| byte != b'/' && is_reserved(byte));
                }
                (Placeholder::Time(_), PathTime::Fallback(name)) => *out += name,
                (Placeholder::Time(format), PathTime::Later) => {
                    _ = write!(out, "{{time:{format}}}")
                }
                (Placeholder::Id, PathTime::Later) => *out += "{id}",
                (Placeholder::Offset, PathTime::Later) => *out += "{offset}",
                _ => {
                    placeholder.render(facts, &self.zone, out)?;
                    if out.len() == start {
                        *out += placeholder.fallback().unwrap_or(EMPTY);
                    }
                    escape(out, start, opens_name, is_reserved);
                }
            }
            out.push_str(after);
            super::check_length(out.len() - first, super::MAX_RENDERED)?;
        }
        Ok(())
    }

    /// Its own text, outside the placeholders.
    pub fn literals(&self) -> impl Iterator<Item = &str> {
        let rest = self.rest.iter().map(|(_, after)| after.as_str());
        [&*self.start].into_iter().chain(rest)
    }

    pub fn has_id(&self) -> bool {
        let mut parts = self.rest.iter();
        parts.any(|part| matches!(part.0, Placeholder::Id))
    }

    pub fn has_offset(&self) -> bool {
        let mut parts = self.rest.iter();
        parts.any(|part| matches!(part.0, Placeholder::Offset))
    }

    /// The first second after `time` at which its times read differently: the end of the hour, say.
    pub fn period_end(&self, time: Timestamp) -> Option<Timestamp> {
        let after = |seconds: i64| Timestamp::from_second(time.as_second() + seconds).ok();
        let stamp = |seconds| {
            let mut stamp = String::new();
            for (placeholder, _) in &self.rest {
                if let Placeholder::Time(format) = placeholder {
                    write_time(after(seconds)?, &self.zone, format, &mut stamp).ok()?;
                }
            }
            Some(stamp)
        };
        let own = stamp(0);
        let mut steps = (0..=LONGEST_PERIOD.ilog2()).map(|power| 1_i64 << power);
        let mut outside = steps.find(|&seconds| stamp(seconds) != own)?;
        let mut inside = outside / 2;
        while outside - inside > 1 {
            let middle = inside.midpoint(outside);
            match stamp(middle) == own {
                true => inside = middle,
                false => outside = middle,
            }
        }
        after(outside)
    }
}

impl Placeholder {
    fn fallback(&self) -> Option<&str> {
        match self {
            Self::Field(_, fallback) | Self::Variable(_, fallback) => fallback.as_deref(),
            _ => None,
        }
    }
}

fn is_reserved(byte: u8) -> bool {
    byte.is_ascii_control()
        || matches!(byte, b'"' | b'#' | b'%' | b'\'' | b'*' | b'/' | b':' | b'=')
        || matches!(byte, b'?' | b'\\' | b'{' | b'[' | b']' | b'^')
}

/// Escapes `out` from `start` on. A name that opens with a dot or an underscore would be hidden
/// from readers, or be `..`.
fn escape(out: &mut String, start: usize, opens_name: bool, is_reserved: impl Fn(u8) -> bool) {
    let is_escaped = |(at, byte): (usize, u8)| {
        is_reserved(byte) || (opens_name && at == 0 && matches!(byte, b'.' | b'_'))
    };
    if !out.as_bytes()[start..]
        .iter()
        .copied()
        .enumerate()
        .any(is_escaped)
    {
        return;
    }
    for (at, character) in out.split_off(start).char_indices() {
        match u8::try_from(character) {
            Ok(byte) if is_escaped((at, byte)) => _ = write!(out, "%{byte:02X}"),
            _ => out.push(character),
        }
    }
}
