//! The command line: every flag of lit's, and our own.

mod desk;
mod execution;
mod output;
mod profiling;
mod selection;
mod suites;
mod words;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser};

pub(crate) use output::{DiagnosticLevel, Shown, Verbosity};
pub(crate) use selection::{Order, SelectionArgs};

/// The heading of the flags that `--help` lists first.
const COMMON: &str = "Common";

/// The lit whose behaviour and report formats we follow.
pub(crate) const LIT_VERSION: [u32; 3] = [23, 1, 8];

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
pub(crate) struct Args {
    /// Tests, or folders of them. FILE:LINE runs one RUN line
    #[arg(
        value_name = "TEST_PATH",
        required_unless_present_any = ["init", "doctor", "completions", "merge_junit"]
    )]
    pub paths: Vec<PathBuf>,

    /// How many tests run at once [default: the number of cores]
    #[arg(short = 'j', long, visible_alias = "threads", value_name = "N", env = "LIT_MAX_WORKERS", help_heading = COMMON)]
    workers: Option<NonZeroUsize>,

    #[command(flatten)]
    pub desk: desk::DeskArgs,
    #[command(flatten)]
    pub suites: suites::SuiteArgs,
    #[command(flatten)]
    pub selection: SelectionArgs,
    #[command(flatten)]
    pub execution: execution::ExecutionArgs,
    #[command(flatten)]
    pub output: output::OutputArgs,
    #[command(flatten)]
    pub reports: output::ReportArgs,
    #[command(flatten)]
    pub profiling: profiling::ProfilingArgs,
    #[command(flatten)]
    pub instead: desk::InsteadArgs,

    #[arg(skip)]
    pub verbosity: Verbosity,
    /// How many bytes of each command's output a log shows.
    #[arg(skip)]
    pub output_limit: usize,
}

impl Args {
    /// Parses this process's arguments and `LIT_OPTS`.
    pub fn from_environment() -> Result<Self, clap::Error> {
        let invalid = |message: String| Self::command().error(ErrorKind::ValueValidation, message);
        let words =
            words::gather(std::env::args_os(), std::env::var_os("LIT_OPTS")).map_err(invalid)?;
        let matches = Self::command().try_get_matches_from(words)?;
        let mut args = Self::from_arg_matches(&matches)?;
        args.verbosity = Verbosity::new(&args.output, &matches);
        args.output_limit = args.suites.output_limit().map_err(invalid)?;
        if args.selection.run_shard > args.selection.num_shards {
            return Err(invalid(
                "--run-shard must be between 1 and --num-shards (inclusive)".into(),
            ));
        }
        Ok(args)
    }

    pub fn workers(&self) -> usize {
        self.workers.map_or_else(cores, NonZeroUsize::get)
    }

    /// Whether a report written at the end holds the logs of tests that passed.
    pub fn wants_every_log(&self) -> bool {
        self.reports.json.is_some() || self.reports.resultdb_output.is_some()
    }

    pub fn wants_command_costs(&self) -> bool {
        self.reports.json.is_some()
            || self.reports.time_trace_output.is_some()
            || self.reports.time_tests.is_some()
            || self.profiling.any()
    }
}

/// The environment that litrun was started with.
pub(crate) fn environment() -> BTreeMap<String, String> {
    let text = |text: OsString| text.to_string_lossy().into_owned();
    std::env::vars_os()
        .map(|(name, value)| (text(name), text(value)))
        .collect()
}

/// The cores that this process may use.
pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Args::command().debug_assert();
    }
}
