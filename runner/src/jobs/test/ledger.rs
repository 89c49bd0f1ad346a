//! Keeps the results of a run as they come in, and tells the reporters.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use super::quarantine::Quarantine;
use crate::report::settings::ReportSettings;
use crate::report::{Event, Reporter};
use crate::run::result::{Phase, TestResult, Verdict};
use crate::run::schedule::Cutoff;
use crate::suite::test::Test;
use crate::support::console::Diagnostics;

/// Workers share one under a lock, and so deliver their own events.
pub(super) struct Ledger<'a> {
    pub reporting: &'a ReportSettings,
    pub diagnostics: &'a Diagnostics,
    pub quarantine: &'a Quarantine,
    pub max_failures: Option<NonZeroUsize>,
    pub reporters: Vec<Box<dyn Reporter + 'a>>,
    /// One for each test. A test that never finishes stays skipped.
    pub results: Vec<TestResult>,
    /// The tests whose results are not announced yet, since a hook may change them.
    pub held: Vec<usize>,
    pub failures: usize,
}

impl Ledger<'_> {
    pub fn announce(&mut self, event: &Event<'_>) {
        for reporter in &mut self.reporters {
            if let Err(error) = reporter.report(event) {
                self.diagnostics.error(format_args!("{error:#}"));
            }
        }
    }

    /// Takes a test's result, and says whether the run may go on. One that `may_change` is held back.
    pub fn enter(
        &mut self,
        index: usize,
        test: &Test,
        mut result: TestResult,
        may_change: bool,
    ) -> ControlFlow<Cutoff> {
        if may_change {
            self.announce(&Event::Entered(test, Phase::AwaitingRewrite));
            self.held.push(index);
        } else {
            self.publish(test, &mut result);
        }
        self.results[index] = result;
        match self.max_failures {
            Some(limit) if self.failures >= limit.get() => ControlFlow::Break(Cutoff::Requested),
            _ => ControlFlow::Continue(()),
        }
    }

    /// Announces a final result, and then drops the parts of it that no report will show.
    pub fn publish(&mut self, test: &Test, result: &mut TestResult) {
        self.quarantine.apply(test, result);
        self.failures += usize::from(result.fails_the_run());
        self.announce(&Event::Finished(test, result));
        let reports = &self.reporting.reports;
        if result.verdict != Verdict::Pass || reports.show_every_log() {
            result.shrink(self.reporting.display.output_limit);
        } else if reports.show_costs() {
            result.shrink(0);
        } else {
            result.attempts = Vec::new();
        }
    }
}
