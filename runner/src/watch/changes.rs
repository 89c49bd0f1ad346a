//! Waits for files to change, and then for whoever is writing them to finish.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use super::dependencies::Dependencies;
use crate::process;

/// An editor's save is several events close together.
const QUIET: Duration = Duration::from_millis(30);

/// How long a file that is still open, or a tool that is missing, may stay silent before we go on.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Changes {
    watcher: RecommendedWatcher,
    events: Receiver<Event>,
    /// Each folder that is followed, and whether its subfolders are.
    followed: HashMap<PathBuf, bool>,
}

impl Changes {
    pub fn new() -> Result<Self> {
        let (sender, events) = mpsc::channel();
        let forward = move |event: notify::Result<Event>| {
            // Tests open files all the time.
            let is_reading = |event: &Event| event.kind.is_access() && !is_end_of_writing(event);
            if let Some(event) = event.ok().filter(|event| !is_reading(event)) {
                let _ = sender.send(event);
            }
        };
        Ok(Self {
            watcher: notify::recommended_watcher(forward).context("cannot watch for changes")?,
            events,
            followed: HashMap::new(),
        })
    }

    /// Follows a folder with all that is in it, or a file through its folder, which survives a save by rename.
    pub fn follow(&mut self, path: &Path) -> Result<()> {
        let deep = path.is_dir();
        let folder = if deep {
            path
        } else {
            path.parent().unwrap_or(path)
        };
        // One folder under two names would be reported under only one of them.
        let Ok(folder) = folder.canonicalize() else {
            return Ok(());
        };
        let covers = |each: &Path| {
            self.followed
                .get(each)
                .is_some_and(|is_deep| *is_deep || (!deep && each == folder))
        };
        if !folder.ancestors().any(covers) {
            let mode = if deep {
                RecursiveMode::Recursive
            } else {
                RecursiveMode::NonRecursive
            };
            self.watcher
                .watch(&folder, mode)
                .with_context(|| format!("cannot watch {}", folder.display()))?;
            self.followed.insert(folder, deep);
        }
        Ok(())
    }

    /// The paths that changed, once they are whole. `None` on Ctrl-C.
    pub fn wait(&self, dependencies: &Dependencies) -> Option<BTreeSet<PathBuf>> {
        let mut changed = BTreeSet::new();
        let mut being_written = HashSet::new();
        let mut last_event = Instant::now();
        while process::interrupted().is_none() {
            if let Ok(event) = self.events.recv_timeout(QUIET) {
                // Events were lost, so anything may have changed.
                if event.need_rescan() {
                    changed.insert(PathBuf::from("litrun.toml"));
                }
                for path in event
                    .paths
                    .iter()
                    .filter(|path| dependencies.concerns(path))
                {
                    match event.kind {
                        EventKind::Modify(ModifyKind::Data(_)) => {
                            being_written.insert(path.clone())
                        }
                        EventKind::Create(_) if is_empty_file(path) => {
                            being_written.insert(path.clone())
                        }
                        EventKind::Modify(ModifyKind::Metadata(_)) | EventKind::Create(_) => false,
                        _ => being_written.remove(path),
                    };
                    changed.insert(path.clone());
                    last_event = Instant::now();
                }
            }
            let is_unusable =
                |path: &PathBuf| dependencies.is_tool(path) && which::which(path).is_err();
            let is_whole = || being_written.is_empty() && !changed.iter().any(is_unusable);
            if !changed.is_empty()
                && last_event.elapsed() >= QUIET
                && (is_whole() || last_event.elapsed() >= PATIENCE)
            {
                return Some(changed);
            }
        }
        None
    }
}

fn is_end_of_writing(event: &Event) -> bool {
    event.kind == EventKind::Access(AccessKind::Close(AccessMode::Write))
}

fn is_empty_file(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|found| found.is_file() && found.len() == 0)
}
