//! What the user asked to have printed during a run, and written after it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;

use crate::run::result::{TestResult, Verdict};
use crate::support::console::DiagnosticLevel;

#[derive(Debug)]
pub(crate) struct ReportSettings {
    pub display: Display,
    pub reports: Reports,
}

/// What is printed.
#[derive(Debug)]
pub(crate) struct Display {
    pub verbosity: Verbosity,
    /// `None` leaves it to whether there is a terminal.
    pub failure_view: Option<bool>,
    pub redraw_interval: Option<Duration>,
    pub relative_paths: bool,
    /// The verdicts, other than failures, whose tests the summary names.
    pub listed: BTreeSet<Verdict>,
    /// How many bytes of each command's output a log shows.
    pub output_limit: usize,
    /// The program and flags that give a test the same meaning in another run.
    pub same_run: Vec<String>,
}

/// What lit's output flags come to.
#[derive(Debug, Default)]
pub(crate) struct Verbosity {
    pub result_lines: Shown,
    pub logs: Shown,
    pub diagnostics: DiagnosticLevel,
    /// `None` leaves it to whether there is a terminal.
    pub progress_bar: Option<bool>,
    pub terse_summary: bool,
}

impl Verbosity {
    pub fn shows_progress(&self, is_terminal: bool) -> bool {
        self.progress_bar
            .unwrap_or(is_terminal && !self.terse_summary)
    }
}

/// A set of tests to print something about. Each holds those before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Shown {
    #[default]
    Off,
    Failed,
    FailedOrFlaky,
    All,
}

impl Shown {
    pub fn covers(self, result: &TestResult) -> bool {
        self >= match result.verdict.is_failure() {
            true => Self::Failed,
            false if result.retries.is_some() => Self::FailedOrFlaky,
            false => Self::All,
        }
    }
}

/// What is written when the run ends.
#[derive(Debug)]
pub(crate) struct Reports {
    pub junit: Option<PathBuf>,
    /// The JUnit file that Bazel reads.
    pub bazel_junit: Option<PathBuf>,
    pub json: Option<PathBuf>,
    pub resultdb: Option<PathBuf>,
    pub time_trace: Option<PathBuf>,
    pub failures_only: bool,
    pub unique_names: bool,
    pub github: bool,
    /// Group the failures by cause, wherever the output goes and however few they are.
    pub triage: bool,
    /// How many of the slowest tests are listed.
    pub slowest: Option<usize>,
    pub save_times: Option<PathBuf>,
    /// Update the suites' own histories.
    pub record_times: bool,
}

impl Reports {
    /// Whether one of them holds the logs of tests that passed.
    pub fn show_every_log(&self) -> bool {
        self.json.is_some() || self.resultdb.is_some()
    }

    pub fn show_costs(&self) -> bool {
        self.json.is_some() || self.time_trace.is_some() || self.slowest.is_some()
    }
}
