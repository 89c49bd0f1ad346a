//! The programs that litrun has within itself: LLVM's test tools, and lit's `cat` and `diff`.

mod cat;
mod count;
mod diff;
mod diff_format;
mod split_file;
mod standalone;

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::path::Path;

use litrun_filecheck::cli::{self, Invocation, Mismatch};

use super::log::{MEMORY_LIMIT, over_limit};
use crate::commands::unversioned_name;
pub use standalone::act_as_tool;
pub(super) use standalone::{ask_for_refusals, take_refusal};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tool {
    FileCheck,
    Not,
    Count,
    SplitFile,
    Cat,
    Diff,
}

/// What a process would get from its parent.
pub(super) struct ToolCall<'a> {
    /// The command line, program name first.
    pub args: &'a [OsString],
    pub filecheck_options: Option<&'a str>,
    pub working_dir: &'a Path,
    pub stdin: &'a mut dyn Read,
    pub stdout: &'a mut dyn Write,
    pub stderr: &'a mut dyn Write,
    /// Polled during long work that neither reads nor writes.
    pub cancelled: &'a dyn Fn() -> bool,
    /// Where FileCheck leaves what did not match.
    pub mismatch: &'a mut Option<Box<Mismatch>>,
}

/// Why a tool of ours gave no exit status that a test could go by.
#[derive(Debug, thiserror::Error)]
pub(super) enum NoVerdict {
    #[error("{}: {cause}", tool.name())]
    Failed { tool: Tool, cause: io::Error },
    #[error("{}", over_limit("FileCheck's input"))]
    InputTooLarge,
    /// With the first line of its message.
    #[error("FileCheck gave no verdict: {0}")]
    FileCheckRefused(String),
}

impl ToolCall<'_> {
    /// Prints a message, and returns the status to exit with.
    fn fail(&mut self, code: i32, message: impl AsRef<str>) -> io::Result<i32> {
        (self.stderr).write_all(format!("{}\n", message.as_ref()).as_bytes())?;
        Ok(code)
    }
}

impl Tool {
    pub const LLVM: [Self; 4] = [Self::FileCheck, Self::Not, Self::Count, Self::SplitFile];
    const LIT: [Self; 2] = [Self::Cat, Self::Diff];

    pub fn name(self) -> &'static str {
        self.program_name().trim_start_matches("litrun-")
    }

    /// The name under which litrun acts as this tool.
    pub fn program_name(self) -> &'static str {
        match self {
            Self::FileCheck => "FileCheck",
            Self::Not => "not",
            Self::Count => "count",
            Self::SplitFile => "split-file",
            Self::Cat => "litrun-cat",
            Self::Diff => "litrun-diff",
        }
    }

    /// Text that every build of LLVM's program holds, and that its namesakes do not.
    pub fn signature(self) -> &'static str {
        match self {
            Self::FileCheck => "FILECHECK_OPTS",
            Self::Not => "LLVM_DISABLE_CRASH_REPORT",
            Self::Count => "<expected line count>",
            Self::SplitFile => "no part separator was found",
            Self::Cat | Self::Diff => self.program_name(),
        }
    }

    /// The LLVM tool that a program is named after.
    pub fn of_llvm(program: &OsStr) -> Option<Self> {
        let name = Path::new(program).file_name()?.to_str()?;
        let is_named = |tool: &Self| match tool {
            Self::FileCheck => unversioned_name(name) == tool.name(),
            _ => name == tool.name(),
        };
        Self::LLVM.into_iter().find(is_named)
    }

    pub fn of_lit(word: &str) -> Option<Self> {
        Self::LIT.into_iter().find(|tool| tool.name() == word)
    }

    /// Returns the exit status.
    pub fn run(self, mut call: ToolCall<'_>) -> Result<i32, NoVerdict> {
        let result = match self {
            Self::FileCheck => return file_check(call),
            Self::Not => Err(io::Error::other(
                "it is a prefix, and has no input of its own",
            )),
            Self::Count => count::run(&mut call),
            Self::SplitFile => split_file::run(&mut call),
            Self::Cat => cat::run(&mut call),
            Self::Diff => diff::run(&mut call),
        };
        result.map_err(|cause| NoVerdict::Failed { tool: self, cause })
    }
}

fn file_check(call: ToolCall<'_>) -> Result<i32, NoVerdict> {
    let mut stdin = Bounded(call.stdin.take(MEMORY_LIMIT as u64 + 1));
    let mut message = Vec::new();
    let outcome = cli::run(Invocation {
        args: call.args,
        env_opts: call.filecheck_options,
        working_dir: call.working_dir,
        stdin: &mut stdin,
        stdout: call.stdout,
        stderr: &mut FirstLine {
            line: &mut message,
            stream: call.stderr,
        },
        color: false,
        cancelled: call.cancelled,
    });
    if stdin.0.limit() == 0 {
        return Err(NoVerdict::InputTooLarge);
    }
    if outcome.refused {
        let message = String::from_utf8_lossy(&message);
        return Err(NoVerdict::FileCheckRefused(message.trim().into()));
    }
    *call.mismatch = outcome.mismatch.map(Box::new);
    Ok(outcome.exit_code.into())
}

/// Fails at its limit, so that what came before is not checked as if it were everything.
struct Bounded<R>(io::Take<R>);

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.limit() {
            0 => Err(io::ErrorKind::FileTooLarge.into()),
            _ => self.0.read(buffer),
        }
    }
}

/// Passes a stream on and keeps its first line, which a redirect could hide from the user.
struct FirstLine<'a> {
    line: &'a mut Vec<u8>,
    stream: &'a mut dyn Write,
}

impl Write for FirstLine<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.line.ends_with(b"\n") {
            let first = bytes.split_inclusive(|&byte| byte == b'\n').next();
            self.line.extend(first.unwrap_or_default());
        }
        self.stream.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

/// Reads a file that a tool needs whole, or standard input for `-`.
/// The inner error is the tool's to report; the outer one leaves no verdict.
fn read_whole(call: &mut ToolCall<'_>, name: &Path) -> io::Result<io::Result<Vec<u8>>> {
    let (mut bytes, limit) = (Vec::new(), MEMORY_LIMIT as u64 + 1);
    let read = match name.as_os_str() == "-" {
        true => call.stdin.take(limit).read_to_end(&mut bytes),
        false => std::fs::File::open(call.working_dir.join(name))
            .and_then(|file| file.take(limit).read_to_end(&mut bytes)),
    };
    match read {
        Ok(length) if length > MEMORY_LIMIT => Err(io::Error::other(over_limit("its input"))),
        Err(error) if litrun_process::is_shortage(&error) => Err(error),
        read => Ok(read.map(|_| bytes)),
    }
}
