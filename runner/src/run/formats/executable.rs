//! lit's ExecutableTest: a program that passes by exiting with status zero.

use super::{Executor, program, verdict_of};
use crate::run::result::{TestResult, Verdict};
use crate::suite::test::Test;

pub(super) fn execute(executor: &Executor<'_>, test: &Test) -> Option<TestResult> {
    // lit gives this format its own environment, not the suite's.
    let environment = &executor.settings.config.environment;
    let command = [test.file().display().to_string()];
    let transcript = program::run(executor, test, &command, environment);
    let verdict = verdict_of(&transcript.ending)?;
    let report = match verdict {
        Verdict::Pass => String::new(),
        _ => program::describe_failure(&transcript, test.config.timeout),
    };
    Some(TestResult {
        notes: transcript.notes,
        ..TestResult::of_text(verdict, report)
    })
}
