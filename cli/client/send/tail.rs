//! Follows one log: the file that has its name now, and those that it was renamed or copied to.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File, Metadata},
    io::{self, BufRead, BufReader, Seek, SeekFrom},
    os::unix::{
        ffi::OsStrExt,
        fs::{DirEntryExt, FileExt},
    },
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use super::{
    chunk::{self, Chunk},
    identity::FileId,
    marks::{Book, Mark, Seal},
};

/// A rotated file that has not changed for this long is complete, even without a last line break,
/// if its writer has moved on to the new log.
const SETTLED: Duration = Duration::from_secs(5);
/// Or else for this long, since a writer that buffers stops in the middle of a line.
const ABANDONED: Duration = Duration::from_secs(60);
/// And after this long it is closed. A mark is kept as long for a file that is nowhere.
const FORGOTTEN: Duration = Duration::from_secs(120);
/// So many zero bytes are a hole, which a writer leaves that did not notice a truncation.
const HOLE: usize = 16;

pub struct Tail {
    pub path: PathBuf,
    book: Book,
    marks: Vec<Mark>,
    /// Rotations that are there when a log is first followed are not sent.
    is_new: bool,
    /// The file that has the log's name.
    live: Option<FileId>,
    open: HashMap<FileId, Open>,
    /// How each rotation was when it was closed.
    closed: HashMap<FileId, Stamp>,
    /// Each is reported once, and tried again: a new log may get its owner a moment later.
    forbidden: HashSet<PathBuf>,
}

struct Open {
    file: File,
    path: PathBuf,
    stamp: Stamp,
    changed_at: Instant,
}

/// When a file last changed, and its length.
type Stamp = (Option<SystemTime>, u64);

/// Lines to send, and where their file's mark goes after that.
pub struct Next {
    pub path: PathBuf,
    pub id: String,
    pub chunk: Chunk,
    file: FileId,
    seal: Seal,
}

/// `app.log.1`, `app.log-20270131` and `app.log.old` are rotations of `app.log`.
pub fn is_rotation(path: &Path, log: &Path) -> bool {
    let ending = (path.as_os_str().as_bytes()).strip_prefix(log.as_os_str().as_bytes());
    match ending.unwrap_or_default() {
        [b'.' | b'-' | b'_', b'0'..=b'9', rest @ ..] => {
            (rest.iter()).all(|byte| byte.is_ascii_digit() || b".-_:TZ".contains(byte))
        }
        ending => ending == b".old",
    }
}

impl Tail {
    pub fn resume(path: &Path, folder: &Path, stream: &str) -> anyhow::Result<Self> {
        let path = std::path::absolute(path)?;
        let (book, marks) = Book::open(folder, stream, &path)?;
        Ok(Self {
            path,
            book,
            is_new: marks.is_none(),
            marks: marks.unwrap_or_default(),
            live: None,
            open: HashMap::new(),
            closed: HashMap::new(),
            forbidden: HashSet::new(),
        })
    }

    /// The oldest lines that have not been sent.
    pub fn next(&mut self) -> anyhow::Result<Option<Next>> {
        self.look_around()?;
        // Again, since a rotation that has lost its mark is a stranger.
        while self.mark_files()? | std::mem::take(&mut self.is_new) {
            self.book.save(&self.marks)?;
        }
        let mut files = Vec::from_iter(&self.open);
        files.sort_by_key(|&(&id, open)| (self.live == Some(id), open.stamp));
        let has_moved_on = self.live.is_some_and(|id| self.open[&id].stamp.1 > 0);
        let quiet = if has_moved_on { SETTLED } else { ABANDONED };
        for (&id, open) in files {
            let mark = self.marks.iter_mut().find(|mark| mark.file == Some(id));
            let is_complete = self.live != Some(id) && open.changed_at.elapsed() > quiet;
            if let Some(mark) = mark.filter(|mark| mark.place.offset < open.stamp.1)
                && let Some(next) = open.read(id, mark, is_complete)?
            {
                // If these are sent again from a copy, it must be under the same id.
                if mark.id.is_none() {
                    mark.id = Some(next.id.clone());
                    mark.first_request = Some((next.chunk.end.offset, next.seal.clone()));
                    self.book.save(&self.marks)?;
                }
                return Ok(Some(next));
            }
        }
        self.forget();
        Ok(None)
    }

