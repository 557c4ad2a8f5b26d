//! How far a log and its rotations have been sent, kept in a file that outlasts the process.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    os::unix::{ffi::OsStrExt, fs::FileExt},
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{Context, anyhow};
use databus_model::Digest;
use serde::{Deserialize, Serialize};

use super::{chunk::Place, identity::FileId};

/// How much of a file's start, and of what was sent last, it is recognised by.
const SAMPLE: u64 = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    /// `None` once the file is truncated: a copy may hold the rest.
    pub file: Option<FileId>,
    pub truncations: u64,
    /// Of its lines, once any are sent.
    pub id: Option<String>,
    pub place: Place,
    pub seal: Seal,
    /// Where it ends, and the seal there, until it is acknowledged.
    pub first_request: Option<(u64, Seal)>,
    #[serde(skip, default = "Instant::now")]
    pub seen_at: Instant,
}

/// Stands for a file's bytes up to an offset.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    start: Digest,
    end: Digest,
}

/// The file of one log's marks, which one process has at a time.
pub struct Book {
    path: PathBuf,
    _lock: File,
}

/// By default each server has its own, so that what one has got is still sent to another.
pub fn folder(chosen: Option<&Path>, server: &str) -> anyhow::Result<PathBuf> {
    let default = || {
        let state = env::var_os("XDG_STATE_HOME").filter(|path| !path.is_empty());
        let home = || Some(env::home_dir()?.join(".local/state"));
        let server = format!("{:.16}", Digest::of(server.as_bytes()));
        let state = state.map(PathBuf::from).or_else(home)?;
        Some(state.join("databus/send").join(server))
    };
    let folder = chosen.map(Path::to_owned).or_else(default);
    let folder = folder.context("there is no home folder: choose one with --state")?;
    let advice = || format!("cannot make {} (--state chooses another)", folder.display());
    fs::create_dir_all(&folder).with_context(advice)?;
    Ok(folder)
}

impl Book {
    /// `stream` is where the log is sent. There are no marks the first time.
    pub fn open(
        folder: &Path,
        stream: &str,
        log: &Path,
    ) -> anyhow::Result<(Self, Option<Vec<Mark>>)> {
        let name = Digest::of(&[stream.as_bytes(), log.as_os_str().as_bytes()].concat());
        let path = folder.join(format!("{name:.32}.json"));
        let unusable = || format!("cannot use {}", path.display());
        let lock = File::create(path.with_extension("lock")).with_context(unusable)?;
        (lock.try_lock()).map_err(|_| anyhow!("{} is being followed already", log.display()))?;
        let marks = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            text => Some(
                serde_json::from_slice(&text.with_context(unusable)?).with_context(|| {
                    format!("{} is damaged: delete it to start over", path.display())
                })?,
            ),
        };
        Ok((Self { path, _lock: lock }, marks))
    }

    pub fn save(&self, marks: &[Mark]) -> anyhow::Result<()> {
        let draft = self.path.with_extension("new");
        let write = || {
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec(marks)?)?;
            file.sync_data()?;
            fs::rename(&draft, &self.path)
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

impl Mark {
    pub fn at_start(file: FileId, truncations: u64) -> Self {
        Self {
            file: Some(file),
            truncations,
            id: None,
            first_request: None,
            place: Place::default(),
            seal: Seal {
                start: Digest::of(b""),
                end: Digest::of(b""),
            },
            seen_at: Instant::now(),
        }
    }

    /// Whether `file` still holds what was sent.
    pub fn fits(&self, file: &File) -> io::Result<bool> {
        let (offset, seal) = self.sent();
        Ok(Seal::of(file, offset)?.as_ref() == Some(seal))
    }

    /// Whether `copy` was made of the marked file, even before all that was sent was in it.
    pub fn is_copied_in(&self, copy: &File, length: u64) -> io::Result<bool> {
        let (offset, sent) = self.sent();
        if length >= offset {
            return self.fits(copy);
        }
        Ok(Seal::of(copy, length)?.is_some_and(|seal| seal.start == sent.start))
    }

    fn sent(&self) -> (u64, &Seal) {
        match &self.first_request {
            Some((offset, seal)) => (*offset, seal),
            None => (self.place.offset, &self.seal),
        }
    }
}

impl Seal {
    /// `None` if the file is shorter.
    pub fn of(file: &File, offset: u64) -> io::Result<Option<Self>> {
        let mut sample = vec![0; offset.min(SAMPLE) as usize];
        let mut digest = |at| (file.read_exact_at(&mut sample, at)).map(|()| Digest::of(&sample));
        match (digest(0), digest(offset.saturating_sub(SAMPLE))) {
            (Ok(start), Ok(end)) => Ok(Some(Self { start, end })),
            (Err(error), _) | (_, Err(error)) if error.kind() != io::ErrorKind::UnexpectedEof => {
                Err(error)
            }
            _ => Ok(None),
        }
    }
}
