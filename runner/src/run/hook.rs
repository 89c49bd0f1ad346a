//! How a job takes part in a run of the tests, without the run or any other job knowing of it.
//!
//! Jobs that combine, as `--affected --update-tests` do, each give the run a [`Hook`]. A hook may
//! select tests, observe them and follow the run. The command line says which hooks there are.

use anyhow::Result;
use litrun_shell::Transcript;

use super::result::{Outcome, Run, TestResult};
use super::{Batch, Executor, OpenTest};
use crate::suite::test::Test;

/// The methods are in the order that a run calls them, and each does nothing by default.
pub(crate) trait Hook: Sync {
    // Selecting tests

    /// Takes out of `tests` those that need not run, and gives them with the reason as their result.
    fn leave_out(&mut self, _tests: &mut Vec<Test>) -> Result<Vec<Outcome>> {
        Ok(Vec::new())
    }

    // Observing them

    /// What makes each test's first attempt. A run has one at most.
    fn observer(&self) -> Option<&dyn TestObserver> {
        None
    }

    /// Called on the test's worker as soon as the test has a result.
    fn after_test(&self, _executor: &Executor<'_>, _test: &Test, _result: &mut TestResult) {}

    // Following the run

    /// Whether [`Self::after_tests`] may replace this result, which is then not reported until after that.
    fn may_replace(&self, _result: &TestResult) -> bool {
        false
    }

    /// Called when the tests have run, if any did. Gives notes for the user. An error fails the run,
    /// and later hooks are then not called here.
    fn after_tests(
        &mut self,
        _batch: &Batch<'_>,
        _outcomes: &mut [Outcome],
        _was_cut_short: bool,
    ) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// What the summary is to say.
    fn remarks(&self) -> Vec<String> {
        Vec::new()
    }

    /// The changed functions that no test entered. Only a whole run can tell, and only that asks.
    fn untested_functions(&self) -> Option<Vec<String>> {
        None
    }

    /// Called when the summary is printed and the reports are written. An error fails the run.
    fn after_reports(&mut self, _run: &mut Run, _was_cut_short: bool) -> Result<()> {
        Ok(())
    }
}

/// Watches the first attempt at each test of RUN lines.
pub(crate) trait TestObserver: Sync {
    /// Runs the test once if it can be observed, and gives what `finish` makes of that. A test with
    /// budgets cannot be. `None` if the run was stopped.
    fn observe(&self, open: &OpenTest<'_>, finish: &Finish<'_>) -> Option<TestResult>;
}

/// Gives a test its result, from the observed attempt if there was one, and from any further
/// attempts that it is due. An observer never decides a verdict itself.
pub(crate) type Finish<'a> = dyn Fn(Option<Transcript>) -> Option<TestResult> + 'a;
