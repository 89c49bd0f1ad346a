//! Which files make up a tool, and whether a file has changed.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// How the names of the shared libraries that LLVM's build makes begin.
const LLVM_LIBRARIES: [&str; 4] = ["libLLVM", "libclang-cpp", "libMLIR", "liblld"];

/// Enough of a file's state to tell that it was rewritten or replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    identity: (u64, u64),
    size: u64,
    /// The inode's change time. No program can set it back.
    pub changed: SystemTime,
}

impl Stamp {
    /// Files are stamped by a coarse clock. Their times may be this much too early, and two writes
    /// this close together may leave the same stamp.
    pub const CLOCK_TICK: Duration = Duration::from_millis(20);

    /// The stamp of the file that `path` leads to, if there is one.
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of_metadata)
    }

    /// The stamp of a file that has been looked up or opened already.
    pub fn of_metadata(file: &fs::Metadata) -> Self {
        let since_epoch = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
        Self {
            identity: (file.dev(), file.ino()),
            size: file.size(),
            changed: UNIX_EPOCH + since_epoch,
        }
    }
}

/// Whether a file of this name is one of LLVM's shared libraries.
pub fn is_llvm_library(name: &str) -> bool {
    LLVM_LIBRARIES.iter().any(|start| name.starts_with(start))
        && (name.contains(".so") || name.ends_with(".dylib"))
}

/// LLVM's shared libraries that `program` may load, in order: those installed beside it, and
/// those on `library_path`, its `LD_LIBRARY_PATH`. A rebuild may change one and not the program.
pub fn tool_libraries(program: &Path, library_path: Option<&str>) -> Vec<PathBuf> {
    let real = fs::canonicalize(program).unwrap_or_default();
    let prefix = real.ancestors().nth(2);
    let installed = prefix
        .into_iter()
        .flat_map(|prefix| ["lib", "lib64"].map(|name| prefix.join(name)));
    let mut libraries: Vec<PathBuf> = std::env::split_paths(library_path.unwrap_or_default())
        .chain(installed)
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .filter(|entry| is_llvm_library(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect();
    libraries.sort();
    libraries.dedup();
    libraries
}
