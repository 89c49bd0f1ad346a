//! Flags that choose tests, order them and say what is expected of them.

use std::collections::BTreeSet;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use fancy_regex::Regex;

use super::COMMON;
use crate::test::Test;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Selection")]
pub(crate) struct SelectionArgs {
    /// Run only tests whose names match, ignoring case
    #[arg(long, value_name = "REGEX", env = "LIT_FILTER", value_parser = name_regex, help_heading = COMMON)]
    pub filter: Option<Regex>,

    /// Leave out tests whose names match, ignoring case
    #[arg(long, value_name = "REGEX", env = "LIT_FILTER_OUT", value_parser = name_regex)]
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

    /// The order in which tests start
    #[arg(long, value_enum, default_value = "smart", overrides_with = "shuffle")]
    order: Order,

    /// The same as --order=random
    #[arg(long)]
    shuffle: bool,

    /// Accepted for old scripts; failed tests already go first
    #[arg(short, long)]
    incremental: bool,

    /// Expect these tests to fail; names or paths in the suite, separated by ';'
    #[arg(
        long,
        value_name = "LIST",
        env = "LIT_XFAIL",
        default_value = "",
        hide_default_value = true
    )]
    xfail: TestList,

    /// Do not expect these tests to fail
    #[arg(
        long,
        value_name = "LIST",
        env = "LIT_XFAIL_NOT",
        default_value = "",
        hide_default_value = true
    )]
    xfail_not: TestList,

    /// Leave out tests that are expected to fail
    #[arg(long)]
    pub exclude_xfail: bool,

    /// Treat these tests as unsupported
    #[arg(
        long,
        value_name = "LIST",
        env = "LIT_UNSUPPORTED",
        default_value = "",
        hide_default_value = true
    )]
    unsupported: TestList,

    /// Ignore the UNSUPPORTED lines of these tests
    #[arg(
        long,
        value_name = "LIST",
        env = "LIT_UNSUPPORTED_NOT",
        default_value = "",
        hide_default_value = true
    )]
    pub unsupported_not: TestList,

    /// Split the tests into M shards
    #[arg(long, value_name = "M", env = "LIT_NUM_SHARDS", requires = "run_shard")]
    pub num_shards: Option<NonZeroUsize>,

    /// Run shard N, counting from 1
    #[arg(long, value_name = "N", env = "LIT_RUN_SHARD", requires = "num_shards")]
    pub run_shard: Option<NonZeroUsize>,

    /// Balance the shards by the times in FILE, which every shard must be given
    #[arg(long, value_name = "FILE")]
    pub shard_times: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Order {
    /// By name
    Lexical,
    /// Shuffled
    Random,
    /// Earlier failures, then the slowest
    Smart,
}

/// Tests named on the command line.
#[derive(Debug, Clone)]
pub(crate) struct TestList(BTreeSet<String>);

impl From<&str> for TestList {
    fn from(text: &str) -> Self {
        Self(text.split(';').map(String::from).collect())
    }
}

impl TestList {
    pub fn names(&self, test: &Test) -> bool {
        self.0.contains(&test.name) || self.0.contains(test.name_in_suite())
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

    /// `by_itself` is what the test's own XFAIL lines say.
    pub fn expects_failure(&self, test: &Test, by_itself: bool) -> bool {
        (by_itself || self.xfail.names(test)) && !self.xfail_not.names(test)
    }

    pub fn marks_unsupported(&self, test: &Test) -> bool {
        self.unsupported.names(test) && !self.unsupported_not.names(test)
    }
}

fn name_regex(pattern: &str) -> Result<Regex, String> {
    litrun_config::compile_python_regex(&format!("(?i){pattern}"))
}
