//! `--all-lines`: how each RUN line of a failed test fared.

use std::fmt::Write;

use super::style::{ACTUAL, BOLD, EXPECTED, printable};
use crate::run::result::{Cause, ScriptRun, Step};

/// Each line is shown by the words that set it apart, such as its `-mcpu`.
pub(super) fn table(script: &ScriptRun) -> Option<String> {
    let not_run = script.lines_not_run?;
    let has_run = |step: &&Step| step.number.is_some() && !step.commands.is_empty();
    let steps = Vec::from_iter(script.steps.iter().filter(has_run));
    let failed = steps.iter().filter(|step| step.has_failed).count();
    let passed = steps.len() - failed;
    let mut text = format!("  {BOLD}RUN lines: {failed} failed, {passed} passed");
    text.extend((not_run > 0).then(|| format!(", {not_run} not run")));
    let _ = writeln!(text, "{BOLD:#}");

    let words =
        |step: &'_ Step| Vec::from_iter(step.line.text.split_whitespace().map(str::to_owned));
    let mut common = words(steps.first()?);
    for step in &steps {
        let own = words(step);
        common.retain(|word| own.contains(word));
    }
    for step in &steps {
        let mut own = words(step);
        if own.iter().any(|word| !common.contains(word)) {
            own.retain(|word| !common.contains(word));
        }
        let (style, word) = match step.has_failed {
            true => (EXPECTED, "failed"),
            false => (ACTUAL, "passed"),
        };
        let cause = step.has_failed.then(|| Cause::of_step(step, None));
        let cause = cause.map(|cause| format!("  ({})", cause.summary));
        let row = printable((own.join(" ") + &cause.unwrap_or_default()).as_bytes());
        let _ = writeln!(text, "  {:5}  {style}{word}{style:#}  {row}", step.number?);
    }
    Some(text + "\n")
}
