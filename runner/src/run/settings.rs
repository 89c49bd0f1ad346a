//! Which tests the user asked for, and how they are to run. Each job and the reports have settings
//! of their own.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use crate::suite::select::Selecting;
use crate::suite::test::Test;

#[derive(Debug)]
pub(crate) struct Settings {
    pub paths: Vec<PathBuf>,
    /// What configurations are told.
    pub config: litrun_config::Options,
    pub selecting: Selecting,
    pub expectations: Expectations,
    pub execution: Execution,
}

/// What counts as a failure, beyond what the tests say themselves.
#[derive(Debug)]
pub(crate) struct Expectations {
    pub xfail: TestList,
    pub xfail_not: TestList,
    pub exclude_xfail: bool,
    pub unsupported: TestList,
    pub unsupported_not: TestList,
    pub quarantine: Option<PathBuf>,
    pub required_features: Vec<String>,
    pub ignore_failures: bool,
    /// Exit as `git bisect run` expects.
    pub for_bisect: bool,
}

impl Expectations {
    /// `by_itself` is what the test's own XFAIL lines say.
    pub fn expects_failure(&self, test: &Test, by_itself: bool) -> bool {
        (by_itself || self.xfail.names(test)) && !self.xfail_not.names(test)
    }

    pub fn marks_unsupported(&self, test: &Test) -> bool {
        self.unsupported.names(test) && !self.unsupported_not.names(test)
    }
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

/// How tests run.
#[derive(Debug)]
pub(crate) struct Execution {
    pub workers: usize,
    /// The RUN line of a file that has none.
    pub command: Option<String>,
    /// `None` leaves it to the suite.
    pub warm_tools: Option<bool>,
    pub parallel_lines: bool,
    pub external_tools: bool,
    /// The words that go before each spawned command, such as valgrind's.
    pub wrapper: Vec<String>,
    pub no_execute: bool,
    pub per_test_coverage: bool,
    /// Remove a test's old `%t` files in any suite.
    pub clean: bool,
    /// Go on past a RUN line that fails.
    pub all_lines: bool,
    pub shuffle_cases: bool,
    /// Commands are being timed, so each starts cold and in its turn.
    pub is_measured: bool,
    pub max_failures: Option<NonZeroUsize>,
    pub max_time: Option<Duration>,
}
