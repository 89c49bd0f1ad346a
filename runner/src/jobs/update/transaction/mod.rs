//! The edits that one test needs, which are kept or undone together.

mod file;
mod journal;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use litrun_checks::ownership::FileEdit;

pub(super) use file::{WriteError, WriteProblem, is_saved_since};
pub(super) use journal::Journal;
use journal::JournalEntry;
pub(crate) use journal::recover;

/// Undone when it is dropped, unless it was committed.
pub(super) struct Transaction<'a> {
    journal: &'a Journal,
    changes: Vec<ChangedFile>,
}

struct ChangedFile {
    /// As the test names it.
    name: PathBuf,
    /// Without symbolic links.
    path: PathBuf,
    original: Vec<u8>,
    modified: Option<SystemTime>,
    edited: Vec<u8>,
    is_written: bool,
    record: JournalEntry,
}

impl<'a> Transaction<'a> {
    pub fn new(journal: &'a Journal) -> Self {
        Self {
            journal,
            changes: Vec::new(),
        }
    }

    pub fn write(&mut self, edit: FileEdit) -> Result<(), WriteError> {
        let name = edit.file.clone();
        self.try_write(edit).map_err(|refusal| refusal.about(&name))
    }

    fn try_write(&mut self, edit: FileEdit) -> Result<(), WriteProblem> {
        edit.ownership.check(&edit.old, &edit.new)?;
        let path = fs::canonicalize(&edit.file)?;
        let found = file::replaceable(&path)?;
        let known = self.changes.iter().position(|change| change.path == path);
        if known.is_none() {
            if self.journal.is_unconfirmed(&path, &edit.old) {
                return Err(WriteProblem::Unconfirmed);
            }
            self.changes.push(ChangedFile {
                record: self.journal.record(&path, &edit.old)?,
                name: edit.file,
                path,
                original: edit.old.clone(),
                modified: found.modified().ok(),
                edited: edit.old.clone(),
                is_written: false,
            });
        }
        let index = known.unwrap_or(self.changes.len() - 1);
        let change = &mut self.changes[index];
        if change.edited != edit.old {
            return Err(WriteProblem::Saved);
        }
        change.record.add_edit(&edit.new)?;
        file::replace(&change.path, &edit.old, &edit.new, None)?;
        (change.edited, change.is_written) = (edit.new, true);
        Ok(())
    }

    /// The files that it has written, without symbolic links.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let written = self.changes.iter().filter(|it| it.edited != it.original);
        written.map(|change| change.path.as_path())
    }

    /// What a file that it has written held before. The path has no symbolic link.
    pub fn original(&self, path: &Path) -> Option<&[u8]> {
        let change = self.changes.iter().find(|change| change.path == path)?;
        Some(&change.original)
    }

    /// Fails if someone has saved a file since it was written.
    pub fn check_intact(&self) -> Result<(), WriteError> {
        let is_saved = |it: &&ChangedFile| fs::read(&it.path).ok().as_ref() != Some(&it.edited);
        match self.changes.iter().find(is_saved) {
            Some(change) => Err(WriteProblem::Saved.about(&change.name)),
            None => Ok(()),
        }
    }

    /// Puts the originals back. Returns a sentence for each file that stays as it is now.
    pub fn undo(&mut self) -> Vec<String> {
        let mut problems = Vec::new();
        self.changes.retain_mut(|change| {
            if !std::mem::take(&mut change.is_written) {
                return true;
            }
            let ChangedFile {
                path,
                edited,
                original,
                ..
            } = &change;
            let Err(refusal) = file::replace(path, edited, original, change.modified) else {
                return true;
            };
            if matches!(refusal, WriteProblem::Saved) {
                change.record.retire();
            }
            problems.push(format!(
                "{}, so it was not restored; the original is {}",
                refusal.about(&change.name),
                change.record.original().display()
            ));
            false
        });
        problems
    }

    /// Writes again what was undone.
    pub fn redo(&mut self) -> Result<(), WriteError> {
        for change in self.changes.iter_mut().filter(|it| !it.is_written) {
            file::replace(&change.path, &change.original, &change.edited, None)
                .map_err(|refusal| refusal.about(&change.name))?;
            change.is_written = true;
        }
        Ok(())
    }

    /// Keeps the edits, and returns them as a diff.
    pub fn commit(mut self) -> String {
        let mut text = String::new();
        for change in self.changes.drain(..) {
            change.record.remove();
            let name = change.name.display().to_string();
            let diff = similar::TextDiff::configure()
                .timeout(Duration::from_secs(1))
                .diff_lines(&change.original, &change.edited);
            text += &diff.unified_diff().header(&name, &name).to_string();
        }
        text
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        self.undo();
        self.changes.iter().for_each(|it| it.record.remove());
    }
}
