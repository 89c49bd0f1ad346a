//! What is printed as tests finish: lit's result lines and logs, and the failure view.

mod align;
mod excerpt;
mod failure;
mod lines;
mod mismatch;
pub(super) mod style;

use std::fmt::Write;
use std::io::IsTerminal;

use super::progress::Progress;
use super::{Event, Reporter, Run, log};
use crate::report::settings::{Display, Shown};
use crate::run::result::{Metric, Phase, Skip, TestResult, Verdict};
use crate::suite::test::Test;
use crate::support::console;

const RULE: &str = "********************";

pub(super) struct Terminal<'a> {
    display: &'a Display,
    is_terminal: bool,
    progress: Progress,
    finished: usize,
    total: usize,
}

impl<'a> Terminal<'a> {
    pub fn new(display: &'a Display) -> Self {
        Self {
            display,
            is_terminal: std::io::stdout().is_terminal(),
            progress: Progress::None,
            finished: 0,
            total: 0,
        }
    }

    fn start(&mut self, tests: usize, discovered: usize, workers: usize) {
        let verbosity = &self.display.verbosity;
        self.total = tests;
        let wants_bar = verbosity.shows_progress(self.is_terminal);
        if verbosity.result_lines != Shown::Off || wants_bar {
            let of = if discovered == self.total {
                String::new()
            } else {
                format!(" of {discovered}")
            };
            console::print(&format!(
                "-- Testing: {}{of} tests, {workers} workers --\n",
                self.total
            ));
        }
        if wants_bar {
            self.progress = Progress::new(tests, self.is_terminal, self.display.redraw_interval);
        }
    }

    fn finish(&mut self, test: &Test, result: &TestResult) {
        self.finished += 1;
        let verbosity = &self.display.verbosity;
        // A file that was rewritten is always announced.
        let has_line = verbosity.result_lines.covers(result) || result.update.is_some();
        if has_line || !result.notes.is_empty() {
            self.progress.suspend(|| {
                if has_line {
                    console::print(&self.lit_text(test, result));
                }
                if has_line && result.verdict.is_failure() && self.explains_failures() {
                    console::print_styled(&failure::explain(self.display, test, result));
                } else if result.verdict == Verdict::Unresolved && !verbosity.logs.covers(result) {
                    // The fault is in the test or the set-up, and one line says what it is.
                    result
                        .cause()
                        .inspect(|cause| console::eprint_line(failure::headline(cause)));
                }
                if let Some(table) = result.script().and_then(lines::table).filter(|_| has_line) {
                    console::print_styled(&table);
                }
                if has_line && result.is_quarantined {
                    console::eprint_line(format_args!(
                        "litrun: note: {} is quarantined",
                        test.name
                    ));
                }
                for note in &result.notes {
                    console::eprint_line(format_args!("litrun: note: {}: {note}", test.name));
                }
            });
        }
        self.progress
            .advance(test, result, self.finished, self.total);
    }

    fn explains_failures(&self) -> bool {
        let verbosity = &self.display.verbosity;
        let by_default =
            self.is_terminal && verbosity.logs == Shown::Off && !verbosity.terse_summary;
        self.display.failure_view.unwrap_or(by_default)
    }

    fn lit_text(&self, test: &Test, result: &TestResult) -> String {
        let attempts = result
            .retries
            .map(|(made, allowed)| format!(", {made} of {allowed} attempts"));
        let (code, name) = (result.code(), &test.name);
        let mut text = format!(
            "{code}: {name} ({} of {}{})\n",
            self.finished,
            self.total,
            attempts.unwrap_or_default()
        );
        let shows_log = self.display.verbosity.logs.covers(result);
        if shows_log {
            if result.verdict.is_failure() {
                let _ = writeln!(text, "{RULE} TEST '{name}' FAILED {RULE}");
            }
            let _ = writeln!(text, "{}", log::of(result, self.display.output_limit));
        }
        if let Some(update) = &result.update {
            text.extend([if shows_log { "**********\n" } else { "" }, update]);
        }
        if shows_log || result.update.is_some() {
            let _ = writeln!(text, "{RULE}");
        }
        text + &measurements(test, result)
    }

    fn follow(&self, test: &Test, phase: Phase) {
        self.progress.follow(test, Some(phase));
        if phase == Phase::Waiting {
            let note = "waiting for another run of this test, which is using its %t";
            let say = || console::eprint_line(format_args!("litrun: note: {}: {note}", test.name));
            self.progress.suspend(say);
        }
    }

    fn end(&self, run: &Run) {
        self.progress.clear();
        if let Some(why) = run.why_cut_short() {
            console::eprint_line(format_args!("{why}, skipping remaining tests"));
        }
        // When CI ends a run that hangs, this is the only word of where it hung.
        for outcome in &run.outcomes {
            if outcome.result.skip == Some(Skip::Interrupted) {
                console::eprint_line(format_args!("  still running: {}", outcome.test.name));
            }
        }
    }
}

/// The figures that a format written in Python took, as lit prints them.
fn measurements(test: &Test, result: &TestResult) -> String {
    let rows = |indent: &str, gap: &str, metrics: &[Metric]| {
        let mut metrics = Vec::from_iter(metrics);
        metrics.sort_by_key(|metric| &metric.name);
        let row = |metric: &&Metric| format!("{indent}{}:{gap}{} \n", metric.name, metric.text);
        String::from_iter(metrics.iter().map(row))
    };
    let mut text = String::new();
    if !result.metrics.is_empty() {
        let (stars, rows) = (&RULE[..10], rows("", " ", &result.metrics));
        let _ = writeln!(
            text,
            "{stars} TEST '{}' RESULTS {stars}\n{rows}{stars}",
            test.name
        );
    }
    let mut micro_results = Vec::from_iter(&result.micro_results);
    micro_results.sort_by_key(|micro| &micro.name);
    for micro in micro_results {
        let rows = rows("    ", "  ", &micro.metrics);
        let _ = write!(text, "*** MICRO-TEST: {}\n{rows}", micro.name);
    }
    text
}

impl Reporter for Terminal<'_> {
    fn report(&mut self, event: &Event<'_>) -> anyhow::Result<()> {
        match *event {
            Event::Started {
                tests,
                discovered,
                workers,
            } => self.start(tests, discovered, workers),
            Event::Finished(test, result) => self.finish(test, result),
            Event::Entered(test, phase) => self.follow(test, phase),
            Event::AllRan => std::mem::replace(&mut self.progress, Progress::None).clear(),
            Event::Ended(run) => self.end(run),
        }
        Ok(())
    }
}
