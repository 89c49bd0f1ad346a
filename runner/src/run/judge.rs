//! Gives a test its verdict, from as many attempts as its retries and budgets call for.

use std::panic::{self, AssertUnwindSafe};
use std::time::SystemTime;

use litrun_config::TestFormat;

use crate::jobs::profile::budget::{self, Budget};
use crate::run::format::{self, Executor, Job, python};
use crate::run::result::{Attempt, Phase, Skip, TestResult, Timing, Verdict};
use crate::run::schedule::Workers;
use crate::shell::Transcript;
use crate::suite::test::Test;

/// How many failed attempts are kept when a later one passes.
const MAX_KEPT_ATTEMPTS: usize = 10;

/// Runs tests again once the run itself is over, within the same limits.
pub(crate) struct Batch<'a> {
    pub executor: &'a Executor<'a>,
    pub workers: Workers<'a>,
}

impl Batch<'_> {
    /// Calls `work` for each test, on the workers. `None` for a test that a stop cut off.
    pub fn map<T: Send>(
        &self,
        tests: &[&Test],
        work: impl Fn(&Test) -> Option<T> + Sync,
    ) -> anyhow::Result<Vec<Option<T>>> {
        (self.workers).map(tests, &self.executor.control, |index| work(tests[index]))
    }

    /// The result of the test as its files now stand.
    pub fn rerun(&self, test: &Test) -> Option<TestResult> {
        judge(self.executor, test, 0, &|_| {}, &run_script)
    }
}

/// Gives a test of RUN lines its result, and tells of its phases.
pub(crate) type ScriptRunner<'a> = dyn Fn(&Job<'_>, &dyn Fn(Phase)) -> Option<TestResult> + 'a;

/// The usual [`ScriptRunner`].
pub(crate) fn run_script(job: &Job<'_>, tell: &dyn Fn(Phase)) -> Option<TestResult> {
    with_retries(job, None, tell)
}

/// The test's result, with its timing. `None` when the run was stopped before it had one.
pub(crate) fn judge(
    executor: &Executor<'_>,
    test: &Test,
    worker: usize,
    tell: &dyn Fn(Phase),
    runner: &ScriptRunner<'_>,
) -> Option<TestResult> {
    let (started, moment) = (SystemTime::now(), executor.control.now());
    let run = AssertUnwindSafe(|| in_its_format(executor, test, tell, runner));
    let mut result = panic::catch_unwind(run).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str);
        let cause = cause.or(panic.downcast_ref::<&str>().copied());
        let message = format!(
            "internal error in litrun: {}",
            cause.unwrap_or("unknown cause")
        );
        Some(TestResult::unresolved(None, message))
    })?;
    let mut timing = Timing {
        started,
        elapsed: executor.control.since(moment),
        worker,
    };
    result.timing = Some(timing);
    // A program's cases ran one after another, and know only how long they took.
    for case in (result.cases.iter_mut()).filter_map(|case| case.result.timing.as_mut()) {
        timing.elapsed = case.elapsed;
        *case = timing;
        timing.started += timing.elapsed;
    }
    Some(result)
}

fn in_its_format(
    executor: &Executor<'_>,
    test: &Test,
    tell: &dyn Fn(Phase),
    runner: &ScriptRunner<'_>,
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
        Some(TestFormat::ShTest { .. }) => match executor.enter(test, &on_wait) {
            Ok(job) => runner(&job, tell),
            Err(result) => result.map(|result| *result),
        },
        Some(_) => executor.run_program(test),
    }
}

/// Runs a script until it passes or has no attempt left. Nothing else in litrun runs a test again to
/// overrule a failure, and a pass after a failure is FLAKYPASS.
///
/// A test has one attempt unless it or the user allows retries. `observed` is a first attempt that
/// an observer made, at a script with no budgets. Being observed may be why that one failed, so it
/// uses up none of the test's own attempts.
pub(crate) fn with_retries(
    job: &Job<'_>,
    mut observed: Option<Transcript>,
    tell: &dyn Fn(Phase),
) -> Option<TestResult> {
    let ready = &job.ready;
    let budgets = match budget::parse(&ready.script) {
        Ok(budgets) => budgets,
        Err(error) => return Some(format::unresolved(&job.test, error)),
    };
    let retries = ready
        .script
        .allow_retries
        .or(job.test.config.retry_attempts);
    let allowed = retries.unwrap_or(0).saturating_add(1);
    let mut result = TestResult::default();
    let (mut made, mut failed_observed) = (0, false);
    loop {
        let number = made + u32::from(failed_observed) + 1;
        if number > 1 {
            tell(Phase::Retrying(number));
        }
        result.notes.clone_from(&ready.notes);
        let is_observed = observed.is_some();
        let attempt = attempt(job, &budgets, observed.take(), &mut result.notes)?;
        result.verdict = attempt.verdict;
        result.attempts.truncate(MAX_KEPT_ATTEMPTS);
        result.attempts.push(Attempt { number, ..attempt });
        if is_observed && result.verdict != Verdict::Pass {
            failed_observed = true;
            continue;
        }
        made += 1;
        if result.verdict != Verdict::Fail || made == allowed {
            break;
        }
    }
    let has_passed = result.verdict == Verdict::Pass;
    let extra = u32::from(failed_observed && has_passed);
    result.retries = (made + extra > 1).then_some((made + extra, allowed.saturating_add(extra)));
    // Under XFAIL, lit would have seen a pass at its first attempt, and called that a failure.
    if has_passed && (made > 1 || (failed_observed && !ready.expects_failure)) {
        result.verdict = Verdict::FlakyPass;
    }
    if ready.expects_failure {
        result.expect_failure();
    }
    let skipped = ready.expansion.skipped_branches.iter();
    result.skipped_branches = skipped.map(|(_, why)| why.clone()).collect();
    Some(result)
}

fn attempt(
    job: &Job<'_>,
    budgets: &[Budget],
    done: Option<Transcript>,
    notes: &mut Vec<String>,
) -> Option<Attempt> {
    let (mut ran, ruling) = match budgets {
        [] => (done.map_or_else(|| job.run(job.warm_mode()), Ok), None),
        _ => match budget::enforce(job, budgets) {
            Ok((transcript, ruling)) => (Ok(transcript), ruling),
            Err(error) => (Err(error), None),
        },
    };
    if let Ok(transcript) = &mut ran {
        notes.append(&mut transcript.notes);
    }
    let mut attempt = job.attempt(ran)?;
    if let Some(ruling) = ruling {
        notes.extend(ruling.apply(&mut attempt));
    }
    Some(attempt)
}
