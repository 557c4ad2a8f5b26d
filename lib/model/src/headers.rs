//! A record's headers, in Kafka's own encoding, so that those of a fetched record are not copied.

/// Headers in their order. Names may repeat and need not be UTF-8; a value may be null.
///
/// Each name and value follows its length, a zigzag varint that is -1 for null.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Headers<'a>(&'a [u8]);

const MORE: u8 = 0x80;

impl<'a> Headers<'a> {
    /// Reads back what [`Headers::pack`] wrote.
    pub fn from_packed(packed: &'a [u8]) -> Self {
        Self(packed)
    }

    /// Reads the end of a Kafka record: the number of its headers, and then those.
    #[inline]
    pub fn from_record(mut end: &'a [u8]) -> Self {
        // Most records have none, and their length tells so without a wait for their memory.
        match end.len() > 1 && take_varint(&mut end).is_some_and(|count| count > 0) {
            true => Self(end),
            false => Self::default(),
        }
    }

    /// Appends one header to `packed`.
    pub fn pack(packed: &mut Vec<u8>, name: &[u8], value: Option<&[u8]>) {
        for part in [Some(name), value] {
            let mut zigzag = part.map_or(1, |bytes| bytes.len() << 1);
            while zigzag >= usize::from(MORE) {
                packed.push(zigzag as u8 | MORE);
                zigzag >>= 7;
            }
            packed.push(zigzag as u8);
            packed.extend_from_slice(part.unwrap_or_default());
        }
    }

    pub fn packed(self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> {
        let mut rest = self.0;
        let mut part = move || match take_varint(&mut rest)? {
            negative if negative % 2 == 1 => Some(None),
            zigzag => rest.split_off(..zigzag >> 1).map(Some),
        };
        std::iter::from_fn(move || Some((part()??, part()?)))
    }

    /// The value of the last header called `name`.
    #[inline]
    pub fn get(self, name: &str) -> Option<&'a [u8]> {
        let named = self.iter().filter(|(other, _)| *other == name.as_bytes());
        named.last()?.1
    }
}

#[inline]
fn take_varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut number = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = bytes.split_off_first()?;
        number |= usize::from(byte & !MORE) << shift;
        if byte & MORE == 0 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_records_headers_are_read_as_kafka_writes_them() {
        let end = [b"\x06\x02a\x01\x00\x00\x04b\0\x80\x01", &[7; 64][..]].concat();
        let expected: [(&[u8], Option<&[u8]>); 3] =
            [(b"a", None), (b"", Some(b"")), (b"b\0", Some(&[7; 64]))];
        assert_eq!(Vec::from_iter(Headers::from_record(&end).iter()), expected);
        assert_eq!(Headers::from_record(b"\0"), Headers::default());
        assert_eq!(Headers::from_record(b"\0\x02a\x02b"), Headers::default());
        for cut in 0..end.len() {
            let whole = Vec::from_iter(Headers::from_record(&end[..cut]).iter());
            assert!(whole.len() < 3 && expected.starts_with(&whole), "{cut}");
        }
    }

    #[test]
    fn what_is_packed_comes_back_at_every_width_of_length() {
        let (bytes, mut packed) = (vec![MORE; 1 << 20], Vec::new());
        let lengths = [0, 1, 63, 64, 8191, 8192, (1 << 20) - 1, 1 << 20];
        let headers = lengths.map(|length| (&bytes[..length / 2], Some(&bytes[..length])));
        for (name, value) in headers {
            Headers::pack(&mut packed, name, value);
        }
        assert!(Headers::from_packed(&packed).iter().eq(headers));
    }
}
