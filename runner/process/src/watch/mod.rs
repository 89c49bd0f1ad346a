//! Lets the kernel say whether a command has had a side effect, and which files it has read.
//!
//! A watched command makes harmless system calls freely, and may read regular files. Any other call
//! counts as a side effect, and is held until it is the command's [`Turn`].

#[cfg(tracer)]
mod linux;

use std::fs::Metadata;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use crate::snapshot::{Snapshot, file_time_now};
use crate::{Executable, lock};
#[cfg(tracer)]
pub(crate) use linux::{begin_before_exec, filter_bytes};

/// A place in the order of a script's lines.
pub trait Turn: Send + Sync {
    /// To be called before a side effect. Waits until all earlier lines have ended. False if this
    /// line is no longer wanted, and so must not go on.
    fn wait(&self) -> bool;

    /// Whether nobody could tell that this file was read out of turn.
    fn may_read(&self, _file: &Metadata) -> bool {
        true
    }
}

/// Watches one command, with all that it starts.
pub struct Watcher {
    turn: Option<Arc<dyn Turn>>,
    began: SystemTime,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    has_effect: bool,
    has_met_set_id_program: bool,
    /// It has used a relative path, or a file of the kernel's, whose stamp says nothing.
    has_read_unsettled_file: bool,
    reads: Snapshot,
}

impl Watcher {
    /// With no turn to wait for, side effects are only noted.
    pub fn new(turn: Option<Arc<dyn Turn>>) -> Arc<Self> {
        Arc::new(Self {
            turn,
            began: file_time_now(),
            seen: Mutex::default(),
        })
    }

    /// Whether the commands that this thread starts can be watched.
    pub fn is_available() -> bool {
        #[cfg(tracer)]
        return linux::is_available();
        #[cfg(not(tracer))]
        false
    }

    /// All that the command has read, if it has had no side effect. `None` too if one of the files was
    /// so new that its stamp might not show a further change.
    pub fn only_reads(&self) -> Option<Snapshot> {
        let seen = lock(&self.seen);
        (!seen.has_effect && seen.reads.is_older_than(self.began)).then(|| seen.reads.clone())
    }

    /// As [`Self::only_reads`], if any other command would find the same in the same files.
    #[cfg(fork_server)]
    pub(crate) fn only_settled_reads(&self) -> Option<Snapshot> {
        self.only_reads()
            .filter(|_| !lock(&self.seen).has_read_unsettled_file)
    }

    /// A watched process cannot change its user, so it is ended if it starts a set-id program. The
    /// command then has no verdict.
    pub fn has_met_set_id_program(&self) -> bool {
        lock(&self.seen).has_met_set_id_program
    }

    /// Counts files that were read for the command: by its server, or by the shell as its input.
    pub fn add_reads(&self, files: &Snapshot) {
        lock(&self.seen).reads.include(files);
    }

    /// Whether the command may go on to have a side effect.
    pub(crate) fn allows_effect(&self) -> bool {
        lock(&self.seen).has_effect = true;
        self.turn.as_ref().is_none_or(|turn| turn.wait())
    }

    /// The socket to which a new child is to send its listener. `None` if it cannot be watched. The
    /// filter cannot be taken off again, so it is not put on a program that starts arbitrary others.
    pub(crate) fn socket_for(self: &Arc<Self>, program: &Path) -> Option<OwnedFd> {
        (Executable::at(program, program.metadata().ok()?).does_its_own_work()).then_some(())?;
        self.socket()
    }

    pub(crate) fn socket(self: &Arc<Self>) -> Option<OwnedFd> {
        #[cfg(tracer)]
        return linux::listen(Arc::clone(self)).ok();
        #[cfg(not(tracer))]
        None
    }
}

impl std::fmt::Debug for Watcher {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Watcher")
    }
}

#[cfg(not(tracer))]
pub(crate) fn begin_before_exec(_command: &mut std::process::Command, _socket: OwnedFd) {}

#[cfg(all(fork_server, not(tracer)))]
pub(crate) fn filter_bytes() -> Vec<u8> {
    Vec::new()
}
