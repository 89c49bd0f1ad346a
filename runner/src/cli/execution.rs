//! Flags for how tests run.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::{Args, COMMON};
use crate::run::settings::Execution;
use crate::suite::select::Order;
use crate::support::cores;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Execution")]
pub(super) struct ExecutionArgs {
    /// Fork llc, opt and the like from a server that has already started them
    #[arg(long, overrides_with = "no_warm_tools", help_heading = COMMON)]
    pub warm_tools: bool,

    /// Start every tool afresh, whatever the configuration says
    #[arg(long)]
    pub no_warm_tools: bool,

    /// End a test that takes longer than this; 0 for no limit
    #[arg(long, value_name = "SECONDS", help_heading = COMMON)]
    pub timeout: Option<u64>,

    /// Never run a test's independent RUN lines side by side
    #[arg(long)]
    pub no_parallel_lines: bool,

    /// Remove a test's %t files of earlier runs before it starts, under a lit config too
    #[arg(long)]
    pub clean: bool,

    /// Spawn the FileCheck, not, count and split-file that RUN lines name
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

    /// Run nothing, and call every supported test passed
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
            workers: self.workers.map_or_else(cores, NonZeroUsize::get),
            warm_tools: (flags.warm_tools || flags.no_warm_tools).then_some(!flags.no_warm_tools),
            command: self.desk.command.clone(),
            parallel_lines: !flags.no_parallel_lines,
            external_tools: flags.external_tools,
            wrapper: flags.valgrind_command(),
            no_execute: flags.no_execute,
            per_test_coverage: flags.per_test_coverage,
            clean: flags.clean,
            all_lines: self.desk.all_lines,
            shuffle_cases: self.selection.order() == Order::Random,
            is_measured: self.profiling().any(),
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
