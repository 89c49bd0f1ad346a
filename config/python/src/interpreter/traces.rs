//! What a script has done outside the interpreter, so that another Python can start afresh.
//!
//! Before the evaluator changes a path in any way, it records what is there. Undoing that record
//! leaves the files as the script found them, and where the record is not whole there is no undo.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::stdlib::subprocess::Started;
use super::{Res, Vm, unsupported};

/// How much the record of one config's changes may hold in memory.
const MAX_KEPT_BYTES: u64 = 64 << 20;
/// What a path costs toward that beside its contents, which also bounds the time.
const BYTES_PER_PATH: u64 = 4096;

/// The programs that a script has started, and the changes that it has made to files.
#[derive(Default)]
pub struct Traces {
    pub(super) programs: Vec<Started>,
    /// What a program did to files is unknown.
    pub(super) has_run_a_program: bool,
    /// Oldest first.
    changes: Vec<Change>,
    kept_bytes: u64,
    /// The first path whose change cannot be undone.
    beyond_undo: Option<PathBuf>,
}

enum Change {
    Was(PathBuf, Contents),
    Moved { from: PathBuf, to: PathBuf },
}

/// What is at a path.
#[derive(PartialEq)]
enum Contents {
    Nothing,
    File(Vec<u8>, Permissions, SystemTime),
    Link(PathBuf),
    Folder(Permissions),
    /// A device or a pipe, which holds nothing.
    Special,
}

/// A change to a file that cannot be taken back.
#[derive(Debug, thiserror::Error)]
#[error("{} cannot be put back as it was: {cause}", path.display())]
pub struct UndoError {
    path: PathBuf,
    cause: io::Error,
}

/// What a script had made of its files, when that was undone.
pub struct FirstRun {
    /// Each path as the script left it, and as the undo did.
    files: Vec<(PathBuf, Contents, Contents)>,
    /// One of its programs may have removed what these files were made from.
    pub has_run_a_program: bool,
}

impl Vm {
    /// Call this before writing to `path`, or bringing it and its parents into being.
    pub(super) fn before_writing(&mut self, path: &Path) -> Res<()> {
        // These lead to streams, such as the file that standard output goes to.
        if path.starts_with("/dev/fd") || path.parent() == Some(Path::new("/dev")) {
            return Ok(());
        }
        // Writing follows links.
        let path = crate::paths::real_path(path);
        let is_missing = |above: &&Path| above.symlink_metadata().is_err();
        let missing = Vec::from_iter(path.ancestors().skip(1).take_while(is_missing));
        for path in missing.into_iter().rev().chain([&*path]) {
            if !path.is_dir() {
                self.record(path)?;
            }
        }
        Ok(())
    }

    /// Call this before removing `path` and all below it.
    pub(super) fn before_removing_tree(&mut self, path: &Path) -> Res<()> {
        if path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            for entry in fs::read_dir(path).into_iter().flatten().flatten() {
                if self.traces.beyond_undo.is_none() {
                    self.nested(|vm| vm.before_removing_tree(&entry.path()))?;
                }
            }
        }
        self.record(path)
    }

    /// Call this before removing or replacing `path` itself.
    pub(super) fn record(&mut self, path: &Path) -> Res<()> {
        let facts = path.symlink_metadata().ok();
        if self.is_second_run && facts.as_ref().is_some_and(fs::Metadata::is_file) {
            return Err(unsupported(format!("changing {} twice", path.display())));
        }
        let traces = &mut self.traces;
        traces.kept_bytes += facts.map_or(0, |it| BYTES_PER_PATH + it.len());
        if traces.beyond_undo.is_none() {
            match (traces.kept_bytes <= MAX_KEPT_BYTES).then(|| Contents::at(path)) {
                Some(Ok(contents)) => traces.changes.push(Change::Was(path.into(), contents)),
                _ => traces.beyond_undo = Some(path.into()),
            }
        }
        Ok(())
    }

    /// Call this after `from` has become `to`, which [`Self::record`] was told of.
    pub(super) fn after_moving(&mut self, from: PathBuf, to: PathBuf) {
        self.traces.changes.push(Change::Moved { from, to });
    }

    /// Call this after making `path` under a name that nothing had.
    pub(super) fn after_creating(&mut self, path: PathBuf) {
        self.traces
            .changes
            .push(Change::Was(path, Contents::Nothing));
    }
}

impl Traces {
    /// Moves `later`'s traces here.
    pub fn append(&mut self, later: &mut Self) {
        let mut later = std::mem::take(later);
        self.programs.append(&mut later.programs);
        self.changes.append(&mut later.changes);
        self.has_run_a_program |= later.has_run_a_program;
        self.beyond_undo = self.beyond_undo.take().or(later.beyond_undo);
    }

    /// Takes note of another script's `later` changes, which undoing these must not take along.
    pub fn make_way_for(&mut self, later: &Self) {
        let theirs = later.paths();
        let shared = self
            .paths()
            .into_iter()
            .find(|it| theirs.contains(it) && !it.is_dir());
        let shared = shared.map(Path::to_owned);
        self.beyond_undo = self.beyond_undo.take().or(shared);
    }

