//! Why an attempt failed, and where.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use litrun_filecheck::cli::Mismatch;
use litrun_process::{self as process, Status};
use litrun_shell::Ending;

use super::{CommandResult, ScriptRun, Step, Verdict, wording};

#[derive(Debug, Clone)]
pub(crate) struct Cause {
    pub kind: CauseKind,
    /// The line to look at.
    pub place: Option<Place>,
    /// What happened in this test.
    pub message: String,
    /// The same without this test's names and numbers, so that failures with one cause share it.
    pub summary: String,
}

/// In the order that they deserve attention.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CauseKind {
    Crash,
    Error,
    Mismatch,
    Timeout,
    Budget,
    Other,
}

impl CauseKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Crash => "crash",
            Self::Error => "error",
            Self::Mismatch => "mismatch",
            Self::Timeout => "timeout",
            Self::Budget => "budget",
            Self::Other => "other",
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Place {
    pub file: PathBuf,
    /// `None` when the fault is the whole file's.
    pub line: Option<usize>,
}

impl Cause {
    pub fn other(place: Option<Place>, message: String) -> Self {
        Self {
            kind: CauseKind::Other,
            place,
            summary: wording::generic(message.lines().next().unwrap_or_default()),
            message,
        }
    }

    /// A broken budget on this figure, such as `cpu`.
    pub fn budget(place: Place, budget: &str, figure: &str) -> Self {
        Self {
            kind: CauseKind::Budget,
            place: Some(place),
            message: format!("over budget: {budget}"),
            summary: format!("over a budget on {figure}"),
        }
    }

    pub(super) fn unexpected_pass() -> Self {
        Self::other(None, "passed, but was expected to fail".into())
    }

    /// The message with its place in front, as a compiler would print it.
    pub fn located(&self) -> String {
        let Some(Place { file, line }) = &self.place else {
            return self.message.clone();
        };
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{}{line}: error: {}", file.display(), self.message)
    }

    /// Why a test with no RUN lines failed, from what it printed.
    pub(super) fn of_text(verdict: Verdict, text: &str) -> Option<Self> {
        let (kind, summary) = match verdict {
            Verdict::XPass => return Some(Self::unexpected_pass()),
            Verdict::Timeout => (CauseKind::Timeout, "reached the time limit".into()),
            Verdict::Fail | Verdict::XFail => {
                wording::of_output(text).unwrap_or_else(|| (CauseKind::Other, "failed".into()))
            }
            Verdict::Unresolved => {
                let last_line = text.trim_end().lines().last().unwrap_or_default();
                return Some(Self::other(None, last_line.into()));
            }
            _ => return None,
        };
        Some(Self {
            kind,
            place: None,
            message: summary.clone(),
            summary,
        })
    }

    /// Why a script in `file` failed, if it did.
    pub fn of_script(run: &ScriptRun, file: &Path) -> Option<Self> {
        let step = run.failed_steps().next();
        let place = Some(Place {
            file: file.to_owned(),
            line: step.and_then(|step| step.number),
        });
        match (&run.ending, step) {
            (Ending::Exited(0) | Ending::Stopped, _) => None,
            (Ending::Refused(reason), _) => Some(Self::other(place, reason.clone())),
            (_, Some(step)) => Some(Self::of_step(step, place)),
            (_, None) => Some(Self::other(place, "failed before its first line".into())),
        }
    }

    /// Why a line failed. `place` is the line's own.
    pub fn of_step(step: &Step, place: Option<Place>) -> Self {
        let culprits = step.culprits();
        let is_first_cause = |command: &&&CommandResult| !command.lost_its_reader();
        let Some(command) = culprits.iter().find(is_first_cause).or(culprits.first()) else {
            return Self::other(place, "the RUN line failed".into());
        };
        if let Some(mismatch) = &command.mismatch {
            return Self::of_mismatch(mismatch, place);
        }
        // Under `2>&1`, the tool's last words went to FileCheck.
        let piped = step.mismatch().map(|mismatch| &mismatch.input);
        let outputs = command.outputs.iter().rev().map(|output| &output.bytes);
        let text = bstr::join("\n", outputs.chain(piped));
        let (name, message) = (wording::program(command), command.what_happened());
        let (kind, summary) = match (command.status, wording::of_output(&text.to_str_lossy())) {
            _ if command.timed_out => (CauseKind::Timeout, "reached the time limit".into()),
            (Status::Exited(0), _) => (CauseKind::Error, how_it_ended(command)),
            (Status::Signalled(_), Some((_, words))) if !command.lost_its_reader() => {
                (CauseKind::Crash, words)
            }
            (Status::Signalled(_), _) if !command.lost_its_reader() => {
                (CauseKind::Crash, how_it_ended(command))
            }
            (_, Some(found)) => found,
            (_, None) => {
                let first_line = text.trim().lines().next().map(|line| line.to_str_lossy());
                let words = first_line.map(|line| wording::generic(&line));
                (
                    CauseKind::Error,
                    words.unwrap_or_else(|| how_it_ended(command)),
                )
            }
        };
        Self {
            kind,
            place,
            message,
            summary: format!(
                "{name}: {}",
                summary.trim_start_matches(&format!("{name}: "))
            ),
        }
    }

    fn of_mismatch(mismatch: &Mismatch, run_line: Option<Place>) -> Self {
        let Some(failure) = mismatch.failures.first() else {
            return Self::other(run_line, "FileCheck failed".into());
        };
        let mut message = format!("{}: {}", failure.directive, failure.message);
        message.extend(failure.notes.iter().flat_map(|note| ["\n", note]));
        let directive = failure.line.map(|line| Place {
            file: mismatch.check_file.clone(),
            line: Some(line),
        });
        Self {
            kind: CauseKind::Mismatch,
            place: directive.or(run_line),
            message,
            summary: (wording::of_renaming(mismatch).map(Into::into))
                .unwrap_or_else(|| wording::of_mismatch(mismatch, failure)),
        }
    }
}

impl CommandResult {
    /// One sentence on how a failed command ended.
    pub fn what_happened(&self) -> String {
        format!("{} {}", self.name(), how_it_ended(self))
    }
}

fn how_it_ended(command: &CommandResult) -> String {
    match command.status {
        _ if command.timed_out => "was still running at the time limit".into(),
        _ if command.lost_its_reader() => "lost its reader (SIGPIPE)".into(),
        Status::Signalled(signal) => format!("crashed with {}", process::signal_name(signal)),
        Status::Exited(0) => "succeeded, but was expected to fail".into(),
        Status::Exited(status) if status != command.exit_code => {
            format!("exited with status {status}, which was not the expected failure")
        }
        Status::Exited(status) => format!("exited with status {status}"),
    }
}
