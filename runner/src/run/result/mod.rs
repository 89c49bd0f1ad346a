//! How a test went, as data. Logs, views and reports are made from this, and never the reverse.

mod attempt;
mod cause;
mod verdict;
mod wording;

use std::time::{Duration, SystemTime};

pub(crate) use attempt::{
    Attempt, CommandCost, CommandOutput, CommandResult, ScriptRun, Step, Stream, describe_ending,
};
pub(crate) use cause::{Cause, CauseKind, Place};
pub(crate) use verdict::Verdict;

use super::schedule::Cutoff;
use crate::suite::shard::Shard;
use crate::suite::test::Test;

/// A run that is over, though perhaps cut short.
pub(crate) struct Run {
    /// Every discovered test, in listing order.
    pub outcomes: Vec<Outcome>,
    pub elapsed: Duration,
    pub shard: Option<Shard>,
    /// What the configurations want said with the summary.
    pub remarks: Vec<String>,
    /// The changed functions that no test entered, if the run could tell.
    pub untested_functions: Option<Vec<String>>,
    /// Why tests were left unrun, if any were.
    pub cutoff: Option<Cutoff>,
    /// A job found that something got worse, which fails the run. It is set after the reports.
    pub has_regressed: bool,
}

/// A test with its result.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub test: Test,
    pub result: TestResult,
}

/// Everything that reports may say about a test.
#[derive(Debug, Default)]
pub(crate) struct TestResult {
    pub verdict: Verdict,
    /// Why the test did not run, if it did not.
    pub skip: Option<Skip>,
    /// The last one gave the verdict. Of many failures before it, only the first few are kept.
    pub attempts: Vec<Attempt>,
    /// The attempts made and allowed, when there was more than one.
    pub retries: Option<(u32, u32)>,
    /// `None` for a test that never started.
    pub timing: Option<Timing>,
    /// It failed, but `--quarantine` keeps that from failing the run.
    pub is_quarantined: bool,
    /// For each `%if` branch that was skipped, the part of its condition that did not hold.
    pub skipped_branches: Vec<String>,
    /// Things to tell the user whatever the verdict.
    pub notes: Vec<String>,
    /// What `--update-tests` changed, or why it did not.
    pub update: Option<String>,
    /// How its checks differ from those that were regenerated.
    pub review: Option<Box<litrun_checks::review::Review>>,
    /// The cases that a GoogleTest program ran, which replace it in the summary and reports.
    pub cases: Vec<Outcome>,
    /// A result code of the format's own, shown in place of the verdict's.
    pub custom_code: Option<CustomCode>,
    pub metrics: Vec<Metric>,
    pub micro_results: Vec<MicroResult>,
}

/// Where a test is between its start and its result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Running,
    /// Another run is using its `%t`.
    Waiting,
    /// This attempt is starting, since the one before it failed.
    Retrying(u32),
    /// It has run, and its result may change when files are rewritten.
    AwaitingRewrite,
}

/// Why a test did not run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Skip {
    /// The `REQUIRES` conditions that did not hold.
    Requires(Vec<String>),
    /// The `UNSUPPORTED` conditions that held.
    Unsupported(Vec<String>),
    /// It requires none of these, to which `limit_to_features` limits the suite.
    OutsideLimit(Vec<String>),
    /// A line that no `%if` guards needs a GPU which this ptxas has dropped.
    BeyondPtxas(String),
    ByConfig,
    ByCommandLine,
    /// `--exclude-xfail`.
    ExpectedToFail,
    /// `--affected` found nothing changed since it passed.
    Unaffected,
    /// The run was interrupted while the test was running.
    Interrupted,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Timing {
    pub started: SystemTime,
    pub elapsed: Duration,
    /// Which worker ran the test, from zero.
    pub worker: usize,
}

/// A result code that a format written in Python has defined.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CustomCode {
    /// Its place among such codes in the summary.
    pub order: usize,
    pub name: String,
    pub label: String,
}

