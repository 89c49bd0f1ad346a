//! Child processes, signals, fork servers and tracing. All of litrun's `unsafe` code is here.
//!
//! This crate is a part of `litrun`, which pins its exact version. It offers no stable API.
#![doc(hidden)]
#![allow(unsafe_code)]
#![cfg_attr(
    not(tracer),
    allow(dead_code, reason = "only fork servers and watchers use some of it")
)]

mod aliases;
mod child;
mod control;
mod cost;
mod counter;
mod descriptors;
mod executable;
mod family;
mod helper;
mod host;
mod job_control;
mod name_lock;
mod nesting;
mod orphans;
mod preload;
mod procfs;
#[cfg(tracer)]
mod seccomp;
mod signals;
mod snapshot;
#[cfg(fork_server)]
mod socket;
mod supervisor;
mod tether;
pub mod trace;
mod warm;
mod watch;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use aliases::{alias_folder, is_this_program};
pub use child::{Child, EXIT_POLL_INTERVAL, Launch, Resource, run_in_foreground, thread_cpu_time};
pub use control::Control;
pub use cost::{measure_memory_closely, own_peak_memory, usage_of_groups};
pub use counter::Counter;
pub use descriptors::{
    Interest, is_executable, is_fifo, is_missing_interpreter_line, is_shortage, make_room_for,
    null_input, set_nonblocking,
};
pub use executable::{Executable, has_llvm_name};
pub use family::Family;
pub use job_control::Moment;
pub use name_lock::NameLock;
pub use nesting::is_inside_a_test;
pub use signals::{SIGPIPE, end_on_closed_pipe, signal_description, signal_name};
pub use snapshot::Snapshot;
pub use warm::{
    ColdReason, ColdStarts, UsedServers, WarmMode, expect_tests, shut_down as end_servers,
    take_cold_starts,
};
pub use watch::{Turn, Watcher};

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Exited(i32),
    Signalled(i32),
}

/// What a command cost, with the children that it waited for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    pub wall: Duration,
    pub cpu: Duration,
    /// Peak resident memory in bytes. `None` for a command that ran in-process, and for one that
    /// stayed below the runner's own peak, which the kernel's figure for a child starts from.
    pub peak_memory: Option<u64>,
}

/// Locks state that stays whole if a test's thread panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Prepares this process to run tests, and returns the handle that signals cancel and pause.
pub fn supervise() -> std::io::Result<Control> {
    descriptors::withhold_inherited();
    orphans::adopt();
    let control = Control::detached();
    supervisor::start(&control)?;
    Ok(control)
}

/// Ends whatever is left, such as fork servers and children that escaped their test.
pub fn shut_down() {
    warm::shut_down();
    if orphans::has_children() {
        Family::of_all_orphans().end();
        orphans::Reaper::default().reap();
    }
    aliases::remove();
}
