//! Starts the programs that configs and tool probes run, as any other child is started.

use std::borrow::Cow;
use std::io;
use std::os::fd::BorrowedFd;
use std::process::ExitStatus;
use std::time::Duration;

use litrun_config::{Host, Invocation, Program};

use super::helper::Helper;
use super::{Control, Launch};

impl Host for Control {
    fn start(
        &self,
        invocation: &Invocation,
        stdio: [BorrowedFd<'_>; 3],
    ) -> io::Result<Box<dyn Program>> {
        let launch = Launch::new(
            invocation.program.clone(),
            invocation.args.clone(),
            Cow::Borrowed(&invocation.environment),
            &invocation.working_dir,
        );
        Ok(Box::new(self.spawn(&mut launch.command_on(stdio)?)?))
    }

    fn is_cancelled(&self) -> bool {
        Control::is_cancelled(self)
    }
}

impl Program for Helper {
    fn id(&self) -> u32 {
        Helper::id(self)
    }

    fn wait(&mut self, patience: Duration) -> io::Result<Option<ExitStatus>> {
        Helper::wait(self, Some(patience))
    }

    fn signal(&mut self, number: i32) {
        Helper::signal(self, number);
    }
}
