//! Puts rows in gzip's frame, uncompressed. Older servers take a broken connection for the end of a
//! plain body, and would store half a row and use up the token of the whole batch.
//!
//! An encoder would copy the batch twice, while the server waits for it.

use bytes::Bytes;
use flate2::Crc;

/// Deflated, with no name or time, from an unknown system.
const HEADER: &[u8] = &[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const EMPTY_LAST_BLOCK: &[u8] = &[1, 0, 0, 0xff, 0xff];

pub fn sealed(rows: &[Bytes]) -> Vec<Bytes> {
    let (mut frame, mut crc) = (vec![Bytes::from_static(HEADER)], Crc::new());
    for piece in rows {
        crc.update(piece);
        for block in piece.chunks(u16::MAX.into()) {
            let [low, high] = (block.len() as u16).to_le_bytes();
            frame.push(vec![0, low, high, !low, !high].into());
            frame.push(piece.slice_ref(block));
        }
    }
    let (sum, size) = (crc.sum().to_le_bytes(), crc.amount().to_le_bytes());
    frame.push([EMPTY_LAST_BLOCK, &sum, &size].concat().into());
    frame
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
            let frame = sealed(&rows).concat();
            assert!(read(&frame).unwrap() == rows.concat(), "{sizes:?}");
            read(&frame[..rng.usize(1..frame.len())]).unwrap_err();
        }
    }
}
