//! What litrun and the Python in `host/` say to each other, one line of JSON at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Substitution, SuiteConfig, TestFormat};

/// The socket of one call.
#[derive(Debug)]
pub struct Call {
    socket: UnixStream,
    received: Vec<u8>,
    /// How much of `received` is known to hold no newline.
    searched: usize,
}

impl Call {
    pub(super) fn new(socket: UnixStream) -> Self {
        Self {
            socket,
            received: Vec::new(),
            searched: 0,
        }
    }

    pub(super) fn send(&mut self, request: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(request)?;
        line.push(b'\n');
        self.socket.write_all(&line)
    }

    /// The next line, if it comes within `patience`. The end of the socket is an error.
    pub(super) fn receive<T: DeserializeOwned>(
        &mut self,
        mut patience: Duration,
    ) -> io::Result<Option<T>> {
        loop {
            let unsearched = &self.received[self.searched..];
            if let Some(at) = unsearched.iter().position(|&byte| byte == b'\n') {
                let line: Vec<u8> = self.received.drain(..=self.searched + at).collect();
                self.searched = 0;
                return Ok(Some(serde_json::from_slice(&line)?));
            }
            self.searched = self.received.len();
            if !is_readable(&self.socket, std::mem::take(&mut patience))? {
                return Ok(None);
            }
            let mut chunk = [0; 1 << 16];
            match self.socket.read(&mut chunk)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                count => self.received.extend(&chunk[..count]),
            }
        }
    }

    /// What a test's worker has said next, if anything. This never blocks.
    pub fn next_event(&mut self) -> io::Result<Option<WorkerEvent>> {
        self.receive(Duration::ZERO)
    }

    /// Lets a worker that has [started](WorkerEvent::Started) run its test.
    pub fn go_ahead(&mut self) -> io::Result<()> {
        self.socket.write_all(b"\n")
    }
}