    /// Once Kafka has them.
    pub fn advance(&mut self, sent: Next) -> anyhow::Result<()> {
        if let Some(mark) = self.mark_of(sent.file) {
            (mark.first_request, mark.place, mark.seal) = (None, sent.chunk.end, sent.seal);
        }
        self.book.save(&self.marks)
    }

    /// Opens the log, its rotations, and any file beside it that a mark is for.
    fn look_around(&mut self) -> io::Result<()> {
        let log = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        self.live = self.keep_open(&log)?;
        let entries = unless_gone(fs::read_dir(log.parent().unwrap_or(&log)))?;
        for entry in entries.into_iter().flatten() {
            let entry = entry?;
            let is_marked = |mark: &Mark| mark.file.is_some_and(|id| id.inode == entry.ino());
            let (path, is_marked) = (entry.path(), self.marks.iter().any(is_marked));
            if !is_marked && !is_rotation(&path, &log) {
                continue;
            }
            let Some(about) = unless_gone(entry.metadata())?.filter(Metadata::is_file) else {
                continue;
            };
            let id = FileId::of(&about);
            let mark = self.mark_of(id).map(|mark| mark.seen_at = Instant::now());
            let is_wanted = mark.is_some() || is_rotation(&path, &log);
            if is_wanted && self.closed.get(&id) != Some(&stamp(&about)) {
                self.keep_open(&path)?;
            }
        }
        for open in self.open.values_mut() {
            let now = stamp(&open.file.metadata()?);
            if std::mem::replace(&mut open.stamp, now) != now {
                open.changed_at = Instant::now();
            }
        }
        Ok(())
    }

