//! FileCheck's command line as a function, for its own program and for `litrun`'s shell.

mod flags;
mod saved;
mod spelling;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

pub(crate) use self::flags::{Reply, Request};
pub use self::saved::SavedCall;
use crate::call::{Call, Verdict};
use crate::options::{DumpWhen, OptionError};
use crate::render::dump;
use crate::report::Stop;
use crate::scan::Kind;
use crate::wording::Wording;

/// How many `@file` arguments one command line may expand, which also ends a cycle.
const MAX_RESPONSE_FILES: usize = 100;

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
    /// What follows its prefix.
    pub kind: Kind,
    /// Its pattern, with the values that its variables had.
    pub wording: Wording,
    /// The line and pattern of the label that ends its block.
    pub(crate) next_label: Option<(usize, Wording)>,
}

/// Why a call cannot begin to check, in FileCheck's words.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The command line is wrong, or only asks for help. This is what FileCheck prints for it.
    #[error("{}", .0.trim_end())]
    CommandLine(String),
    /// A flag's value cannot be used.
    #[error(transparent)]
    Options(#[from] OptionError),
    /// The command line names no check file.
    #[error("<check-file> not specified")]
    NoCheckFile,
    /// The `check` or `input` file of this name cannot be read.
    #[error("Could not open {0} file '{1}': {reason}", reason = without_number(.2))]
    Unreadable(&'static str, String, io::Error),
    /// The input of this name is empty, for this command line.
    #[error("FileCheck error: '{0}' is empty.\nFileCheck command line: {1}")]
    EmptyInput(String, String),
    /// The input is empty, and came from no command line.
    #[error("FileCheck error: '<input>' is empty.")]
    EmptyText,
}

fn without_number(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error")
        .next()
        .unwrap_or_default()
        .to_owned()
}

impl Outcome {
    fn exit(exit_code: u8) -> Self {
        Self {
            exit_code,
            ..Self::default()
        }
    }

    /// Ends with a last word. A stream that cannot take it does not change the status.
    fn after(stream: &mut dyn Write, text: &str, exit_code: u8) -> Self {
        let _ = stream.write_all(text.as_bytes());
        Self::exit(exit_code)
    }
}

/// Runs one FileCheck call.
pub fn run(invocation: Invocation<'_>) -> Outcome {
    let Invocation {
        args,
        env_opts,
        working_dir,
        stdin,
        stdout,
        stderr,
        color,
        cancelled,
    } = invocation;
    let Request {
        options,
        check_file,
        input_file,
    } = match parse(args, env_opts, working_dir, color) {
        Ok(request) => request,
        Err(Reply::Help(text)) => return Outcome::after(stdout, &text, 0),
        Err(Reply::Error(text)) => return Outcome::after(stderr, &text, 1),
    };
    if options.dump == DumpWhen::Help {
        return Outcome::after(stdout, dump::HELP, 0);
    }
    let Some(check_file) = check_file else {
        return Outcome::after(stderr, &format!("{}\n", CallError::NoCheckFile), 2);
    };
    let check_text = options
        .validate()
        .map_err(CallError::from)
        .and_then(|()| read("check", &check_file, working_dir, stdin));
    let check_text = match check_text {
        Ok(text) => text,
        Err(error) => return Outcome::after(stderr, &format!("{error}\n"), 2),
    };

    let input_file = input_file.unwrap_or_else(|| "-".into());
    let input_name = shown_name(&input_file);
    let read_input = || match read("input", &input_file, working_dir, stdin)? {
        text if text.is_empty() && !options.allow_empty => {
            let words: String = args
                .iter()
                .map(|word| format!(" {}", word.display()))
                .collect();
            Err(CallError::EmptyInput(input_name.clone(), words))
        }
        text => Ok(text),
    };
    let call = Call {
        options: &options,
        check_name: &shown_name(&check_file),
        check_text,
        input_name: &input_name,
        diagnostics: stderr,
        cancelled,
    };
    match call.run(read_input, |_| {}) {
        Verdict::Passed => Outcome::exit(0),
        Verdict::Failed { input, failures } => {
            let mismatch = Mismatch {
                check_file: working_dir.join(check_file),
                input,
                failures,
            };
            Outcome {
                mismatch: Some(mismatch),
                ..Outcome::exit(1)
            }
        }
        Verdict::Stopped(Stop::StrayBracket) => Outcome::exit(1),
        Verdict::Stopped(Stop::Malformed) => Outcome::exit(2),
        Verdict::Stopped(Stop::Refused) => Outcome {
            refused: true,
            ..Outcome::exit(2)
        },
    }
}

/// Runs FileCheck on this process's own arguments, environment and streams.
pub fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    let env_opts = std::env::var_os("FILECHECK_OPTS");
    let outcome = run(Invocation {
        args: &args,
        env_opts: env_opts
            .as_ref()
            .map(|opts| opts.to_string_lossy())
            .as_deref(),
        working_dir: Path::new(""),
        stdin: &mut io::stdin(),
        stdout: &mut io::stdout(),
        stderr: &mut io::stderr(),
        color: io::stderr().is_terminal()
            && std::env::var_os("TERM").is_some_and(|term| term != "dumb"),
        cancelled: &|| false,
    });
    ExitCode::from(outcome.exit_code)
}

