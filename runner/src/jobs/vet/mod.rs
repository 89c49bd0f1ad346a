//! `--vet`: runs each passing test as other machines would, to find what would fail only there.
//!
//! `examination` takes one test through the kinds of machine. Each of its runs is of a `copy`, which lives
//! in a `mirror` of the real files, and the `onlooker` refuses it any change to a real one.

mod copy;
mod desk_run;
mod examination;
mod mirror;
mod onlooker;
mod path_words;
mod variation;
mod verifier;

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use litrun_config::{SuiteConfig, TestFormat};
use litrun_process::trace;

use crate::report::findings::FileFinding;
use crate::report::progress::Progress;
use crate::report::settings::Display;
use crate::report::slow_tests::SlowTests;
use crate::run::result::{Phase, TestResult, Verdict};
use crate::run::{Executor, Session};
use crate::suite::test::Test;
use copy::VetError;
use examination::Examination;

/// The findings of running `tests`. One that cannot be vetted is an error in the session's diagnostics.
pub(crate) fn find(
    session: &Session<'_>,
    tests: &[Test],
    display: &Display,
) -> Result<Vec<FileFinding>> {
    trace::prepare().context("--vet cannot follow the tests' files here, though --lint works")?;
    let expensive = with_expensive_checks(tests);
    let is_terminal = std::io::stdout().is_terminal();
    let progress = match display.verbosity.shows_progress(is_terminal) {
        true => Progress::new(tests.len(), is_terminal, display.redraw_interval),
        false => Progress::None,
    };
    let (progress, slow_tests) = (Mutex::new(progress), SlowTests::new(display)?);
    let shown = || progress.lock().unwrap_or_else(PoisonError::into_inner);
    let finished = AtomicUsize::new(0);
    let outcomes = session.with_batch(|batch| {
        batch.map(&Vec::from_iter(tests), |test| {
            shown().follow(test, Some(Phase::Running));
            slow_tests.start(test);
            let mut counterpart = test.clone();
            counterpart.config = Arc::clone(&expensive[&Arc::as_ptr(&test.config).addr()]);
            let outcome = examine(batch.executor, display, test, &counterpart);
            slow_tests.end(test);
            let verdict = match &outcome {
                Ok(found) if found.iter().all(Vec::is_empty) => Verdict::Pass,
                _ => Verdict::Fail,
            };
            let mut progress = shown();
            let finished = finished.fetch_add(1, Ordering::Relaxed) + 1;
            progress.advance(test, &TestResult::bare(verdict), finished, tests.len());
            Some(outcome)
        })
    });
    shown().clear();

    let (mut findings, mut vetted, mut left_out) = (Vec::new(), 0, 0);
    for (test, outcome) in tests.iter().zip(outcomes?) {
        match outcome {
            None | Some(Err(VetError::Stopped)) => {}
            Some(Err(error)) => {
                (session.diagnostics).error(format_args!("cannot vet {}: {error}", test.name))
            }
            Some(Ok(None)) => left_out += 1,
            Some(Ok(Some(found))) => {
                vetted += 1;
                findings.extend(found);
            }
        }
    }
    let others = match left_out {
        0 => String::new(),
        _ => format!(", and only linted {left_out} that do not run here or are expected to fail"),
    };
    (session.diagnostics).note(format_args!("vetted {vetted} test(s){others}"));
    Ok(findings)
}

/// `None` for a test that is not to run, or not to pass.
fn examine(
    executor: &Executor<'_>,
    display: &Display,
    test: &Test,
    expensive: &Test,
) -> Result<Option<Vec<FileFinding>>, VetError> {
    let is_script = matches!(test.config.format, Some(TestFormat::ShTest { .. }));
    if !is_script || test.config.unsupported {
        return Ok(None);
    }
    match executor.preparer.prepare(test) {
        Ok(ready) if !ready.expects_failure => {
            Examination::new(executor, display, test, ready)?.carry_out(expensive)
        }
        Err(result) if result.verdict.is_failure() => {
            let cause = result.cause().map(|it| it.message.clone());
            Err(VetError::NoVerdict(cause.unwrap_or_default()))
        }
        _ => Ok(None),
    }
}

/// Each of the tests' configurations with the feature added, by the address of the original.
fn with_expensive_checks(tests: &[Test]) -> HashMap<usize, Arc<SuiteConfig>> {
    let mut configs = HashMap::new();
    for test in tests {
        configs
            .entry(Arc::as_ptr(&test.config).addr())
            .or_insert_with(|| {
                let mut config = SuiteConfig::clone(&test.config);
                config.features.insert(verifier::FEATURE.to_owned());
                Arc::new(config)
            });
    }
    configs
}
