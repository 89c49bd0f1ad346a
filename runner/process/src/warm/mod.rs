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
use linux as platform;
#[cfg(not(fork_server))]
use unsupported as platform;

pub(super) use platform::{WarmChild, spawn, spawn_known};
pub use platform::{identify, shut_down};

/// A program whose behaviour litrun knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(fork_server), allow(dead_code))]
pub enum Known {
    /// One of LLVM's own tools.
    Llvm,
    Ptxas,
}

/// A command to start. Commands with their own umask or limits are always started cold.
#[cfg_attr(not(fork_server), expect(dead_code))]
pub(super) struct Request<'a> {
    /// The absolute path of the program.
    pub program: &'a Path,
    /// The command line, program name first.
    pub args: &'a [OsString],
    pub environment: &'a BTreeMap<String, String>,
    pub working_dir: &'a Path,
    pub stdio: [BorrowedFd<'a>; 3],
}
