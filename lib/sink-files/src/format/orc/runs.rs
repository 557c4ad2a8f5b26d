//! ORC's run-length encodings: of bits, and version 1 of integers.

use super::super::varint;

const MIN_RUN: usize = 3;
const MAX_RUN: usize = MIN_RUN + 127;
const MAX_LITERALS: usize = 128;

pub(super) fn bits(bits: &[bool]) -> Vec<u8> {
    let pack = |eight: &[bool]| {
        let byte = eight.iter().fold(0, |byte, &bit| byte << 1 | u8::from(bit));
        byte << (8 - eight.len())
    };
    let bytes: Vec<u8> = bits.chunks(8).map(pack).collect();
    let step = |before, after| (before == after).then_some([]);
    encode(&bytes, step, |byte, out| out.push(byte))
}

pub(super) fn signed(numbers: &[i64]) -> Vec<u8> {
    encode(numbers, small_step, varint::write_signed)
}

pub(super) fn unsigned(numbers: &[i64]) -> Vec<u8> {
    let write = |number, out: &mut Vec<u8>| varint::write_unsigned(number as u64, out);
    encode(numbers, small_step, write)
}

fn small_step(before: i64, after: i64) -> Option<[u8; 1]> {
    Some(i8::try_from(after.checked_sub(before)?).ok()?.to_le_bytes())
}

/// Neighbours with the same `step` between them make a run. The others are written one by one.
fn encode<T: Copy, const N: usize>(
    mut values: &[T],
    step: impl Fn(T, T) -> Option<[u8; N]>,
    write: impl Fn(T, &mut Vec<u8>),
) -> Vec<u8> {
    let run = |values: &[T]| {
        let first = step(*values.first()?, *values.get(1)?)?;
        let pairs = values.windows(2).take(MAX_RUN - 1);
        let steps = pairs.take_while(|pair| step(pair[0], pair[1]) == Some(first));
        Some((1 + steps.count(), first)).filter(|run| run.0 >= MIN_RUN)
    };
    let mut out = Vec::new();
    while !values.is_empty() {
        if let Some((length, step)) = run(values) {
            out.push((length - MIN_RUN) as u8);
            out.extend(step);
            write(values[0], &mut out);
            values = &values[length..];
            continue;
        }
        let most = values.len().min(MAX_LITERALS);
        let next_run = (1..most).find(|&at| run(&values[at..]).is_some());
        let (literals, rest) = values.split_at(next_run.unwrap_or(most));
        out.push((literals.len() as u8).wrapping_neg());
        literals.iter().for_each(|&value| write(value, &mut out));
        values = rest;
    }
    out
}
