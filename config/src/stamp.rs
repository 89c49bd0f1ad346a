//! Which files make up a tool, and whether a file has changed.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// How the names of the shared libraries that LLVM's build makes begin.
const LLVM_LIBRARIES: [&str; 4] = ["libLLVM", "libclang-cpp", "libMLIR", "liblld"];

/// Enough of a file's state to tell that it was rewritten or replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    identity: (u64, u64),
    size: u64,
    /// The inode's change time, in seconds and nanoseconds. No program can set it back.
    pub changed: (i64, i64),
}

impl Stamp {
    /// The stamp of the file that `path` leads to, if there is one.
    pub fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        Some(Self {
            identity: (file.dev(), file.ino()),
            size: file.size(),
            changed: (file.ctime(), file.ctime_nsec()),
        })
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
