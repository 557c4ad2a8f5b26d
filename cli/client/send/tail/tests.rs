use std::{collections::HashSet, io::Write, ops::Range};

use tempfile::TempDir;

use super::*;

struct Log {
    folder: TempDir,
    tail: Option<Tail>,
    written: usize,
    /// Each line, with the id of its file and its offset.
    sent: Vec<(usize, (String, u64))>,
}

impl Log {
    fn new() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            tail: None,
            written: 0,
            sent: Vec::new(),
        }
    }

    fn path(&self, ending: &str) -> PathBuf {
        self.folder.path().join(format!("app.log{ending}"))
    }

    fn append(&self, ending: &str, text: &str) {
        let file = File::options()
            .append(true)
            .create(true)
            .open(self.path(ending));
        file.unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn write(&mut self, count: usize) {
        let numbers = self.written..self.written + count;
        self.append("", &String::from_iter(numbers.map(|n| format!("{n}\n"))));
        self.written += count;
    }

    fn send(&mut self) {
        let resume = || Tail::resume(&self.path(""), self.folder.path(), "s").unwrap();
        let mut tail = match self.tail.is_some() {
            true => self.tail.take().unwrap(),
            false => resume(),
        };
        while let Some(next) = tail.next().unwrap() {
            let mut offset = next.chunk.start.offset;
            for line in str::from_utf8(&next.chunk.bytes).unwrap().lines() {
                (self.sent).push((line.parse().unwrap(), (next.id.clone(), offset)));
                offset += line.len() as u64 + 1;
            }
            tail.advance(next).unwrap();
        }
        self.tail = Some(tail);
    }

    #[track_caller]
    fn expect(&mut self, numbers: Range<usize>) {
        self.send();
        let mut sent = Vec::from_iter(self.sent.iter().map(|line| line.0));
        sent.sort_unstable();
        assert_eq!(sent.len(), numbers.len());
        assert!(sent.iter().copied().eq(numbers));
        let ids = HashSet::<_>::from_iter(self.sent.iter().map(|line| &line.1));
        assert_eq!(ids.len(), sent.len());
    }
}

#[test]
fn every_line_is_sent_once_through_any_rotations_and_restarts() {
    for seed in 0..40 {
        let (mut random, mut log) = (fastrand::Rng::with_seed(seed), Log::new());
        log.send();
        for step in 0..25 {
            log.write(random.usize(..400));
            let (live, rotated) = (log.path(""), log.path(&format!(".{step}")));
            match random.u8(..6) {
                0 => fs::rename(live, rotated).unwrap(),
                1 => {
                    fs::copy(&live, rotated).unwrap();
                    if random.bool() {
                        log.send();
                    }
                    File::create(live).unwrap();
                }
                2 => log.tail = None,
                _ => log.send(),
            }
        }
        log.expect(0..log.written);
    }
}

#[test]
fn a_line_waits_for_its_end_and_old_rotations_are_left() {
    let mut log = Log::new();
    log.append(".1", "77\n");
    log.append("-errors", "78\n");
    log.append("", "0\n0");
    log.expect(0..1);
    log.append("", "1\n");
    log.expect(0..2);
}

#[test]
fn a_file_is_read_to_its_end_wherever_it_goes() {
    let mut log = Log::new();
    log.write(5);
    log.send();
    log.write(5);
    fs::remove_file(log.path("")).unwrap();
    log.write(5);
    log.send();
    log.write(5);
    log.tail = None;
    fs::rename(log.path(""), log.folder.path().join("anything")).unwrap();
    log.expect(0..20);
}

#[test]
fn a_copy_that_lacks_the_last_lines_sent_is_not_sent_again() {
    let mut log = Log::new();
    log.send();
    log.write(1000);
    fs::copy(log.path(""), log.path(".1")).unwrap();
    log.write(10);
    log.send();
    // Its writer goes on at the old offset.
    fs::write(log.path(""), [0; 5000]).unwrap();
    log.write(10);
    log.expect(0..1020);
}

#[test]
fn the_same_line_after_a_truncation_has_another_id() {
    let mut log = Log::new();
    for text in ["0\n", "", "0\n"] {
        fs::write(log.path(""), text).unwrap();
        log.send();
    }
    assert!(log.sent.len() == 2 && log.sent[0] != log.sent[1]);
}

#[test]
fn a_first_request_that_is_sent_again_from_a_copy_has_the_same_id() {
    let mut log = Log::new();
    log.send();
    log.write(5);
    let unacknowledged = log.tail.take().unwrap().next().unwrap().unwrap();
    fs::copy(log.path(""), log.path(".1")).unwrap();
    File::create(log.path("")).unwrap();
    log.write(5);
    log.expect(0..10);
    assert_eq!(log.sent[0].1, (unacknowledged.id, 0));
}

#[test]
fn half_a_line_in_a_renamed_log_waits_until_its_writer_has_moved_on() {
    let mut log = Log::new();
    log.append("", "0\n1");
    log.send();
    fs::rename(log.path(""), log.path(".1")).unwrap();
    log.append("", "");
    log.send();
    for open in log.tail.as_mut().unwrap().open.values_mut() {
        open.changed_at -= 2 * SETTLED;
    }
    log.expect(0..1);
    log.append("", "2\n");
    log.expect(0..3);
}
