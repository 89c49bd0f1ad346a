//! Where there is no fork server, every command starts cold.

use std::convert::Infallible;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use super::{Known, Request};
use crate::process::{Status, Usage};

/// Cannot exist on this platform.
pub(in crate::process) struct WarmChild(Infallible);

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

pub(in crate::process) fn spawn(_request: &Request<'_>) -> Option<WarmChild> {
    None
}

pub(in crate::process) fn spawn_known(_request: &Request<'_>) -> Option<WarmChild> {
    None
}

pub(crate) fn identify(_program: &Path) -> Option<Known> {
    None
}

pub(crate) fn shut_down() {}