/// Reads `FILECHECK_OPTS` and then the command line, with each `@file` replaced by its words.
pub(crate) fn parse(
    args: &[OsString],
    env_opts: Option<&str>,
    working_dir: &Path,
    color: bool,
) -> Result<Request, Reply> {
    let program = args
        .first()
        .map_or("FileCheck".into(), |program| program.to_string_lossy());
    let split = |text: &str, origin: &str| {
        let unclosed = || Reply::Error(format!("{program}: {origin} has an unclosed quote\n"));
        Ok(shlex::split(text)
            .ok_or_else(unclosed)?
            .into_iter()
            .map(OsString::from))
    };
    let mut words: Vec<OsString> = split(env_opts.unwrap_or_default(), "FILECHECK_OPTS")?.collect();
    words.extend(args.iter().skip(1).cloned());
    let (mut at, mut expanded) = (0, 0);
    while let Some(word) = words.get(at) {
        // As in LLVM, a word that names no file stays as it is.
        let path = word.to_str().and_then(|word| word.strip_prefix('@'));
        let Some(Ok(text)) = path.map(|path| std::fs::read(working_dir.join(path))) else {
            at += 1;
            continue;
        };
        expanded += 1;
        if expanded > MAX_RESPONSE_FILES {
            return Err(Reply::Error(format!(
                "{program}: recursive expansion of: '{}'\n",
                word.display()
            )));
        }
        let text = String::from_utf8_lossy(&text).replace("\r\n", "\n");
        let inner = split(text.trim_start_matches('\u{feff}'), &word.to_string_lossy())?;
        words.splice(at..=at, inner);
    }
    flags::parse(&program, words, color)
}

fn shown_name(path: &Path) -> String {
    if path == Path::new("-") {
        "<stdin>".to_owned()
    } else {
        path.display().to_string()
    }
}

/// Reads the check file or the input file, as `role` says.
fn read(
    role: &'static str,
    path: &Path,
    working_dir: &Path,
    stdin: &mut dyn Read,
) -> Result<Vec<u8>, CallError> {
    // In litrun's process, /dev/stdin would be the runner's own.
    let text = if ["-", "/dev/stdin", "/dev/fd/0"]
        .iter()
        .any(|name| path.as_os_str() == *name)
    {
        let mut text = Vec::new();
        stdin.read_to_end(&mut text).map(|_| text)
    } else {
        std::fs::read(working_dir.join(path))
    };
    text.map_err(|error| CallError::Unreadable(role, shown_name(path), error))
}
