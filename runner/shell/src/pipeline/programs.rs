//! Starts the stages of a pipeline that are programs.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};

use super::plumbing::Plumbing;
use super::stage::Action;
use crate::dialect::Starter;
use crate::halt::{Halt, describe};
use crate::interpreter::Shell;
use crate::lookup::Search;
use litrun_process::{self as process, Child, Launch, Status, Usage};

/// An error comes with the stage that it is about.
pub(super) fn start_all(
    shell: &Shell<'_>,
    plumbing: &mut Plumbing<'_>,
) -> Result<(), (usize, Halt)> {
    for index in 0..plumbing.stages().len() {
        if plumbing.stages()[index].is_program() {
            start(shell, plumbing, index).map_err(|halt| (index, halt))?;
        }
    }
    Ok(())
}

fn start(shell: &Shell<'_>, plumbing: &mut Plumbing<'_>, index: usize) -> Result<(), Halt> {
    let stdio = plumbing.connect(index)?;
    let stage = &plumbing.stages()[index];
    let Action::Spawn(launch) = &stage.action else {
        return Ok(());
    };
    let starter = shell.setting.dialect.starter(stage.is_under_not());
    let spawned = spawn(shell, launch, &stdio, starter);
    let [_, _, stderr] = stdio;
    match spawned {
        Ok(child) => plumbing.attach(index, child, stderr),
        Err(error) if error.kind() == io::ErrorKind::Interrupted => return Err(Halt::Stopped),
        Err(error) if process::is_shortage(&error) => return Err(error.into()),
        Err(error) if starter == Starter::Lit => {
            return Err(Halt::Rejected(why_unstartable(launch, &error)));
        }
        Err(error) => {
            // This only fails the command. Its pipes are new, so the message fits.
            let _ = writeln!(File::from(stderr), "{}", why_unstartable(launch, &error));
            let code = match error.kind() {
                io::ErrorKind::NotFound => 127,
                _ => 126,
            };
            plumbing.end(index, Status::Exited(code), Usage::default());
        }
    }
    Ok(())
}

fn spawn(
    shell: &Shell<'_>,
    launch: &Launch<'_>,
    stdio: &[OwnedFd; 3],
    starter: Starter,
) -> io::Result<Child> {
    let (control, stdio) = (shell.deadline.control, stdio.each_ref().map(AsFd::as_fd));
    launch.spawn(control, stdio).or_else(|error| {
        if starter == Starter::Bash
            && process::is_missing_interpreter_line(&error)
            && let Some(bash) =
                shell.find("bash".as_ref(), shell.setting.environment, Search::Posix)
        {
            let mut launch = launch.clone();
            launch.args[0] = std::mem::replace(&mut launch.program, bash.path).into();
            launch.args.insert(0, OsString::from("bash"));
            return launch.spawn(control, stdio);
        }
        Err(error)
    })
}

fn why_unstartable(launch: &Launch<'_>, error: &io::Error) -> String {
    let hint = match () {
        () if process::is_missing_interpreter_line(error) => " (a script needs a #! line)".into(),
        () if launch.working_dir.is_dir() => String::new(),
        () => format!(" (the working folder {})", launch.working_dir.display()),
    };
    let (program, cause) = (launch.program.display(), describe(error));
    format!("Could not create process ({program}) due to {cause}{hint}")
}
