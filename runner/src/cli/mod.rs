//! The command line: every flag of lit's, and our own. It is read once, into a mode and settings.

mod bazel;
mod bazel_variables;
mod desk;
pub(crate) mod dispatch;
mod execution;
mod idle;
mod launcher;
mod output;
mod output_file;
mod profiling;
mod selection;
mod short_forms;
mod suites;
mod words;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser};

use crate::jobs::against::Against;
use crate::jobs::mend::Mending;
use crate::jobs::profile::Profiling;
use crate::jobs::update::Rewriting;
use crate::report::settings::ReportSettings;
use crate::run::settings::Settings;
use dispatch::Mode;

/// The heading of the flags that `--help` lists first.
const COMMON: &str = "Common";

/// Runs lit and FileCheck tests, with no Python.
#[derive(Debug, Parser)]
#[command(
    name = "litrun",
    version,
    infer_long_args = true,
    args_override_self = true,
    after_help = "Flags in LIT_OPTS follow, and so override, those on the command line. \
                  @FILE stands for the lines of FILE, one argument on each.\n\
                  Exit status: 0 if no test failed, 1 if one did, 2 if the run itself went wrong."
)]
struct Args {
    /// Tests, or folders of them. FILE:LINE runs one RUN line
    #[arg(
        value_name = "TEST_PATH",
        required_unless_present_any = ["init", "doctor", "completions", "merge_junit", "write_launcher"]
    )]
    paths: Vec<PathBuf>,

    /// How many tests run at once [default: the number of cores]
    #[arg(short = 'j', long, visible_alias = "threads", value_name = "N", env = "LIT_MAX_WORKERS", help_heading = COMMON)]
    workers: Option<NonZeroUsize>,

    #[command(flatten)]
    desk: desk::DeskArgs,
    #[command(flatten)]
    suites: suites::SuiteArgs,
    #[command(flatten)]
    selection: selection::SelectionArgs,
    #[command(flatten)]
    execution: execution::ExecutionArgs,
    #[command(flatten)]
    output: output::OutputArgs,
    #[command(flatten)]
    reports: output::ReportArgs,
    #[command(flatten)]
    profiling: profiling::ProfilingArgs,
    #[command(flatten)]
    instead: desk::InsteadArgs,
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
    let invalid = |message: String| Args::command().error(ErrorKind::ValueValidation, message);
    let words =
        words::gather(std::env::args_os(), std::env::var_os("LIT_OPTS")).map_err(invalid)?;
    let matches = short_forms::keep(Args::command()).try_get_matches_from(words)?;
    let args = Args::from_arg_matches(&matches)?;
    if args.desk.watch && args.desk.mend == Some(Mending::Ask) {
        return Err(invalid(
            "--watch reads the keyboard, so --mend cannot ask; use --mend=all".into(),
        ));
    }
    if let Some(merged) = args.instead.merge_junit.first() {
        output_file::check_report(merged).map_err(|error| invalid(error.to_string()))?;
    }
    let mut asked = CommandLine {
        mode: args.mode(),
        settings: Settings {
            paths: args.paths.clone(),
            config: args.config().map_err(invalid)?,
            selecting: args.selecting().map_err(invalid)?,
            expectations: args.expectations(),
            execution: args.execution(),
        },
        reporting: ReportSettings {
            display: args.display(&matches).map_err(invalid)?,
            reports: args.reports(),
        },
        only_affected: args.selection.affected && !args.execution.no_execute,
        rewriting: args.rewriting(),
        mending: args.desk.mend,
        against: args.against(),
        profiling: args.profiling(),
        idle_flags: idle::flags(&args),
    };
    if args.execution.bazel {
        bazel::apply(&mut asked.settings, &mut asked.reporting.reports)
            .map_err(|error| invalid(format!("{error:#}")))?;
    }
    Ok(asked)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        short_forms::keep(Args::command()).debug_assert();
    }
}
