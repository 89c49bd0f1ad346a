//! Child processes and signals: the only module with `unsafe` code and OS calls.

mod warm;

use std::time::Duration;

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
    /// Peak resident memory in bytes. `None` for a command that ran in-process.
    pub peak_memory: Option<u64>,
    /// Only counted on request, and where the machine has counters.
    pub instructions: Option<u64>,
}

/// Prepares this process to run tests: from now on Ctrl-C and SIGTERM call [`stop_all`].
pub(crate) fn supervise() -> std::io::Result<()> {
    unimplemented!()
}

/// The signal that interrupted the run, if one has.
pub(crate) fn interrupted() -> Option<i32> {
    unimplemented!()
}

/// Ends every running script with `Ending::Stopped`, and every later one at once, until [`resume`].
pub(crate) fn stop_all() {
    unimplemented!()
}

/// Lets scripts run again after [`stop_all`], unless a signal caused it.
pub(crate) fn resume() {
    unimplemented!()
}

/// Ends whatever is left, such as fork servers and children that escaped their test.
pub(crate) fn shut_down() {
    unimplemented!()
}

/// Such as `SIGSEGV`.
pub(crate) fn signal_name(_signal: i32) -> String {
    unimplemented!()
}
