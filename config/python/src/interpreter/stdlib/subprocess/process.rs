//! A program that a config started, and waiting for it.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::rc::Rc;
use std::time::Duration;

use rustix::process::Signal;

use super::TIMEOUT_EXPIRED;
use crate::host::{MAX_WAIT, Program};
use crate::interpreter::stdlib::file::read_from_start;
use crate::interpreter::{Level, Raised, Res, Value, Vm, error, limit};

pub(super) struct Process {
    /// The command, for messages.
    pub command: String,
    pub program: RefCell<Box<dyn Program>>,
    /// Its `returncode`, once it has been seen to end.
    pub status: Cell<Option<i32>>,
    /// Output that the config did not redirect, which becomes messages when the program ends.
    pub terminal: RefCell<Vec<(Level, File)>>,
}

/// A program that a script started, and may have left running.
pub(crate) struct Started(pub(super) Rc<Process>);

impl Started {
    /// Ends it, unless it is known to have ended.
    pub fn kill(&self) {
        self.0.signal(Signal::KILL);
    }
}

/// How long a `timeout` argument allows.
pub(super) fn patience(timeout: &Value) -> Res<Duration> {
    if timeout.is_none() {
        return Ok(MAX_WAIT);
    }
    Ok(Duration::try_from_secs_f64(timeout.float()?.max(0.0)).unwrap_or(MAX_WAIT))
}

impl Process {
    pub fn wait(&self, vm: &mut Vm, timeout: &Value) -> Res<i32> {
        let status = self.wait_for(vm, patience(timeout)?)?;
        status.ok_or_else(|| self.overdue(timeout))
    }

    /// The exception for a program that has outlasted `timeout`, or without one our own limit.
    pub fn overdue(&self, timeout: &Value) -> Raised {
        let command = &self.command;
        let Some(seconds) = timeout.as_float() else {
            self.signal(Signal::KILL);
            return limit(format!("{command} did not end within {MAX_WAIT:?}"));
        };
        let message = format!("Command '{command}' timed out after {seconds} seconds");
        error(&TIMEOUT_EXPIRED, message).with("timeout", timeout.clone())
    }

    pub fn wait_for(&self, vm: &mut Vm, patience: Duration) -> Res<Option<i32>> {
        if self.status.get().is_some() {
            return Ok(self.status.get());
        }
        vm.spend(100)?;
        let waited = vm.wait_until(patience, |slice| {
            if let Some(status) = self.program.borrow_mut().wait(slice)? {
                self.status
                    .set(status.code().or(status.signal().map(|signal| -signal)));
            }
            Ok(self.status.get())
        });
        let status = waited.inspect_err(|_| self.signal(Signal::KILL))?;
        if status.is_some() {
            for (level, output) in self.terminal.take() {
                let text = read_from_start(vm, &output)?;
                vm.print_as(level, &String::from_utf8_lossy(&text))?;
            }
        }
        Ok(status)
    }

    /// Does nothing once the program has ended, since its number may have been reused.
    pub fn signal(&self, signal: Signal) {
        if self.status.get().is_none() {
            self.program.borrow_mut().signal(signal.as_raw());
        }
    }
}
