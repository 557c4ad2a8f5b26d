//! Reads a dead-letter topic backwards, a window at a time, within a budget. Every call blocks.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use databus_kafka::{
    Fetcher, Pace,
    dead_letter::{Letter, unwrap},
};
use databus_model::{OffsetRange, Source};

use super::{DeadLetter, DeadLetters};
use crate::{Problem, replays::ranges};

const BUDGET: Duration = Duration::from_secs(15);
/// Once a rule has had its share, the rest of the topic may hold nothing but more of its letters.
const BUDGET_PAST_A_SHARE: Duration = Duration::from_secs(3);
const FETCH_PATIENCE: Duration = Duration::from_secs(10);
const FIRST_WINDOW: i64 = 256;
const WIDEST_WINDOW: i64 = 16_384;

/// The newest `limit` letters that `pick` takes, each id once, and at most `per_rule` of one rule.
pub fn newest(
    source: &Source,
    limit: usize,
    per_rule: usize,
    pick: impl Fn(&Letter) -> Option<DeadLetter>,
) -> Result<DeadLetters, Problem> {
    let started = Instant::now();
    let mut unread = ranges::of_dead_letters(source)?;
    let mut fetcher = Fetcher::new(&source.dead_letter_connection(), Pace::Roaming)?;
    let mut letters = Vec::new();
    let mut window = FIRST_WINDOW;
    let mut complete = true;
    // Partitions take turns, so that one large one cannot use up the budget.
    while unread.iter().any(|range| range.start < range.end) {
        for range in unread.iter_mut().filter(|range| range.start < range.end) {
            let budget = match per_rule < limit && !complete {
                true => BUDGET_PAST_A_SHARE,
                false => BUDGET,
            };
            if started.elapsed() > budget {
                return Ok(DeadLetters {
                    letters,
                    complete: false,
                });
            }
            let from = range.start.max(range.end - window);
            let oldest_read = read(&mut fetcher, range, from, |letter| {
                letters.extend(pick(letter));
                if letters.len() > 2 * limit {
                    complete &= keep_newest(&mut letters, limit, per_rule);
                }
            })?;
            complete &= keep_newest(&mut letters, limit, per_rule);
            range.end = from;
            let oldest_kept = letters
                .get(limit - 1)
                .map(|letter| letter.at.as_millisecond());
            if range.start < range.end && oldest_kept >= Some(oldest_read) {
                (range.end, complete) = (range.start, false);
            }
        }
        window = WIDEST_WINDOW.min(window * 4);
    }
    Ok(DeadLetters { letters, complete })
}

/// Visits the letters from `from` to the range's end, and returns the time of the oldest.
fn read(
    fetcher: &mut Fetcher,
    range: &OffsetRange,
    from: i64,
    mut visit: impl FnMut(&Letter),
) -> Result<i64, Problem> {
    let mut oldest = i64::MAX;
    fetcher.read(&range.partition, from, FETCH_PATIENCE, |_, batch| {
        let records = batch
            .events()
            .take_while(|record| record.offset < range.end);
        for letter in records.filter_map(unwrap) {
            oldest = oldest.min(letter.record.timestamp);
            visit(&letter);
        }
        (batch.at_end || batch.offsets.end >= range.end).then_some(())
    })?;
    Ok(oldest)
}

/// Returns whether all fitted.
fn keep_newest(letters: &mut Vec<DeadLetter>, limit: usize, per_rule: usize) -> bool {
    letters.sort_by_key(|letter| Reverse((letter.at, letter.offset)));
    let mut seen = HashSet::new();
    letters.retain(|letter| seen.insert(letter.id.clone()));
    let mut counts = HashMap::<_, usize>::new();
    letters.retain(|letter| {
        let count = counts.entry(letter.rule.clone()).or_default();
        *count += 1;
        *count <= per_rule
    });
    letters.truncate(limit);
    seen.len() == letters.len()
}
