//! What tells one file from another, whatever it is called.

use std::{fs::Metadata, os::unix::fs::MetadataExt, time::UNIX_EPOCH};

use databus_model::Digest;
use serde::{Deserialize, Serialize};

use super::chunk::Chunk;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId {
    pub inode: u64,
    /// When it was made, since inodes are reused. Or its device, where the time is not kept.
    birth: u64,
}

impl FileId {
    pub fn of(about: &Metadata) -> Self {
        if !about.is_file() {
            return Self::unique();
        }
        let birth = about.created().ok();
        let birth = birth.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self {
            inode: about.ino(),
            birth: birth.map_or(about.dev(), |since| since.as_nanos() as u64),
        }
    }

    /// For a pipe, which is never read twice.
    pub fn unique() -> Self {
        Self {
            inode: fastrand::u64(..),
            birth: jiff::Timestamp::now().as_nanosecond() as u64,
        }
    }

    /// The id that each line adds its offset to. `truncations` have been seen before the `first`
    /// chunk, whose first line tells files apart where the time of birth cannot.
    pub fn name_lines(self, truncations: u64, first: &Chunk) -> String {
        let line = first.bytes.split(|&byte| byte == b'\n').next();
        let numbers = [self.inode, self.birth, truncations].map(u64::to_le_bytes);
        let system = rustix::system::uname();
        let parts = [
            numbers.as_flattened(),
            system.nodename().to_bytes_with_nul(),
            line.unwrap_or_default().trim_ascii_end(),
        ];
        Digest::of(&parts.concat()).to_string()
    }
}
