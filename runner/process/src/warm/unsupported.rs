//! Where there is no fork server, every command starts cold.

use std::convert::Infallible;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use super::{ColdReason, Request};
use crate::{Status, Usage};

/// Cannot exist on this platform.
pub(crate) struct WarmChild(Infallible);

impl WarmChild {
    pub fn pid(&self) -> i32 {
        match self.0 {}
    }

    pub fn wait(self) -> io::Result<(Status, Usage)> {
        match self.0 {}
    }
}

impl AsFd for WarmChild {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self.0 {}
    }
}

pub(crate) fn spawn(_request: &Request<'_>) -> Result<WarmChild, ColdReason> {
    Err(ColdReason::Unsupported)
}

pub fn shut_down() {}

/// There are no servers to tell.
pub fn expect_tests(_count: usize) {}
