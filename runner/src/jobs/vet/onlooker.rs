//! Follows a run under the tracer. It has the mirror copy what each command needs, and notes what each
//! RUN line changes outside `%t`. It refuses every change to a real file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use litrun_process::trace::{self, Access, Image, Observer};

use super::mirror::{CannotCopy, FileState, Mirror};

/// A file outside `%t` that a line made, changed or removed.
pub(super) struct StrayFile {
    /// The line's position in the script.
    pub index: usize,
    /// As it would be outside the mirror.
    pub path: PathBuf,
    /// The line named the real file, and was not let change it.
    pub is_refused: bool,
}

pub(super) struct Onlooker {
    /// The position of the line that is running. Traced threads set it, and so may take no lock of ours.
    line: AtomicUsize,
    /// The test's own files start so.
    own: PathBuf,
    /// Holds the mirror and the test's `TMPDIR`. Nothing outside it may change.
    room: PathBuf,
    notes: Mutex<ChangeNotes>,
    marks: File,
}

struct ChangeNotes {
    mirror: Mirror,
    /// The line that `touched` is about.
    line: usize,
    /// Each path as it was when the line first named it.
    touched: BTreeMap<PathBuf, FileState>,
    strays: Vec<StrayFile>,
}

impl ChangeNotes {
    /// The tracer does not say whether a call succeeded, or wrote what it opened. The files do.
    fn end_line(&mut self) {
        for (path, before) in std::mem::take(&mut self.touched) {
            if FileState::of(&path) != before {
                self.note_stray(path);
            }
        }
    }

    fn note_stray(&mut self, path: PathBuf) {
        self.strays.push(StrayFile {
            index: self.line,
            path: self.mirror.real(&path).unwrap_or(path),
            is_refused: false,
        });
    }
}

impl Onlooker {
    /// `temp_base` is `%t` without its `.tmp`.
    pub fn new(mut mirror: Mirror, temp_base: &Path, room: &Path) -> io::Result<Self> {
        Ok(Self {
            line: AtomicUsize::new(0),
            own: mirror.reach(temp_base, Access::Look),
            room: room.to_owned(),
            marks: trace::memory_file()?,
            notes: Mutex::new(ChangeNotes {
                mirror,
                line: 0,
                touched: BTreeMap::new(),
                strays: Vec::new(),
            }),
        })
    }

    fn notes(&self) -> MutexGuard<'_, ChangeNotes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn start_line(&self, index: usize) {
        self.line.store(index, Ordering::Release);
    }

    pub fn line(&self) -> usize {
        self.line.load(Ordering::Acquire)
    }

    /// Call when a run is over.
    pub fn take_strays(&self) -> Result<Vec<StrayFile>, CannotCopy> {
        let mut notes = self.notes();
        notes.end_line();
        let strays = std::mem::take(&mut notes.strays);
        notes.mirror.error.take().map_or(Ok(strays), Err)
    }

    pub fn leftovers(&self) -> Vec<PathBuf> {
        self.notes().mirror.leftovers.clone()
    }

    pub fn walked(&self) -> BTreeSet<PathBuf> {
        self.notes().mirror.walked()
    }

    fn is_own(&self, path: &Path) -> bool {
        let [path, own] = [path, &self.own].map(|it| it.as_os_str().as_encoded_bytes());
        path.starts_with(own)
    }

    /// The notes, brought up to the line that is running.
    fn current_notes(&self) -> MutexGuard<'_, ChangeNotes> {
        let mut notes = self.notes();
        if notes.line != self.line() {
            notes.end_line();
            notes.line = self.line();
        }
        notes
    }
}

/// Python does without its cache where it cannot write one.
fn is_python_cache(path: &Path) -> bool {
    path.iter().any(|name| name == "__pycache__")
}

impl Observer for Onlooker {
    fn access(&self, path: &Path, access: Access) {
        if !path.starts_with(&self.room) {
            return;
        }
        let mut notes = self.current_notes();
        let path = notes.mirror.reach(path, access);
        if notes.mirror.real(&path).is_some() && !self.is_own(&path) && !is_python_cache(&path) {
            let now = FileState::of(&path);
            let before = *notes.touched.entry(path.clone()).or_insert(now);
            // The line may yet undo this. Beside `%t`, that is how tools replace a file in one step.
            if now != before && path.parent() != self.own.parent() {
                notes.note_stray(path);
            }
        }
    }

    fn protects_files(&self) -> bool {
        true
    }

    fn may_change(&self, path: &Path) -> bool {
        // Shared memory and semaphores are made as files there.
        let is_memory = path.parent() == Some(Path::new("/dev/shm"));
        // The shell makes this folder of links to litrun when a script first needs it.
        let is_alias = || {
            let temp_dir = self.room.parent().unwrap_or(&self.room);
            (path.strip_prefix(temp_dir))
                .is_ok_and(|it| it.to_string_lossy().starts_with("litrun-tools-"))
        };
        if is_memory || is_alias() || path.starts_with(&self.room) {
            return true;
        }
        if !is_python_cache(path) {
            self.current_notes().strays.push(StrayFile {
                index: self.line(),
                path: path.to_owned(),
                is_refused: true,
            });
        }
        false
    }

    fn unknown(&self, _what: &str) {}

    fn loaded(&self, _path: &Path) -> Option<Arc<Image>> {
        None
    }

    fn probed(&self, _path: &Path) -> Option<Arc<Image>> {
        None
    }

    fn marks(&self) -> &File {
        &self.marks
    }

    /// Tools start cold here.
    fn for_server(&self) -> io::Result<Arc<dyn Observer>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn inherit(&self, _server: Arc<dyn Observer>) {}
}
