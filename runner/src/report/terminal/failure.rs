//! The failure view: which RUN line failed, why, and how to see it again.

use std::fmt::Write;
use std::path::Path;

use super::style::{BOLD, DIM, ERROR, printable};
use super::{excerpt, mismatch};
use crate::report::artefacts::save_output;
use crate::report::settings::Display;
use crate::report::{log, reproduce, short_path};
use crate::run::result::{Cause, CommandResult, TestResult, Verdict};
use crate::suite::test::{Kind, Test};

/// How many lines are shown from each end of a command's output.
const EDGE_LINES: usize = 10;

pub(super) fn explain(display: &Display, test: &Test, result: &TestResult) -> String {
    let mut view = String::from("\n");
    let mut saved = None;
    let failed = result
        .script()
        .and_then(|script| script.failed_steps().next());
    match (failed, result.verdict) {
        (_, Verdict::XPass) => {
            view +=
                "  The test is expected to fail, but it passed. If it is fixed, remove its XFAIL.\n"
        }
        (Some(step), _) => {
            let place = step.number.map(|line| format!(":{line}"));
            let _ = writeln!(
                view,
                "  {BOLD}RUN line at {}{}{BOLD:#}\n    {}",
                shown(&test.file()),
                place.unwrap_or_default(),
                printable(step.line.text.as_bytes())
            );
            if let Some(cause) = result
                .cause()
                .filter(|_| result.verdict == Verdict::Unresolved)
            {
                let reason = printable(cause.message.as_bytes());
                let _ = writeln!(view, "\n  {ERROR}No verdict: {reason}{ERROR:#}");
            }
            for command in step.culprits() {
                add_command(&mut view, test, command);
            }
            saved = save_output(test, step);
        }
        (None, _) => {
            let log = log::of(result, display.output_limit);
            excerpt::add(&mut view, "  ", log.as_bytes(), 10 * EDGE_LINES);
        }
    }
    view.push('\n');
    if let Some(file) = saved {
        let _ = writeln!(view, "  {DIM}Output:{DIM:#}    {}", shown(&file));
    }
    let command = reproduce::command(display, test, result);
    let _ = writeln!(view, "  {DIM}Reproduce:{DIM:#} {command}\n");
    view
}

/// A cause in one line.
pub(super) fn headline(cause: &Cause) -> String {
    printable(
        cause
            .located()
            .lines()
            .next()
            .unwrap_or_default()
            .as_bytes(),
    )
}

fn shown(path: &Path) -> String {
    printable(short_path(path).as_os_str().as_encoded_bytes())
}

fn add_command(view: &mut String, test: &Test, command: &CommandResult) {
    if let Some(found) = &command.mismatch {
        let named = match &test.kind {
            Kind::Lines(lines) if found.check_file == test.file() => &lines[..],
            _ => &[],
        };
        return mismatch::explain(view, found, &command.args, named);
    }
    let mut sentence = printable(command.what_happened().as_bytes());
    if command.timed_out {
        let _ = write!(
            sentence,
            " of {:?}",
            test.config.timeout.unwrap_or_default()
        );
    }
    let _ = writeln!(view, "\n  {ERROR}{sentence}{ERROR:#}");
    for output in &command.outputs {
        excerpt::add(view, "    ", &output.bytes, EDGE_LINES);
    }
}
