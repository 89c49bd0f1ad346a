//! Flags that choose tests, order them and say what is expected of them.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use fancy_regex::Regex;

use super::{Args, UsageError};
use crate::run::settings::{Expectations, TestList};
use crate::suite::select::{Order, Selecting, Sharding};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Choosing tests (docs/running.md)")]
pub(super) struct SelectionArgs {
    /// Run only tests whose names match, ignoring case
    #[arg(long, value_name = "REGEX", hide_env_values = true, env = "LIT_FILTER", value_parser = name_regex)]
    pub filter: Option<Regex>,

    /// Leave out tests whose names match, ignoring case
    #[arg(long, value_name = "REGEX", hide_env_values = true, env = "LIT_FILTER_OUT", value_parser = name_regex)]
    pub filter_out: Option<Regex>,

    /// Run only tests that failed when they last ran
    #[arg(long)]
    pub filter_failed: bool,

    /// Succeed when the filters leave no test
    #[arg(long)]
    pub allow_empty_runs: bool,

    /// Run at most N tests
    #[arg(long, value_name = "N")]
    pub max_tests: Option<NonZeroUsize>,

    /// Skip the tests that have not finished after this long
    #[arg(long, value_name = "SECONDS")]
    pub max_time: Option<NonZeroU64>,

    /// The order in which tests start. smart means earlier failures first, then the slowest
    #[arg(long, value_enum, default_value = "smart", overrides_with = "shuffle")]
    order: Order,

    /// The same as --order=random
    #[arg(long)]
    shuffle: bool,

    /// Does nothing, as in lit: failed tests already go first
    #[arg(short, long)]
    incremental: bool,

    /// Expect these tests to fail; names or paths in the suite, separated by ';'
    #[arg(
        long,
        value_name = "LIST",
        hide_env_values = true,
        env = "LIT_XFAIL",
        default_value = "",
        hide_default_value = true
    )]
    xfail: TestList,

    /// Do not expect these tests to fail
    #[arg(
        long,
        value_name = "LIST",
        hide_env_values = true,
        env = "LIT_XFAIL_NOT",
        default_value = "",
        hide_default_value = true
    )]
    xfail_not: TestList,

    /// Leave out tests that are expected to fail
    #[arg(long)]
    pub exclude_xfail: bool,

    /// Run the tests named in FILE, one on each line, but let none of them fail the run
    #[arg(long, value_name = "FILE")]
    quarantine: Option<PathBuf>,

    /// Treat these tests as unsupported
    #[arg(
        long,
        value_name = "LIST",
        hide_env_values = true,
        env = "LIT_UNSUPPORTED",
        default_value = "",
        hide_default_value = true
    )]
    unsupported: TestList,

    /// Ignore the UNSUPPORTED lines of these tests
    #[arg(
        long,
        value_name = "LIST",
        hide_env_values = true,
        env = "LIT_UNSUPPORTED_NOT",
        default_value = "",
        hide_default_value = true
    )]
    pub unsupported_not: TestList,

    /// Split the tests into M shards
    #[arg(
        long,
        value_name = "M",
        hide_env_values = true,
        env = "LIT_NUM_SHARDS",
        requires = "run_shard"
    )]
    pub num_shards: Option<NonZeroUsize>,

    /// Run shard N, counting from 1
    #[arg(
        long,
        value_name = "N",
        hide_env_values = true,
        env = "LIT_RUN_SHARD",
        requires = "num_shards"
    )]
    pub run_shard: Option<NonZeroUsize>,

    /// Balance the shards by the times in FILE, which every shard must be given
    #[arg(long, value_name = "FILE")]
    pub shard_times: Option<PathBuf>,
}

impl Args {
    pub(super) fn selecting(&self) -> Result<Selecting, UsageError> {
        let flags = &self.selection;
        if flags.run_shard > flags.num_shards {
            return Err(UsageError::NoSuchShard);
        }
        let shard = flags.run_shard.zip(flags.num_shards);
        Ok(Selecting {
            filter: flags.filter.clone(),
            filter_out: flags.filter_out.clone(),
            bazel_filter: None,
            only_failed: flags.filter_failed,
            allow_empty: flags.allow_empty_runs,
            max_tests: flags.max_tests,
            order: flags.order(),
            sharding: shard.map(|(index, count)| Sharding {
                index: index.get(),
                count: count.get(),
            }),
            shard_times: flags.shard_times.clone(),
            split_programs: !self.execution.no_gtest_sharding,
        })
    }

    pub(super) fn expectations(&self) -> Expectations {
        let flags = &self.selection;
        Expectations {
            xfail: flags.xfail.clone(),
            xfail_not: flags.xfail_not.clone(),
            exclude_xfail: flags.exclude_xfail,
            unsupported: flags.unsupported.clone(),
            unsupported_not: flags.unsupported_not.clone(),
            quarantine: flags.quarantine.clone(),
            required_features: self.suites.required_features.clone(),
            for_bisect: self.jobs.against.for_bisect,
            ignore_failures: self.execution.ignore_fail,
        }
    }
}

impl SelectionArgs {
    pub fn order(&self) -> Order {
        if self.shuffle {
            Order::Random
        } else {
            self.order
        }
    }
}

fn name_regex(pattern: &str) -> Result<Regex, litrun_config::PatternError> {
    litrun_config::compile_python_regex(&format!("(?i){pattern}"))
}
