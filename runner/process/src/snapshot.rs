//! The state of some files at one moment, to tell later whether a command would still find the same.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use litrun_config::Stamp;

/// A relative path is looked up from the folder of the command that is asked about.
#[derive(Debug, Clone, Default)]
pub struct Snapshot(BTreeMap<PathBuf, FileState>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum FileState {
    Missing,
    /// What it holds does not count.
    Folder,
    File(Stamp),
}

impl FileState {
    fn of(path: &Path) -> Self {
        match path.metadata() {
            Err(_) => Self::Missing,
            Ok(metadata) if metadata.is_dir() => Self::Folder,
            Ok(metadata) => Self::File(Stamp::of_metadata(&metadata)),
        }
    }
}

impl Snapshot {
    /// Notes what is at `path` now. Where a folder on the way is missing, that stands for all in it.
    pub fn add(&mut self, mut path: &Path, working_dir: &Path) {
        let state = FileState::of(&working_dir.join(path));
        if state == FileState::Missing {
            let is_missing =
                |it: &&Path| !it.as_os_str().is_empty() && !working_dir.join(it).exists();
            path = path
                .ancestors()
                .take_while(is_missing)
                .last()
                .unwrap_or(path);
        }
        self.0.entry(path.into()).or_insert(state);
    }

    pub fn include(&mut self, other: &Self) {
        for (path, state) in &other.0 {
            self.0.entry(path.clone()).or_insert(*state);
        }
    }

    /// Whether no file had changed since `time`.
    pub fn is_older_than(&self, time: SystemTime) -> bool {
        let is_newer =
            |it: &FileState| matches!(it, FileState::File(stamp) if stamp.changed >= time);
        !self.0.values().any(is_newer)
    }

    pub fn still_holds(&self, working_dir: &Path) -> bool {
        let mut files = self.0.iter();
        files.all(|(path, state)| FileState::of(&working_dir.join(path)) == *state)
    }
}

/// The time by the coarse clock that stamps files. A file that changes later has a stamp of at least
/// this time.
pub fn file_time_now() -> SystemTime {
    #[cfg(target_os = "linux")]
    {
        let time = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
        SystemTime::UNIX_EPOCH + time.try_into().unwrap_or_default()
    }
    #[cfg(not(target_os = "linux"))]
    {
        SystemTime::now() - Stamp::CLOCK_TICK
    }
}
