//! Flags for what is printed and which reports are written.

use std::path::PathBuf;
use std::time::Duration;

use clap::ArgMatches;
use clap::parser::ValueSource;

use super::{Args, UsageError};
use crate::report::settings::{Display, Reports, Shown, Verbosity};
use crate::run::result::Verdict;
use crate::support::console::DiagnosticLevel;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "What is printed (docs/running.md)")]
pub(super) struct OutputArgs {
    /// Show the log of each failed test
    #[arg(short, long, visible_alias = "echo-all-commands")]
    verbose: bool,

    /// Show a progress bar, and a line only for failed tests
    #[arg(short, long)]
    succinct: bool,

    /// Show the log of every test
    #[arg(short = 'a', long)]
    show_all: bool,

    /// Show only failures and errors
    #[arg(short, long)]
    quiet: bool,

    /// Which tests' logs are shown
    #[arg(long, value_name = "WHICH")]
    test_output: Option<Shown>,

    /// Which tests get a result line
    #[arg(long, value_name = "WHICH")]
    print_result_after: Option<Shown>,

    /// The least serious messages that are shown
    #[arg(long, value_name = "LEVEL")]
    diagnostic_level: Option<DiagnosticLevel>,

    /// Explain each failure with its source and a diff [default: on a terminal, unless logs are shown]
    #[arg(long, overrides_with = "no_failure_view")]
    pub failure_view: bool,

    /// Print only what lit would about a failure
    #[arg(long)]
    pub no_failure_view: bool,

    /// Show a progress bar [default: on a terminal]
    #[arg(long)]
    progress_bar: bool,

    /// Show no progress bar
    #[arg(long)]
    no_progress_bar: bool,

    /// Redraw the progress bar at most this often
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub min_output_interval: Option<Duration>,

    /// Count only failures in the summary
    #[arg(long)]
    terse_summary: bool,

    /// Count every result in the summary
    #[arg(long)]
    no_terse_summary: bool,

    /// In the summary, name tests by their path from the current folder
    #[arg(short, long)]
    pub relative_paths: bool,

    /// List excluded tests in the summary
    #[arg(long)]
    show_excluded: bool,
    /// List skipped tests in the summary
    #[arg(long)]
    show_skipped: bool,
    /// List unsupported tests in the summary
    #[arg(long)]
    show_unsupported: bool,
    /// List passed tests in the summary
    #[arg(long)]
    show_pass: bool,
    /// List tests that passed with a retry in the summary
    #[arg(long)]
    show_flakypass: bool,
    /// List tests that passed after an update in the summary
    #[arg(long)]
    show_fixed: bool,
    /// List expected failures in the summary
    #[arg(long)]
    show_xfail: bool,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Reports (docs/running.md)")]
pub(super) struct ReportArgs {
    /// Write a JUnit report
    #[arg(long, value_name = "FILE", value_parser = super::output_file::report())]
    pub xunit_xml_output: Option<PathBuf>,

    /// Write a JSON report
    #[arg(short = 'o', long = "output", value_name = "FILE", value_parser = super::output_file::report())]
    pub json: Option<PathBuf>,

    /// Write a report for LUCI's ResultDB
    #[arg(long, value_name = "FILE", value_parser = super::output_file::report())]
    pub resultdb_output: Option<PathBuf>,

    /// Write a Chrome trace of the run
    #[arg(long, value_name = "FILE", value_parser = super::output_file::report())]
    pub time_trace_output: Option<PathBuf>,

    /// Put only failures in those reports
    #[arg(long)]
    pub report_failures_only: bool,

    /// Add a random part to those reports' names, so that none is overwritten
    #[arg(long)]
    pub use_unique_output_file_name: bool,

    /// Print GitHub annotations for failures, and append to the job summary
    #[arg(long)]
    pub github: bool,

    /// Group the failures by cause [default: on a terminal, from ten failures]
    #[arg(long)]
    pub triage: bool,