    /// Ends the programs that may still run.
    pub fn end_programs(&mut self) {
        self.programs.drain(..).for_each(|program| program.kill());
    }

    /// Takes back the changes of a script that was stopped half way, as between emptying a file and
    /// writing it again. They stay if it has run a program, which may have removed the originals.
    pub fn undo_unfinished(&mut self) {
        if !self.has_run_a_program {
            // What cannot be undone stays on record, and keeps the script from running again.
            let _ = self.undo();
        }
    }

    /// Leaves the files as the script found them. A new folder stays if others have filled it.
    pub fn undo(&mut self) -> Result<FirstRun, UndoError> {
        let failed = |path: &Path, cause| UndoError {
            path: path.to_owned(),
            cause,
        };
        if let Some(path) = &self.beyond_undo {
            let why = "too much was changed, or another suite has changed it since";
            return Err(failed(path, io::Error::other(why)));
        }
        let read = |path: &Path| Contents::at(path).map_err(|cause| failed(path, cause));
        let paths = Vec::from_iter(self.paths().into_iter().map(Path::to_owned));
        let left: Vec<Contents> = paths.iter().map(|it| read(it)).collect::<Result<_, _>>()?;
        while let Some(change) = self.changes.pop() {
            match change {
                Change::Was(path, contents) => contents.put(&path).map_err(|it| failed(&path, it)),
                // A program may have taken it away.
                Change::Moved { to, .. } if to.symlink_metadata().is_err() => Ok(()),
                Change::Moved { from, to } => fs::rename(to, &from).map_err(|it| failed(&from, it)),
            }?;
        }
        let files = paths.into_iter().zip(left);
        let files = files.map(|(path, left)| read(&path).map(|undone| (path, left, undone)));
        Ok(FirstRun {
            files: files.collect::<Result<_, _>>()?,
            has_run_a_program: self.has_run_a_program,
        })
    }

    /// Each folder comes before what is in it.
    fn paths(&self) -> BTreeSet<&Path> {
        let paths = self.changes.iter().flat_map(|change| match change {
            Change::Was(path, _) => [path, path],
            Change::Moved { from, to } => [from, to],
        });
        paths.map(PathBuf::as_path).collect()
    }
}

impl FirstRun {
    /// Brings back each file that the script made, unless something has written it since the undo.
    pub fn restore(self) -> Result<(), UndoError> {
        for (path, left, undone) in self.files {
            let restore = || {
                if left == Contents::Nothing || left == undone || Contents::at(&path)? != undone {
                    return Ok(());
                }
                left.put(&path)
            };
            restore().map_err(|cause| UndoError { path, cause })?;
        }
        Ok(())
    }
}

impl Contents {
    fn at(path: &Path) -> io::Result<Self> {
        let Ok(facts) = path.symlink_metadata() else {
            return Ok(Self::Nothing);
        };
        Ok(if facts.is_symlink() {
            Self::Link(path.read_link()?)
        } else if facts.is_dir() {
            Self::Folder(facts.permissions())
        } else if !facts.is_file() {
            Self::Special
        } else if facts.len() > MAX_KEPT_BYTES {
            return Err(ErrorKind::FileTooLarge.into());
        } else {
            Self::File(fs::read(path)?, facts.permissions(), facts.modified()?)
        })
    }

    fn put(&self, path: &Path) -> io::Result<()> {
        let now = Self::at(path)?;
        match (self, &now) {
            _ if *self == now => return Ok(()),
            (Self::Special, _) | (Self::Folder(_), Self::Folder(_)) => return Ok(()),
            // Others may have a log open, so it must stay the same file.
            (Self::File(bytes, _, modified), Self::File(longer, ..))
                if longer.len() > bytes.len() && longer.starts_with(bytes) =>
            {
                let file = fs::File::options().write(true).open(path)?;
                file.set_len(bytes.len() as u64)?;
                return file.set_modified(*modified);
            }
            // What a program or another suite has put there is not ours to remove.
            (Self::Nothing, Self::Folder(_)) if path.read_dir()?.next().is_some() => return Ok(()),
            (_, Self::Folder(_)) => fs::remove_dir(path)?,
            (_, Self::Nothing) | (Self::File(..), _) => {}
            _ => fs::remove_file(path)?,
        }
        let folder = path.parent().unwrap_or(path);
        if *self != Self::Nothing {
            fs::create_dir_all(folder)?;
        }
        match self {
            Self::Nothing | Self::Special => Ok(()),
            Self::Link(target) => std::os::unix::fs::symlink(target, path),
            Self::Folder(mode) => {
                fs::create_dir(path).and_then(|()| fs::set_permissions(path, mode.clone()))
            }
            Self::File(bytes, mode, modified) => {
                let mut draft = tempfile::NamedTempFile::new_in(folder)?;
                draft.write_all(bytes)?;
                draft.as_file().set_permissions(mode.clone())?;
                draft.as_file().set_modified(*modified)?;
                draft.persist(path).map(drop).map_err(|failed| failed.error)
            }
        }
    }
}
