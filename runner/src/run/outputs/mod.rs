//! Gets at what a test's tools print, for the jobs that rewrite, compare and reduce tests.
//!
//! A [`Workbench`] runs a test's own RUN lines, changed so that the output lands in a scratch folder.
//! `checked` takes it where FileCheck would, and `compilers` where each compiler prints it.

mod checked;
mod compilers;

use std::path::PathBuf;
use std::{fs, io};

use litrun_shell::Ending;
use litrun_shell::commands::{Line, Model};
use tempfile::TempDir;

use super::formats::describe_failure;
use super::request::UnreadableCall;
use super::{Executor, OpenTest, Request, RunError};
use crate::suite::test::Test;
use crate::support::quote;
pub(crate) use checked::Splice;
pub(crate) use compilers::{CallSite, OutputDifference, instructions, is_compiler};

/// An open test, with a folder for its outputs.
pub(crate) struct Workbench<'a> {
    pub open: OpenTest<'a>,
    pub model: Model,
    folder: TempDir,
}

/// Why a test's output could not be had.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OutputError {
    #[error("the run was stopped")]
    Stopped,
    /// It is unsupported, or its file has a fault.
    #[error("{test} cannot be run")]
    CannotRun { test: String },
    #[error("cannot make a temporary folder: {0}")]
    NoFolder(io::Error),
    #[error("cannot write {}: {cause}", file.display())]
    CannotWrite { file: PathBuf, cause: io::Error },
    #[error("{}{cause}", at(*line))]
    NotStarted {
        line: Option<usize>,
        cause: RunError,
    },
    #[error("{}it fails\n{}", at(*line), printed.trim_end())]
    LineFails {
        line: Option<usize>,
        printed: String,
    },
    #[error("{label} fails whatever its checks say")]
    FailsUnchecked { label: String },
    #[error("not every FileCheck call of it runs inside litrun")]
    UnseenCall,
    #[error(transparent)]
    UnreadableCall(#[from] UnreadableCall),
}

fn at(line: Option<usize>) -> String {
    line.map_or(String::new(), |line| {
        format!("the RUN line at line {line}: ")
    })
}

/// Whether a pipeline fails when any of its commands does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pipefail {
    AsTheSuiteSays,
    Always,
}

impl<'a> Workbench<'a> {
    pub fn new(executor: &'a Executor<'a>, test: &'a Test) -> Result<Self, OutputError> {
        let open = executor.open(test, &|| {}).map_err(|result| match result {
            Some(_) => OutputError::CannotRun {
                test: test.name.clone(),
            },
            None => OutputError::Stopped,
        })?;
        Ok(Self {
            model: open.ready.model(&open.test),
            folder: TempDir::with_prefix("lit-outputs-").map_err(OutputError::NoFolder)?,
            open,
        })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The path of a scratch file, quoted for a command.
    pub fn quoted(&self, name: &str) -> String {
        quote::word(&self.path(name).to_string_lossy()).into_owned()
    }

    /// Writes a scratch file.
    pub fn put(&self, name: &str, text: &str) -> Result<(), OutputError> {
        let file = self.path(name);
        fs::write(&file, text).map_err(|cause| OutputError::CannotWrite { file, cause })
    }

    /// Reads a scratch file, and deletes it.
    pub fn take(&self, name: &str) -> io::Result<Vec<u8>> {
        let path = self.path(name);
        fs::read(&path).and_then(|bytes| fs::remove_file(path).map(|()| bytes))
    }

    /// What a command that is no part of the test prints, in the test's folder and environment.
    pub fn output_of(&self, command: &str) -> Option<Vec<u8>> {
        let line = Line {
            label: "command line".into(),
            text: format!("{command} > {}", self.quoted("printed")),
        };
        self.run(&[line], Pipefail::Always, |_| None).ok()?;
        self.take("printed").ok()
    }

    /// Runs each text as if it were the test's line with that index, up to the first that fails.
    fn run_in_place_of(
        &self,
        texts: Vec<(usize, String)>,
        pipefail: Pipefail,
    ) -> Result<(), OutputError> {
        let expansion = &self.open.ready.expansion;
        let line = |(index, text): (usize, String)| {
            let label = expansion.lines[index].label.clone();
            (Line { label, text }, expansion.numbers[index])
        };
        let (lines, numbers): (Vec<_>, Vec<_>) = texts.into_iter().map(line).unzip();
        self.run(&lines, pipefail, |position| *numbers.get(position)?)
    }

    /// `number_of` gives the place in the test's file of the line at each position.
    fn run(
        &self,
        lines: &[Line],
        pipefail: Pipefail,
        number_of: impl Fn(usize) -> Option<usize>,
    ) -> Result<(), OutputError> {
        let ran = self.open.run(Request {
            lines: Some(lines),
            forces_pipefail: pipefail == Pipefail::Always,
            ..Request::default()
        });
        let not_started = |cause| OutputError::NotStarted {
            line: match &cause {
                RunError::Syntax(error) => number_of(error.index),
                RunError::CannotTrace(_) => None,
            },
            cause,
        };
        let transcript = ran.map_err(not_started)?.transcript;
        match transcript.ending {
            Ending::Exited(0) => Ok(()),
            Ending::Stopped => Err(OutputError::Stopped),
            _ => Err(OutputError::LineFails {
                line: number_of(transcript.lines.last().map_or(0, |record| record.index)),
                printed: describe_failure(&transcript, self.open.test.config.timeout),
            }),
        }
    }
}
