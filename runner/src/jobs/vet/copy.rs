//! Runs a copy of a test, in a mirror that is made afresh each time.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use bstr::ByteSlice;
use litrun_config::Suite;
use litrun_filecheck::cli::SavedCall;
use litrun_process::trace::Access;
use litrun_shell::{CheckReading, LineRecord, Probe, Transcript};
use regex::{Captures, Regex};
use tempfile::TempDir;

use super::mirror::{self, CannotCopy, Mirror};
use super::onlooker::{Onlooker, StrayFile};
use super::variation::CheckedText;
use crate::run::result::{CauseKind, Verdict};
use crate::run::{self, Executor, OpenTest, Request, RunError};
use crate::suite::test::Test;

/// Why a test could not be vetted.
#[derive(Debug, thiserror::Error)]
pub(super) enum VetError {
    #[error("the run was stopped")]
    Stopped,
    #[error("cannot make a folder for its copy: {0}")]
    NoFolder(#[from] io::Error),
    #[error(transparent)]
    Copy(#[from] CannotCopy),
    #[error("{0}")]
    NoVerdict(String),
}

/// The folder in which one test's copies are made, one after another.
pub(super) struct CopyRoom<'a> {
    executor: &'a Executor<'a>,
    folder: TempDir,
    /// What each copy starts with, since `tar` fails if a folder changes while it reads it.
    walked: RefCell<BTreeSet<PathBuf>>,
}

/// How a copy differs from a clean one.
#[derive(Default, Clone, Copy)]
pub(super) struct Surroundings<'a> {
    /// Folders to put before every path.
    pub under: Option<&'a Path>,
    /// The files of earlier runs are there.
    pub has_leftovers: bool,
}

pub(super) struct TestCopy<'a> {
    pub open: OpenTest<'a>,
    root: &'a Path,
    /// What the root would be with no folders before every path.
    top: PathBuf,
    temp_dir: PathBuf,
    onlooker: Arc<Onlooker>,
}

/// How one run of a copy went.
pub(super) struct CopyRun {
    pub failure: Option<FailedLine>,
    pub strays: Vec<StrayFile>,
    pub texts: Vec<CheckedText>,
}

pub(super) struct FailedLine {
    /// Its position in the script.
    pub index: usize,
    /// One line on what happened.
    pub reason: String,
    /// The line of the directive that failed, if that is in the test.
    pub directive: Option<usize>,
    /// Text that the checks exclude, and that is in the name of the copy's own folder.
    pub excluded_in_path: Option<String>,
}

impl<'a> CopyRoom<'a> {
    pub fn new(executor: &'a Executor<'a>) -> Result<Self, VetError> {
        let folder = TempDir::with_prefix_in("litrun-", std::env::temp_dir().canonicalize()?)?;
        Ok(Self {
            executor,
            folder,
            walked: RefCell::default(),
        })
    }

    /// Has later copies start with the folders that this one has walked. Says whether that is news.
    pub fn keep_walked(&self, copy: &TestCopy<'_>) -> bool {
        let mut walked = self.walked.borrow_mut();
        let known = walked.len();
        walked.extend(copy.onlooker.walked());
        walked.len() > known
    }

    fn top(&self) -> PathBuf {
        self.folder.path().join("_")
    }

    /// Lets `work` run a new copy. `None` if the test does not run, or is not meant to pass.
    pub fn with_copy<T>(
        &self,
        test: &Test,
        surroundings: Surroundings<'_>,
        work: impl FnOnce(&mut TestCopy<'_>) -> Result<T, VetError>,
    ) -> Result<Option<T>, VetError> {
        run::remove_tree(&self.top())?;
        let mut root = self.top();
        root.extend(surroundings.under);
        std::fs::create_dir_all(&root)?;
        let temp_dir = self.folder.path().join("lit-tmp-dir");
        let suite = &*test.suite;
        let mut copy = test.clone();
        copy.suite = Arc::new(Suite {
            name: suite.name.clone(),
            source_root: mirror::inside(&root, &suite.source_root),
            exec_root: mirror::inside(&root, &suite.exec_root),
            exec_root_is_scratch: false,
            config_file: suite.config_file.clone(),
            config: Arc::clone(&suite.config),
        });
        let mut mirror = Mirror::new(root.clone(), suite, surroundings.has_leftovers);
        mirror.fill(&self.walked.borrow());
        mirror.reach(&copy.file(), Access::Read);
        let onlooker = Arc::new(Onlooker::new(
            mirror,
            &copy.temp_base(),
            self.folder.path(),
        )?);
        onlooker.take_strays()?;
        let mut open = match self.executor.open(&copy, &|| {}) {
            Ok(open) if open.ready.expects_failure => return Ok(None),
            Ok(open) => open,
            Err(None) => return Err(VetError::Stopped),
            Err(Some(result)) => {
                let cause = result.cause().filter(|_| result.verdict.is_failure());
                return cause.map_or(Ok(None), |it| Err(VetError::NoVerdict(it.message.clone())));
            }
        };
        for line in &mut open.ready.expansion.lines {
            line.text = into_mirror(&line.text, suite, &root);
        }
        let root = &root;
        work(&mut TestCopy {
            open,
            root,
            top: self.top(),
            temp_dir,
            onlooker,
        })
        .map(Some)
    }
}

impl Drop for CopyRoom<'_> {
    fn drop(&mut self) {
        // A `TempDir` gives up at a folder that a test has made unreadable.
        let _ = run::remove_tree(self.folder.path());
    }
}

