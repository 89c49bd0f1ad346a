//! Child processes and signals: the only module with `unsafe` code and OS calls.
#![allow(unsafe_code)]

mod aliases;
mod child;
mod cost;
mod counter;
mod descriptors;
mod family;
mod orphans;
mod signals;
mod warm;

use std::time::Duration;

pub(crate) use aliases::{alias_folder, is_this_program};
pub(crate) use child::{Child, Launch, Resource, run_in_foreground, thread_cpu_time};
pub(crate) use cost::{measure_memory_closely, own_peak_memory, usage_of_groups};
pub(crate) use counter::Counter;
pub(crate) use descriptors::{
    FileId, Interest, is_executable, is_fifo, is_missing_interpreter_line, is_shortage,
    make_room_for, null_input, set_nonblocking, wait_for,
};
pub(crate) use family::Family;
pub(crate) use signals::{
    SIGPIPE, end_on_closed_pipe, interrupted, resume, signal_description, signal_name, stop_all,
    stopped,
};

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Exited(i32),
    Signalled(i32),
}

/// What a command cost, with the children that it waited for.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Usage {
    pub wall: Duration,
    pub cpu: Duration,
    /// Peak resident memory in bytes. `None` for a command that ran in-process, and for one that
    /// stayed below the runner's own peak, which the kernel's figure for a child starts from.
    pub peak_memory: Option<u64>,
}

/// Prepares this process to run tests: from now on Ctrl-C and SIGTERM call [`stop_all`].
pub(crate) fn supervise() -> std::io::Result<()> {
    signals::catch()?;
    orphans::adopt()
}

/// Ends whatever is left, such as fork servers and children that escaped their test.
pub(crate) fn shut_down() {
    warm::shut_down();
    if orphans::has_children() {
        Family::of_all_orphans().end();
        orphans::reap();
    }
    aliases::remove();
}
