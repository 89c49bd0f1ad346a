//! The ways in which a script ends at once, whatever `||` or `not` surrounds the command.

use std::io;
use std::time::Duration;

use litrun_process::{Control, Moment};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Halt {
    /// lit's shell rejects the command. The test fails with status 127.
    Rejected(String),
    /// There is no verdict. This is also what stands for an exception inside lit.
    Refused(String),
    TimedOut,
    Stopped,
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        Self::Refused(format!("the shell could not run a command: {error}"))
    }
}

/// The system's own words for an error, without its number.
pub(crate) fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or("").to_owned()
}

/// The wait for a leaked child leaves the rest of the script a tenth of its time, but at least this.
const LEAST_TIME_LEFT: Duration = Duration::from_millis(500);

pub(crate) const HELD_OUTPUT_NOTE: &str =
    "a command ended, but a leaked child of it kept its output open";

/// Tells running commands when to give up: at the time limit, or on cancellation.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Deadline<'a> {
    pub control: &'a Control,
    pub at: Option<Moment>,
}

impl Deadline<'_> {
    pub fn check(&self) -> Result<(), Halt> {
        if self.control.is_cancelled() {
            Err(Halt::Stopped)
        } else if self.time_left() == Some(Duration::ZERO) {
            Err(Halt::TimedOut)
        } else {
            Ok(())
        }
    }

    /// When to stop waiting for a leaked child that holds an output. lit waits for ever, so a test may
    /// count on the child's work being done. We give up only near the time limit.
    pub fn end_of_patience(&self) -> Option<Moment> {
        let left = self.time_left()?;
        Some(self.control.now() + (left - (left / 10).max(LEAST_TIME_LEFT.min(left / 2))))
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.at.map(|at| self.control.until(at))
    }
}
