//! What happened when a script ran, as data.

use std::path::PathBuf;
use std::time::Instant;

use litrun_filecheck::cli::Mismatch;

use litrun_process::{Status, Usage};

/// The record of one run of a script.
#[derive(Debug, Clone)]
pub struct Transcript {
    /// One entry for each line that started, in script order.
    pub lines: Vec<LineRecord>,
    /// The positions of the lines that failed. Only `all_lines` gives more than one, and the ending
    /// is then the first's. A script that bash itself ran has none: its last line is the one.
    pub failed_lines: Vec<usize>,
    pub ending: Ending,
    /// Things to tell the user whatever the verdict, such as a leaked child.
    pub notes: Vec<String>,
}

/// Why a script ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// It ran to its end or to a failing line. The status is lit's: a signal is negative.
    Exited(i32),
    /// A limit of ours or an internal error left no verdict. Neither `not`, `||` nor XFAIL hides it.
    Refused(String),
    TimedOut,
    /// The whole run was stopped.
    Stopped,
}

/// The commands of one RUN line. A line run by bash is one command.
#[derive(Debug, Clone)]
pub struct LineRecord {
    /// The line's position in the slice given to the shell.
    pub index: usize,
    pub commands: Vec<CommandRecord>,
}

/// One command of a pipeline.
#[derive(Debug, Clone)]
pub struct CommandRecord {
    /// The words as written, after quote removal, with any `not` and `env` in front.
    pub args: Vec<String>,
    /// The program that was spawned; `None` in-process.
    pub program: Option<PathBuf>,
    /// How the program itself ended.
    pub status: Status,
    /// The status that the shell used, after `not`. A signal is negative.
    pub exit_code: i32,
    pub timed_out: bool,
    /// It was forked from a warm server.
    pub warm: bool,
    /// It did not run. Its output and status are those of the same command in the line of this index.
    pub shared_with: Option<usize>,
    /// Output that no pipe or file took. A long one keeps its head and tail, and says what was cut.
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// For a failed command, each file it was redirected to, as written, and its contents, cut likewise.
    pub redirected: Vec<(String, Vec<u8>)>,
    pub started: Instant,
    pub usage: Usage,
    /// Set when this was an in-process FileCheck whose checks failed the command.
    pub mismatch: Option<Box<Mismatch>>,
}

impl CommandRecord {
    /// A command with no words, output or cost, for the shell to fill in.
    pub(crate) fn blank(status: Status, exit_code: i32, started: Instant) -> Self {
        Self {
            args: Vec::new(),
            program: None,
            status,
            exit_code,
            timed_out: false,
            warm: false,
            shared_with: None,
            stdout: Vec::new(),
            stderr: Vec::new(),
            redirected: Vec::new(),
            started,
            usage: Usage::default(),
            mismatch: None,
        }
    }
}
