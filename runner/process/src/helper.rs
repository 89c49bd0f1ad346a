//! A child that is no RUN command, such as a program that a config starts.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use super::child::{self, Child};
use super::job_control::ProcessGroup;
use super::{Control, Family, Interest, Status, signals};

/// A running helper. Dropping it leaves it, and whatever it started, running until litrun ends.
pub struct Helper {
    pid: i32,
    control: Control,
    /// `None` once it has been waited for.
    child: Option<Child>,
    status: Option<ExitStatus>,
}

/// A process group that a helper made. It pauses with litrun. Dropping it ends the group and its
/// descendants, with TERM and then KILL, and should come before the helper reaps the leader.
pub struct AdoptedGroup(ProcessGroup);

impl Drop for AdoptedGroup {
    fn drop(&mut self) {
        end_family_of(self.0.id());
    }
}

fn end_family_of(leader: i32) {
    let mut family = Family::default();
    family.add_running(leader);
    family.end();
}

impl Control {
    /// Takes charge of the group that `leader`, a child of some helper, already leads.
    pub fn adopt(&self, leader: i32) -> AdoptedGroup {
        AdoptedGroup(self.job().admit().enrol(leader))
    }

    /// Starts `command` in a process group of its own, which pauses and dies with litrun.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Helper> {
        let child = child::spawn_cold(self, command)?;
        Ok(Helper {
            pid: child.pid(),
            control: self.clone(),
            child: Some(child),
            status: None,
        })
    }
}

impl Helper {
    pub fn id(&self) -> u32 {
        self.pid as u32
    }

    /// Waits for the helper to end, and gives `None` if `patience` runs out first. On cancellation
    /// it ends the helper, and fails with [`io::ErrorKind::Interrupted`].
    pub fn wait(&mut self, patience: Option<Duration>) -> io::Result<Option<ExitStatus>> {
        let deadline = self.control.now() + patience.unwrap_or(Duration::MAX);
        while let Some(child) = &self.child {
            if self.control.is_cancelled() {
                self.end();
                return Err(io::ErrorKind::Interrupted.into());
            }
            let left = self.control.until(deadline);
            let has_ended = match child.exit_descriptor() {
                Some(fd) => self.control.wait(&[(fd, Interest::Read)], Some(left))?[0],
                None => {
                    self.control.sleep(left.min(child::EXIT_POLL_INTERVAL));
                    child.has_ended()
                }
            };
            if has_ended {
                self.collect()?;
            } else if left.is_zero() {
                break;
            }
        }
        Ok(self.status)
    }

    /// Signals the helper's group, unless it has been waited for.
    pub fn signal(&self, signal: i32) {
        if self.child.is_some() {
            signals::send(-self.pid, signal);
        }
    }

    /// Ends the helper and its descendants, with TERM and then KILL.
    pub fn end(&mut self) {
        if let Some(child) = &self.child {
            end_family_of(child.pid());
            // Whoever ends a helper has no use for its status.
            let _ = self.collect();
        }
    }

    fn collect(&mut self) -> io::Result<()> {
        if let Some(child) = self.child.take() {
            let mut survivors = Family::default();
            let (status, _) = child.wait(&mut survivors)?;
            survivors.keep_to_the_end();
            self.status = Some(ExitStatus::from_raw(match status {
                Status::Exited(code) => code << 8,
                Status::Signalled(signal) => signal,
            }));
        }
        Ok(())
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        if let Some(child) = self.child.take() {
            child.keep_to_the_end();
        }
    }
}
