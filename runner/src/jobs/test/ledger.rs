//! Keeps the results of a run as they come in, and tells the reporters.

use std::ops::ControlFlow;

use super::quarantine::Quarantine;
use crate::jobs::affected;
use crate::report::{Event, Reporter};
use crate::run::result::{Phase, TestResult, Verdict};
use crate::run::schedule::Cutoff;
use crate::settings::Settings;
use crate::suite::test::Test;
use crate::support::console::Diagnostics;

/// Workers share one under a lock, and so deliver their own events.
pub(super) struct Ledger<'a> {
    pub settings: &'a Settings,
    pub diagnostics: &'a Diagnostics,
    pub quarantine: &'a Quarantine,
    pub reporters: Vec<Box<dyn Reporter + 'a>>,
    /// One for each test. A test that never finishes stays skipped.
    pub results: Vec<TestResult>,
    /// The tests whose results are not announced yet, since a rewrite may change them.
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

    /// Takes a test's result, and says whether the run may go on.
    pub fn enter(
        &mut self,
        index: usize,
        test: &Test,
        mut result: TestResult,
    ) -> ControlFlow<Cutoff> {
        if (result.verdict.is_failure() || result.verdict == Verdict::FlakyPass)
            && let Err(error) = affected::void(self.settings, test)
        {
            let name = &test.name;
            (self.diagnostics).warning(format_args!("cannot remove the record of {name}: {error}"));
        }
        let rewriting = &self.settings.rewriting;
        let may_change = match result.verdict {
            verdict if rewriting.generate => !verdict.is_skip(),
            verdict => rewriting.any() && verdict == Verdict::Fail,
        };
        if may_change {
            self.announce(&Event::Entered(test, Phase::AwaitingRewrite));
            self.held.push(index);
        } else {
            self.publish(test, &mut result);
        }
        self.results[index] = result;
        match self.settings.execution.max_failures {
            Some(limit) if self.failures >= limit.get() => ControlFlow::Break(Cutoff::Requested),
            _ => ControlFlow::Continue(()),
        }
    }

    /// Announces a final result, and then drops the parts of it that no report will show.
    pub fn publish(&mut self, test: &Test, result: &mut TestResult) {
        self.quarantine.apply(test, result);
        self.failures += usize::from(result.fails_the_run());
        self.announce(&Event::Finished(test, result));
        let reports = &self.settings.reports;
        if result.verdict != Verdict::Pass || reports.show_every_log() {
            result.shrink(self.settings.display.output_limit);
        } else if reports.show_costs() {
            result.shrink(0);
        } else {
            result.attempts = Vec::new();
        }
    }
}
