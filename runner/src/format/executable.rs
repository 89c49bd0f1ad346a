//! lit's ExecutableTest: a program that passes by exiting with status zero.

use super::{Context, log, verdict_of};
use crate::test::{Test, TestResult, Verdict};

pub(super) fn execute(context: &Context<'_>, test: &Test) -> Option<TestResult> {
    let transcript =
        context.run_program(test, &[test.file().display().to_string()], |environment| {
            // lit gives this format its own environment, not the suite's.
            *environment = crate::cli::environment();
        });
    let verdict = verdict_of(&transcript.ending)?;
    let log = match verdict {
        Verdict::Pass => String::new(),
        _ => log::printed(&transcript) + &log::ending(&transcript.ending, test.config.timeout),
    };
    Some(TestResult {
        notes: transcript.notes,
        ..TestResult::new(verdict, log)
    })
}
