//! FileCheck's command line as a function, for its own program and for `litrun`'s shell.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Everything that a FileCheck process would get from its parent.
pub struct Invocation<'a> {
    /// The command line, program name first.
    pub args: &'a [OsString],
    /// The value of `FILECHECK_OPTS`.
    pub env_opts: Option<&'a str>,
    /// The folder that relative paths start from.
    pub working_dir: &'a Path,
    /// Standard input.
    pub stdin: &'a mut dyn Read,
    /// Standard output.
    pub stdout: &'a mut dyn Write,
    /// Standard error.
    pub stderr: &'a mut dyn Write,
    /// Whether standard error shows colours when no flag says.
    pub color: bool,
    /// Polled during long work, which ends with a refusal once it returns true.
    pub cancelled: &'a dyn Fn() -> bool,
}

/// How a call ended.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// FileCheck's exit status.
    pub exit_code: u8,
    /// There is no verdict: a limit was reached or the call was cancelled. `not` must not invert it.
    pub refused: bool,
    /// What did not match, when the status is 1.
    pub mismatch: Option<Mismatch>,
}

/// The directives that failed, with the texts that their positions refer to.
#[derive(Debug, Clone)]
pub struct Mismatch {
    /// The check file's absolute path.
    pub check_file: PathBuf,
    /// The input as it was matched, with its whitespace canonical.
    pub input: Vec<u8>,
    /// In the order reported.
    pub failures: Vec<Failure>,
}

/// One directive that failed.
#[derive(Debug, Clone)]
pub struct Failure {
    /// Such as `GCN-NEXT`.
    pub directive: String,
    /// Its line in the check file; `None` for one from the command line.
    pub line: Option<usize>,
    /// Such as `expected string not found in input`.
    pub message: String,
    /// The part of the input that was searched.
    pub searched: Range<usize>,
    /// What matched where it must not: an excluded string, or one on the wrong line.
    pub found: Option<Range<usize>>,
    /// Where the possible intended match starts.
    pub near_miss: Option<usize>,
    /// Such as `with "REG" equal to "v1"`.
    pub notes: Vec<String>,
}

/// Runs one FileCheck call.
pub fn run(_invocation: Invocation<'_>) -> Outcome {
    unimplemented!()
}

/// Runs FileCheck on this process's own arguments, environment and streams.
pub fn main() -> ExitCode {
    unimplemented!()
}