impl AsFd for Call {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

pub(super) fn is_readable(socket: &UnixStream, patience: Duration) -> io::Result<bool> {
    let patience = Timespec::try_from(patience).ok();
    match rustix::event::poll(&mut [PollFd::new(socket, PollFlags::IN)], patience.as_ref()) {
        Err(rustix::io::Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

/// The first call. Its answer is an [`Outcome`] with lit's version.
#[derive(Serialize)]
pub(super) struct Hello<'a> {
    /// Goes first in `sys.path`.
    pub lit_folder: Option<&'a Path>,
    /// For lit's own command line.
    pub flags: Vec<String>,
    pub params: &'a BTreeMap<String, String>,
    pub argv: &'a [String],
    pub passed_variables: BTreeMap<&'a str, &'a str>,
    pub features: &'a [String],
    pub substitutions: &'a [(String, String)],
    pub max_retries: Option<u32>,
    pub per_test_coverage: bool,
}

/// Every later call. Suites, configs and tests go by the numbers that Python gave them.
#[derive(Serialize)]
#[serde(tag = "call", rename_all = "snake_case")]
pub(super) enum Request<'a> {
    /// Loads the suite that `file` marks, by running `start`. Gives a [`LoadedSuite`].
    Load {
        file: &'a Path,
        start: &'a Path,
        params: &'a BTreeMap<String, String>,
    },
    /// Gives the [`NumberedConfig`] of a folder.
    Folder {
        suite: usize,
        exec_root: &'a Path,
        path: &'a str,
    },
    /// Gives each [`PythonTest`] of a folder or file.
    List {
        suite: usize,
        config: usize,
        path: &'a str,
    },
    /// Forks a worker, which answers with each [`WorkerEvent`] and not with an [`Reply`].
    Run {
        suite: usize,
        config: usize,
        #[serde(flatten)]
        test: &'a TestRequest<'a>,
    },
}

#[derive(Deserialize)]
pub(super) struct Reply<T> {
    pub outcome: Outcome<T>,
    pub messages: Vec<Said>,
    pub files_run: Vec<PathBuf>,
    /// `None` sets no limit.
    pub parallelism_groups: BTreeMap<String, Option<usize>>,
    pub added_updaters: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome<T> {
    Done(T),
    Failed(String),
}

/// A call of `lit_config.note` or the like.
#[derive(Deserialize)]
pub(super) struct Said {
    pub kind: String,
    pub origin: String,
    pub text: String,
}

#[derive(Deserialize)]
pub(super) struct LoadedSuite {
    pub suite: usize,
    pub source_root: PathBuf,
    pub exec_root: PathBuf,
    pub config: NumberedConfig,
}

#[derive(Deserialize)]
pub(super) struct NumberedConfig {
    pub number: usize,
    /// Left out when they are as last time.
    pub settings: Option<ConfigFields>,
}

/// The part of a [`SuiteConfig`] that a lit config decides.
#[derive(Deserialize)]
pub(super) struct ConfigFields {
    name: String,
    format: Option<TestFormat>,
    suffixes: BTreeSet<String>,
    excludes: BTreeSet<String>,
    environment: BTreeMap<String, String>,
    substitutions: Vec<Substitution>,
    features: BTreeSet<String>,
    limit_to_features: BTreeSet<String>,
    unsupported: bool,
    pipefail: bool,
    standalone_tests: bool,
    retry_attempts: Option<u32>,
    recursive_expansion_limit: Option<u32>,
    parallelism_group: Option<String>,
    timeout: Option<f64>,
    per_test_coverage: bool,
}

impl From<ConfigFields> for SuiteConfig {
    fn from(settings: ConfigFields) -> Self {
        Self {
            name: settings.name,
            format: settings.format,
            suffixes: settings.suffixes,
            excludes: settings.excludes,
            environment: settings.environment,
            substitutions: settings.substitutions,
            features: settings.features,
            limit_to_features: settings.limit_to_features,
            unsupported: settings.unsupported,
            pipefail: settings.pipefail,
            standalone_tests: settings.standalone_tests,
            retry_attempts: settings.retry_attempts,
            recursive_expansion_limit: settings.recursive_expansion_limit,
            parallelism_group: settings.parallelism_group,
            timeout: settings.timeout.map(Duration::from_secs_f64),
            per_test_coverage: settings.per_test_coverage,
            ..Self::default()
        }
    }
}

/// A test that a format written in Python has listed.
#[derive(Debug, Deserialize)]
pub struct PythonTest {
    /// What to ask for it by.
    pub number: usize,
    /// Its name in the suite, which need not be a file's.
    pub path: PathBuf,
    /// The file that holds it.
    pub file: PathBuf,
    /// Its own group, which a config may pick test by test.
    pub parallelism_group: Option<String>,
}

/// A test for Python to run, and what the command line says about it.
#[derive(Debug, Serialize)]
pub struct TestRequest<'a> {
    /// The number of a [`PythonTest`]; `None` for a plain file.
    pub number: Option<usize>,
    /// Its name in the suite.
    pub path: &'a str,
    /// Set in the environments of both the worker and the test.
    pub variables: BTreeMap<String, String>,
    /// A folder for the end of the test's `PATH`.
    pub fallback_tools: Option<&'a Path>,
    /// The command that `--vg` puts before each of the test's.
    pub valgrind: &'a [String],
    /// The time limit in seconds.
    pub timeout: Option<f64>,
    /// What the command line expects of it.
    pub marks: TestMarks,
}

/// Which of the command line's lists name a test.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct TestMarks {
    /// `--xfail`.
    pub xfail: bool,
    /// `--xfail-not`.
    pub xfail_not: bool,
    /// `--exclude-xfail`.
    pub exclude_xfail: bool,
    /// `--unsupported-not`.
    pub unsupported_not: bool,
}

/// What becomes of a test that Python was asked to run.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerEvent {
    /// The worker leads this process group, and waits for [`Call::go_ahead`].
    Started(i32),
    /// The format has begun a script, which has the whole time limit.
    Script,
    /// The test has its result.
    Finished(Box<FinishedTest>),
    /// The worker ended first. The text goes on from "the worker".
    Died(String),
}

/// How a test went.
#[derive(Debug, Deserialize)]
pub struct FinishedTest {
    /// With XFAIL applied.
    pub result: PythonResult,
    /// The `REQUIRES` conditions that did not hold.
    pub unmet_requirements: Vec<String>,
    /// For a shard of a GoogleTest program, its cases by their names in the suite.
    pub cases: Vec<(PathBuf, PythonResult)>,
}

/// A `lit.Test.Result`.
#[derive(Debug, Deserialize)]
pub struct PythonResult {
    /// One of lit's, or one of the format's own.
    pub code: PythonCode,
    /// The log.
    pub output: String,
    /// In seconds.
    pub elapsed: Option<f64>,
    /// The attempts made and allowed.
    pub attempts: (u32, u32),
    /// Sorted by name.
    pub metrics: Vec<PythonMetric>,
    /// The results of its parts, sorted by name.
    pub micro_results: Vec<(String, PythonResult)>,
}

/// A `lit.Test.ResultCode`.
#[derive(Debug, Deserialize)]
pub struct PythonCode {
    /// The word that starts a result line.
    pub name: String,
    /// The words in the summary.
    pub label: String,
    /// It fails the run.
    pub is_failure: bool,
    /// Its place among all the codes that were declared.
    pub order: usize,
}

/// A `lit.Test.MetricValue`, with its name.
#[derive(Debug, Deserialize)]
pub struct PythonMetric {
    /// Such as `exec_time`.
    pub name: String,
    /// The value as it is printed.
    pub text: String,
    /// The value as it is written to JSON.
    pub value: serde_json::Value,
}
