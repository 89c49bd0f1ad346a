//! Works on many tests outside the run itself, with the same workers and limits.

use super::result::TestResult;
use super::schedule::Workers;
use super::{Executor, attempts};
use crate::suite::test::Test;

/// Nothing that it runs is reported.
pub(crate) struct Batch<'a> {
    pub executor: &'a Executor<'a>,
    pub workers: Workers<'a>,
}

impl Batch<'_> {
    /// Calls `work` for each test, on the workers. `None` for a test that a stop cut off.
    pub fn map<T: Send>(
        &self,
        tests: &[&Test],
        work: impl Fn(&Test) -> Option<T> + Sync,
    ) -> anyhow::Result<Vec<Option<T>>> {
        (self.workers).map(tests, &self.executor.control, |index| work(tests[index]))
    }

    /// The result of the test as its files now stand.
    pub fn rerun(&self, test: &Test) -> Option<TestResult> {
        attempts::result_of(self.executor, test, 0, &|_| {}, None)
    }
}