    fn keep_open(&mut self, path: &Path) -> io::Result<Option<FileId>> {
        let file = match unless_gone(File::open(path)) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                if self.forbidden.insert(path.to_owned()) {
                    eprintln!("warning: waiting to read {}: {error}", path.display());
                }
                None
            }
            opened => opened?,
        };
        let Some(file) = file else {
            return Ok(None);
        };
        let about = file.metadata()?;
        let open = self.open.entry(FileId::of(&about)).or_insert(Open {
            file,
            path: PathBuf::new(),
            stamp: stamp(&about),
            changed_at: Instant::now(),
        });
        // A file that has just been renamed may still be written to.
        if std::mem::replace(&mut open.path, path.to_owned()) != path {
            open.changed_at = Instant::now();
        }
        Ok(Some(FileId::of(&about)))
    }

    /// Gives each open file a mark that fits it. Returns whether any changed.
    fn mark_files(&mut self) -> io::Result<bool> {
        // First, since a log that is truncated meanwhile must be seen to be.
        let strangers = self.strangers()?;
        let (mut has_changed, mut truncations) = (!strangers.is_empty(), 0);
        for mark in &mut self.marks {
            if let Some(open) = mark.file.and_then(|id| self.open.get(&id))
                && !mark.fits(&open.file)?
            {
                if mark.file.take() == self.live {
                    truncations = mark.truncations + 1;
                }
                (mark.seen_at, has_changed) = (Instant::now(), true);
            }
        }
        if let Some(live) = self.live
            && self.mark_of(live).is_none()
        {
            self.marks.push(Mark::at_start(live, truncations));
            has_changed = true;
        }
        for id in strangers {
            self.adopt(id)?;
        }
        Ok(has_changed)
    }

    /// The rotations without a mark, but for a copy of the log that it has yet to be truncated after.
    fn strangers(&self) -> io::Result<Vec<FileId>> {
        let (mut strangers, live) = (Vec::new(), self.live.map(|id| &self.open[&id].file));
        for (&id, Open { file, stamp, .. }) in &self.open {
            if self.live == Some(id) || self.marks.iter().any(|mark| mark.file == Some(id)) {
                continue;
            }
            let original = live.map(|live| Seal::of(live, stamp.1)).transpose()?;
            if self.is_new || original.flatten() != Seal::of(file, stamp.1)? {
                strangers.push(id);
            }
        }
        Ok(strangers)
    }

    /// A copy goes on from where its truncated original was. Any other rotation starts afresh.
    fn adopt(&mut self, id: FileId) -> io::Result<()> {
        let Open { file, stamp, .. } = &self.open[&id];
        let (mut mark, length) = (Mark::at_start(id, 0), stamp.1);
        for (place, orphan) in self.marks.iter().enumerate() {
            if orphan.file.is_none() && orphan.is_copied_in(file, length)? {
                mark = self.marks.remove(place);
                mark.file = Some(id);
                mark.first_request.take_if(|request| request.0 > length);
                break;
            }
        }
        if (self.is_new || mark.place.offset > length)
            && let Some(seal) = Seal::of(file, length)?
        {
            (mark.place.offset, mark.seal) = (length, seal);
        }
        self.marks.push(mark);
        Ok(())
    }

    /// When all is sent.
    fn forget(&mut self) {
        let live = self.live;
        let is_done = |id: &FileId, open: &mut Open| {
            live != Some(*id) && open.changed_at.elapsed() > FORGOTTEN
        };
        let done = self.open.extract_if(is_done);
        self.closed.extend(done.map(|(id, open)| (id, open.stamp)));
        let is_open = |mark: &Mark| mark.file.is_some_and(|id| self.open.contains_key(&id));
        (self.marks).retain(|mark| is_open(mark) || mark.seen_at.elapsed() < FORGOTTEN);
        let is_marked = |id: &FileId| self.marks.iter().any(|mark| mark.file == Some(*id));
        self.closed.retain(|id, _| is_marked(id));
    }

    fn mark_of(&mut self, id: FileId) -> Option<&mut Mark> {
        self.marks.iter_mut().find(|mark| mark.file == Some(id))
    }
}

impl Open {
    fn read(&self, id: FileId, mark: &Mark, is_complete: bool) -> io::Result<Option<Next>> {
        let (mut input, mut start) = (
            BufReader::with_capacity(chunk::SIZE, &self.file),
            mark.place,
        );
        input.seek(SeekFrom::Start(start.offset))?;
        if input.fill_buf()?.starts_with(&[0; HOLE]) {
            while let zeros @ 1.. = input.fill_buf()?.iter().take_while(|it| **it == 0).count() {
                input.consume(zeros);
                start.offset += zeros as u64;
            }
        }
        let Some(mut chunk) = Chunk::read(&mut input, start, is_complete)? else {
            return Ok(None);
        };
        // It is read again with what follows it, unless it comes first.
        if let Some(row) = chunk
            .split_off_open_row()
            .filter(|_| chunk.bytes.is_empty())
        {
            chunk = row;
        }
        // A truncation while it was read would have mixed two files.
        let seal = Seal::of(&self.file, chunk.end.offset)?;
        let mut again = vec![0; chunk.bytes.len()];
        let is_whole = self.file.read_exact_at(&mut again, start.offset).is_ok()
            && again == chunk.bytes
            && mark.fits(&self.file)?;
        Ok(seal.filter(|_| is_whole).map(|seal| Next {
            path: self.path.clone(),
            id: (mark.id.clone()).unwrap_or_else(|| id.name_lines(mark.truncations, &chunk)),
            chunk,
            file: id,
            seal,
        }))
    }
}

fn stamp(about: &Metadata) -> Stamp {
    (about.modified().ok(), about.len())
}

fn unless_gone<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

#[cfg(test)]
mod tests;
