//! Lets a caller measure a script's lines, add flags to its programs, and stop a costly line.

use std::ffi::OsString;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use super::LineRecord;
use litrun_process::{self as process, Child, Control, Moment, Usage};

/// How often a line that may be stopped has its cost read.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

/// A probe hears nothing of a script that bash itself runs. Lines must not run side by side.
pub trait Probe: Sync {
    /// Called on the thread that is about to start the line after those that are `done`.
    fn start_line(&self, _done: &[LineRecord]) {}

    /// What to put before the arguments of a program that is about to start.
    fn extra_args(&self, _program: &Path, _args: &[OsString]) -> Vec<OsString> {
        Vec::new()
    }

    /// Whether [`Self::read_check`] is to be called.
    fn check_reading(&self) -> CheckReading {
        CheckReading::None
    }

    /// Given each FileCheck call of this process, with its standard input.
    fn read_check(
        &self,
        _args: &[OsString],
        _options: Option<&str>,
        _working_dir: &Path,
        _stdin: &mut dyn Read,
    ) {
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

/// When a probe reads the FileCheck calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CheckReading {
    /// It does not.
    None,
    /// Once the call has been checked as usual.
    Afterwards,
    /// In place of FileCheck, so that the call succeeds unchecked.
    Instead,
}

/// Keeps a probe told of one pipeline's cost.
pub(crate) struct Lookout<'a> {
    probe: &'a dyn Probe,
    control: &'a Control,
    pub next_look: Moment,
}

impl<'a> Lookout<'a> {
    pub fn new(probe: &'a dyn Probe, control: &'a Control) -> Option<Self> {
        probe.may_stop().then(|| Self {
            probe,
            control,
            next_look: control.now() + LOOK_INTERVAL,
        })
    }

    pub fn must_stop<'c>(&mut self, running: impl Iterator<Item = &'c Child>) -> bool {
        if self.control.now() < self.next_look {
            return false;
        }
        let so_far = process::usage_of_groups(&Vec::from_iter(running.map(Child::pid)));
        self.next_look = self.control.now() + LOOK_INTERVAL;
        self.probe.must_stop(so_far)
    }
}
