//! Runs expanded RUN lines, with the meaning of lit's internal shell or of bash.
//!
//! `lines` takes a parsed script in order, or hands some to `side_by_side`.
//! `interpreter` runs a line: `prepare` turns each command into a stage, and `pipeline` runs the
//! stages. A script that only bash can run goes to `bash` whole.
//!
//! This crate is a part of `litrun`, which pins its exact version. It offers no stable API.
#![doc(hidden)]
#![forbid(unsafe_code)]

mod bash;
pub mod builtins;
pub mod commands;
mod dialect;
mod glob;
mod halt;
mod interpreter;
mod lines;
mod log;
mod lookup;
mod negation;
mod pipeline;
mod plan;
mod prefix;
mod prepare;
mod probe;
mod readfile;
mod redirect;
mod shared_run;
mod side_by_side;
#[cfg(test)]
mod tests;
mod tools;
mod transcript;
mod turns;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

pub use crate::commands::Line;
use crate::commands::{Dialect, syntax};
use halt::Halt;
use interpreter::Shell;
use litrun_process::Control;
pub use litrun_process::{ColdReason, WarmMode};
pub use lookup::is_built_in;
use plan::Plan;
pub use probe::{CheckReading, Probe};
pub use side_by_side::IdleCores;
pub use tools::act_as_tool;
pub use transcript::{CommandRecord, Ending, LineRecord, Transcript};

/// Where and how a script runs.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// Cancelling it ends the script with [`Ending::Stopped`].
    pub control: &'a Control,
    pub working_dir: &'a Path,
    pub environment: &'a BTreeMap<String, String>,
    /// The test's `%t` without `.tmp`. Its folder exists.
    pub temp_base: &'a Path,
    pub pipefail: bool,
    pub dialect: Dialect,
    /// Counted from the start of the script, without pauses.
    pub time_limit: Option<Duration>,
    /// Which of FileCheck, `not`, `count` and `split-file` must be spawned.
    pub real_tools: &'a BTreeSet<String>,
    /// Words put before each spawned command, such as valgrind's.
    pub wrapper: &'a [String],
    /// Unless it is off, two lines may also share one run of `llc`.
    pub warm: WarmMode,
    /// After a line fails, go on with those that do not depend on it. The ending is the first failure's.
    pub all_lines: bool,
    /// How many cores are idle now. Independent lines may use them; `None` runs lines in turn.
    pub idle_cores: Option<&'a IdleCores>,
}

impl<'a> Setting<'a> {
    /// lit's shell with pipefail and no limit, in which lines run cold and in turn.
    pub fn new(
        control: &'a Control,
        working_dir: &'a Path,
        environment: &'a BTreeMap<String, String>,
        temp_base: &'a Path,
    ) -> Self {
        Self {
            control,
            working_dir,
            environment,
            temp_base,
            pipefail: true,
            dialect: Dialect::Lit,
            time_limit: None,
            real_tools: const { &BTreeSet::new() },
            wrapper: &[],
            warm: WarmMode::Off(ColdReason::NotForVerdict),
            all_lines: false,
            idle_cores: None,
        }
    }
}

/// A line that the shell cannot parse. Nothing has run.
#[derive(Debug, Clone)]
pub struct SyntaxError {
    /// The line's position in the slice given to the shell.
    pub index: usize,
    pub cause: syntax::ParseError,
}

/// Runs the lines in order, up to the first that fails.
pub fn run(lines: &[Line], setting: Setting<'_>) -> Result<Transcript, SyntaxError> {
    run_in(&mut Shell::new(setting), lines)
}

/// As [`run`], under a probe.
pub fn run_probed<'a>(
    lines: &[Line],
    setting: Setting<'a>,
    probe: &'a dyn Probe,
) -> Result<Transcript, SyntaxError> {
    let mut shell = Shell::new(setting);
    shell.probe = Some(probe);
    run_in(&mut shell, lines)
}

/// Runs one line and returns every byte of its standard output beside the transcript.
pub fn capture(line: &Line, setting: Setting<'_>) -> Result<(Transcript, Vec<u8>), SyntaxError> {
    let mut shell = Shell::new(setting);
    shell.captured = Some(Vec::new());
    let transcript = run_in(&mut shell, std::slice::from_ref(line))?;
    Ok((transcript, shell.captured.unwrap_or_default()))
}

fn run_in(shell: &mut Shell<'_>, lines: &[Line]) -> Result<Transcript, SyntaxError> {
    let mut records = Vec::new();
    let result = if shell.setting.dialect == Dialect::Lit {
        let parse = |(index, line): (usize, &Line)| {
            syntax::lit::parse(&line.text).map_err(|cause| SyntaxError { index, cause })
        };
        let script: Vec<_> = (lines.iter().enumerate().map(parse)).collect::<Result<_, _>>()?;
        let result = shell.run_script(&Plan::new(shell, lines, &script), &mut records);
        if result != Err(Halt::TimedOut) {
            let failed = shell.failed_lines.iter().map(|&index| &lines[index].text);
            let hints = failed.filter_map(|text| syntax::bash_only_hint(text));
            shell
                .notes
                .extend(hints.map(|hint| format!("hint: {hint}")));
        }
        result
    } else if let Some(script) =
        commands::parse_without_bash(lines, shell.setting.environment, shell.setting.working_dir)
    {
        shell.start_as_bash();
        shell.run_script(&Plan::new(shell, lines, &script), &mut records)
    } else {
        bash::run(shell, lines, &mut records)
    };
    let result = result.and_then(|code| shell.await_held_outputs().map(|()| code));
    Ok(shell.finish(records, result))
}
