//! Runs expanded RUN lines, with the meaning of lit's internal shell or of bash.
//!
//! A line goes from `syntax` to `interpreter`, which has `prepare` turn each command into a stage
//! and `pipeline` run the stages. A script that only bash can run goes to `bash` whole.

mod bash;
mod builtins;
mod comparison;
mod glob;
mod halt;
mod independence;
mod interpreter;
mod log;
mod lookup;
mod negation;
mod pipeline;
mod plumbing;
mod prefix;
mod prepare;
mod probe;
mod readfile;
mod redirect;
mod side_by_side;
mod syntax;
mod tools;
mod transcript;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Instant;

use interpreter::Shell;
pub(crate) use probe::Probe;
pub(crate) use side_by_side::IdleCores;
pub(crate) use syntax::{commands, lit::parse as parse_line};
pub(crate) use tools::{act_as_tool, unversioned_name};
pub(crate) use transcript::{CommandRecord, Ending, LineRecord, Transcript};

/// One RUN line after substitution.
#[derive(Debug, Clone)]
pub(crate) struct Line {
    /// Such as `RUN: at line 6`.
    pub label: String,
    /// May be blank, and may still hold `%{readfile:…}`, which is read when the line runs.
    pub text: String,
}

/// Where and how a script runs.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub working_dir: &'a Path,
    pub environment: &'a BTreeMap<String, String>,
    /// The test's `%t` without `.tmp`. Its folder exists.
    pub temp_base: &'a Path,
    pub pipefail: bool,
    /// Lines have bash's meaning.
    pub external_shell: bool,
    pub deadline: Option<Instant>,
    /// Which of FileCheck, `not`, `count` and `split-file` must be spawned.
    pub real_tools: &'a BTreeSet<String>,
    /// Words put before each spawned command, such as valgrind's.
    pub wrapper: &'a [String],
    /// Tools may be forked from a warm server.
    pub warm_tools: bool,
    /// How many cores are idle now. Independent lines may use them; `None` runs lines in turn.
    pub idle_cores: Option<&'a IdleCores>,
}

/// A line that the shell cannot parse. Nothing has run.
#[derive(Debug, Clone)]
pub(crate) struct SyntaxError {
    /// The line's position in the slice given to the shell.
    pub index: usize,
    /// Such as `missing closing "`.
    pub message: String,
}

/// Runs the lines in order, up to the first that fails.
pub(crate) fn run(lines: &[Line], setting: Setting<'_>) -> Result<Transcript, SyntaxError> {
    run_in(&mut Shell::new(setting), lines)
}

/// As [`run`], under a probe.
pub(crate) fn run_probed<'a>(
    lines: &[Line],
    setting: Setting<'a>,
    probe: &'a dyn Probe,
) -> Result<Transcript, SyntaxError> {
    let mut shell = Shell::new(setting);
    shell.probe = Some(probe);
    run_in(&mut shell, lines)
}

/// Runs one line and returns every byte of its standard output beside the transcript.
pub(crate) fn capture(
    line: &Line,
    setting: Setting<'_>,
) -> Result<(Transcript, Vec<u8>), SyntaxError> {
    let mut shell = Shell::new(setting);
    shell.captured = Some(Vec::new());
    let transcript = run_in(&mut shell, std::slice::from_ref(line))?;
    Ok((transcript, shell.captured.unwrap_or_default()))
}

fn run_in(shell: &mut Shell<'_>, lines: &[Line]) -> Result<Transcript, SyntaxError> {
    let mut records = Vec::new();
    let result = if !shell.setting.external_shell {
        let parse = |(index, line): (usize, &Line)| {
            syntax::lit::parse(&line.text).map_err(|message| SyntaxError { index, message })
        };
        let script: Vec<_> = (lines.iter().enumerate().map(parse)).collect::<Result<_, _>>()?;
        shell.run_script(&script, &mut records)
    } else if let Some(script) = syntax::bash::parse_script(lines, shell.setting.environment) {
        shell.start_as_bash();
        shell.run_script(&script, &mut records)
    } else {
        bash::run(shell, lines, &mut records)
    };
    Ok(shell.finish(records, result))
}
