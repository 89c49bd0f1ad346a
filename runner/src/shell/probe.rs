//! Lets a caller measure a script's lines, add flags to its programs, and stop a costly line.

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use super::LineRecord;
use super::plumbing::Slot;
use crate::process::{self, Usage};

/// How often a line that may be stopped has its cost read.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

/// A probe hears nothing of a script that bash itself runs. Lines must not run side by side.
pub(crate) trait Probe: Sync {
    /// Called on the thread that is about to start the line after those that are `done`.
    fn start_line(&self, _done: &[LineRecord]) {}

    /// What to put before the arguments of a program that is about to start.
    fn extra_args(&self, _program: &Path, _args: &[OsString]) -> Vec<OsString> {
        Vec::new()
    }

    /// Whether [`Self::must_stop`] is to be asked during this line.
    fn may_stop(&self) -> bool {
        false
    }

    /// Whether to end the script without a verdict, given the running pipeline's CPU and memory.
    fn must_stop(&self, _so_far: Usage) -> bool {
        false
    }
}

/// Keeps a probe told of one pipeline's cost.
pub(super) struct Lookout<'a> {
    probe: &'a dyn Probe,
    pub next_look: Instant,
}

impl<'a> Lookout<'a> {
    pub fn new(probe: &'a dyn Probe) -> Option<Self> {
        probe.may_stop().then(|| Self {
            probe,
            next_look: Instant::now() + LOOK_INTERVAL,
        })
    }

    pub fn must_stop(&mut self, slots: &[Slot]) -> bool {
        if Instant::now() < self.next_look {
            return false;
        }
        let running = slots
            .iter()
            .filter_map(|slot| Some(slot.child.as_ref()?.pid()));
        let so_far = process::usage_of_groups(&Vec::from_iter(running));
        self.next_look = Instant::now() + LOOK_INTERVAL;
        self.probe.must_stop(so_far)
    }
}
