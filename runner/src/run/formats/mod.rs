//! lit's test formats. RUN lines are the usual one; the others are programs, GoogleTest programs and
//! formats written in Python.

mod executable;
pub(crate) mod gtest;
mod program;
mod python;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use litrun_config::{Suite, SuiteConfig, TestFormat};
use litrun_shell::Ending;

use super::result::{Phase, Skip, TestResult, Verdict};
use super::{Executor, TestObserver, attempts};
use crate::suite::discover::Lister;
use crate::suite::test::{Kind, Test};
use crate::support::console::Diagnostics;
pub(super) use program::describe_failure;

/// Runs a test in its suite's format. `None` when the run was stopped before it had a verdict.
pub(super) fn execute(
    executor: &Executor<'_>,
    test: &Test,
    tell: &dyn Fn(Phase),
    observer: Option<&dyn TestObserver>,
) -> Option<TestResult> {
    let unresolved = |message| Some(TestResult::unresolved(None, message));
    let on_wait = || tell(Phase::Waiting);
    // Such a format decides for itself what is unsupported or expected to fail.
    if let Some(TestFormat::Python { .. }) = test.config.format {
        return python::execute(executor, test, &on_wait);
    }
    if test.config.unsupported {
        return Some(TestResult::skipped(Skip::ByConfig));
    }
    if test.file().to_str().is_none() || test.suite.exec_root.to_str().is_none() {
        return unresolved("the test's path is not UTF-8; rename it");
    }
    match &test.config.format {
        None => unresolved("the suite's configuration sets no test format"),
        Some(TestFormat::ShTest { .. }) => match executor.open(test, &on_wait) {
            Ok(open) => {
                let finish = |observed| attempts::with_retries(&open, observed, tell);
                match observer {
                    Some(observer) => observer.observe(&open, &finish),
                    None => finish(None),
                }
            }
            Err(result) => result.map(|result| *result),
        },
        Some(_) => execute_program(executor, test),
    }
}

/// Runs a test that is a program.
fn execute_program(executor: &Executor<'_>, test: &Test) -> Option<TestResult> {
    let expectations = &executor.settings.expectations;
    let mut result = match (&test.config.format, &test.kind) {
        _ if expectations.marks_unsupported(test) => TestResult::skipped(Skip::ByCommandLine),
        (_, Kind::Unlistable(why)) => TestResult::of_text(Verdict::Fail, why),
        _ if executor.settings.execution.no_execute => TestResult::bare(Verdict::Pass),
        (Some(TestFormat::GoogleTest { .. }), _) => gtest::execute(executor, test)?,
        _ => executable::execute(executor, test)?,
    };
    if expectations.expects_failure(test, false) {
        result.expect_failure();
        let cases = result.cases.iter_mut().map(|case| &mut case.result);
        let failed = cases.filter(|case| case.verdict == Verdict::Fail);
        failed.for_each(TestResult::expect_failure);
    }
    Some(result)
}

/// The verdict for how a script ended; `None` when the run was stopped.
pub(super) fn verdict_of(ending: &Ending) -> Option<Verdict> {
    match ending {
        Ending::Exited(0) => Some(Verdict::Pass),
        Ending::Exited(_) => Some(Verdict::Fail),
        Ending::Refused(_) => Some(Verdict::Unresolved),
        Ending::TimedOut => Some(Verdict::Timeout),
        Ending::Stopped => None,
    }
}

/// Asks GoogleTest programs and Python formats for their tests.
pub(super) struct FormatLister<'a> {
    pub gtests: gtest::CaseLister,
    pub diagnostics: &'a Diagnostics,
}

impl Lister for FormatLister<'_> {
    fn in_folder(
        &mut self,
        suite: &Arc<Suite>,
        config: &Arc<SuiteConfig>,
        folder: &Path,
    ) -> Result<Vec<Test>> {
        match config.format {
            Some(TestFormat::Python { .. }) => {
                python::list(suite, config, folder, self.diagnostics)
            }
            _ => Ok(self.gtests.folder(suite, config, folder, self.diagnostics)),
        }
    }

    fn in_file(
        &mut self,
        suite: &Arc<Suite>,
        config: &Arc<SuiteConfig>,
        file: &Path,
    ) -> Result<Vec<Test>> {
        match config.format {
            Some(TestFormat::Python { .. }) => python::list(suite, config, file, self.diagnostics),
            _ => Ok(self.gtests.program(suite, config, file, self.diagnostics)),
        }
    }
}
