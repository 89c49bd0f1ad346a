//! What is printed as tests finish: lit's result lines and logs, and the failure view.

mod align;
mod failure;
mod mismatch;
mod style;

use std::fmt::Write;
use std::io::IsTerminal;

use super::progress::Progress;
use super::{Event, Reporter};
use crate::cli::{Args, Shown};
use crate::console;
use crate::test::{Test, TestResult, Verdict};

const RULE: &str = "********************";

pub(super) struct Terminal<'a> {
    args: &'a Args,
    is_terminal: bool,
    progress: Progress,
    finished: usize,
    total: usize,
}

impl<'a> Terminal<'a> {
    pub fn new(args: &'a Args) -> Self {
        Self {
            args,
            is_terminal: std::io::stdout().is_terminal(),
            progress: Progress::None,
            finished: 0,
            total: 0,
        }
    }

    fn start(&mut self, tests: &[Test], discovered: usize, workers: usize) {
        let verbosity = &self.args.verbosity;
        self.total = tests.len();
        let wants_bar = verbosity
            .progress_bar
            .unwrap_or(self.is_terminal && !verbosity.terse_summary);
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
            self.progress = Progress::new(
                tests.len(),
                self.is_terminal,
                self.args.output.min_output_interval,
            );
        }
    }

    fn finish(&mut self, test: &Test, result: &TestResult) {
        self.finished += 1;
        let verbosity = &self.args.verbosity;
        // A file that was rewritten is always announced.
        let has_line = verbosity.result_lines.covers(result) || result.update.is_some();
        if has_line || !result.notes.is_empty() {
            self.progress.suspend(|| {
                if has_line {
                    console::print(&self.lit_text(test, result));
                }
                if has_line && result.verdict.is_failure() && self.explains_failures() {
                    console::print_styled(&failure::explain(self.args, test, result));
                } else if result.verdict == Verdict::Unresolved && !verbosity.logs.covers(result) {
                    // The fault is in the test or the set-up, and one line says what it is.
                    console::eprint_line(failure::unresolved_cause(result));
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
        let (output, verbosity) = (&self.args.output, &self.args.verbosity);
        let by_default =
            self.is_terminal && verbosity.logs == Shown::Off && !verbosity.terse_summary;
        (output.failure_view || by_default) && !output.no_failure_view
    }

    fn lit_text(&self, test: &Test, result: &TestResult) -> String {
        let attempts = result
            .attempts
            .map(|(made, allowed)| format!(", {made} of {allowed} attempts"));
        let (code, name) = (result.verdict.code(), &test.name);
        let mut text = format!(
            "{code}: {name} ({} of {}{})\n",
            self.finished,
            self.total,
            attempts.unwrap_or_default()
        );
        let shows_log = self.args.verbosity.logs.covers(result);
        if shows_log {
            if result.verdict.is_failure() {
                let _ = writeln!(text, "{RULE} TEST '{name}' FAILED {RULE}");
            }
            let _ = writeln!(text, "{}", result.log);
        }
        if let Some(update) = &result.update {
            text.extend([if shows_log { "**********\n" } else { "" }, update]);
        }
        if shows_log || result.update.is_some() {
            let _ = writeln!(text, "{RULE}");
        }
        text
    }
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
            Event::Ended(run) => {
                self.progress.clear();
                if let Some(why) = run.cut_short {
                    console::eprint_line(format_args!("{why}, skipping remaining tests"));
                }
            }
        }
        Ok(())
    }
}
