//! Follows a run under the tracer. It has the mirror copy what each command needs, and notes what each
//! RUN line changes outside `%t`.

use std::collections::BTreeMap;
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
}

pub(super) struct Onlooker {
    /// The position of the line that is running. Traced threads set it, and so may take no lock of ours.
    line: AtomicUsize,
    /// The test's own files start so.
    own: PathBuf,
    /// The test's `TMPDIR`.
    temp_dir: PathBuf,
    notes: Mutex<Notes>,
    marks: File,
}

struct Notes {
    mirror: Mirror,
    /// The line that `touched` is about.
    line: usize,
    /// Each path as it was when the line first named it.
    touched: BTreeMap<PathBuf, FileState>,
    strays: Vec<StrayFile>,
}

impl Notes {
    /// The tracer does not say whether a call succeeded, or wrote what it opened. The files do.
    fn end_line(&mut self) {
        for (path, before) in std::mem::take(&mut self.touched) {
            if FileState::of(&path) != before {
                self.strays.push(StrayFile {
                    index: self.line,
                    path: self.mirror.real(&path).unwrap_or(path),
                });
            }
        }
    }
}

impl Onlooker {
    /// `temp_base` is `%t` without its `.tmp`.
    pub fn new(mut mirror: Mirror, temp_base: &Path, temp_dir: &Path) -> io::Result<Self> {
        Ok(Self {
            line: AtomicUsize::new(0),
            own: mirror.reach(temp_base, Access::Look),
            temp_dir: mirror.reach(temp_dir, Access::Look),
            marks: trace::memory_file()?,
            notes: Mutex::new(Notes {
                mirror,
                line: 0,
                touched: BTreeMap::new(),
                strays: Vec::new(),
            }),
        })
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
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

    fn may_write(&self, path: &Path, is_mirrored: bool) -> bool {
        let starts = |start: &Path| {
            (path.as_os_str().as_encoded_bytes()).starts_with(start.as_os_str().as_encoded_bytes())
        };
        match is_mirrored {
            // Python does without its cache where it cannot write one.
            true => starts(&self.own) || path.iter().any(|name| name == "__pycache__"),
            false => {
                path.starts_with(&self.temp_dir)
                    || path.starts_with("/dev")
                    || path.iter().any(|name| name == "__pycache__")
                    || starts(&std::env::temp_dir().join("litrun-"))
            }
        }
    }
}

impl Observer for Onlooker {
    fn access(&self, path: &Path, access: Access) {
        let mut notes = self.notes();
        if notes.line != self.line() {
            notes.end_line();
            notes.line = self.line();
        }
        // Others may be changing the files outside the mirror, so only a likely write counts there.
        let may_make = || match access {
            Access::Create | Access::Overwrite => true,
            // `touch` and `>>` look like reads.
            Access::Read => !path.exists(),
            _ => false,
        };
        if notes.mirror.real(path).is_none() && !may_make() {
            return;
        }
        let path = notes.mirror.reach(path, access);
        if !self.may_write(&path, notes.mirror.real(&path).is_some()) {
            (notes.touched.entry(path)).or_insert_with_key(|path| FileState::of(path));
        }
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
