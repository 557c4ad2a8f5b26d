//! Puts rows in gzip's frame, uncompressed. Older servers take a broken connection for the end of a
//! plain body, and would store half a row and use up the token of the whole batch.

use std::io::Write;

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};

pub fn sealed(header: &[u8], rows: &[Bytes]) -> Vec<u8> {
    let mut pieces = [header].into_iter().chain(rows.iter().map(|it| &it[..]));
    let size: usize = pieces.clone().map(<[u8]>::len).sum();
    let mut frame = GzEncoder::new(Vec::with_capacity(size + size / 64), Compression::none());
    let written = pieces.try_for_each(|piece| frame.write_all(piece));
    (written.and_then(|()| frame.finish())).expect("a vector takes every write")
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use flate2::read::GzDecoder;

    use super::*;

    #[test]
    fn a_frame_holds_its_rows_and_is_no_good_when_cut_short() {
        let mut rng = fastrand::Rng::with_seed(1);
        let read = |frame: &[u8]| {
            let mut rows = Vec::new();
            GzDecoder::new(frame).read_to_end(&mut rows).map(|_| rows)
        };
        for sizes in [&[][..], &[1], &[65_535, 0, 65_536], &[7, 200_000, 131_070]] {
            let piece = |&size| Bytes::from_iter((0..size).map(|_| rng.u8(..)));
            let rows = Vec::from_iter(sizes.iter().map(piece));
            let frame = sealed(&[], &rows);
            assert!(read(&frame).unwrap() == rows.concat(), "{sizes:?}");
            read(&frame[..rng.usize(1..frame.len())]).unwrap_err();
        }
    }
}