/// A figure that a format measured.
#[derive(Debug, Clone)]
pub(crate) struct Metric {
    pub name: String,
    /// The value as it is printed.
    pub text: String,
    pub value: serde_json::Value,
}

/// One of the benchmarks inside a test.
#[derive(Debug, Clone)]
pub(crate) struct MicroResult {
    pub name: String,
    pub code: String,
    pub output: String,
    pub seconds: Option<f64>,
    pub metrics: Vec<Metric>,
}

impl TestResult {
    /// A result with nothing more to say.
    pub fn bare(verdict: Verdict) -> Self {
        Self {
            verdict,
            ..Self::default()
        }
    }

    pub fn skipped(skip: Skip) -> Self {
        let verdict = match skip {
            Skip::ExpectedToFail | Skip::Unaffected => Verdict::Excluded,
            Skip::Interrupted => Verdict::Skipped,
            _ => Verdict::Unsupported,
        };
        Self {
            skip: Some(skip),
            ..Self::bare(verdict)
        }
    }

    pub fn of_attempt(attempt: Attempt) -> Self {
        Self {
            verdict: attempt.verdict,
            attempts: vec![attempt],
            ..Self::default()
        }
    }

    /// The result of a format that has no RUN lines, with what the test printed.
    pub fn of_text(verdict: Verdict, report: impl Into<String>) -> Self {
        Self::of_attempt(Attempt::of_text(verdict, report.into()))
    }

    /// A test that could not be run.
    pub fn unresolved(place: Option<Place>, message: impl Into<String>) -> Self {
        Self::of_attempt(Attempt::unresolved(Cause::other(place, message.into())))
    }

    /// Why the last attempt did not pass, or why its pass is a failure.
    pub fn cause(&self) -> Option<&Cause> {
        self.attempts.last()?.cause.as_ref()
    }

    /// The RUN lines of the last attempt.
    pub fn script(&self) -> Option<&ScriptRun> {
        self.attempts.last()?.script.as_ref()
    }

    /// What the commands of the last attempt cost.
    pub fn costs(&self) -> Vec<CommandCost> {
        self.script().map(ScriptRun::costs).unwrap_or_default()
    }

    /// Applies the news that the test was expected to fail.
    pub fn expect_failure(&mut self) {
        self.verdict = self.verdict.under_xfail();
        if self.verdict == Verdict::XPass {
            if self.attempts.is_empty() {
                self.attempts
                    .push(Attempt::of_text(Verdict::Pass, String::new()));
            }
            if let Some(last) = self.attempts.last_mut() {
                last.cause = Some(Cause::unexpected_pass());
            }
        }
    }

    pub fn fails_the_run(&self) -> bool {
        self.verdict.is_failure() && !self.is_quarantined
    }

    /// Whether the result says nothing of the compiler, since the test or a tool did not start.
    pub fn could_not_run(&self) -> bool {
        // What a shell, or the system's loader, exits with when it cannot start a program.
        const CANNOT_START: [i32; 2] = [126, 127];
        let steps = (self.script().into_iter()).flat_map(|script| script.failed_steps());
        let mut commands = steps.flat_map(|step| &step.commands);
        self.verdict == Verdict::Unresolved
            || commands.any(|command| CANNOT_START.iter().any(|code| command.ended_with(*code)))
    }

    /// The word that starts a result line.
    pub fn code(&self) -> &str {
        (self.custom_code.as_ref()).map_or(self.verdict.code(), |code| &code.name)
    }

    /// The words in the summary.
    pub fn label(&self) -> &str {
        (self.custom_code.as_ref()).map_or(self.verdict.label(), |code| &code.label)
    }

    pub fn seconds(&self) -> f64 {
        self.timing
            .map_or(0.0, |timing| timing.elapsed.as_secs_f64())
    }

    /// Drops all output but the `limit` bytes of each that a log shows. A run holds every result
    /// until it ends, and one FileCheck input may have megabytes.
    pub fn shrink(&mut self, limit: usize) {
        let scripts = self.attempts.iter_mut().filter_map(|it| it.script.as_mut());
        scripts.for_each(|script| script.shrink(limit));
    }
}
