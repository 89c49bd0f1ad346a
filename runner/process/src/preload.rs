//! The files that litrun shares with the libraries that it preloads.

#[cfg(fork_server)]
#[path = "../preload/protocol.rs"]
pub mod protocol;
#[cfg(tracer)]
#[path = "../preload/syscall.rs"]
pub mod syscall;
#[cfg(tracer)]
#[path = "../preload/watched.rs"]
pub mod watched;
