//! A fork server that pays for a tool's linking and static constructors once.
//!
//! A server is the tool itself, held just before `main` by the library in `runner/preload`.

#[cfg(fork_server)]
mod linux;
#[cfg(not(fork_server))]
mod unsupported;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::path::Path;

#[cfg(fork_server)]
pub(super) use linux::{WarmChild, shut_down, spawn};
#[cfg(not(fork_server))]
pub(super) use unsupported::{WarmChild, shut_down, spawn};

/// A command to start. Commands with their own umask or limits are always started cold.
pub(super) struct Request<'a> {
    /// The absolute path of the program.
    pub program: &'a Path,
    /// The command line, program name first.
    pub args: &'a [OsString],
    pub environment: &'a BTreeMap<String, String>,
    pub working_dir: &'a Path,
    pub stdio: [BorrowedFd<'a>; 3],
}
