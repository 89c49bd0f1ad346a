//! A drop-in replacement for LLVM's `lit` and `FileCheck` that needs no Python.
//!
//! The product is the `litrun` program. This library offers no stable API.

mod app;
mod atomic;
mod cli;
mod console;
mod discover;
mod format;
mod inspect;
mod lint;
mod process;
mod profile;
mod quote;
mod report;
mod schedule;
mod script;
mod select;
mod session;
mod shard;
mod shell;
mod test;
mod times;
mod update;
mod watch;

use std::process::ExitCode;

/// lit's exit statuses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Success = 0,
    /// A test failed.
    Failure = 1,
    /// The run itself went wrong.
    Error = 2,
}

/// Runs the `litrun` program.
#[doc(hidden)]
pub fn main() -> ExitCode {
    if let Some(status) = shell::act_as_tool() {
        return status;
    }
    let args = match cli::Args::from_environment() {
        Ok(args) => args,
        Err(error) => error.exit(),
    };
    let outcome = process::supervise()
        .map_err(Into::into)
        .and_then(|()| app::run(&args));
    process::shut_down();

    // A run that was cut short from outside is never a success.
    let like_a_signal = |signal: i32| ExitCode::from(128 + signal as u8);
    match (outcome, process::interrupted(), console::output_error()) {
        (_, Some(signal), _) => like_a_signal(signal),
        (_, _, Some(error)) if error.kind() == std::io::ErrorKind::BrokenPipe => {
            like_a_signal(libc::SIGPIPE)
        }
        (_, _, Some(error)) => fail(format_args!("cannot write to standard output: {error}")),
        (Err(error), ..) => fail(format_args!("{error:#}")),
        (Ok(exit), ..) => ExitCode::from(exit as u8),
    }
}

fn fail(message: std::fmt::Arguments<'_>) -> ExitCode {
    console::eprint_line(format_args!("litrun: error: {message}"));
    ExitCode::from(Exit::Error as u8)
}

/// The settings of a property test that gives the same cases on every run.
#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(52037),
        failure_persistence: None,
        ..Default::default()
    }
}
