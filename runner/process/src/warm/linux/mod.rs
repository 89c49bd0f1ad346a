//! The fork server on Linux with glibc.

mod libraries;
mod pool;
mod process;
#[path = "../../../preload/protocol.rs"]
mod protocol;
mod server;
mod socket;
mod team;
#[cfg(test)]
mod tests;
mod tool;

use std::path::Path;
use std::sync::LazyLock;

use super::{Known, Request};
use pool::{Pool, Reach};
pub(crate) use server::WarmChild;

static POOL: LazyLock<Pool> = LazyLock::new(Pool::default);

/// Starts the command warm, or returns `None` when only a normal spawn is sure to behave.
pub(crate) fn spawn(request: &Request<'_>) -> Option<WarmChild> {
    POOL.spawn(request, Reach::Wide)
}

/// Like [`spawn`], but only for a [`Known`] tool that loads no plugin, and only once the tool has had
/// enough commands for a server to pay.
pub(crate) fn spawn_known(request: &Request<'_>) -> Option<WarmChild> {
    POOL.spawn(request, Reach::Known)
}

/// Which tool this is, by its name and its contents. `None` for one that is instrumented.
pub fn identify(program: &Path) -> Option<Known> {
    POOL.identify(program)
}

/// Ends every server. A later [`spawn`] starts afresh.
pub fn shut_down() {
    POOL.shut_down();
}
