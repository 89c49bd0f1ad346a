//! Reads the object files of a link, loose or in archives, and keeps what it learnt for the next run.
//!
//! After an edit, only the files that have changed are opened, and of an archive only the members
//! that have changed are worked out again.

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, SystemTime};

use litrun_config::Stamp;
use object::ReadCache;
use object::read::archive::ArchiveFile;
use serde::{Deserialize, Serialize};

use super::Unexplained;
use super::object_file::ObjectFile;
use crate::jobs::affected::digest::{digest, digest_of};
use crate::jobs::affected::disk::settled_stamp;
use crate::jobs::affected::store;

/// What is kept is worked out again after this long, so that nothing stays of a build that is gone.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Serialize, Deserialize)]
pub(super) struct Member {
    /// Tells it from the link's other object files, in every build.
    pub key: u64,
    pub contents: u64,
    pub object: ObjectFile,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    /// A digest of the file's stamp.
    stamp: u64,
    members: Vec<Member>,
    /// The files that a thin archive stands for.
    others: Vec<std::ffi::OsString>,
}

pub(super) struct Archives {
    folder: PathBuf,
    /// A digest of this program, since another may work out other things.
    litrun: u64,
    tidying: Once,
}

impl Archives {
    pub fn new(folder: PathBuf, litrun: u64) -> Self {
        Self {
            folder,
            litrun,
            tidying: Once::new(),
        }
    }

    /// The object files at `path`, which must not have been written after `linked`.
    pub fn read(&self, path: &Path, linked: SystemTime) -> Result<Vec<Member>, Unexplained> {
        let Kept {
            mut members,
            others,
            ..
        } = self.read_one(path, linked)?;
        for other in others {
            members.extend(self.read_one(other.as_ref(), linked)?.members);
        }
        Ok(members)
    }

    fn read_one(&self, path: &Path, linked: SystemTime) -> Result<Kept, Unexplained> {
        let unreadable = || Unexplained::Unreadable(path.into());
        let stamp = settled_stamp(path).ok_or_else(unreadable)?;
        check_age(path, linked)?;
        let name = digest_of((self.litrun, path));
        let file = self.folder.join(format!("{name:016x}"));
        let earlier = match store::read::<Kept>(&file) {
            Some(kept) if kept.stamp == digest_of(stamp) => return Ok(kept),
            kept => kept.map(|kept| kept.members).unwrap_or_default(),
        };
        let kept = work_out(path, stamp, earlier)?;
        if Stamp::of(path) != Some(stamp) {
            return Err(Unexplained::Newer(path.into()));
        }
        self.tidying.call_once(|| self.remove_old_files());
        // Without it, the next run only takes longer.
        let _ = store::write(&file, &kept);
        Ok(kept)
    }

    fn remove_old_files(&self) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let written = entry.metadata().and_then(|it| it.modified());
            if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFETIME)) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

/// An input that was written after the link is not what the link read.
pub(super) fn check_age(path: &Path, linked: SystemTime) -> Result<(), Unexplained> {
    match fs::metadata(path).and_then(|it| it.modified()) {
        Ok(written) if written <= linked => Ok(()),
        Ok(_) => Err(Unexplained::Newer(path.into())),
        Err(_) => Err(Unexplained::Unreadable(path.into())),
    }
}

fn work_out(path: &Path, stamp: Stamp, earlier: Vec<Member>) -> Result<Kept, Unexplained> {
    let unreadable = || Unexplained::Unreadable(path.into());
    let file = File::open(path).map_err(|_| unreadable())?;
    let size = file.metadata().map_err(|_| unreadable())?.len();
    let mut kept = Kept {
        stamp: digest_of(stamp),
        members: Vec::new(),
        others: Vec::new(),
    };
    let (cache, mut parts) = (ReadCache::new(&file), Vec::new());
    match ArchiveFile::parse(&cache) {
        Err(_) => parts.push((&[][..], (0, size))),
        Ok(archive) => {
            for member in archive.members() {
                let member = member.map_err(|_| unreadable())?;
                if member.is_thin() {
                    let other = path.with_file_name(std::ffi::OsStr::from_bytes(member.name()));
                    kept.others.push(other.into());
                } else {
                    parts.push((member.name(), member.file_range()));
                }
            }
        }
    }

    let mut earlier = HashMap::<_, _>::from_iter(earlier.into_iter().map(|it| (it.contents, it)));
    let (mut namesakes, mut bytes) = (HashMap::<_, usize>::new(), Vec::new());
    for (name, (offset, length)) in parts {
        bytes.resize(length.min(size) as usize, 0);
        (file.read_exact_at(&mut bytes, offset)).map_err(|_| unreadable())?;
        let contents = digest(&bytes);
        let object = match earlier.remove(&contents) {
            Some(member) => member.object,
            None => ObjectFile::read(&bytes).map_err(|error| error.at(path))?,
        };
        let count = namesakes.entry(name).or_default();
        *count += 1;
        kept.members.push(Member {
            key: digest_of((path, name, *count)),
            contents,
            object,
        });
    }
    Ok(kept)
}
