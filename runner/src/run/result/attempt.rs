//! One run of a test: its RUN lines, their commands, and what those printed and cost.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use litrun_filecheck::cli::Mismatch;
use litrun_process::{Status, Usage};
use litrun_shell::commands::Line;
use litrun_shell::{CommandRecord, Ending, Transcript};

use super::{Cause, Verdict};
use crate::suite::script::Expansion;
use crate::support::quote;

#[derive(Debug)]
pub(crate) struct Attempt {
    /// From one.
    pub number: u32,
    /// Before XFAIL is applied.
    pub verdict: Verdict,
    pub cause: Option<Cause>,
    pub script: Option<ScriptRun>,
    /// What a test program printed, or the figures of the test's budgets.
    pub report: String,
}

impl Attempt {
    pub fn of_text(verdict: Verdict, report: String) -> Self {
        Self {
            number: 1,
            verdict,
            cause: Cause::of_text(verdict, &report),
            script: None,
            report,
        }
    }

    pub fn unresolved(cause: Cause) -> Self {
        Self {
            number: 1,
            verdict: Verdict::Unresolved,
            cause: Some(cause),
            script: None,
            report: String::new(),
        }
    }
}

/// The RUN lines that started, and how the script ended.
#[derive(Debug)]
pub(crate) struct ScriptRun {
    pub steps: Vec<Step>,
    pub ending: Ending,
    pub time_limit: Option<Duration>,
    /// The lines to run to see the failure again, when that is fewer than all up to it.
    pub enough_lines: Option<Vec<usize>>,
    /// For a failure under `--all-lines`, how many lines were still left out.
    pub lines_not_run: Option<usize>,
}

/// One RUN line that started.
#[derive(Debug)]
pub(crate) struct Step {
    /// Its line in the file; `None` for a command of the suite's preamble.
    pub number: Option<usize>,
    pub line: Line,
    pub commands: Vec<CommandResult>,
    pub has_failed: bool,
}

#[derive(Debug)]
pub(crate) struct CommandResult {
    /// The words as written, after quote removal, with any `not` and `env` in front.
    pub args: Vec<String>,
    /// The program that was spawned; `None` in-process.
    pub program: Option<PathBuf>,
    /// How the program itself ended.
    pub status: Status,
    /// The status that the shell used, after `not`. A signal is negative.
    pub exit_code: i32,
    /// A timeout or a budget stopped it.
    pub timed_out: bool,
    pub warm: bool,
    /// It did not run, but got the output of the same command in the line with this label.
    pub shared_with: Option<String>,
    /// When it started, after the test did.
    pub offset: Duration,
    pub usage: Usage,
    /// Those that are not blank.
    pub outputs: Vec<CommandOutput>,
    /// What an in-process FileCheck found, until the result is shrunk.
    pub mismatch: Option<Box<Mismatch>>,
}

/// Something that a command printed.
#[derive(Debug)]
pub(crate) struct CommandOutput {
    pub stream: Stream,
    /// All of it, or as much of its start as of its end.
    pub bytes: Vec<u8>,
    /// The length before the middle was cut.
    pub length: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    /// A file that a failed command was redirected to, as it was named.
    File(String),
    Stdout,
    Stderr,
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

impl ScriptRun {
    /// `began` is when the test started.
    pub fn new(transcript: Transcript, expansion: &Expansion, began: Instant) -> Self {
        let mut failed = transcript.failed_lines;
        if failed.is_empty() && transcript.ending != Ending::Exited(0) {
            failed.extend(transcript.lines.last().map(|record| record.index));
        }
        let steps = transcript.lines.into_iter().map(|record| Step {
            number: expansion.numbers[record.index],
            line: expansion.lines[record.index].clone(),
            has_failed: failed.contains(&record.index),
            commands: (record.commands.into_iter())
                .map(|command| CommandResult::new(command, expansion, began))
                .collect(),
        });
        Self {
            steps: steps.collect(),
            ending: transcript.ending,
            time_limit: None,
            enough_lines: None,
            lines_not_run: None,
        }
    }

