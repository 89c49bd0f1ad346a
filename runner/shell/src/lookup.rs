//! Finds the program that a command names, and tells LLVM's tools from their namesakes.
//!
//! `PATH` is searched anew each time, since tests create programs. That costs microseconds. What
//! is remembered is the costly part, what a file is, and only for that version of the file.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::tools::Tool;
use litrun_process::{self as process, FileId, trace};

/// Where programs are looked for when `PATH` is empty or unset.
pub(crate) const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// How far into a program its signature is looked for.
const SIGNATURE_RANGE: u64 = 64 << 20;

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
        process::is_this_program(FileId::of(&self.metadata))
    }

    /// Whether this is LLVM's `tool` or litrun itself, and not another program of that name.
    pub fn is(&self, tool: Tool) -> bool {
        static KNOWN: Mutex<BTreeMap<(FileId, Tool), bool>> = Mutex::new(BTreeMap::new());
        if !process::is_executable(&self.metadata) {
            return false;
        }
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = known.entry((FileId::of(&self.metadata), tool));
        *answer.or_insert_with(|| {
            let is_signed = || self.holds(tool.signature()).unwrap_or(false);
            self.is_litrun() || (self.is_binary() && trace::unobserved(is_signed))
        })
    }

    /// Whether this is machine code, and not a script that could do anything.
    pub fn is_binary(&self) -> bool {
        let mut magic = [0; 4];
        let read = || File::open(&self.path)?.read_exact(&mut magic);
        self.metadata.is_file()
            && trace::unobserved(read).is_ok()
            && matches!(
                &magic,
                b"\x7fELF" | b"\xcf\xfa\xed\xfe" | b"\xca\xfe\xba\xbe"
            )
    }

    fn holds(&self, signature: &str) -> io::Result<bool> {
        let mut file = File::open(&self.path)?.take(SIGNATURE_RANGE);
        let mut window = Vec::with_capacity(128 << 10);
        while (&mut file).take(64 << 10).read_to_end(&mut window)? > 0 {
            if memchr::memmem::find(&window, signature.as_bytes()).is_some() {
                return Ok(true);
            }
            window.drain(..window.len().saturating_sub(signature.len()));
        }
        Ok(false)
    }
}
