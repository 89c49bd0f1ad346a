//! Where `--affected` takes part in a run.

use anyhow::Result;

use super::{Tracker, void};
use crate::run::result::{Outcome, Skip, TestResult, Verdict};
use crate::run::{Executor, Hook, Session, TestObserver};
use crate::suite::test::Test;

/// Every run has this hook, since a failure drops a test's record with the flag or without.
pub(crate) struct Affected<'a> {
    session: &'a Session<'a>,
    /// What chooses and records the tests, if that was asked for and can work here.
    tracker: Option<Tracker>,
}

impl<'a> Affected<'a> {
    pub fn new(session: &'a Session<'a>, is_asked_for: bool) -> Self {
        let explain = |error| {
            let why = format_args!("--affected cannot record here, so every test runs: {error:#}");
            session.diagnostics.alert(why);
        };
        let tracker = is_asked_for.then(|| Tracker::new(session.settings).map_err(explain).ok());
        if is_asked_for
            && let Some(why) = litrun_config::passed_over_folder(&session.settings.config)
        {
            let why = format_args!("--affected keeps its record elsewhere, and not in {why}");
            session.diagnostics.warning(why);
        }
        Self {
            session,
            tracker: tracker.flatten(),
        }
    }
}

impl Hook for Affected<'_> {
    fn leave_out(&mut self, tests: &mut Vec<Test>) -> Result<Vec<Outcome>> {
        let Some(tracker) = &mut self.tracker else {
            return Ok(Vec::new());
        };
        let unaffected = (self.session).with_batch(|batch| tracker.leave_out(batch, tests))?;
        let outcome = |test| Outcome {
            test,
            result: TestResult::skipped(Skip::Unaffected),
        };
        Ok(unaffected.into_iter().map(outcome).collect())
    }

    fn observer(&self) -> Option<&dyn TestObserver> {
        Some(self.tracker.as_ref()?)
    }

    fn after_test(&self, _: &Executor<'_>, test: &Test, result: &mut TestResult) {
        if (result.verdict.is_failure() || result.verdict == Verdict::FlakyPass)
            && let Err(error) = void(self.session.settings, test)
        {
            let why = format_args!("cannot remove the record of {}: {error}", test.name);
            self.session.diagnostics.warning(why);
        }
    }

    fn remarks(&self) -> Vec<String> {
        self.tracker.as_ref().map_or(Vec::new(), Tracker::remarks)
    }

    fn untested_functions(&self) -> Option<Vec<String>> {
        self.tracker.as_ref().map(Tracker::untested_changes)
    }
}