    /// One at most, unless `--all-lines` went on.
    pub fn failed_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.has_failed)
    }

    pub fn costs(&self) -> Vec<CommandCost> {
        let cost = |step: &Step, command: &CommandResult| CommandCost {
            line: step.number,
            command: quote::command(&command.args),
            program: command.program.clone(),
            exit_code: command.exit_code,
            cut_short: command.timed_out,
            warm: command.warm,
            offset: command.offset,
            usage: command.usage,
        };
        (self.steps.iter())
            .flat_map(|step| step.commands.iter().map(move |command| cost(step, command)))
            .collect()
    }

    pub(super) fn shrink(&mut self, limit: usize) {
        for command in self.steps.iter_mut().flat_map(|step| &mut step.commands) {
            command.mismatch = None;
            for output in &mut command.outputs {
                if let Some((head, tail)) = output.ends(limit) {
                    output.bytes = [head, tail].concat();
                }
            }
        }
    }
}

impl Step {
    /// The commands that failed by themselves, and not because a tool before them did.
    pub fn culprits(&self) -> Vec<&CommandResult> {
        let mut tool_failed = false;
        let is_culprit = |command: &&CommandResult| {
            if command.mismatch.is_some() || command.had_no_input() {
                return !tool_failed;
            }
            tool_failed = !command.lost_its_reader();
            true
        };
        let failed = (self.commands.iter()).filter(|it| it.exit_code != 0 || it.timed_out);
        failed.filter(is_culprit).collect()
    }

    /// What the last FileCheck found, if it failed.
    pub fn mismatch(&self) -> Option<&Mismatch> {
        (self.commands.iter().rev()).find_map(|command| command.mismatch.as_deref())
    }
}

impl CommandResult {
    fn new(record: CommandRecord, expansion: &Expansion, began: Instant) -> Self {
        let files =
            (record.redirected.into_iter()).map(|(name, bytes)| (Stream::File(name), bytes));
        let outputs = files
            .chain([
                (Stream::Stdout, record.stdout),
                (Stream::Stderr, record.stderr),
            ])
            .filter(|(_, bytes)| !bytes.trim_ascii().is_empty())
            .map(|(stream, bytes)| CommandOutput {
                stream,
                length: bytes.len(),
                bytes,
            });
        Self {
            outputs: outputs.collect(),
            args: record.args,
            program: record.program,
            status: record.status,
            exit_code: record.exit_code,
            timed_out: record.timed_out,
            warm: record.warm,
            shared_with: record
                .shared_with
                .map(|index| expansion.lines[index].label.clone()),
            offset: record.started.saturating_duration_since(began),
            usage: record.usage,
            mismatch: record.mismatch,
        }
    }

    /// The program's file name, or the whole command if it ran in-process.
    pub fn name(&self) -> String {
        match self.program.as_deref().and_then(|it| it.file_name()) {
            Some(name) => name.display().to_string(),
            None => quote::command(&self.args),
        }
    }

    /// Whether the program, or the shell in its place, gave this status.
    pub fn ended_with(&self, code: i32) -> bool {
        self.status == Status::Exited(code) || self.exit_code == code
    }

    pub fn lost_its_reader(&self) -> bool {
        self.status == Status::Signalled(libc::SIGPIPE)
    }

    fn had_no_input(&self) -> bool {
        let complaint = b"FileCheck error: '<stdin>' is empty";
        self.outputs
            .iter()
            .any(|it| it.bytes.starts_with(complaint))
    }
}

impl CommandOutput {
    /// Its start and its end, `limit` bytes in all, if it was longer than that.
    pub fn ends(&self, limit: usize) -> Option<(&[u8], &[u8])> {
        let limit = limit.min(self.bytes.len());
        let tail = self.bytes.len() - limit.div_ceil(2);
        (self.length > limit).then(|| (&self.bytes[..limit / 2], &self.bytes[tail..]))
    }
}

/// One line on how a script ended.
pub(crate) fn describe_ending(ending: &Ending, timeout: Option<Duration>) -> String {
    match ending {
        Ending::Exited(code) => format!("Exit Code: {code}\n"),
        Ending::Refused(reason) => format!("No verdict: {reason}\n"),
        Ending::TimedOut => {
            format!(
                "Timeout: Reached timeout of {} seconds\n",
                timeout.unwrap_or_default().as_secs_f64()
            )
        }
        Ending::Stopped => "Stopped\n".to_owned(),
    }
}
