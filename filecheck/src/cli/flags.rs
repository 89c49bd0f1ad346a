//! The flags, as clap sees them once they are in its spelling.

use std::cell::RefCell;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgAction, CommandFactory, FromArgMatches};

use super::spelling;
use crate::options::{DumpFilter, DumpWhen, Options, Verbosity};

/// Checks text against the CHECK directives in a file, as LLVM's FileCheck does
#[derive(clap::Parser)]
#[command(
    name = "FileCheck",
    version = concat!("(litrun) ", env!("CARGO_PKG_VERSION"), ", compatible with LLVM 22"),
    no_binary_name = true,
    args_override_self = true,
    after_help = "A flag takes one dash or two, and its value after `=` or a space. \
                  FILECHECK_OPTS holds more flags.\n\
                  Exit status: 0 if every directive holds, 1 if one does not, 2 if there is no verdict."
)]
struct Flags {
    /// The file with the directives
    check_file: Option<OsString>,
    /// The text to check [default: standard input]
    #[arg(long, value_name = "FILE")]
    input_file: Option<OsString>,
    /// Obey directives with this prefix; --check-prefixes takes a list [default: CHECK]
    #[arg(long, value_name = "PREFIX", alias = "check-prefixes")]
    check_prefix: Vec<OsString>,
    /// Ignore the rest of a line after one of these [default: COM,RUN]
    #[arg(long, value_name = "LIST")]
    comment_prefixes: Vec<OsString>,
    /// Accept a prefix that no directive uses
    #[arg(long)]
    allow_unused_prefixes: bool,
    /// Accept an empty input
    #[arg(long)]
    allow_empty: bool,
    /// Make each pattern match a whole line
    #[arg(long)]
    match_full_lines: bool,
    /// Tell spaces from tabs, and one from many
    #[arg(long)]
    strict_whitespace: bool,
    /// Match ASCII letters in either case
    #[arg(long)]
    ignore_case: bool,
    /// Exclude this pattern between all matches
    #[arg(long, value_name = "PATTERN")]
    implicit_check_not: Vec<OsString>,
    /// Forget variables without a `$` at each label
    #[arg(long)]
    enable_var_scope: bool,
    /// Let the matches of CHECK-DAG directives overlap
    #[arg(long)]
    allow_deprecated_dag_overlap: bool,
    /// Define a variable, as -DNAME=TEXT or -D#NAME=NUMBER
    #[arg(short = 'D', value_name = "DEFINITION")]
    define: Vec<OsString>,
    /// Show each match
    #[arg(short, action = ArgAction::SetTrue)]
    v: bool,
    /// Show each match and each search
    #[arg(long)]
    vv: bool,
    /// Colour the diagnostics, or not with --color=false [default: on a terminal]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    color: Option<bool>,
    /// When to show the annotated input [default: fail]
    #[arg(long, value_name = "WHEN")]
    dump_input: Vec<DumpWhen>,
    /// Which of its lines to show [default: error, or all with --dump-input=always]
    #[arg(long, value_name = "LINES")]
    dump_input_filter: Vec<DumpFilter>,
    /// How many lines to show around those [default: 5]
    #[arg(long, value_name = "N")]
    dump_input_context: Vec<u32>,
}

thread_local! {
    /// Building a command costs more than a small check does, so each thread does it once.
    static COMMAND: RefCell<clap::Command> = RefCell::new({
        let mut command = Flags::command();
        command.build();
        command
    });
}

/// What a command line asks for.
pub(crate) struct Request {
    pub options: Options,
    pub check_file: Option<PathBuf>,
    pub input_file: Option<PathBuf>,
}

/// Why a command line starts no check.
pub(crate) enum Reply {
    /// For standard output.
    Help(String),
    /// For standard error.
    Error(String),
}

/// Parses `words`, which do not include `program`. `color` applies if no flag says otherwise.
pub(super) fn parse(program: &str, words: Vec<OsString>, color: bool) -> Result<Request, Reply> {
    let flags = COMMAND.with_borrow_mut(|command| {
        let words = spelling::respell(command, program, words)?;
        let matches = command.try_get_matches_from_mut(words);
        matches
            .and_then(|mut matches| Flags::from_arg_matches_mut(&mut matches))
            .map_err(|error| {
                let reply = if error.use_stderr() {
                    Reply::Error
                } else {
                    Reply::Help
                };
                reply(error.to_string())
            })
    })?;
    let text = |words: Vec<OsString>| {
        words
            .iter()
            .map(|word| word.to_string_lossy().into())
            .collect()
    };
    let bytes = |words: Vec<OsString>| {
        words
            .into_iter()
            .map(OsString::into_encoded_bytes)
            .collect()
    };
    let options = Options {
        skip_near_misses: false,
        check_prefixes: text(flags.check_prefix),
        comment_prefixes: text(flags.comment_prefixes),
        implicit_nots: bytes(flags.implicit_check_not),
        definitions: bytes(flags.define),
        allow_empty: flags.allow_empty,
        allow_unused_prefixes: flags.allow_unused_prefixes,
        allow_dag_overlap: flags.allow_deprecated_dag_overlap,
        enable_var_scope: flags.enable_var_scope,
        ignore_case: flags.ignore_case,
        match_full_lines: flags.match_full_lines,
        strict_whitespace: flags.strict_whitespace,
        verbosity: match (flags.v, flags.vv) {
            (_, true) => Verbosity::Everything,
            (true, false) => Verbosity::Matches,
            (false, false) => Verbosity::Errors,
        },
        dump: flags.dump_input.into_iter().max().unwrap_or_default(),
        dump_filter: flags.dump_input_filter.into_iter().max(),
        dump_context: flags.dump_input_context.into_iter().max(),
        color: flags.color.unwrap_or(color),
    };
    Ok(Request {
        options,
        check_file: flags
            .check_file
            .filter(|path| !path.is_empty())
            .map(PathBuf::from),
        input_file: flags.input_file.map(PathBuf::from),
    })
}
