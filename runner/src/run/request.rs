//! The one way to run a test's RUN lines: a [`Request`] says which lines, how to start their tools
//! and what to keep, and an [`Observation`] comes back.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use litrun_filecheck::cli::SavedCall;
use litrun_process::trace;
use litrun_shell::commands::Line;
use litrun_shell::{self as shell, CheckReading, Probe, SyntaxError, Transcript, WarmMode};

use super::OpenTest;

/// The default runs the test's own lines, cold and in turn, and keeps only the transcript.
#[derive(Default)]
pub(crate) struct Request<'a> {
    /// Lines to run in place of the test's own.
    pub lines: Option<&'a [Line]>,
    pub shortcuts: Shortcuts,
    /// Environment variables to add.
    pub variables: &'a [(&'a str, &'a str)],
    /// A pipeline fails if any of its commands does, whatever the suite says.
    pub forces_pipefail: bool,
    pub inspection: Inspection<'a>,
    /// Is told of each file that the commands read or write, and of each program that they start.
    pub tracer: Option<Arc<dyn trace::Observer>>,
}

/// What may be done to make the lines run faster.
#[derive(Clone, Copy, Default)]
pub(crate) enum Shortcuts {
    #[default]
    None,
    /// Those that the user allows in a run for a verdict.
    AsAllowed,
    /// The same, but if any tool may start warm then all may. For a run whose verdict nobody sees.
    Widest,
}

/// What looks at the commands as they run. Their lines must run in turn.
#[derive(Clone, Copy, Default)]
pub(crate) enum Inspection<'a> {
    #[default]
    None,
    /// It measures the commands, adds flags to them or stops them.
    Probe(&'a dyn Probe),
    /// Each FileCheck call is saved with its input and succeeds unchecked, so that the lines after a
    /// mismatch run too. The calls of a script that bash itself runs are not seen.
    SaveFileCheckCalls,
}

/// What one run of a test's lines showed.
pub(crate) struct Observation {
    pub transcript: Transcript,
    /// The calls that were to be saved, in order.
    pub filecheck_calls: Vec<Result<SavedCall, UnreadableCall>>,
}

/// A FileCheck call whose flags or files are wrong, with FileCheck's complaint.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.trim())]
pub(crate) struct UnreadableCall(String);

/// Why no line ran.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RunError {
    #[error("{}", .0.cause)]
    Syntax(SyntaxError),
    #[error(transparent)]
    CannotTrace(io::Error),
}

impl<'a> Request<'a> {
    /// The run that gives a test its verdict.
    pub fn for_verdict() -> Self {
        Self {
            shortcuts: Shortcuts::AsAllowed,
            ..Self::default()
        }
    }

    pub fn probed(probe: &'a dyn Probe) -> Self {
        Self {
            inspection: Inspection::Probe(probe),
            ..Self::default()
        }
    }
}

impl OpenTest<'_> {
    /// Runs the test once, with the whole of its time limit.
    pub fn run(&self, request: Request<'_>) -> Result<Observation, RunError> {
        let mut setting = match request.shortcuts {
            Shortcuts::None => self.setting(),
            Shortcuts::AsAllowed => self.setting_for_verdict(self.warm_mode()),
            Shortcuts::Widest => self.setting_for_verdict(match self.warm_mode() {
                off @ WarmMode::Off(_) => off,
                _ => WarmMode::AllTools,
            }),
        };
        setting.pipefail |= request.forces_pipefail;

        let (mut environment, mut real_tools);
        if !request.variables.is_empty() {
            environment = setting.environment.clone();
            let added = request.variables.iter();
            environment.extend(added.map(|&(name, value)| (name.into(), value.into())));
            setting.environment = &environment;
        }
        let saver = CallSaver::default();
        let probe = match request.inspection {
            Inspection::None => None,
            Inspection::Probe(probe) => Some(probe),
            Inspection::SaveFileCheckCalls => {
                real_tools = setting.real_tools.clone();
                real_tools.remove("FileCheck");
                setting.real_tools = &real_tools;
                Some(&saver as &dyn Probe)
            }
        };

        let lines = request.lines.unwrap_or(&self.ready.expansion.lines);
        let run = || match probe {
            Some(probe) => shell::run_probed(lines, setting, probe),
            None => shell::run(lines, setting),
        };
        let ran = match request.tracer {
            Some(tracer) => trace::observe(tracer, run).map_err(RunError::CannotTrace)?,
            None => run(),
        };
        Ok(Observation {
            transcript: ran.map_err(RunError::Syntax)?,
            filecheck_calls: saver.0.into_inner().unwrap_or_else(PoisonError::into_inner),
        })
    }
}

#[derive(Default)]
struct CallSaver(Mutex<Vec<Result<SavedCall, UnreadableCall>>>);

impl Probe for CallSaver {
    fn check_reading(&self) -> CheckReading {
        CheckReading::Instead
    }

    fn read_check(
        &self,
        args: &[OsString],
        options: Option<&str>,
        working_dir: &Path,
        stdin: &mut dyn Read,
    ) {
        let call = SavedCall::read(args, options, working_dir, stdin);
        let mut calls = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        calls.push(call.map_err(|error| UnreadableCall(error.to_string())));
    }
}
