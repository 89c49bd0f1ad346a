//! Runs a script once more, with LLVM's timers or its trace switched on.
//!
//! Such a run never decides a verdict, so the added flags cannot change one. They send the reports
//! to files of our own, which lets the script's checks pass and so lets its later lines run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use litrun_process::Usage;
use litrun_shell::{LineRecord, Probe};

use super::timers::PassTimes;
use crate::run::OpenTest;
use crate::run::result::CommandCost;

/// Which program of a script this is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    /// The RUN line's number.
    pub line: usize,
    pub tool: String,
    /// How many times the line has started that tool before.
    pub repeat: usize,
}

/// Gives a script's programs their positions, in the order that they start.
#[derive(Default)]
struct Positions(BTreeMap<(usize, String), usize>);

impl Positions {
    fn next(&mut self, line: usize, program: &Path) -> Position {
        let tool = tool_name(program);
        let count = self.0.entry((line, tool.clone())).or_default();
        let repeat = std::mem::replace(count, *count + 1);
        Position { line, tool, repeat }
    }
}

/// The programs that RUN lines started. Built-in tools are not what is being profiled.
pub(crate) fn programs(costs: &[CommandCost]) -> impl Iterator<Item = (Position, &CommandCost)> {
    let mut positions = Positions::default();
    costs
        .iter()
        .filter_map(move |cost| Some((positions.next(cost.line?, cost.program.as_ref()?), cost)))
}

/// A program's name without its folder or a version such as `-19`.
fn tool_name(program: &Path) -> String {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let is_version = |text: &str| text.split('.').all(|part| part.parse::<u32>().is_ok());
    match name.rsplit_once('-') {
        Some((name, version)) if is_version(version) => name.to_owned(),
        _ => name.into_owned(),
    }
}

impl Position {
    pub fn has_timers(&self) -> bool {
        matches!(&*self.tool, "llc" | "opt")
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Recording {
    Timers,
    /// With the length of the shortest event to keep.
    Trace(Duration),
}

impl Recording {
    /// Whether the test uses the same machinery, and so would miss the output that we divert.
    fn clashes_with(self, arg: &OsString) -> bool {
        let arg = arg.to_string_lossy();
        let flags: &[&str] = match self {
            Self::Timers => &["time-passes", "info-output-file", "stats"],
            Self::Trace(_) => &["time-trace"],
        };
        let name = arg.trim_start_matches('-');
        arg.starts_with('-') && flags.iter().any(|flag| name.starts_with(flag))
    }

    fn flags(self, file: &Path) -> Vec<OsString> {
        let to_file = |flag: &str| OsString::from_iter([flag.as_ref(), file.as_os_str()]);
        match self {
            Self::Timers => vec!["-time-passes".into(), to_file("-info-output-file=")],
            Self::Trace(shortest) => vec![
                "-time-trace".into(),
                format!("-time-trace-granularity={}", shortest.as_micros()).into(),
                to_file("-time-trace-file="),
            ],
        }
    }
}

struct Instrument<'a> {
    recording: Recording,
    folder: &'a Path,
    numbers: &'a [Option<usize>],
    state: Mutex<InstrumentState>,
}

#[derive(Default)]
struct InstrumentState {
    line: Option<usize>,
    positions: Positions,
    files: BTreeMap<Position, PathBuf>,
}

impl Probe for Instrument<'_> {
    fn start_line(&self, done: &[LineRecord]) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.line = self.numbers[done.len()];
    }

    fn extra_args(&self, program: &Path, args: &[OsString]) -> Vec<OsString> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let position = state.line.map(|line| state.positions.next(line, program));
        match position.filter(Position::has_timers) {
            Some(position) if !args.iter().any(|arg| self.recording.clashes_with(arg)) => {
                let file = self.folder.join(state.files.len().to_string());
                let flags = self.recording.flags(&file);
                state.files.insert(position, file);
                flags
            }
            _ => Vec::new(),
        }
    }
}

/// Runs the script, and reads each report that was written beside what its command then cost.
pub(crate) fn record<T>(
    open: &OpenTest<'_>,
    recording: Recording,
    read: impl Fn(&[u8], Usage) -> Option<T>,
) -> io::Result<BTreeMap<Position, T>> {
    let folder = tempfile::TempDir::with_prefix("litrun-profile-")?;
    let instrument = Instrument {
        recording,
        folder: &std::path::absolute(folder.path())?,
        numbers: &open.ready.expansion.numbers,
        state: Mutex::default(),
    };
    let costs = open.costs(&instrument);
    let state = (instrument.state.into_inner()).unwrap_or_else(PoisonError::into_inner);
    let reports = programs(&costs).filter_map(|(position, cost)| {
        // A tool that crashes, or that rejects its arguments, writes nothing.
        let report = std::fs::read(state.files.get(&position)?).ok()?;
        Some((position, read(&report, cost.usage)?))
    });
    Ok(reports.collect())
}

/// One command's passes.
pub(crate) struct Timed {
    pub passes: PassTimes,
    /// The command's CPU seconds in the same run, of which the timers took some.
    pub cpu: f64,
}

pub(crate) fn time_passes(open: &OpenTest<'_>) -> io::Result<BTreeMap<Position, Timed>> {
    record(open, Recording::Timers, |report, usage| {
        let passes = PassTimes::parse(&String::from_utf8_lossy(report));
        let cpu = usage.cpu.as_secs_f64();
        (!passes.0.is_empty()).then_some(Timed { passes, cpu })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_the_same_in_every_install() {
        let names = ["/a/llc", "/b/llc-22", "opt-19.1", "llvm-mc", "x-"];
        let names = names.map(|name| tool_name(name.as_ref()));
        assert_eq!(names, ["llc", "llc", "opt", "llvm-mc", "x-"]);
    }
}