/// A suite's own substitutions name its real folders. Programs there stay where they are.
fn into_mirror(line: &str, suite: &Suite, root: &Path) -> String {
    let [root, source, exec] =
        [root, &suite.source_root, &suite.exec_root].map(Path::to_string_lossy);
    let is_real =
        |folder: &str| (line.match_indices(folder)).any(|(at, _)| !line[..at].ends_with(&*root));
    if !is_real(&source) && !is_real(&exec) {
        return line.to_owned();
    }
    let [moved, source, exec] = [&root, &source, &exec].map(|it| regex::escape(it));
    let rest = r#"[^\s'"|;&<>]*"#;
    let paths = format!(r#"{moved}{rest}|((?:{source}|{exec})(?:/{rest}|$|[\s'"|;&<>]))"#);
    let paths = Regex::new(&paths).expect("escaped paths make a valid pattern");
    let is_program = |path: &str| {
        std::fs::metadata(path).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    // `/usr/test` is not in the suite `/test`, while `-I/test` is.
    let is_whole = |start: usize| {
        let mut words = line[..start].rsplit([' ', '\t', '\'', '"', '=', ':', ',', '<', '>']);
        !words.next().unwrap_or_default().contains('/')
    };
    let moved = paths.replace_all(line, |found: &Captures<'_>| match found.get(1) {
        Some(path) if is_whole(path.start()) && !is_program(path.as_str()) => {
            format!("{root}{}", path.as_str())
        }
        _ => found[0].to_owned(),
    });
    moved.into_owned()
}

impl TestCopy<'_> {
    /// The real paths of the files of earlier runs that it has used.
    pub fn leftovers(&self) -> Vec<PathBuf> {
        self.onlooker.leftovers()
    }

    fn run_with(&self, probe: &LineProbe<'_>) -> Result<Transcript, RunError> {
        self.onlooker.start_line(0);
        let temp_dir = self.temp_dir.to_string_lossy();
        let observed = self.open.run(Request {
            variables: &["TMP", "TMPDIR", "TEMP", "TEMPDIR"].map(|name| (name, &*temp_dir)),
            tracer: Some(self.onlooker.clone()),
            ..Request::probed(probe)
        });
        observed.map(|it| it.transcript)
    }

    pub fn run(&self) -> Result<CopyRun, VetError> {
        // As under lit, each run has a new one.
        run::remove_tree(&self.temp_dir)?;
        std::fs::create_dir(&self.temp_dir)?;
        let probe = LineProbe {
            onlooker: &self.onlooker,
            texts: Mutex::default(),
        };
        let ran = self.run_with(&probe);
        let mut texts = (probe.texts.into_inner()).unwrap_or_else(PoisonError::into_inner);
        let [root, top] = [self.root, &self.top].map(|it| it.as_os_str().as_encoded_bytes());
        (texts.iter_mut()).for_each(|it| it.text = it.text.replace(root, top));
        let index = (ran.as_ref().ok()).and_then(|it| Some(it.lines.last()?.index));
        let strays = self.onlooker.take_strays()?;
        let attempt = self.open.attempt(ran).ok_or(VetError::Stopped)?;
        let Some(cause) = attempt.cause else {
            return Ok(CopyRun {
                failure: None,
                strays,
                texts,
            });
        };
        // The shell gives no verdict when it cannot open the file of a redirection.
        if attempt.verdict == Verdict::Unresolved && !strays.iter().any(|it| it.is_refused) {
            return Err(VetError::NoVerdict(cause.message));
        }
        let is_mismatch = cause.kind == CauseKind::Mismatch;
        let place = cause
            .place
            .filter(|it| is_mismatch && it.file == self.open.test.file());
        let step = attempt
            .script
            .as_ref()
            .and_then(|it| it.failed_steps().next());
        let excluded_in_path = step.and_then(|step| {
            let mismatch = step.mismatch()?;
            let found = mismatch.failures.first()?.found.clone()?;
            let root = self.root.as_os_str().as_encoded_bytes();
            let mut starts = memchr::memmem::find_iter(&mismatch.input, root);
            (starts.any(|at| at <= found.start && found.end <= at + root.len()))
                .then(|| String::from_utf8_lossy(&mismatch.input[found]).into_owned())
        });
        let failure = FailedLine {
            index: index.unwrap_or(0),
            reason: match is_mismatch {
                true => cause.message.lines().next().unwrap_or_default().to_owned(),
                false => cause.summary,
            },
            directive: place.and_then(|it| it.line),
            excluded_in_path,
        };
        Ok(CopyRun {
            failure: Some(failure),
            strays,
            texts,
        })
    }
}

/// Tells the onlooker which line is running, and keeps FileCheck's input.
struct LineProbe<'a> {
    onlooker: &'a Onlooker,
    texts: Mutex<Vec<CheckedText>>,
}

impl Probe for LineProbe<'_> {
    fn start_line(&self, done: &[LineRecord]) {
        self.onlooker
            .start_line(done.last().map_or(0, |line| line.index + 1));
    }

    fn check_reading(&self) -> CheckReading {
        CheckReading::Afterwards
    }

    fn read_check(
        &self,
        args: &[OsString],
        options: Option<&str>,
        working_dir: &Path,
        stdin: &mut dyn Read,
    ) {
        let index = self.onlooker.line();
        let call = SavedCall::read(args, options, working_dir, stdin);
        let text = call.map(|it| it.input).unwrap_or_default();
        let mut texts = self.texts.lock().unwrap_or_else(PoisonError::into_inner);
        texts.push(CheckedText { index, text });
    }
}
