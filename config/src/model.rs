//! The plain data that every source of configuration produces.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use litrun_python::host::{Host, PlainHost};
use serde::Deserialize;

/// What the command line tells configurations.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The caller's environment.
    pub environment: BTreeMap<String, String>,
    /// The absolute folder that relative paths start from.
    pub working_dir: PathBuf,
    /// `-D NAME=VALUE`.
    pub params: BTreeMap<String, String>,
    /// `--config-prefix`; `lit` when absent.
    pub config_prefix: Option<String>,
    /// `--path`: folders put in front of the tests' `PATH`.
    pub extra_path: Vec<PathBuf>,
    /// `--llvm-bin`.
    pub llvm_bin: Option<PathBuf>,
    /// `--ptxas`.
    pub ptxas: Option<PathBuf>,
    /// `--feature`: added to every suite.
    pub features: Vec<String>,
    /// `--subst`: literal keys and values, applied before every suite's own.
    pub substitutions: Vec<(String, String)>,
    /// `--timeout`, which overrides a suite's own. Zero means no limit.
    pub timeout: Option<Duration>,
    /// `--max-retries-per-test`, for suites that set no number themselves.
    pub max_retries: Option<u32>,
    /// `--vg`.
    pub valgrind: bool,
    /// `--vg-leak`.
    pub valgrind_leak_check: bool,
    /// `--no-execute`.
    pub no_execute: bool,
    /// `--per-test-coverage`.
    pub per_test_coverage: bool,
    /// `--debug`: note each file that is loaded.
    pub debug: bool,
    /// `--update-tests`.
    pub update_tests: bool,
    /// `--no-python`: a config that the evaluator cannot load is an error.
    pub no_python: bool,
    /// `--pass-env`: more of the caller's variables that tests see.
    pub pass_env: Vec<String>,
    /// The only folder that may be written to. It replaces litrun's scratch folder, and also
    /// holds the exec root of every suite whose own is outside it.
    pub scratch_dir: Option<PathBuf>,
    /// The command line, program name first, which configs see as `sys.argv`.
    pub argv: Vec<String>,
    /// What starts the programs of configs and probes, and cancels a load. Without one, the
    /// standard library starts them.
    pub host: Option<Arc<dyn Host>>,
}

impl Options {
    pub(crate) fn host(&self) -> Arc<dyn Host> {
        self.host.clone().unwrap_or_else(|| Arc::new(PlainHost))
    }
}

/// A tree of tests with one name and one root configuration.
#[derive(Debug, Clone)]
pub struct Suite {
    /// The name printed before `::`.
    pub name: String,
    /// The absolute folder that holds the tests.
    pub source_root: PathBuf,
    /// The absolute folder that tests run in. It may not exist yet.
    pub exec_root: PathBuf,
    /// The exec root is in litrun's own scratch folder, and so holds nothing of the user's.
    pub exec_root_is_scratch: bool,
    /// The `litrun.toml` or lit config that makes this a suite. The built-in profile has none.
    pub config_file: Option<PathBuf>,
    /// The configuration before any folder's own is applied.
    pub config: Arc<SuiteConfig>,
}