    /// List the N slowest tests and commands, or all, with a histogram
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "20", value_parser = count_or_all)]
    pub time_tests: Option<usize>,

    /// Write this run's test times, for --shard-times
    #[arg(long, value_name = "FILE", value_parser = super::output_file::report())]
    pub save_times: Option<PathBuf>,

    /// Run no test, but join the shards' JUnit files into OUT and check that each is there once
    #[arg(long, num_args = 2.., value_names = ["OUT", "IN"], group = "instead")]
    pub merge_junit: Vec<PathBuf>,

    /// Do not update the suites' .lit_test_times.txt
    #[arg(long, conflicts_with = "time_tests")]
    pub skip_test_time_recording: bool,
}

impl Args {
    pub(super) fn display(&self, matches: &ArgMatches) -> Result<Display, UsageError> {
        let flags = &self.output;
        let lists = [
            (flags.show_excluded, Verdict::Excluded),
            (flags.show_skipped, Verdict::Skipped),
            (flags.show_unsupported, Verdict::Unsupported),
            (flags.show_pass, Verdict::Pass),
            (flags.show_flakypass, Verdict::FlakyPass),
            (flags.show_fixed, Verdict::Fixed),
            (flags.show_xfail, Verdict::XFail),
        ];
        let listed = lists.iter().filter(|(is_listed, _)| *is_listed);
        Ok(Display {
            verbosity: Verbosity::new(flags, matches),
            failure_view: (flags.failure_view || flags.no_failure_view)
                .then_some(!flags.no_failure_view),
            redraw_interval: flags.min_output_interval,
            relative_paths: flags.relative_paths,
            listed: listed.map(|(_, verdict)| *verdict).collect(),
            output_limit: self.suites.output_limit()?,
            same_run: self.same_run(),
        })
    }

    pub(super) fn reports(&self) -> Reports {
        let flags = &self.reports;
        Reports {
            junit: flags.xunit_xml_output.clone(),
            bazel_junit: None,
            json: flags.json.clone(),
            resultdb: flags.resultdb_output.clone(),
            time_trace: flags.time_trace_output.clone(),
            failures_only: flags.report_failures_only,
            unique_names: flags.use_unique_output_file_name,
            github: flags.github,
            triage: flags.triage,
            slowest: flags.time_tests,
            save_times: flags.save_times.clone(),
            record_times: !flags.skip_test_time_recording && !self.execution.no_execute,
        }
    }
}

impl Verbosity {
    /// The output flags adjust each other, so their order counts.
    fn new(args: &OutputArgs, matches: &ArgMatches) -> Self {
        let given =
            |id: &&clap::Id| matches.value_source(id.as_str()) == Some(ValueSource::CommandLine);
        let mut flags: Vec<&str> = matches.ids().filter(given).map(clap::Id::as_str).collect();
        flags.sort_by_key(|id| matches.index_of(id));

        let mut this = Self {
            result_lines: Shown::All,
            ..Self::default()
        };
        for flag in flags {
            match flag {
                "verbose" => this.show_logs(Shown::Failed),
                "show_all" => this.show_logs(Shown::All),
                "test_output" => this.show_logs(args.test_output.unwrap_or_default()),
                "print_result_after" => {
                    this.show_result_lines(args.print_result_after.unwrap_or_default())
                }
                "succinct" => {
                    this.show_result_lines(Shown::Failed);
                    this.progress_bar = Some(true);
                }
                "quiet" => {
                    this.show_result_lines(Shown::Failed);
                    this.show_logs(Shown::Off);
                    this.diagnostics = DiagnosticLevel::Error;
                    this.terse_summary = true;
                }
                "diagnostic_level" => this.diagnostics = args.diagnostic_level.unwrap_or_default(),
                "progress_bar" | "no_progress_bar" => {
                    this.progress_bar = Some(flag == "progress_bar")
                }
                "terse_summary" | "no_terse_summary" => {
                    this.terse_summary = flag == "terse_summary"
                }
                _ => {}
            }
        }
        this
    }

    fn show_logs(&mut self, which: Shown) {
        self.logs = which;
        self.result_lines = self.result_lines.max(which);
    }

    fn show_result_lines(&mut self, which: Shown) {
        self.result_lines = which;
        self.logs = self.logs.min(which);
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a number of seconds, not below zero")
}

fn count_or_all(text: &str) -> Result<usize, &'static str> {
    match text.eq_ignore_ascii_case("all") {
        true => Ok(usize::MAX),
        false => text
            .parse()
            .ok()
            .filter(|count| *count > 0)
            .ok_or("expected a positive number or 'all'"),
    }
}
