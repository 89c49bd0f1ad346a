//! A test and its result, as data.

use std::cmp::Ordering;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use litrun_config::{Suite, SuiteConfig};
use litrun_filecheck::cli::Mismatch;

use crate::process::Usage;
use crate::shell::CommandRecord;

/// One thing that gets a verdict.
#[derive(Debug, Clone)]
pub(crate) struct Test {
    pub suite: Arc<Suite>,
    pub config: Arc<SuiteConfig>,
    /// The path in the suite. A GoogleTest's goes on past its program.
    pub path: PathBuf,
    /// `suite :: path`.
    pub name: String,
    pub kind: Kind,
    /// How the test ended when it last ran here.
    pub history: Option<History>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    File,
    /// Only the RUN line at this line of the file.
    RunLine(usize),
    /// A GoogleTest program, one of its shards or one of its cases.
    GoogleTest {
        program: PathBuf,
        /// The shard's index and the number of shards.
        shard: Option<(usize, usize)>,
    },
    /// A GoogleTest program that could not list its cases, and why.
    Unlistable(String),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct History {
    pub seconds: f64,
    pub failed: bool,
}

impl Test {
    pub fn new(suite: &Arc<Suite>, config: &Arc<SuiteConfig>, path: PathBuf, kind: Kind) -> Self {
        Self {
            name: [&suite.name, " :: ", &path.to_string_lossy()].concat(),
            suite: Arc::clone(suite),
            config: Arc::clone(config),
            path,
            kind,
            history: None,
        }
    }

    /// The part of the name after the suite's.
    pub fn name_in_suite(&self) -> &str {
        &self.name[self.suite.name.len() + " :: ".len()..]
    }

    /// The file that holds the test.
    pub fn file(&self) -> PathBuf {
        match &self.kind {
            Kind::GoogleTest { program, .. } => program.clone(),
            _ => self.suite.source_root.join(&self.path),
        }
    }

    /// The folder that the test's commands start in.
    pub fn working_dir(&self) -> PathBuf {
        let mut folder = self.suite.exec_root.join(&self.path);
        folder.pop();
        folder
    }

    /// `%t` without its `.tmp`.
    pub fn temp_base(&self) -> PathBuf {
        let file_name = self.path.file_name().unwrap_or_default();
        self.working_dir().join("Output").join(file_name)
    }

    /// Orders tests as lit's listings do, and keeps apart suites that share a name.
    pub fn listing_order(&self, other: &Self) -> Ordering {
        let by_suite = match Arc::ptr_eq(&self.suite, &other.suite) {
            true => Ordering::Equal,
            false => (&self.suite.name, &self.suite.exec_root)
                .cmp(&(&other.suite.name, &other.suite.exec_root)),
        };
        // Folder by folder, as `Path` compares, but without parsing the paths.
        let key = |byte: u8| if byte == b'/' { 0 } else { byte };
        let (ours, theirs) = (self.name_in_suite().bytes(), other.name_in_suite().bytes());
        by_suite.then_with(|| ours.map(key).cmp(theirs.map(key)))
    }
}

/// lit's result codes, in the order of its summary.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Excluded,
    #[default]
    Skipped,
    Unsupported,
    Pass,
    FlakyPass,
    Fixed,
    XFail,
    Unresolved,
    Timeout,
    Fail,
    XPass,
}

impl Verdict {
    pub fn is_failure(self) -> bool {
        self >= Self::Unresolved
    }

    /// Whether the test was passed over without running.
    pub fn is_skip(self) -> bool {
        self <= Self::Unsupported
    }

    /// The word that starts a result line.
    pub fn code(self) -> &'static str {
        self.words().0
    }

    /// The words in the summary.
    pub fn label(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Excluded => ("EXCLUDED", "Excluded"),
            Self::Skipped => ("SKIPPED", "Skipped"),
            Self::Unsupported => ("UNSUPPORTED", "Unsupported"),
            Self::Pass => ("PASS", "Passed"),
            Self::FlakyPass => ("FLAKYPASS", "Passed With Retry"),
            Self::Fixed => ("FIXED", "Passed After Update"),
            Self::XFail => ("XFAIL", "Expectedly Failed"),
            Self::Unresolved => ("UNRESOLVED", "Unresolved"),
            Self::Timeout => ("TIMEOUT", "Timed Out"),
            Self::Fail => ("FAIL", "Failed"),
            Self::XPass => ("XPASS", "Unexpectedly Passed"),
        }
    }

    /// The verdict of a test that was expected to fail.
    pub fn under_xfail(self) -> Self {
        match self {
            Self::Pass => Self::XPass,
            Self::Fail => Self::XFail,
            other => other,
        }
    }
}

/// Everything that reports may say about a test.
#[derive(Debug, Default)]
pub(crate) struct TestResult {
    pub verdict: Verdict,
    /// What `-v` prints.
    pub log: String,
    /// `None` for a test that never started.
    pub timing: Option<Timing>,
    /// The attempts made and allowed, when there was more than one.
    pub attempts: Option<(u32, u32)>,
    /// The `REQUIRES` conditions that did not hold.
    pub unmet_requirements: Vec<String>,
    /// For each `%if` branch that was skipped, the part of its condition that did not hold.
    pub skipped_branches: Vec<String>,
    /// Things to tell the user whatever the verdict.
    pub notes: Vec<String>,
    /// What `--update-tests` changed, or why it did not.
    pub update: Option<String>,
    /// The commands of the last attempt, when a report wants them.
    pub commands: Vec<CommandCost>,
    /// The line of the test's file to look at, for a failure.
    pub line: Option<usize>,
    /// The RUN line that failed. It is large, and is dropped once it has been shown.
    pub failed_line: Option<Box<FailedLine>>,
    /// The cases that a GoogleTest program ran, which replace it in the summary and reports.
    pub cases: Vec<Outcome>,
}

impl TestResult {
    pub fn new(verdict: Verdict, log: impl Into<String>) -> Self {
        Self {
            verdict,
            log: log.into(),
            ..Self::default()
        }
    }

    pub fn seconds(&self) -> f64 {
        self.timing
            .map_or(0.0, |timing| timing.elapsed.as_secs_f64())
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Timing {
    pub started: SystemTime,
    pub elapsed: Duration,
    /// Which worker ran the test, from zero.
    pub worker: usize,
}

/// What one command of a test cost.
#[derive(Debug, Clone)]
pub(crate) struct CommandCost {
    /// The RUN line's number; `None` for a command of the suite's preamble.
    pub line: Option<usize>,
    /// The command, quoted for a shell.
    pub command: String,
    /// The program that was spawned; `None` in-process.
    pub program: Option<PathBuf>,
    pub exit_code: i32,
    /// A timeout or a budget stopped it.
    pub cut_short: bool,
    pub warm: bool,
    /// When it started, after the test did.
    pub offset: Duration,
    pub usage: Usage,
}

/// The RUN line at which a test stopped.
#[derive(Debug)]
pub(crate) struct FailedLine {
    /// The line after substitution.
    pub text: String,
    pub commands: Vec<CommandRecord>,
    /// It needs nothing that earlier lines made.
    pub stands_alone: bool,
}

/// A test with its result.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub test: Test,
    pub result: TestResult,
}

impl FailedLine {
    /// What FileCheck found, if that is why the line failed.
    pub fn mismatch(&self) -> Option<&Mismatch> {
        self.commands
            .iter()
            .rev()
            .find_map(|command| command.mismatch.as_deref())
    }
}
