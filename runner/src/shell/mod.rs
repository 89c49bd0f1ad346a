//! Runs expanded RUN lines, with the meaning of lit's internal shell or of bash.

mod transcript;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Instant;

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

/// The cores that no test is using, shared by the whole run.
#[derive(Debug, Default)]
pub(crate) struct IdleCores(std::sync::atomic::AtomicUsize);

impl IdleCores {
    /// Called by a worker that has no test left to start.
    pub fn add_one(&self) {
        unimplemented!()
    }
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
pub(crate) fn run(_lines: &[Line], _setting: Setting<'_>) -> Result<Transcript, SyntaxError> {
    unimplemented!()
}

/// Runs one line and returns every byte of its standard output beside the transcript.
pub(crate) fn capture(
    _line: &Line,
    _setting: Setting<'_>,
) -> Result<(Transcript, Vec<u8>), SyntaxError> {
    unimplemented!()
}

/// Acts as `FileCheck`, `not`, `count` or `split-file` when this program was started under that name.
pub(crate) fn act_as_tool() -> Option<std::process::ExitCode> {
    unimplemented!()
}
