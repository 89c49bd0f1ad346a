//! A drop-in replacement for LLVM's `lit` and `FileCheck` that needs no Python.
//!
//! The product is the `litrun` program. This library offers no stable API.
#![forbid(unsafe_code)]

mod cli;
mod jobs;
mod report;
mod run;
mod suite;
mod support;

use std::process::ExitCode;

use litrun_process as process;
use litrun_shell as shell;

use jobs::Exit;
use support::console;

/// Runs the `litrun` program.
#[doc(hidden)]
pub fn main() -> ExitCode {
    if let Some(status) = shell::act_as_tool().or_else(jobs::reduce::answer_for_reducer) {
        return status;
    }
    // To `git bisect`, a status of 2 would mean a bad commit.
    let trouble = match cli::is_for_bisect() {
        true => Exit::Untestable,
        false => Exit::Error,
    };
    let fail = |message: std::fmt::Arguments<'_>| {
        console::eprint_line(format_args!("litrun: error: {message}"));
        ExitCode::from(trouble as u8)
    };
    let command_line = match cli::read() {
        Ok(read) => read,
        Err(error) if error.use_stderr() => {
            let _ = error.print();
            return ExitCode::from(trouble as u8);
        }
        Err(help) => help.exit(),
    };
    let control = match process::supervise() {
        Ok(control) => control,
        Err(error) => return fail(format_args!("{error}")),
    };
    console::stop_if_output_fails(control.clone());
    let outcome = cli::dispatch::run(&command_line, &control);
    process::shut_down();

    // A run that was cut short from outside is never a success.
    let like_a_signal = |signal: i32| ExitCode::from(128 + signal as u8);
    match (outcome, control.interruption(), console::output_error()) {
        (_, Some(signal), _) => like_a_signal(signal),
        (_, _, Some(error)) if error.kind() == std::io::ErrorKind::BrokenPipe => {
            like_a_signal(process::SIGPIPE)
        }
        (_, _, Some(error)) => fail(format_args!("cannot write to standard output: {error}")),
        (Err(error), ..) => fail(format_args!("{error:#}")),
        (Ok(exit), ..) => ExitCode::from(exit as u8),
    }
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
