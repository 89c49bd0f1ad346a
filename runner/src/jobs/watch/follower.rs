//! Has the system report changes to some paths, whatever happens to the folders that they are in.
//!
//! The system follows a folder, not its name, and says nothing once that is deleted or moved. So
//! every folder above a path is followed too, and all is set up afresh when one of them changes.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;

use anyhow::{Context, Result};
use notify::event::{AccessKind, AccessMode};
use notify::{ErrorKind, Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use super::changes::Signal;

pub(super) struct Follower {
    signals: Sender<Signal>,
    watcher: RecommendedWatcher,
    /// Files, and folders with all that is in them. They need not exist.
    wanted: BTreeSet<PathBuf>,
    /// The folders that are followed with their subfolders, and without.
    trees: HashSet<PathBuf>,
    folders: HashSet<PathBuf>,
}

impl Follower {
    pub fn new(signals: Sender<Signal>) -> Result<Self> {
        let sender = signals.clone();
        let forward = move |event: notify::Result<Event>| {
            // Tests open files all the time.
            let is_reading = |event: &Event| event.kind.is_access() && !is_end_of_writing(event);
            if let Some(event) = event.ok().filter(|event| !is_reading(event)) {
                let _ = sender.send(Signal::File(event));
            }
        };
        Ok(Self {
            watcher: notify::recommended_watcher(forward).context("cannot watch for changes")?,
            signals,
            wanted: BTreeSet::new(),
            trees: HashSet::new(),
            folders: HashSet::new(),
        })
    }

    /// `paths` must be [real names](real_names).
    pub fn follow(&mut self, paths: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        for path in paths {
            if self.wanted.insert(path.clone()) {
                self.watch(&path)?;
            }
        }
        Ok(())
    }

    /// Follows the folders that now have the wanted names. The old ones are let go only after that.
    pub fn renew(&mut self) -> Result<()> {
        let mut fresh = Self::new(self.signals.clone())?;
        fresh.follow(self.wanted.iter().flat_map(|path| real_names(path)))?;
        *self = fresh;
        Ok(())
    }

    /// Goes from the top down, so that a folder which appears meanwhile is found or else reported.
    fn watch(&mut self, path: &Path) -> Result<()> {
        for folder in Vec::from_iter(path.ancestors()).into_iter().rev() {
            let is_tree = folder == path;
            if self.trees.contains(folder) {
                break;
            } else if !is_tree && self.folders.contains(folder) {
                continue;
            } else if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                break;
            }
            let (mode, followed) = match is_tree {
                true => (RecursiveMode::Recursive, &mut self.trees),
                false => (RecursiveMode::NonRecursive, &mut self.folders),
            };
            followed.insert(folder.to_owned());
            // A folder may have gone by now, or may not be ours to read.
            if let Err(error) = self.watcher.watch(folder, mode)
                && matches!(error.kind, ErrorKind::MaxFilesWatch)
            {
                return Err(error).with_context(|| format!("cannot watch {}", folder.display()));
            }
        }
        Ok(())
    }
}

pub(super) fn is_end_of_writing(event: &Event) -> bool {
    event.kind == EventKind::Access(AccessKind::Close(AccessMode::Write))
}

/// The names under which a change to an absolute path is reported: each link on the way to it, in
/// its real folder, and last the path that it comes to. Any part of it may be missing.
pub(super) fn real_names(path: &Path) -> Vec<PathBuf> {
    /// As many as the system follows.
    const MAX_LINKS: usize = 40;
    if path.canonicalize().is_ok_and(|real| real == path) {
        return vec![path.to_owned()];
    }
    let (mut names, mut real) = (Vec::new(), PathBuf::new());
    let mut left = Vec::from_iter(path.iter().rev().map(PathBuf::from));
    while let Some(part) = left.pop() {
        if part == Path::new("..") {
            real.pop();
        } else if part != Path::new(".") {
            real.push(part);
        }
        if let Some(target) = real.read_link().ok().filter(|_| names.len() < MAX_LINKS) {
            names.push(real.clone());
            real.pop();
            left.extend(target.iter().rev().map(PathBuf::from));
        }
    }
    names.push(real);
    names
}
