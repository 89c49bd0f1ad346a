//! How programs are started, and how the user's wish to stop is heard.
//!
//! The program that embeds the interpreter knows about process groups and signals, so it
//! provides a [`Host`]. Every wait here looks at that host's cancel flag as it goes.

mod drain;
mod plain;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Debug;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::process::{ExitStatus, Output};
use std::time::{Duration, Instant};

pub(crate) use drain::{Drain, MAX_READ_BYTES};
pub use plain::PlainHost;
use rustix::process::Signal;

/// How long to wait for a program when nobody has named a limit.
pub(crate) const MAX_WAIT: Duration = Duration::from_secs(600);

/// The longest that a wait goes without asking whether it was cancelled.
const SLICE: Duration = Duration::from_millis(20);

/// Starts programs, and says when to give up.
pub trait Host: Debug + Send + Sync {
    /// Starts a program on the given standard input, output and error.
    fn start(
        &self,
        invocation: &Invocation,
        stdio: [BorrowedFd<'_>; 3],
    ) -> io::Result<Box<dyn Program>>;

    /// Whether the user has asked for everything to stop. It is asked often.
    fn is_cancelled(&self) -> bool;
}

/// Everything about a program to start, but for its streams.
#[derive(Debug, Clone)]
pub struct Invocation {
    /// An absolute path.
    pub program: PathBuf,
    /// The command line, program name first.
    pub args: Vec<OsString>,
    /// The whole environment.
    pub environment: BTreeMap<String, String>,
    /// The folder that it starts in.
    pub working_dir: PathBuf,
}

/// A program that was started. Dropping it leaves it running.
pub trait Program: Send {
    /// The process's number.
    fn id(&self) -> u32;

    /// Its status, or `None` if it still runs after `patience`. Not called again once it has ended.
    fn wait(&mut self, patience: Duration) -> io::Result<Option<ExitStatus>>;

    /// Sends it a signal.
    fn signal(&mut self, number: i32);
}

impl dyn Host + '_ {
    /// Repeats `attempt`, which may block for the time that it is given, until it has a result or
    /// `patience` runs out. Cancelling makes this fail with [`io::ErrorKind::Interrupted`].
    pub fn wait_until<T>(
        &self,
        patience: Duration,
        mut attempt: impl FnMut(Duration) -> io::Result<Option<T>>,
    ) -> io::Result<Option<T>> {
        let started = Instant::now();
        loop {
            let left = patience.saturating_sub(started.elapsed());
            let result = attempt(left.min(SLICE))?;
            // Asked last, since a program that the cancelling killed has given no answer.
            if self.is_cancelled() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            if result.is_some() || left.is_zero() {
                return Ok(result);
            }
        }
    }

    /// Runs a program with no input, and returns what it wrote.
    pub fn output(&self, invocation: &Invocation) -> io::Result<Output> {
        let (mut stdout, out) = Drain::new()?;
        let (mut stderr, err) = Drain::new()?;
        let input = File::open("/dev/null")?;
        let mut program = self.start(invocation, [input.as_fd(), out.as_fd(), err.as_fd()])?;
        drop((out, err));
        let mut status = None;
        let finished = self.wait_until(MAX_WAIT, |slice| {
            if stdout.receive_all(slice)? && stderr.receive_all(slice)? {
                status = program.wait(slice)?;
            }
            Ok(status)
        });
        if status.is_none() {
            program.signal(Signal::KILL.as_raw());
        }
        Ok(Output {
            status: finished?.ok_or(io::ErrorKind::TimedOut)?,
            stdout: stdout.content,
            stderr: stderr.content,
        })
    }
}
