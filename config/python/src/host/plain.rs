//! The host for a program that handles no signals, such as a test.

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::{Host, Invocation, Program};

/// Starts programs with the standard library, and is never cancelled.
#[derive(Debug)]
pub struct PlainHost;

impl Host for PlainHost {
    fn start(
        &self,
        invocation: &Invocation,
        [stdin, stdout, stderr]: [BorrowedFd<'_>; 3],
    ) -> io::Result<Box<dyn Program>> {
        let child = Command::new(&invocation.program)
            .arg0(&invocation.args[0])
            .args(&invocation.args[1..])
            .env_clear()
            .envs(&invocation.environment)
            .current_dir(&invocation.working_dir)
            .stdin(stdin.try_clone_to_owned()?)
            .stdout(stdout.try_clone_to_owned()?)
            .stderr(stderr.try_clone_to_owned()?)
            .spawn()?;
        Ok(Box::new(child))
    }

    fn is_cancelled(&self) -> bool {
        false
    }
}

impl Program for Child {
    fn id(&self) -> u32 {
        Child::id(self)
    }

    fn wait(&mut self, patience: Duration) -> io::Result<Option<ExitStatus>> {
        let started = Instant::now();
        while self.try_wait()?.is_none() && started.elapsed() < patience {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.try_wait()
    }

    fn signal(&mut self, number: i32) {
        if let Some(signal) = Signal::from_named_raw(number) {
            // It may have ended by itself.
            let _ = kill_process(Pid::from_child(self), signal);
        }
    }
}
