//! Fork servers, which pay for a tool's linking and static constructors once.
//!
//! A server is the tool itself, held just before `main` by the library in `preload/`.

mod cold_reason;
#[cfg(fork_server)]
mod linux;
#[cfg(not(fork_server))]
mod unsupported;

use std::os::fd::BorrowedFd;
use std::sync::Mutex;

use crate::Launch;
pub(crate) use cold_reason::count_cold_start;
pub use cold_reason::{ColdReason, ColdStarts, take_cold_starts};
#[cfg(fork_server)]
use linux as platform;
pub(crate) use platform::{WarmChild, spawn};
pub use platform::{expect_tests, shut_down};
#[cfg(not(fork_server))]
use unsupported as platform;

/// Which programs may be forked from a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WarmMode {
    Off(ColdReason),
    /// LLVM's own tools and ptxas, once they have had a few commands.
    KnownTools,
    /// Any program that is built on LLVM, from its first command.
    AllTools,
}

/// The servers that one script has used.
///
/// A server's children have their code and static data at the same addresses, which would hide a
/// difference from a test that compares two runs. So two commands of a script come from one server
/// only if the output of each is merely checked.
#[derive(Debug, Default)]
#[cfg_attr(not(fork_server), expect(dead_code))]
pub struct UsedServers(Mutex<Uses>);

#[derive(Debug, Default)]
#[cfg_attr(not(fork_server), expect(dead_code))]
struct Uses {
    /// Each server's number, and whether its commands' output was only checked.
    servers: Vec<(u64, bool)>,
    /// How many commands have found no server that they may use.
    misses: u32,
}

/// A command to start.
#[cfg_attr(not(fork_server), expect(dead_code))]
pub(crate) struct Request<'a> {
    pub launch: &'a Launch<'a>,
    pub stdio: [BorrowedFd<'a>; 3],
    /// Where a watched command sends its listener.
    pub watcher_socket: Option<BorrowedFd<'a>>,
}
