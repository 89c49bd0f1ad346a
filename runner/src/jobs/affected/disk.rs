//! The state of the files that tests use. The costly answers are kept for as long as they hold.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::hash::Hash;
use std::io::{self, BufReader};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use litrun_config::Stamp;
use litrun_process::{lock, trace};
use litrun_shell as shell;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::digest::digest_of;
use super::program::{Program, Reader};

/// A smaller file is quicker to read again than to keep track of.
const WORTH_KEEPING: u64 = 64 << 10;

/// What a test may have learnt of a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Fact {
    /// Whether it exists, what it is and where it leads.
    Kind,
    /// How large a file is, and how many names it has.
    Size,
    Contents,
    Entries,
    /// Whether a new file can be put there.
    Writable,
    /// Whether it is a tool whose work litrun does itself.
    BuiltIn,
}

/// Works out each value once, while those who want the same one wait.
pub(super) struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        let cell = Arc::clone(lock(&self.0).entry(key).or_default());
        cell.get_or_init(make).clone()
    }
}

/// One version of a program or library.
pub(super) struct Version {
    pub contents: u64,
    pub program: Program,
}

pub(super) struct Disk {
    /// A digest of this program.
    pub litrun: u64,
    reader: Reader,
    contents: Memo<Stamp, Option<u64>>,
    versions: Memo<Stamp, Option<Arc<Version>>>,
    marks_used: AtomicU64,
}

impl Disk {
    /// What is learnt of object files is kept in `folder`.
    pub fn new(folder: PathBuf) -> io::Result<Self> {
        let litrun = digest_of_file("/proc/self/exe".as_ref())?;
        Ok(Self {
            litrun,
            reader: Reader::new(folder, litrun),
            contents: Memo::default(),
            versions: Memo::default(),
            marks_used: AtomicU64::new(0),
        })
    }

    /// A digest of the fact as it now stands.
    pub fn state(&self, path: &Path, fact: Fact) -> u64 {
        let found = || fs::metadata(path).map_err(|error| error.kind());
        match fact {
            Fact::Kind => {
                let link = path.read_link().ok();
                let kind = found().map(|it| (it.mode(), path.canonicalize().ok()));
                // What can be made in a missing file's place depends on its folder.
                let folder = path.parent().filter(|_| kind.is_err());
                digest_of((
                    link,
                    kind,
                    folder.map(|it| fs::metadata(it).ok().map(|it| it.mode())),
                ))
            }
            Fact::Size => digest_of(
                found()
                    .ok()
                    .filter(Metadata::is_file)
                    .map(|it| (it.len(), it.nlink())),
            ),
            Fact::Contents => self.contents(path).unwrap_or_else(|| fastrand::u64(..)),
            Fact::Entries => {
                let entries = fs::read_dir(path).into_iter().flatten().flatten();
                let entry = |it: fs::DirEntry| digest_of((it.file_name(), it.file_type().ok()));
                entries.map(entry).fold(0, u64::wrapping_add)
            }
            Fact::Writable => {
                let is_plain =
                    |found: &Metadata| found.is_file() && !found.permissions().readonly();
                let obstacle = found().ok().filter(|it| !is_plain(it)).map(|it| it.mode());
                let folder = path.parent().and_then(|it| fs::metadata(it).ok());
                digest_of((obstacle, folder.map(|it| it.mode()), path.read_link().ok()))
            }
            Fact::BuiltIn => digest_of(shell::is_built_in(path)),
        }
    }

    /// `None` if the file cannot be read, or changed meanwhile.
    pub fn contents(&self, path: &Path) -> Option<u64> {
        let read = || digest_of_file(path).ok();
        match fs::metadata(path).ok().filter(Metadata::is_file)?.len() {
            ..WORTH_KEEPING => read(),
            _ => of_one_version(&self.contents, path, read),
        }
    }

    /// `None` if the file is no program that we can read, or changed meanwhile.
    pub fn version(&self, path: &Path) -> Option<Arc<Version>> {
        of_one_version(&self.versions, path, || {
            let contents = self.contents(path)?;
            let program = self.reader.read(path, contents, self)?;
            Some(Arc::new(Version { contents, program }))
        })
    }

    /// Finds room for so many bytes in each file of marks.
    pub fn place_marks(&self, length: u64) -> Option<u64> {
        let offset = self.marks_used.fetch_add(length, Ordering::Relaxed);
        (offset + length <= trace::MARKS_SIZE).then_some(offset)
    }
}

fn digest_of_file(path: &Path) -> io::Result<u64> {
    let file = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    let mut hasher = Xxh3::new();
    io::copy(&mut BufReader::with_capacity(128 << 10, file), &mut hasher)?;
    Ok(hasher.digest())
}

/// The path with its folder resolved. A link at its end stays a link.
pub(super) fn in_real_folder(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

fn of_one_version<V: Clone>(
    memo: &Memo<Stamp, Option<V>>,
    path: &Path,
    make: impl FnOnce() -> Option<V>,
) -> Option<V> {
    let stamp = settled_stamp(path)?;
    memo.get(stamp, || make().filter(|_| Stamp::of(path) == Some(stamp)))
}

/// The file's stamp, once enough time has passed for any further write to change it.
pub(super) fn settled_stamp(path: &Path) -> Option<Stamp> {
    let stamp = Stamp::of(path)?;
    let age = (stamp.changed.elapsed()).unwrap_or_else(|ahead| ahead.duration());
    std::thread::sleep(Stamp::CLOCK_TICK.saturating_sub(age));
    Some(stamp)
}

/// What decides where a path leads: each link that it follows, each folder that it leaves by `..`,
/// and the end, which may be missing.
pub(super) fn way_to(path: &Path) -> Vec<PathBuf> {
    /// The kernel follows no more.
    const MAX_LINKS: usize = 40;
    let (mut way, mut reached, mut rest) = (Vec::new(), PathBuf::new(), path.to_owned());
    let mut links = 0;
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else {
            way.push(reached);
            return way;
        };
        let mut after = parts.as_path().to_owned();
        match part {
            Component::CurDir => {}
            Component::ParentDir => {
                way.push(reached.clone());
                reached.pop();
            }
            _ => {
                reached.push(part);
                if let Some(target) = reached.read_link().ok().filter(|_| links < MAX_LINKS) {
                    links += 1;
                    way.push(reached.clone());
                    reached.pop();
                    after = target.join(after);
                }
            }
        }
        rest = after;
    }
}
