//! Gives a test its verdict, from as many attempts as its retries and budgets call for.

use std::panic::{self, AssertUnwindSafe};
use std::time::SystemTime;

use litrun_shell::Transcript;

use super::budget::{self, Budget};
use super::result::{Attempt, Phase, TestResult, Timing, Verdict};
use super::{Executor, OpenTest, Request, TestObserver, formats, prepare};
use crate::suite::test::Test;

/// How many failed attempts are kept when a later one passes.
const MAX_KEPT_ATTEMPTS: usize = 10;

/// The test's result, with its timing. `None` when the run was stopped before it had one.
pub(crate) fn result_of(
    executor: &Executor<'_>,
    test: &Test,
    worker: usize,
    tell: &dyn Fn(Phase),
    observer: Option<&dyn TestObserver>,
) -> Option<TestResult> {
    let (started, moment) = (SystemTime::now(), executor.control.now());
    let run = AssertUnwindSafe(|| formats::execute(executor, test, tell, observer));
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

/// Runs a script until it passes or has no attempt left. Nothing else in litrun runs a test again to
/// overrule a failure, and a pass after a failure is FLAKYPASS.
///
/// A test has one attempt unless it or the user allows retries. `observed` is a first attempt that
/// an observer made, at a script with no budgets. Being observed may be why that one failed, so it
/// uses up none of the test's own attempts.
pub(super) fn with_retries(
    open: &OpenTest<'_>,
    mut observed: Option<Transcript>,
    tell: &dyn Fn(Phase),
) -> Option<TestResult> {
    let ready = &open.ready;
    let budgets = match budget::parse(&ready.script) {
        Ok(budgets) => budgets,
        Err(error) => return Some(prepare::unresolved(&open.test, error)),
    };
    let retries = ready
        .script
        .allow_retries
        .or(open.test.config.retry_attempts);
    let allowed = retries.unwrap_or(0).saturating_add(1);
    let mut result = TestResult::default();
    // An attempt that failed while observed, or only by a first measurement, is not counted as made.
    let (mut made, mut failed_uncounted) = (0, false);
    loop {
        let mut number = made + u32::from(failed_uncounted) + 1;
        if number > 1 {
            tell(Phase::Retrying(number));
        }
        result.notes.clone_from(&ready.notes);
        let is_observed = observed.is_some();
        let (attempt, overruled) = attempt(open, &budgets, observed.take(), &mut result.notes)?;
        result.verdict = attempt.verdict;
        result.attempts.truncate(MAX_KEPT_ATTEMPTS);
        if let Some(overruled) = overruled {
            result.attempts.push(Attempt {
                number,
                ..overruled
            });
            (number, failed_uncounted) = (number + 1, true);
        }
        result.attempts.push(Attempt { number, ..attempt });
        if is_observed && result.verdict != Verdict::Pass {
            failed_uncounted = true;
            continue;
        }
        made += 1;
        if result.verdict != Verdict::Fail || made == allowed {
            break;
        }
    }
    let has_passed = result.verdict == Verdict::Pass;
    let extra = u32::from(failed_uncounted && has_passed);
    result.retries = (made + extra > 1).then_some((made + extra, allowed.saturating_add(extra)));
    // Under XFAIL, lit would have seen a pass at its first attempt, and called that a failure.
    if has_passed && (made > 1 || (failed_uncounted && !ready.expects_failure)) {
        result.verdict = Verdict::FlakyPass;
    }
    if ready.expects_failure {
        result.expect_failure();
    }
    let skipped = ready.expansion.skipped_branches.iter();
    result.skipped_branches = skipped.map(|(_, why)| why.clone()).collect();
    Some(result)
}

/// Also gives any measurement that broke a budget, and that later ones have overruled.
fn attempt(
    open: &OpenTest<'_>,
    budgets: &[Budget],
    observed: Option<Transcript>,
    notes: &mut Vec<String>,
) -> Option<(Attempt, Option<Attempt>)> {
    let run = || Ok(open.run(Request::for_verdict())?.transcript);
    let (mut ran, mut ruling) = match budgets {
        [] => (observed.map_or_else(run, Ok), None),
        _ => match budget::enforce(open, budgets) {
            Ok((transcript, ruling)) => (Ok(transcript), ruling),
            Err(error) => (Err(error), None),
        },
    };
    if let Ok(transcript) = &mut ran {
        notes.append(&mut transcript.notes);
    }
    let mut attempt = open.attempt(ran)?;
    let overruled = ruling.as_mut().and_then(|it| it.overruled.take());
    if let Some(ruling) = ruling {
        notes.extend(ruling.apply(&mut attempt));
    }
    Some((attempt, overruled))
}
