//! Systems that have no tracer.

use std::io;
use std::sync::Arc;

use super::Observer;

pub fn prepare() -> io::Result<&'static str> {
    Err(io::Error::other("it needs x86-64 Linux with glibc"))
}

pub fn memory_file() -> io::Result<std::fs::File> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn observe<T>(_: Arc<dyn Observer>, _work: impl FnOnce() -> T) -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn unobserved<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(fork_server)]
pub(crate) enum Tracer {}

#[cfg(fork_server)]
impl Tracer {
    pub fn current() -> Option<Arc<Self>> {
        None
    }

    pub fn number(&self) -> u64 {
        match *self {}
    }

    pub fn start_server<T>(&self, _start: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        match *self {}
    }
}
