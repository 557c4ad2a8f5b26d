//! A file that takes events, with the names that it will have.

use std::{io, sync::Arc};

use databus_model::Event;
use jiff::Timestamp;

use super::convert::{Row, Target};
use crate::{
    budget::{Held, Share},
    format::{Layout, OpenFile},
};

/// Finished bytes leave in parts of at least this size. S3 takes none under 5 MiB.
const PART: usize = 6 << 20;
/// What a file costs beyond its encoder, here and in the commit.
const OVERHEAD: usize = 2048;

pub struct File {
    pub content: OpenFile,
    pub target: Arc<Target>,
    pub staged: String,
    pub path: String,
    /// Its folder, and when that is due for `_SUCCESS`, in milliseconds since 1970.
    pub marker: Option<(String, i64)>,
    pub held: Held,
}

/// The next bytes of a file.
pub struct Part {
    pub staged: String,
    pub bytes: Vec<u8>,
    pub held: Held,
}

impl File {
    /// `row` and `event` are its first.
    pub fn open(
        row: &Row,
        layout: &Layout,
        event: &Event,
        staged: String,
        share: &Share,
    ) -> io::Result<Self> {
        let (Target { paths, writing, .. }, now) = (&**row.target, Timestamp::now());
        // The time comes first, so that names sort by age.
        let id = (now.as_millisecond() as u128) << 80 | fastrand::u128(..1 << 80);
        let name = paths.file_name(&row.place, event, id);
        let mut path = format!("{}/{}", row.folder, name.map_err(io::Error::other)?);
        path += missing_ending(&path, layout.extension());
        let marker = writing.lateness.and_then(|lateness| {
            let end = paths.period_end(row.place.time?)?.max(now);
            let due = end.as_millisecond() + lateness.as_millis() as i64;
            Some((row.folder.to_owned(), due))
        });
        Ok(Self {
            content: OpenFile::new(layout)?,
            target: row.target.clone(),
            staged,
            path,
            marker,
            held: share.open.hold(0),
        })
    }

    pub fn is_full(&self) -> bool {
        let writing = &self.target.writing;
        self.content.rows() >= writing.count || self.content.size() >= writing.size
    }

    /// After it has changed: counts its memory again, and gives up a part if it has one.
    pub fn settle(&mut self, share: &Share) -> Option<Part> {
        let part = (self.content.ready() >= PART).then(|| {
            let bytes = self.content.drain();
            Part {
                staged: self.staged.clone(),
                held: share.leaving.hold(bytes.capacity()),
                bytes,
            }
        });
        self.held.resize(self.content.memory() + OVERHEAD);
        part
    }
}

/// What `name` lacks of an extension such as `.jsonl.gz`.
fn missing_ending<'a>(name: &str, extension: &'a str) -> &'a str {
    let dots = extension.match_indices('.').map(|(at, _)| at);
    let mut cuts = dots.chain([extension.len()]).rev();
    let written = cuts.find(|&at| name.ends_with(&extension[..at]));
    &extension[written.unwrap_or_default()..]
}
