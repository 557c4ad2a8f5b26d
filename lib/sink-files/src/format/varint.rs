//! Integers at seven bits to a byte, as Avro, ORC and Protocol Buffers all write them.

#[inline]
pub(super) fn write_unsigned(number: impl Into<u128>, out: &mut Vec<u8>) {
    let mut bits = number.into();
    while bits >= 0x80 {
        out.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    out.push(bits as u8);
}

/// The sign goes in the lowest bit, so that small negative numbers are short too.
#[inline]
pub(super) fn write_signed(number: impl Into<i128>, out: &mut Vec<u8>) {
    let number = number.into();
    write_unsigned(((number << 1) ^ (number >> 127)) as u128, out);
}
