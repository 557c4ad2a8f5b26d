//! Machine code on disk, shared by one user's processes and kept across restarts.
//!
//! Whoever can write here can run code in the router, so the directory must be private. An entry
//! appears by rename and ends with a checksum: a torn or damaged one is a miss.

use std::{
    cmp::Reverse,
    fs::{self, DirBuilder, File},
    hash::Hash,
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

use databus_model::Digest;
use wasmtime::Engine;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// Past this, the entries unused for longest are deleted.
const MAX_BYTES: u64 = 2 << 30;
const EXTENSION: &str = "compiled";

pub struct Cache {
    directory: PathBuf,
    /// Stands for wasmtime's version, its settings and the processor.
    engine_hash: u64,
}

impl Cache {
    pub fn open(directory: &Path, engine: &Engine) -> io::Result<Self> {
        (DirBuilder::new().recursive(true).mode(0o700)).create(directory)?;
        check_private(&fs::metadata(directory)?)?;
        let mut hasher = Xxh3::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Ok(Self {
            directory: directory.to_owned(),
            engine_hash: hasher.digest(),
        })
    }

    pub fn load(&self, digest: &Digest) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(digest)).ok()?;
        check_private(&file.metadata().ok()?).ok()?;
        let mut entry = Vec::new();
        file.read_to_end(&mut entry).ok()?;
        let (compiled, checksum) = entry.split_last_chunk()?;
        if xxh3_128(compiled) != u128::from_le_bytes(*checksum) {
            return None;
        }
        entry.truncate(compiled.len());
        // Only the order of deletion depends on it.
        let _ = file.set_modified(SystemTime::now());
        Some(entry)
    }

    pub fn save(&self, digest: &Digest, compiled: &[u8]) -> io::Result<()> {
        let suffix = format!(".{EXTENSION}");
        let mut file = tempfile::NamedTempFile::with_suffix_in(suffix, &self.directory)?;
        file.write_all(compiled)?;
        file.write_all(&xxh3_128(compiled).to_le_bytes())?;
        file.persist(self.path(digest))?;
        self.trim(MAX_BYTES)
    }

    fn trim(&self, max_bytes: u64) -> io::Result<()> {
        // Another process may be trimming too, so any entry may be gone.
        let mut entries: Vec<_> = fs::read_dir(&self.directory)?
            .filter_map(|entry| {
                let path = entry.ok()?.path();
                let metadata = fs::metadata(&path).ok()?;
                let used = metadata.modified().ok()?;
                (path.extension()? == EXTENSION).then_some((Reverse(used), metadata.len(), path))
            })
            .collect();
        entries.sort();
        let mut total = 0;
        for (_, bytes, path) in entries {
            total += bytes;
            if total > max_bytes {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn path(&self, digest: &Digest) -> PathBuf {
        let name = format!("{digest}-{:016x}.{EXTENSION}", self.engine_hash);
        self.directory.join(name)
    }
}

fn check_private(metadata: &fs::Metadata) -> io::Result<()> {
    if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other(
            "other users can write to it: make it your own, with mode 700",
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::{os::unix::fs::PermissionsExt, time::Duration};

    use super::*;
    use crate::host::new_engine;

    fn open(parent: &Path) -> io::Result<Cache> {
        Cache::open(&parent.join("cache"), &new_engine()?)
    }

    #[test]
    fn a_torn_or_damaged_entry_is_a_miss() {
        let directory = tempfile::tempdir().unwrap();
        let (cache, digest) = (open(directory.path()).unwrap(), Digest::of(b"a"));
        cache.save(&digest, b"machine code").unwrap();
        assert_eq!(cache.load(&digest).unwrap(), b"machine code");

        let whole = fs::read(cache.path(&digest)).unwrap();
        for place in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[place] ^= 1;
            for entry in [&damaged, &whole[..place]] {
                fs::write(cache.path(&digest), entry).unwrap();
                assert_eq!(cache.load(&digest), None);
            }
        }
    }

    #[test]
    fn a_directory_that_others_can_write_to_is_not_used() {
        let directory = tempfile::tempdir().unwrap();
        let cache = open(directory.path()).unwrap();
        fs::set_permissions(&cache.directory, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(open(directory.path()).is_err());
    }

    #[test]
    fn a_full_cache_loses_the_entry_unused_for_longest() {
        let directory = tempfile::tempdir().unwrap();
        let cache = open(directory.path()).unwrap();
        let digests = [b"a", b"b", b"c"].map(|code| Digest::of(code));
        for (age, digest) in (1..).zip(&digests) {
            cache.save(digest, &[0; 1000]).unwrap();
            let used = SystemTime::now() - Duration::from_hours(age);
            let entry = File::open(cache.path(digest)).unwrap();
            entry.set_modified(used).unwrap();
        }
        cache.load(&digests[2]).unwrap();
        cache.trim(2500).unwrap();
        let kept = digests.map(|digest| cache.load(&digest).is_some());
        assert_eq!(kept, [true, false, true]);
    }
}
