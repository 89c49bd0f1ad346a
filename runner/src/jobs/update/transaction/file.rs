//! Replaces the contents of a user's file, and nothing else about it.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use litrun_checks::ownership::Trespass;
use rustix::fs::{Access, XattrFlags};

use crate::support::atomic;

/// A file was left as it is.
#[derive(Debug, thiserror::Error)]
#[error("{}{cause}", file.display())]
pub(in crate::jobs::update) struct WriteError {
    file: PathBuf,
    cause: WriteProblem,
}

/// Why, in words that follow the file's name.
#[derive(Debug, thiserror::Error)]
pub(in crate::jobs::update) enum WriteProblem {
    #[error(": {0}")]
    Trespass(#[from] Trespass),
    #[error(": {0}")]
    Conflict(#[from] litrun_checks::conflicts::Unresolved),
    #[error(" was saved by someone else meanwhile")]
    Saved,
    #[error(" holds an edit that another run of litrun has not yet confirmed")]
    Unconfirmed,
    #[error(" is read-only")]
    ReadOnly,
    #[error(" is hard-linked, and its other names would keep the old contents")]
    HardLinked,
    #[error(" is not a regular file")]
    Special,
    #[error(" would lose its owner or group; update it as its owner")]
    Owner,
    #[error(" cannot be written: {0}")]
    Io(#[from] io::Error),
}

impl WriteProblem {
    pub fn about(self, file: &Path) -> WriteError {
        WriteError {
            file: file.to_owned(),
            cause: self,
        }
    }
}

/// The file's metadata, if it may be replaced. Root may write any file, so the mode counts too.
pub(super) fn replaceable(path: &Path) -> Result<Metadata, WriteProblem> {
    let found = fs::metadata(path)?;
    if !found.is_file() {
        Err(WriteProblem::Special)
    } else if found.permissions().readonly() || rustix::fs::access(path, Access::WRITE_OK).is_err()
    {
        Err(WriteProblem::ReadOnly)
    } else if found.nlink() > 1 {
        Err(WriteProblem::HardLinked)
    } else {
        Ok(found)
    }
}

/// Swaps `expected` for `contents` in one step. `path` holds no symbolic link, so links survive.
pub(super) fn replace(
    path: &Path,
    expected: &[u8],
    contents: &[u8],
    modified: Option<SystemTime>,
) -> Result<(), WriteProblem> {
    let old = still_holding(path, expected)?;
    let mut draft = atomic::draft_beside(path)?;
    let file = draft.as_file_mut();
    file.write_all(contents)?;
    let new = file.metadata()?;
    if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
        fchown(&*file, Some(old.uid()), Some(old.gid())).map_err(|_| WriteProblem::Owner)?;
    }
    // A change of owner clears the set-ID bits, so the mode comes after it.
    file.set_permissions(old.permissions())?;
    copy_attributes(path, file)?;
    if let Some(time) = modified {
        file.set_modified(time)?;
    }
    file.sync_all()?;
    still_holding(path, expected)?;
    draft.persist(path).map_err(io::Error::from)?;
    Ok(())
}

/// To delete a file, or to put a link in its place, counts as saving it.
fn still_holding(path: &Path, expected: &[u8]) -> Result<Metadata, WriteProblem> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_file() && fs::read(path)? == expected => Ok(found),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
        _ => Err(WriteProblem::Saved),
    }
}

/// Copies the extended attributes. Only the access control list is worth a failure: where a file has
/// one, the mode alone does not say who may use it.
fn copy_attributes(from: &Path, to: &File) -> io::Result<()> {
    const ACCESS_LIST: &[u8] = b"system.posix_acl_access";
    const MAX_SIZE: usize = 1 << 16;
    // A new file inherits its folder's default list.
    _ = rustix::fs::fremovexattr(to, ACCESS_LIST);
    let (mut names, mut value) = (vec![0; MAX_SIZE], vec![0; MAX_SIZE]);
    let size = rustix::fs::listxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..size].split(|&byte| byte == 0) {
        let copied = rustix::fs::getxattr(from, name, &mut value[..])
            .and_then(|size| rustix::fs::fsetxattr(to, name, &value[..size], XattrFlags::empty()));
        if name == ACCESS_LIST {
            copied?;
        }
    }
    Ok(())
}

/// Whether the file has changed since then. Its own clock may be wrong, so a time to come is not.
pub(in crate::jobs::update) fn is_saved_since(path: &Path, then: SystemTime) -> bool {
    fs::metadata(path).is_ok_and(|found| {
        let since_epoch = Duration::new(found.ctime().unsigned_abs(), found.ctime_nsec() as u32);
        let changed = SystemTime::UNIX_EPOCH + since_epoch;
        then < changed && changed <= SystemTime::now()
    })
}
