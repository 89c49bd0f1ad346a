//! A private copy of the file system, which fills as a test uses it.
//!
//! A test may read any file by a path from `%S`, and nothing in its text need name that file. The tracer
//! holds each system call until the mirror has copied what the call names. So the test sees all its
//! sources, pays only for those that it uses, and can change none of the real ones.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use litrun_config::Suite;
use litrun_process::trace::Access;

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// What stands in the mirror for a real file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StandIn {
    /// An empty file, which is enough for a listing of its folder.
    Name,
    /// A link to the real program, which is about to run. A fresh copy could be refused as busy, while
    /// another worker's child holds the descriptor that wrote it.
    Program,
    Copy,
    /// Nothing is left to do: there is no real file, or the test has made its own.
    Settled,
}

/// Enough of a path's state to tell that a command changed it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FileState {
    Absent,
    Folder,
    File(u64, Option<SystemTime>, u32),
}

impl FileState {
    pub fn of(path: &Path) -> Self {
        match fs::metadata(path).or_else(|_| fs::symlink_metadata(path)) {
            Ok(found) if found.is_dir() => Self::Folder,
            Ok(found) => Self::File(found.len(), found.modified().ok(), found.mode()),
            Err(_) => Self::Absent,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot copy {}: {cause}", file.display())]
pub(super) struct CannotCopy {
    file: PathBuf,
    cause: io::Error,
}

pub(super) struct Mirror {
    /// Stands for `/`. It has no links in it.
    root: PathBuf,
    exec_root: PathBuf,
    exec_root_is_scratch: bool,
    /// Whether the files that earlier runs left are copied too.
    has_leftovers: bool,
    stand_ins: HashMap<PathBuf, StandIn>,
    /// The real folders whose entries were read.
    listed: BTreeSet<PathBuf>,
    /// The real paths of the leftovers that were copied.
    pub leftovers: Vec<PathBuf>,
    /// The first one.
    pub error: Option<CannotCopy>,
}

/// Where a real path is in the mirror at `root`.
pub(super) fn inside(root: &Path, real: &Path) -> PathBuf {
    root.join(real.strip_prefix("/").unwrap_or(real))
}

impl Mirror {
    pub fn new(root: PathBuf, suite: &Suite, has_leftovers: bool) -> Self {
        Self {
            root,
            exec_root: (suite.exec_root.canonicalize()).unwrap_or_else(|_| suite.exec_root.clone()),
            exec_root_is_scratch: suite.exec_root_is_scratch,
            has_leftovers,
            stand_ins: HashMap::new(),
            listed: BTreeSet::new(),
            leftovers: Vec::new(),
            error: None,
        }
    }

    /// The real path that a path in the mirror stands for.
    pub fn real(&self, path: &Path) -> Option<PathBuf> {
        Some(Path::new("/").join(path.strip_prefix(&self.root).ok()?))
    }

    /// Copies all that an access needs, and gives its path without links or `..`.
    pub fn reach(&mut self, path: &Path, access: Access) -> PathBuf {
        let mut parts = Vec::from_iter(path.iter().rev().map(OsString::from));
        let (mut at, mut links) = (PathBuf::new(), 0);
        while let Some(part) = parts.pop() {
            if part == ".." {
                at.pop();
                continue;
            } else if part == "." {
                continue;
            }
            at.push(part);
            self.fetch(
                &at,
                if parts.is_empty() {
                    access
                } else {
                    Access::Look
                },
            );
            if links < MAX_LINKS
                && self.stand_ins.get(&at) != Some(&StandIn::Program)
                && let Ok(target) = fs::read_link(&at)
            {
                links += 1;
                at.pop();
                parts.extend(target.iter().rev().map(OsString::from));
            }
        }
        self.fetch_entries(&at, access);
        at
    }

    /// A listing needs a folder's names. A folder that is moved must take everything with it.
    fn fetch_entries(&mut self, folder: &Path, access: Access) {
        let depth = match access {
            Access::List => 1,
            Access::Move => usize::MAX,
            _ => return,
        };
        let Some(real) = self.real(folder) else {
            return;
        };
        if access == Access::List && real.is_dir() && !self.is_leftover(&real) {
            self.listed.insert(real.clone());
        }
        for entry in walkdir::WalkDir::new(real)
            .min_depth(1)
            .max_depth(depth)
            .into_iter()
            .flatten()
        {
            self.fetch(&inside(&self.root, entry.path()), access);
        }
    }

    /// The real folders that were listed, and the files in them that were copied. A program that
    /// walks those may have seen them change.
    pub fn walked(&self) -> BTreeSet<PathBuf> {
        let copies = (self.stand_ins.iter()).filter(|(_, it)| **it == StandIn::Copy);
        let files = (copies.filter_map(|(path, _)| self.real(path)))
            .filter(|real| real.parent().is_some_and(|it| self.listed.contains(it)));
        files.chain(self.listed.iter().cloned()).collect()
    }

    /// Copies beforehand what another mirror gave as [`Self::walked`].
    pub fn fill(&mut self, walked: &BTreeSet<PathBuf>) {
        for real in walked {
            let access = if real.is_dir() {
                Access::List
            } else {
                Access::Look
            };
            self.reach(&inside(&self.root, real), access);
        }
    }

    fn is_leftover(&self, real: &Path) -> bool {
        let in_run = real.strip_prefix(&self.exec_root);
        in_run.is_ok_and(|it| self.exec_root_is_scratch || it.iter().any(|name| name == "Output"))
    }

    /// Puts the right stand-in at `path`, whose folder is in place.
    fn fetch(&mut self, path: &Path, access: Access) {
        let Some(real) = self.real(path) else { return };
        let now = self.stand_ins.get(path).copied();
        let is_hidden = || !self.has_leftovers && self.is_leftover(&real);
        let wanted = match (now, access) {
            (None, _) if is_hidden() || path.symlink_metadata().is_ok() => StandIn::Settled,
            (None, Access::List) => StandIn::Name,
            (Some(StandIn::Settled), _) | (_, Access::List) => return,
            (Some(StandIn::Copy), Access::Run) if FileState::of(path) != FileState::of(&real) => {
                return;
            }
            (_, Access::Run) => StandIn::Program,
            _ => StandIn::Copy,
        };
        if now == Some(wanted) {
            return;
        }
        let made = match wanted {
            StandIn::Settled => wanted,
            _ => self.make(path, &real, wanted).unwrap_or_else(|cause| {
                // The test would meet the same in place.
                use ErrorKind::{InvalidFilename, NotADirectory, NotFound, PermissionDenied};
                if !matches!(
                    cause.kind(),
                    NotFound | NotADirectory | PermissionDenied | InvalidFilename
                ) {
                    self.error.get_or_insert(CannotCopy { file: real, cause });
                }
                StandIn::Settled
            }),
        };
        self.stand_ins.insert(path.to_owned(), made);
    }

    fn make(&mut self, path: &Path, real: &Path, wanted: StandIn) -> io::Result<StandIn> {
        let found = fs::symlink_metadata(real)?;
        // The test may have put a link in a folder's place, and no tracer holds our own writes.
        let folder = path.parent().unwrap_or(path);
        if folder.canonicalize()? != folder {
            return Ok(StandIn::Settled);
        }
        if wanted != StandIn::Name && self.is_leftover(real) {
            self.leftovers.push(real.to_owned());
        }
        if found.is_dir() {
            fs::create_dir(path)?;
        } else if found.is_symlink() {
            let target = fs::read_link(real)?;
            let target = if target.is_absolute() {
                inside(&self.root, &target)
            } else {
                target
            };
            symlink(target, path)?;
        } else if found.is_file() {
            // Another command of the pipeline may be opening the path, so it is replaced in one step.
            let new = self.root.join(".litrun-new");
            let _ = fs::remove_file(&new);
            match wanted {
                StandIn::Program => symlink(real, &new)?,
                StandIn::Copy => {
                    fs::copy(real, &new)?;
                    File::open(&new)?.set_modified(found.modified()?)?;
                }
                _ => drop(File::create(&new)?),
            }
            return fs::rename(new, path).map(|()| wanted);
        }
        Ok(StandIn::Settled)
    }
}
