//! Tells a change that the tests made from one that their user made.
//!
//! The system does not say who wrote a file. A change while no test runs is the user's. One during
//! a run is judged by what the RUN lines write, and else by what the file was before.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use litrun_config::Stamp;
use walkdir::WalkDir;

use super::dependencies::{Dependencies, RunFiles};

/// A larger file is not compared with what it was.
const MAX_COMPARED: u64 = 4 << 20;

/// What a change calls for.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Reaction {
    Nothing,
    /// Nothing, but the user should know, since the change may have been theirs.
    Doubt,
    /// A look for new tests once the run has ended.
    Later,
    Now,
}

#[derive(Default)]
pub(super) struct OwnWrites {
    /// Of the latest run.
    footprint: RunFiles,
    /// Its test files and unclear inputs, with a digest of each as it was at the start.
    before: HashMap<PathBuf, Option<u64>>,
    /// `None` while it goes on.
    ended: Option<SystemTime>,
    /// What has appeared during a run, or has changed in each run, and not in between.
    made_by_tests: HashSet<PathBuf>,
    /// The unclear inputs that changed during this run, and during the one before.
    suspects: [HashSet<PathBuf>; 2],
}

impl OwnWrites {
    pub fn start_run(&mut self, footprint: RunFiles) {
        let tops = footprint.unclear.iter().chain(&footprint.test_files);
        let entries = tops.flat_map(WalkDir::new).flatten();
        let paths = entries.map(walkdir::DirEntry::into_path);
        self.before = paths.map(|path| (path.clone(), digest(&path))).collect();
        self.suspects = [HashSet::new(), std::mem::take(&mut self.suspects[0])];
        (self.footprint, self.ended) = (footprint, None);
    }

    pub fn end_run(&mut self) {
        // No report comes for what is written into a new folder before that is followed.
        let entries = (self.footprint.unclear.iter())
            .flat_map(WalkDir::new)
            .flatten();
        let paths = entries.map(walkdir::DirEntry::into_path);
        (self.made_by_tests).extend(paths.filter(|path| !self.before.contains_key(path)));
        self.ended = Some(SystemTime::now());
    }

    /// Whether a change is the tests' own, whatever the file comes to hold.
    pub fn is_own(&mut self, path: &Path) -> bool {
        if !self.was_during_run(path) {
            // It may have been the user's all along, but need not change twice more to show that it is not.
            self.suspects[0].extend(self.made_by_tests.take(path));
            return false;
        }
        let is_in = |paths: &HashSet<PathBuf>| path.ancestors().any(|each| paths.contains(each));
        let is_unclear =
            is_in(&self.footprint.unclear) && !self.footprint.test_files.contains(path);
        if is_unclear && !self.before.contains_key(path) {
            self.made_by_tests.insert(path.to_owned());
        }
        is_in(&self.footprint.writes) || (is_unclear && self.made_by_tests.contains(path))
    }

    /// Judges any other change, once the file is whole.
    pub fn effect_of(&mut self, path: &Path, dependencies: &Dependencies) -> Reaction {
        if !self.was_during_run(path) {
            return Reaction::Now;
        }
        if let Some(before) = self.before.get(path) {
            if before.is_some() && *before == digest(path) {
                return Reaction::Nothing;
            }
            if !self.footprint.test_files.contains(path) {
                self.suspects[0].insert(path.to_owned());
                if self.suspects[1].contains(path) {
                    self.made_by_tests.insert(path.to_owned());
                    return Reaction::Doubt;
                }
            }
        }
        // A test that another one writes must not stop its writer, again and again.
        if !dependencies.is_needed(path) && !dependencies.is_config(path) {
            self.made_by_tests.insert(path.to_owned());
        }
        match self.made_by_tests.contains(path) {
            true => Reaction::Later,
            false => Reaction::Now,
        }
    }

    /// A report may come late, so this goes by the file's own time, or its folder's if it is gone.
    fn was_during_run(&self, path: &Path) -> bool {
        let Some(ended) = self.ended else {
            return !self.footprint.needs.is_empty();
        };
        let stamp = path.ancestors().find_map(Stamp::of);
        stamp.is_some_and(|stamp| stamp.changed <= ended)
    }
}

fn digest(path: &Path) -> Option<u64> {
    let found = path.metadata().ok()?;
    let mut hasher = DefaultHasher::new();
    if found.is_file() && found.len() <= MAX_COMPARED {
        hasher.write(&std::fs::read(path).ok()?);
    } else if !found.is_dir() {
        return None;
    }
    Some(hasher.finish())
}
