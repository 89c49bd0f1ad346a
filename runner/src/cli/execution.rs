//! Flags for how tests run.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::Args;
use crate::run::settings::Execution;
use crate::suite::select::Order;
use crate::support::cores;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Running tests (docs/running.md)")]
pub(super) struct ExecutionArgs {
    /// Run N tests at once [default: the number of cores]
    #[arg(
        short = 'j',
        long,
        visible_alias = "threads",
        value_name = "N",
        hide_env_values = true,
        env = "LIT_MAX_WORKERS"
    )]
    workers: Option<NonZeroUsize>,

    /// The RUN line for a .ll, .mir or .bc file that has none, such as 'llc -mcpu=gfx90a'
    #[arg(long, value_name = "COMMAND", value_parser = one_line)]
    pub command: Option<String>,

    /// After a RUN line fails, still run the lines that do not depend on it
    #[arg(long)]
    pub all_lines: bool,

    /// Also start other LLVM-based programs warm. LLVM's own tools, lld, clang and ptxas are warm
    /// by default
    #[arg(long, overrides_with = "no_warm_tools")]
    pub warm_tools: bool,

    /// Start a new process for every command, whatever the config says
    #[arg(long)]
    pub no_warm_tools: bool,

    /// Stop a test that takes longer than this; 0 means no limit
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<u64>,

    /// Run a test's RUN lines strictly one after another
    #[arg(long)]
    pub no_parallel_lines: bool,

    /// Remove the %t files of earlier runs before each test, even in a suite with a lit config
    #[arg(long)]
    pub clean: bool,

    /// Use the installed FileCheck, not, count and split-file in place of the built-in ones
    #[arg(long)]
    pub external_tools: bool,

    /// Run a failing test up to N more times, unless it or its suite sets a number
    #[arg(long, value_name = "N")]
    pub max_retries_per_test: Option<u32>,

    /// Stop after N failures
    #[arg(long, value_name = "N")]
    pub max_failures: Option<NonZeroUsize>,

    /// Exit with status 0 even when tests fail
    #[arg(long)]
    pub ignore_fail: bool,

    /// Run no command, and report every supported test as passed
    #[arg(long)]
    pub no_execute: bool,

    /// Give each RUN line its own LLVM_PROFILE_FILE
    #[arg(long)]
    pub per_test_coverage: bool,

    /// Split GoogleTest programs into shards, as by default
    #[arg(long, overrides_with = "no_gtest_sharding")]
    gtest_sharding: bool,

    /// Run each GoogleTest program whole
    #[arg(long)]
    pub no_gtest_sharding: bool,

    /// Take shards, the filter, the report and the scratch folder from Bazel's variables
    #[arg(long)]
    pub bazel: bool,

    /// Run commands under valgrind
    #[arg(long)]
    pub vg: bool,

    /// With --vg, check for leaks
    #[arg(long)]
    pub vg_leak: bool,

    /// With --vg, pass ARG to valgrind
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    pub vg_arg: Vec<String>,
}

impl Args {
    pub(super) fn execution(&self) -> Execution {
        let flags = &self.execution;
        Execution {
            workers: flags.workers.map_or_else(cores, NonZeroUsize::get),
            warm_tools: (flags.warm_tools || flags.no_warm_tools).then_some(!flags.no_warm_tools),
            command: flags.command.clone(),
            parallel_lines: !flags.no_parallel_lines,
            external_tools: flags.external_tools,
            wrapper: flags.valgrind_command(),
            no_execute: flags.no_execute,
            per_test_coverage: flags.per_test_coverage,
            clean: flags.clean,
            all_lines: flags.all_lines,
            shuffle_cases: self.selection.order() == Order::Random,
            is_measured: self.jobs.profile.settings().any(),
            max_failures: flags.max_failures,
            max_time: (self.selection.max_time).map(|seconds| Duration::from_secs(seconds.get())),
        }
    }
}

impl ExecutionArgs {
    /// The words that go before each spawned command.
    fn valgrind_command(&self) -> Vec<String> {
        if !self.vg {
            return Vec::new();
        }
        let leaks = if self.vg_leak { "full" } else { "no" };
        let command = format!(
            "valgrind -q --run-libc-freeres=no --tool=memcheck --trace-children=yes --error-exitcode=123 --leak-check={leaks}"
        );
        command
            .split(' ')
            .map(String::from)
            .chain(self.vg_arg.clone())
            .collect()
    }
}

fn one_line(text: &str) -> Result<String, &'static str> {
    let is_one = !text.trim().is_empty() && !text.contains('\n');
    is_one
        .then(|| text.to_owned())
        .ok_or("expected a command on one line")
}
