//! Keeps the original of each file whose edit is not yet confirmed, so that `kill -9` loses nothing.
//!
//! A run has a folder, with a `lock` that it holds while it lives and a record for each file:
//!
//! ```text
//! run-…/lock
//! run-…/1/original    the file as it was
//! run-…/1/edit-1      each version that the run wrote, saved before it was written
//! run-…/1/file        a symbolic link to the file, while the record is in force
//! ```

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::file;
use crate::support::quote;

const LOCK: &str = "lock";
const ORIGINAL: &str = "original";
const LINK: &str = "file";
const EDIT: &str = "edit-";

pub(in crate::jobs::update) struct Journal {
    root: PathBuf,
    /// Made when it is first needed.
    open: Mutex<Option<Open>>,
}

struct Open {
    folder: PathBuf,
    records: usize,
    _lock: File,
}

impl Journal {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            open: Mutex::default(),
        }
    }

    pub(super) fn record(&self, file: &Path, original: &[u8]) -> io::Result<JournalEntry> {
        let record = JournalEntry(self.next_folder()?);
        fs::create_dir(&record.0)?;
        let mut copy = File::create(record.original())?;
        copy.write_all(original)?;
        copy.sync_all()?;
        std::os::unix::fs::symlink(file, record.0.join(LINK))?;
        Ok(record)
    }

    /// Whether another process wrote these contents, and may yet take them back. An edit on top of
    /// them would keep it from restoring the original.
    pub(super) fn is_unconfirmed(&self, file: &Path, contents: &[u8]) -> bool {
        let own = own_prefix();
        let is_own = |run: &Path| {
            run.file_name()
                .is_some_and(|it| it.as_bytes().starts_with(own.as_bytes()))
        };
        let others = folders_in(&self.root)
            .into_iter()
            .filter(|run| !is_own(run));
        (others.flat_map(|run| folders_in(&run)).map(JournalEntry))
            .filter(|record| record.file().is_some_and(|it| it == file))
            .any(|record| record.edits().any(|edit| edit == contents))
    }

    fn next_folder(&self) -> io::Result<PathBuf> {
        let mut slot = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let open = match &mut *slot {
            Some(open) => open,
            None => {
                fs::create_dir_all(&self.root)?;
                let folder = tempfile::TempDir::with_prefix_in(own_prefix(), &self.root)?.keep();
                let lock = File::create(folder.join(LOCK))?;
                lock.lock()?;
                slot.insert(Open {
                    folder,
                    records: 0,
                    _lock: lock,
                })
            }
        };
        open.records += 1;
        Ok(open.folder.join(open.records.to_string()))
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if let Ok(Some(open)) = self.open.get_mut() {
            remove_if_empty(&open.folder);
        }
    }
}

/// What the journal holds for one file.
pub(super) struct JournalEntry(PathBuf);

impl JournalEntry {
    pub fn original(&self) -> PathBuf {
        self.0.join(ORIGINAL)
    }

    pub fn add_edit(&self, contents: &[u8]) -> io::Result<()> {
        let name = format!("{EDIT}{}", self.edits().count() + 1);
        fs::write(self.0.join(name), contents)
    }

    /// `None` once the record is retired.
    fn file(&self) -> Option<PathBuf> {
        fs::read_link(self.0.join(LINK)).ok()
    }

    fn edits(&self) -> impl Iterator<Item = Vec<u8>> {
        (1..).map_while(|number| fs::read(self.0.join(format!("{EDIT}{number}"))).ok())
    }

    /// Leaves the original for the user, and for no later run to restore.
    pub fn retire(&self) {
        _ = fs::remove_file(self.0.join(LINK));
    }

    pub fn remove(&self) {
        self.retire();
        _ = fs::remove_dir_all(&self.0);
    }

    /// Deals with a record whose run has died, and says what the user must know.
    fn recover(&self, may_restore: bool) -> Option<String> {
        let path = self.file()?;
        let original = fs::read(self.original()).ok()?;
        let current = fs::read(&path).ok();
        if current.as_ref() == Some(&original) || !path.parent().is_some_and(Path::exists) {
            self.remove();
            return None;
        }
        let copy = self.original().display().to_string();
        let killed = format!("an update of {} was killed", path.display());
        let Some(edit) = self.edits().find(|edit| Some(edit) == current.as_ref()) else {
            self.retire();
            return Some(format!(
                "{killed}, and the file has changed since; the original is {copy}"
            ));
        };
        if may_restore && file::replace(&path, &edit, &original, None).is_ok() {
            self.remove();
            return Some(format!("{killed}; the original is restored"));
        }
        Some(format!(
            "{killed} before the new contents were confirmed. The next update restores the \
             original, as does `{}`. To keep the new contents, delete {}",
            quote::command(&["cp", &copy, &path.to_string_lossy()]),
            self.0.display()
        ))
    }
}

/// Finds the edits that a killed run left unconfirmed, and returns a warning for each.
pub(crate) fn recover(root: &Path, may_restore: bool) -> Vec<String> {
    let mut warnings = Vec::new();
    // A file can be in two journals of one process, and the later edit must be undone first.
    let mut runs = folders_in(root);
    let opened = |run: &PathBuf| fs::metadata(run.join(LOCK)).and_then(|it| it.modified());
    runs.sort_by_cached_key(|run| std::cmp::Reverse(opened(run).ok()));
    for run in runs {
        let lock = File::options().write(true).open(run.join(LOCK));
        let Some(_held) = lock.ok().filter(|lock| lock.try_lock().is_ok()) else {
            continue;
        };
        let records = folders_in(&run);
        // A run that has no record yet may be about to take its lock.
        if !records.is_empty() {
            let recover = |folder| JournalEntry(folder).recover(may_restore);
            warnings.extend(records.into_iter().filter_map(recover));
            remove_if_empty(&run);
        }
    }
    warnings
}

fn own_prefix() -> String {
    format!("run-{}-", std::process::id())
}

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.map(|entry| entry.path()).collect();
    folders.retain(|path| path.is_dir());
    folders.sort();
    folders
}

fn remove_if_empty(run: &Path) {
    if folders_in(run).is_empty() {
        _ = fs::remove_dir_all(run);
    }
}
