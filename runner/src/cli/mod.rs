//! The command line: every flag of lit's, and our own. It is read once, into a mode and settings.

mod abbreviations;
mod bazel;
mod bazel_variables;
pub(crate) mod dispatch;
mod execution;
mod help;
mod idle;
mod jobs;
mod launcher;
mod output;
mod output_file;
mod selection;
mod suites;
mod words;

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{ArgAction, ArgGroup, ArgMatches, CommandFactory, FromArgMatches, Parser};

use crate::jobs::against::Against;
use crate::jobs::mend::Mending;
use crate::jobs::profile::Profiling;
use crate::jobs::update::Rewriting;
use crate::report::settings::ReportSettings;
use crate::run::settings::Settings;
use dispatch::Mode;

/// The flags, in the order of `--help`. `-h` is written by hand, in `help`.
#[derive(Debug, Parser)]
#[command(
    name = "litrun",
    version,
    about = help::OPENING,
    long_about = None,
    after_help = help::CLOSING,
    max_term_width = 100,
    disable_help_flag = true,
    disable_version_flag = true,
    args_override_self = true,
    group = ArgGroup::new("instead").multiple(true),
)]
struct Args {
    /// Tests, or folders of them. FILE:LINE runs one RUN line
    #[arg(
        value_name = "TEST_PATH",
        required_unless_present_any = ["init", "doctor", "completions", "merge_junit", "write_launcher", "review"]
    )]
    paths: Vec<PathBuf>,

    /// Print examples and the common flags (-h), or every flag (--help)
    #[arg(short, long, action = ArgAction::HelpShort)]
    help: (),

    /// Print litrun's version
    #[arg(short = 'V', long, action = ArgAction::Version)]
    version: (),

    #[command(flatten)]
    execution: execution::ExecutionArgs,
    #[command(flatten)]
    selection: selection::SelectionArgs,
    #[command(flatten)]
    suites: suites::SuiteArgs,
    #[command(flatten)]
    output: output::OutputArgs,
    #[command(flatten)]
    reports: output::ReportArgs,
    #[command(flatten)]
    jobs: jobs::JobArgs,
}

/// A mistake on the command line that clap does not see.
#[derive(Debug, thiserror::Error)]
enum UsageError {
    #[error("--watch reads the keyboard, so --mend cannot ask; use --mend=all")]
    AskingWhileWatching,
    #[error("--run-shard must be between 1 and --num-shards (inclusive)")]
    NoSuchShard,
    #[error("output_limit must be a number of bytes, not '{0}'")]
    OutputLimit(String),
    #[error("cannot find the current folder: {0}")]
    NoWorkingFolder(std::io::Error),
    #[error(transparent)]
    Overwriting(#[from] output_file::Precious),
    #[error("{0:#}")]
    Bazel(anyhow::Error),
}

/// What the user asked for. Each part goes to the layer or the job that defines its type.
#[derive(Debug)]
pub(crate) struct CommandLine {
    mode: Mode,
    settings: Settings,
    reporting: ReportSettings,
    only_affected: bool,
    rewriting: Rewriting,
    mending: Option<Mending>,
    against: Option<Against>,
    profiling: Profiling,
    /// One sentence for each flag that can have no effect beside the others.
    idle_flags: Vec<String>,
}

impl CommandLine {
    fn rewrites_tests(&self) -> bool {
        self.rewriting.any() || self.mending.is_some()
    }
}

/// Whether `--for-bisect` is among the flags, even if they have a mistake.
pub(crate) fn is_for_bisect() -> bool {
    let words = words::gather(std::env::args_os(), std::env::var_os("LIT_OPTS"));
    let is_it = |word: &str| word.len() >= "--fo".len() && "--for-bisect".starts_with(word);
    words.is_ok_and(|words| words.iter().any(|word| word.to_str().is_some_and(is_it)))
}

/// Reads this process's arguments and `LIT_OPTS`.
pub(crate) fn read() -> Result<CommandLine, clap::Error> {
    let mut command = Args::command();
    let mut words =
        words::gather(std::env::args_os(), std::env::var_os("LIT_OPTS")).map_err(invalid)?;
    abbreviations::expand(&command, &mut words).map_err(invalid)?;
    if !words.iter().any(|word| word == "--help") {
        command = command.override_help(help::SHORT);
    }
    let matches = command.try_get_matches_from(words)?;
    interpret(&Args::from_arg_matches(&matches)?, &matches).map_err(invalid)
}

fn invalid(error: impl std::fmt::Display) -> clap::Error {
    Args::command().error(ErrorKind::ValueValidation, error)
}

fn interpret(args: &Args, matches: &ArgMatches) -> Result<CommandLine, UsageError> {
    let jobs = &args.jobs;
    if jobs.watch.watch && jobs.mend.mend == Some(Mending::Ask) {
        return Err(UsageError::AskingWhileWatching);
    }
    if let Some(merged) = args.reports.merge_junit.first() {
        output_file::check_report(merged)?;
    }
    let mut asked = CommandLine {
        mode: args.mode(),
        settings: Settings {
            paths: args.paths.clone(),
            config: args.config()?,
            selecting: args.selecting()?,
            expectations: args.expectations(),
            execution: args.execution(),
        },
        reporting: ReportSettings {
            display: args.display(matches)?,
            reports: args.reports(),
        },
        only_affected: jobs.affected.affected && !args.execution.no_execute,
        rewriting: jobs.update.settings(),
        mending: jobs.mend.mend,
        against: jobs.against.settings(),
        profiling: jobs.profile.settings(),
        idle_flags: idle::flags(args),
    };
    if args.execution.bazel {
        bazel::apply(&mut asked.settings, &mut asked.reporting.reports)
            .map_err(UsageError::Bazel)?;
    }
    Ok(asked)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Args::command().debug_assert();
    }
}
