//! The fork server on Linux with glibc.

mod inspect;
mod pool;
#[path = "../../../../preload/protocol.rs"]
mod protocol;
mod server;
#[cfg(test)]
mod tests;
mod tool;

use std::sync::LazyLock;

use super::Request;
use pool::Pool;
pub(in crate::process) use server::WarmChild;

static POOL: LazyLock<Pool> = LazyLock::new(Pool::default);

/// Starts the command warm, or returns `None` when only a normal spawn is sure to behave.
pub(in crate::process) fn spawn(request: &Request<'_>) -> Option<WarmChild> {
    POOL.spawn(request)
}

/// Ends every server. A later [`spawn`] starts afresh.
pub(in crate::process) fn shut_down() {
    POOL.shut_down();
}
