//! The ways in which a script ends at once, whatever `||` or `not` surrounds the command.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::process;

/// How often a line that runs ahead of its turn checks whether it is still wanted.
const RECHECK_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Halt {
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
pub(super) fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or("").to_owned()
}

/// Tells running commands when to give up.
#[derive(Debug, Clone, Copy)]
pub(super) struct Watch<'a> {
    pub deadline: Option<Instant>,
    /// For a line that runs ahead of its turn: its index, and that of the first line that failed.
    pub ahead: Option<(usize, &'a AtomicUsize)>,
}

impl Watch<'_> {
    pub fn check(&self) -> Result<(), Halt> {
        let is_moot = |(line, failed): (usize, &AtomicUsize)| failed.load(Ordering::SeqCst) < line;
        if process::stopped() || self.ahead.is_some_and(is_moot) {
            Err(Halt::Stopped)
        } else if self.time_left() == Some(Duration::ZERO) {
            Err(Halt::TimedOut)
        } else {
            Ok(())
        }
    }

    pub fn time_left(&self) -> Option<Duration> {
        (self.deadline).map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// The longest that one may sleep before the next [`Self::check`].
    pub fn patience(&self) -> Option<Duration> {
        let recheck = self.ahead.map(|_| RECHECK_INTERVAL);
        self.time_left().into_iter().chain(recheck).min()
    }
}