/// The configuration of one folder of a suite.
#[derive(Debug, Clone, Default)]
pub struct SuiteConfig {
    /// `config.name`, which a folder may change for its own tests.
    pub name: String,
    /// How tests are found and run. Without one, a folder has no tests.
    pub format: Option<TestFormat>,
    /// File name endings that make a test, such as `.ll`.
    pub suffixes: BTreeSet<String>,
    /// File and folder names that discovery skips.
    pub excludes: BTreeSet<String>,
    /// Globs over a path relative to the source root that discovery skips.
    pub exclude_globs: Vec<String>,
    /// The whole environment of a test.
    pub environment: BTreeMap<String, String>,
    /// Applied in order, before the standard ones.
    pub substitutions: Vec<Substitution>,
    /// What `REQUIRES`, `UNSUPPORTED`, `XFAIL` and `%if` test.
    pub features: BTreeSet<String>,
    /// When not empty, only tests that require one of these run.
    pub limit_to_features: BTreeSet<String>,
    /// Every test here is unsupported.
    pub unsupported: bool,
    /// A pipeline fails when any of its commands does.
    pub pipefail: bool,
    /// Tests run only when named directly.
    pub standalone_tests: bool,
    /// How many times a failing test is run again.
    pub retry_attempts: Option<u32>,
    /// How many rounds of substitution a line may need.
    pub recursive_expansion_limit: Option<u32>,
    /// The group whose size limits how many of these tests run at once.
    pub parallelism_group: Option<String>,
    /// The time limit of each test.
    pub timeout: Option<Duration>,
    /// Tools that are under test here, and so never run in-process.
    pub real_tools: BTreeSet<String>,
    /// The configuration asks for what `--per-test-coverage` does.
    pub per_test_coverage: bool,
    /// Whether to start tools from a fork server, if the configuration says.
    pub warm: Option<bool>,
    /// The files this configuration came from, in load order.
    pub sources: Vec<PathBuf>,
    /// Present when the `ptxas` features stand for a ptxas that has dropped GPUs which tests name.
    pub ptxas_limits: Option<PtxasLimits>,
    /// Present when a real Python loaded this configuration.
    pub python: Option<PythonConfig>,
}

/// The GPUs that a suite's ptxas no longer assembles for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PtxasLimits {
    /// What `%ptxas` expands to.
    pub(crate) command: String,
    /// Such as `70`, for `sm_70` and `compute_70`.
    pub(crate) retired: BTreeSet<&'static str>,
}

/// A configuration that lives in a real Python, which runs for as long as this is kept.
/// Only the code that started that Python looks inside.
#[derive(Debug, Clone)]
pub struct PythonConfig(pub(crate) Arc<dyn Any + Send + Sync>);

/// Text in a RUN line and what replaces it.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Substitution {
    /// A regex in Python's syntax.
    pub pattern: String,
    /// The replacement.
    pub replacement: String,
    /// The replacement is a Python `re.sub` template, not literal text.
    pub captures: bool,
}

/// How a suite's tests are found and run.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub enum TestFormat {
    /// Files with RUN lines.
    ShTest {
        /// RUN lines have bash's meaning instead of the internal shell's.
        external_shell: bool,
        /// Applied before the configuration's substitutions.
        extra_substitutions: Vec<Substitution>,
        /// Commands run before each test's RUN lines.
        preamble: Vec<String>,
    },
    /// GoogleTest programs.
    GoogleTest {
        /// Folders, relative to each test folder, that hold the programs.
        sub_dirs: Vec<String>,
        /// The start of the programs' names.
        prefix: String,
        /// The ending of the programs' names.
        suffix: String,
        /// A command that each program is run under.
        run_under: Vec<String>,
    },
    /// Programs that pass by exiting with status zero.
    ExecutableTest,
    /// A format written in Python, which a real Python runs.
    Python {
        /// The name of its class.
        class: String,
    },
}

/// Something a configuration wants to tell the user.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    /// How much it matters.
    pub level: Level,
    /// `file:line` of the call, where a configuration file made it.
    pub origin: Option<String>,
    /// The text, without a final newline.
    pub text: String,
}

impl Message {
    /// A message that comes from no line of a configuration.
    pub(crate) fn new(level: Level, text: impl Into<String>) -> Self {
        Self {
            level,
            origin: None,
            text: text.into(),
        }
    }
}

/// How much a [`Message`] matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// A configuration printed this to standard output.
    Print,
    /// Only produced under `--debug`.
    Debug,
    /// For information.
    Note,
    /// Shown with the summary, where it explains the results.
    Summary,
    /// The run goes on, and says how many there were.
    Warning,
    /// A warning that tests may be skipped wrongly, which `-q` does not hide.
    Alert,
    /// Some tests cannot be run. The others are, and then the run exits with an error.
    Omission,
    /// The run ends after discovery.
    Error,
}
