//! An event without the members that columns took. What stays is copied as it was written.

use std::ops::Range;

use super::without_line_breaks;

/// Where the member whose value is `value`, a part of `event`, lies with its name.
/// An element of an array is no member: cutting it would renumber the others.
pub(super) fn member(event: &str, value: &str) -> Option<Range<usize>> {
    let start = event.substr_range(value)?.start;
    let before = event.as_bytes()[..start].trim_ascii_end();
    let name = before.strip_suffix(b":")?.trim_ascii_end();
    let mut quotes = (1..name.len() - 1).rev().filter(|&at| name[at] == b'"');
    let opening = quotes.find(|&at| name[at - 1] != b'\\')?;
    Some(opening..start + value.len())
}

pub(super) fn write(event: &str, taken: &mut [Range<usize>], out: &mut String) {
    taken.sort_unstable_by_key(|member| member.start);
    let has_line_breaks = memchr::memchr2(b'\n', b'\r', event.as_bytes()).is_some();
    let copy = |text: &str, out: &mut String| match has_line_breaks {
        true => out.extend(without_line_breaks(text)),
        false => out.push_str(text),
    };
    let mut at = 0;
    for member in taken {
        if member.start < at {
            continue;
        }
        copy(&event[at..member.start], out);
        let after = event[member.end..].trim_ascii_start();
        // A member goes with the comma after it, and the last one with the comma before it.
        let after = after.strip_prefix(',').unwrap_or_else(|| {
            let kept = out.trim_ascii_end();
            out.truncate(kept.trim_suffix(',').len());
            after
        });
        at = event.len() - after.trim_ascii_start().len();
    }
    copy(&event[at..], out);
}
