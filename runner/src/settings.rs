//! What the user asked for, once the command line has been read.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use fancy_regex::Regex;

use crate::run::result::{TestResult, Verdict};
use crate::suite::test::Test;

/// The lit whose behaviour and report formats we follow.
pub(crate) const LIT_VERSION: [u32; 3] = [23, 1, 8];

/// The job to do.
#[derive(Debug)]
pub(crate) enum Mode {
    Run,
    Watch,
    Reduce,
    /// Jobs that run no test. Each one that was asked for is done, in this order.
    Instead(Vec<Chore>),
}

/// A job that runs no test.
#[derive(Debug)]
pub(crate) enum Chore {
    /// Print this completion script.
    Completions(String),
    Init,
    WriteLauncher(PathBuf),
    Doctor,
    MergeJunit {
        output: PathBuf,
        inputs: Vec<PathBuf>,
    },
    ShowConfig,
    ShowSuites,
    ShowTests,
    ShowUsedFeatures,
    Lint,
    /// List the tests that enter a matching function.
    Covering(regex::Regex),
    PrintCommands,
}

#[derive(Debug)]
pub(crate) struct Settings {
    pub paths: Vec<PathBuf>,
    /// What configurations are told.
    pub config: litrun_config::Options,
    pub selecting: Selecting,
    pub expectations: Expectations,
    pub execution: Execution,
    pub rewriting: Rewriting,
    pub against: Option<Against>,
    pub display: Display,
    pub reports: Reports,
    pub profiling: Profiling,
    /// One sentence for each flag that can have no effect beside the others.
    pub idle_flags: Vec<String>,
}

/// Which tests run, and in what order.
#[derive(Debug)]
pub(crate) struct Selecting {
    pub filter: Option<Regex>,
    pub filter_out: Option<Regex>,
    /// Bazel's `--test_filter`. It goes to every target, so matching nothing here is no error.
    pub bazel_filter: Option<Regex>,
    pub only_failed: bool,
    pub only_affected: bool,
    pub allow_empty: bool,
    pub max_tests: Option<NonZeroUsize>,
    pub order: Order,
    pub sharding: Option<Sharding>,
    /// The file of times that balances the shards.
    pub shard_times: Option<PathBuf>,
    /// Split GoogleTest programs into shards of cases.
    pub split_programs: bool,
}

/// This machine's part of a run.
#[derive(Debug)]
pub(crate) struct Sharding {
    /// From one.
    pub index: usize,
    pub count: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Order {
    /// By name
    Lexical,
    /// Shuffled
    Random,
    /// Earlier failures, then the slowest
    Smart,
}

/// What counts as a failure, beyond what the tests say themselves.
#[derive(Debug)]
pub(crate) struct Expectations {
    pub xfail: TestList,
    pub xfail_not: TestList,
    pub exclude_xfail: bool,
    pub unsupported: TestList,
    pub unsupported_not: TestList,
    pub quarantine: Option<PathBuf>,
    pub required_features: Vec<String>,
    pub ignore_failures: bool,
    /// Exit as `git bisect run` expects.
    pub for_bisect: bool,
}

impl Expectations {
    /// `by_itself` is what the test's own XFAIL lines say.
    pub fn expects_failure(&self, test: &Test, by_itself: bool) -> bool {
        (by_itself || self.xfail.names(test)) && !self.xfail_not.names(test)
    }

    pub fn marks_unsupported(&self, test: &Test) -> bool {
        self.unsupported.names(test) && !self.unsupported_not.names(test)
    }
}

/// Tests named on the command line.
#[derive(Debug, Clone)]
pub(crate) struct TestList(BTreeSet<String>);

impl From<&str> for TestList {
    fn from(text: &str) -> Self {
        Self(text.split(';').map(String::from).collect())
    }
}

impl TestList {
    pub fn names(&self, test: &Test) -> bool {
        self.0.contains(&test.name) || self.0.contains(test.name_in_suite())
    }
}

/// How tests run.
#[derive(Debug)]
pub(crate) struct Execution {
    pub workers: usize,
    /// The RUN line of a file that has none.
    pub command: Option<String>,
    /// `None` leaves it to the suite.
    pub warm_tools: Option<bool>,
    pub parallel_lines: bool,
    pub external_tools: bool,
    /// The words that go before each spawned command, such as valgrind's.
    pub wrapper: Vec<String>,
    pub no_execute: bool,
    pub per_test_coverage: bool,
    /// Remove a test's old `%t` files in any suite.
    pub clean: bool,
    /// Go on past a RUN line that fails.
    pub all_lines: bool,
    pub shuffle_cases: bool,
    /// Commands are being timed, so each starts cold and in its turn.
    pub is_measured: bool,
    pub max_failures: Option<NonZeroUsize>,
    pub max_time: Option<Duration>,
}

/// Which of the tests' files may be rewritten.
#[derive(Debug)]
pub(crate) struct Rewriting {
    pub update: bool,
    pub mend: Option<Mending>,
    pub generate: bool,
}

impl Rewriting {
    pub fn any(&self) -> bool {
        self.update || self.mend.is_some() || self.generate
    }
}

/// Which of the rules that `--mend` finds are taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Mending {
    /// Those that you agree to on a terminal; elsewhere they are only shown
    Ask,
    /// Those that at least three tests need
    All,
}

/// The compiler to compare with.
#[derive(Debug)]
pub(crate) struct Against {
    pub old_bin: PathBuf,
    /// Look for the pass that makes each difference.
    pub why: bool,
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

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum DiagnosticLevel {
    Error,
    Warning,
    #[default]
    Note,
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

/// Which profiles of the tools under test are made.
#[derive(Debug)]
pub(crate) struct Profiling {
    pub time_passes: bool,
    pub flamegraph: Option<PathBuf>,
    pub save: Option<PathBuf>,
    pub compare: Option<PathBuf>,
    /// The growth that counts as a regression, as a fraction.
    pub threshold: f64,
}

impl Profiling {
    pub fn any(&self) -> bool {
        self.time_passes
            || self.flamegraph.is_some()
            || self.save.is_some()
            || self.compare.is_some()
    }
}

/// The cores that this process may use.
pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}
