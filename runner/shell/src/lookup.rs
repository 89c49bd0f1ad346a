//! Finds the program that a command names, and tells LLVM's tools from their namesakes.
//!
//! `PATH` is searched anew each time, since tests create programs. That costs microseconds.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use litrun_config::Stamp;

use super::tools::Tool;
use litrun_process::{self as process, Executable};

/// Where programs are looked for when `PATH` is empty or unset.
pub(crate) const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// Whose rules a search follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Search {
    /// Only a name that starts with `.` is relative to the working folder, and any file will do.
    Lit,
    Posix,
}

pub(crate) struct Found {
    pub path: PathBuf,
    metadata: Metadata,
}

pub(crate) fn find(name: &OsStr, path: &str, working_dir: &Path, search: Search) -> Option<Found> {
    let at = |path: PathBuf| {
        let metadata = path.metadata().ok().filter(|it| !it.is_dir())?;
        Some(Found { path, metadata })
    };
    let bytes = name.as_encoded_bytes();
    if bytes.starts_with(b"/") || (search == Search::Posix && bytes.contains(&b'/')) {
        return at(working_dir.join(name));
    }
    if search == Search::Lit
        && bytes.starts_with(b".")
        && let Some(found) = at(working_dir.join(name))
    {
        return Some(found);
    }
    let path = if path.is_empty() && search == Search::Lit {
        DEFAULT_PATH
    } else {
        path
    };
    path.split(':')
        .filter_map(|folder| at(working_dir.join(folder).join(name)))
        .find(|found| search == Search::Lit || process::is_executable(&found.metadata))
}

/// Whether the shell does the work of this program itself. `None` if it never would, by the name.
pub fn is_built_in(program: &Path) -> Option<bool> {
    let tool = Tool::of_llvm(program.as_os_str())?;
    let found = find(program.as_os_str(), "", program, Search::Lit);
    Some(found.is_some_and(|found| found.is(tool)))
}

impl Found {
    pub fn is_litrun(&self) -> bool {
        process::is_this_program(Stamp::of_metadata(&self.metadata))
    }

    /// Whether this is LLVM's `tool` or litrun itself, and not another program of that name.
    pub fn is(&self, tool: Tool) -> bool {
        let is_signed =
            || Executable::at(&self.path, self.metadata.clone()).holds(tool.signature());
        process::is_executable(&self.metadata) && (self.is_litrun() || is_signed())
    }
}
