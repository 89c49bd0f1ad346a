//! A fork server that pays for a tool's linking and static constructors once.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use super::{Status, Usage};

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

/// A command forked from a server. It leads its own process group, and is not our child.
/// Its descriptor becomes readable when it has ended.
pub(super) struct WarmChild(std::os::fd::OwnedFd);

impl WarmChild {
    /// The process, and so its group.
    pub fn pid(&self) -> i32 {
        unimplemented!()
    }

    /// Blocks until the command has ended. The wall time is left to the caller.
    pub fn wait(self) -> io::Result<(Status, Usage)> {
        unimplemented!()
    }
}

impl AsFd for WarmChild {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Starts the command warm, or returns `None` when only a normal spawn is sure to behave.
pub(super) fn spawn(_request: &Request<'_>) -> Option<WarmChild> {
    None
}

/// Ends every server and removes its files.
pub(super) fn shut_down() {}
