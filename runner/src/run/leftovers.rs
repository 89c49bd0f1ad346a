//! Removes the `%t` files that earlier runs of a test left, so that they decide no verdict.
//!
//! One `Output` folder serves thousands of tests, so it is listed once and not for each of them.
//! Another run may add files after that. Each run therefore marks the tests whose `%t` it uses, and
//! the folder is listed again for a test whose mark is newer than the list.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use bstr::ByteSlice;
use litrun_config::Stamp;

use super::Ready;
use crate::suite::test::{Kind, Test};

#[derive(Default)]
pub(super) struct Sweeper(Mutex<HashMap<PathBuf, Listing>>);

struct Listing {
    made: SystemTime,
    names: BTreeSet<OsString>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot clear {} of an earlier run: {cause}", path.display())]
pub(super) struct CannotClear {
    path: PathBuf,
    cause: io::Error,
}

/// A test's mark, which is not empty while a run is using its `%t`.
pub(super) struct InUse(fs::File);

impl Drop for InUse {
    fn drop(&mut self) {
        // If this fails, the next run only lists the folder once more.
        let _ = self.0.set_len(0);
    }
}

impl Sweeper {
    /// Call with the test's `%t` locked. A part of a test keeps what the other parts made.
    pub fn start(&self, test: &Test, ready: &mut Ready) -> Result<Option<InUse>, CannotClear> {
        let base = test.temp_base();
        let (Some(folder), Some(name)) = (base.parent(), base.file_name()) else {
            return Ok(None);
        };
        let mark = folder.join(OsString::from_iter([".".as_ref(), name, ".used".as_ref()]));
        let cannot = |path: &Path, cause| CannotClear {
            path: path.to_owned(),
            cause,
        };
        if test.kind == Kind::File {
            let entries = self.entries(folder, name, &mark);
            let mut entries = entries.map_err(|error| cannot(folder, error))?;
            entries.retain(|entry| !is_siblings(entry, name, &test.file()));
            if !entries.is_empty() && folder.is_symlink() {
                let note = format!("old files stay in {}, since it is a link", folder.display());
                ready.notes.push(note);
                entries.clear();
            }
            for path in entries.iter().map(|entry| folder.join(entry)) {
                remove_tree(&path).map_err(|error| cannot(&path, error))?;
            }
        }
        let uses_output = (ready.expansion.lines.iter()).any(|line| line.text.contains("Output"));
        let in_use = || {
            let file = fs::File::create(&mark)?;
            file.set_len(1).map(|()| InUse(file))
        };
        uses_output
            .then(in_use)
            .transpose()
            .map_err(|error| cannot(&mark, error))
    }

    /// The names in the folder that start as the test's `%t` does.
    fn entries(&self, folder: &Path, name: &OsStr, mark: &Path) -> io::Result<Vec<OsString>> {
        let mark = fs::symlink_metadata(mark).ok();
        let is_current = |listing: &Listing| {
            mark.as_ref().is_none_or(|mark| {
                mark.len() == 0
                    && mark
                        .modified()
                        .is_ok_and(|at| at + Stamp::CLOCK_TICK < listing.made)
            })
        };
        let mut listings = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !listings.get(folder).is_some_and(is_current) {
            let made = SystemTime::now();
            let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
            let names = names.collect::<io::Result<_>>()?;
            listings.insert(folder.to_owned(), Listing { made, names });
        }
        let start = OsString::from_iter([name, ".tmp".as_ref()]);
        let from_start = listings[folder].names.range(start.clone()..);
        let own = from_start.take_while(|entry| entry.as_bytes().starts_with(start.as_bytes()));
        Ok(own.cloned().collect())
    }
}

/// Whether the entry belongs to a test with a longer name, as `a.ll.tmp2.ll.tmp` is not `a.ll`'s.
fn is_siblings(entry: &OsStr, name: &OsStr, test_file: &Path) -> bool {
    let entry = entry.as_bytes();
    let ends = [".tmp", ".actual", ".script"]
        .iter()
        .flat_map(|it| entry.find_iter(it));
    ends.filter(|end| *end > name.len()).any(|end| {
        test_file
            .with_file_name(OsStr::from_bytes(&entry[..end]))
            .is_file()
    })
}

/// Removes a file, a link or a folder, and nothing that a link leads to.
pub(crate) fn remove_tree(path: &Path) -> io::Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            open_up(path)?;
            fs::remove_dir_all(path)
        }),
        _ => fs::remove_file(path),
    };
    match removed {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// Tests of error messages leave folders that cannot be read or written.
fn open_up(top: &Path) -> io::Result<()> {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            folders.extend(entry.file_type()?.is_dir().then(|| entry.path()));
        }
    }
    Ok(())
}
