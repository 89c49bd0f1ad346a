//! Holds a process's system calls until litrun has seen them: see seccomp_unotify(2). The tracer and
//! the watcher are both built on this.

pub mod calls;
pub mod filter;
mod listener;
pub mod paths;

pub use listener::{Answer, Held, Listener};
