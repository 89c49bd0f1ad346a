//! The files that a command reads or writes.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

/// A set of files, which may be only partly known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Files {
    /// In full. A folder stands for everything in it.
    pub named: Vec<PathBuf>,
    /// There are no others.
    pub is_complete: bool,
}

impl Files {
    pub(super) const NONE: Self = Self {
        named: Vec::new(),
        is_complete: true,
    };

    /// Whether the set is known to be empty.
    pub fn is_none(&self) -> bool {
        self.is_complete && self.named.is_empty()
    }

    /// Whether the set may hold `path`, or something in it.
    pub fn may_include(&self, path: &Path) -> bool {
        let overlaps = |own: &PathBuf| own.starts_with(path) || path.starts_with(own);
        !self.is_complete || self.named.iter().any(overlaps)
    }

    pub(super) fn may_overlap(&self, other: &Self) -> bool {
        !self.is_none() && (!other.is_complete || self.may_include_one_of(other))
    }

    /// Whether the set may hold one of the files that `other` names.
    pub(super) fn may_include_one_of(&self, other: &Self) -> bool {
        other.named.iter().any(|path| self.may_include(path))
    }

    /// Adds the file that `name` means to a command that runs in `folder`.
    pub(super) fn add(&mut self, folder: &Path, name: &str) {
        let path = resolve(folder, name);
        if depends_on_process(path.as_ref()) {
            self.is_complete = false;
        } else if path != Path::new("/dev/null") {
            self.named.push(path);
        }
    }
}

/// Joins the two, and takes out each `.` and `..` without regard to links.
pub(super) fn resolve(folder: &Path, name: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for part in folder.join(name).components() {
        if part != Component::ParentDir || !path.pop() {
            path.push(part);
        }
    }
    path
}

/// Whether a path such as `/dev/stdin` means something else to the runner than to a command.
pub fn depends_on_process(path: &OsStr) -> bool {
    let path = Path::new(path);
    (path.starts_with("/dev") && path != Path::new("/dev/null") && !path.starts_with("/dev/shm"))
        || path.starts_with("/proc")
}
