//! Fork servers on Linux with glibc.
//!
//! The `pool` decides whether a command may be warm, and has a `group` of servers for each tool and
//! environment. `server` speaks to one of them, whose `process` is litrun's child.

mod code_budget;
mod copy_schedule;
mod group;
mod libraries;
mod pool;
mod process;
mod server;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use super::{ColdReason, Request};
use pool::Pool;
pub(crate) use server::WarmChild;

static POOL: LazyLock<Pool> = LazyLock::new(Pool::default);

/// Starts the command warm. After a failure it has not begun, and is to be started cold.
pub(crate) fn spawn(request: &Request<'_>) -> Result<WarmChild, ColdReason> {
    POOL.spawn(request)
}

/// Says how many tests are about to run, so that servers prepare no more than will pay.
pub fn expect_tests(count: usize) {
    POOL.expect_tests(count);
}

/// Ends every server. A later [`spawn`] starts afresh.
pub fn shut_down() {
    POOL.shut_down();
}
