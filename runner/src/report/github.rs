//! `--github`: an annotation at each failing line, and a job summary.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;

use anyhow::Context;

use super::summary::{groups, remarks};
use super::{Event, Reporter, Run, log, short_path, triage};
use crate::report::settings::ReportSettings;
use crate::run::result::{CauseKind, TestResult, Verdict};
use crate::suite::test::Test;
use crate::support::console;

/// GitHub rejects a step's summary above this, so the failures shown and their logs are limited.
const MAX_SUMMARY_BYTES: usize = 1 << 20;
const MAX_FAILURES_SHOWN: usize = 50;
const MAX_LOG_BYTES: usize = 3000;

pub(super) struct GitHub<'a> {
    settings: &'a ReportSettings,
    annotations: Vec<Annotation<(CauseKind, String)>>,
}

/// A message for GitHub to show at a line of a file.
pub(super) struct Annotation<C> {
    pub is_error: bool,
    pub file: PathBuf,
    pub line: usize,
    pub title: String,
    pub message: String,
    /// Annotations with the same cause tell the reader the same thing.
    pub cause: C,
}

impl<'a> GitHub<'a> {
    pub fn new(settings: &'a ReportSettings) -> Self {
        Self {
            settings,
            annotations: Vec::new(),
        }
    }
}

impl Reporter for GitHub<'_> {
    fn report(&mut self, event: &Event<'_>) -> anyhow::Result<()> {
        match event {
            Event::Finished(test, result)
                if result.verdict.is_failure() || result.verdict == Verdict::FlakyPass =>
            {
                self.annotations
                    .push(annotation(test, result, self.settings.display.output_limit))
            }
            Event::Ended(run) => {
                annotate(std::mem::take(&mut self.annotations));
                append_to_summary(|_| summary(run, self.settings))?;
            }
            _ => {}
        }
        Ok(())
    }
}

/// Adds to the job summary, if there is one. `text` is told how many bytes are left.
pub(super) fn append_to_summary(text: impl FnOnce(usize) -> String) -> anyhow::Result<()> {
    let Some(file) = std::env::var_os("GITHUB_STEP_SUMMARY") else {
        return Ok(());
    };
    let append = || {
        let mut out = (std::fs::File::options().create(true).append(true)).open(&file)?;
        let room = MAX_SUMMARY_BYTES.saturating_sub(out.metadata()?.len() as usize);
        out.write_all(text(room).as_bytes())
    };
    append().with_context(|| format!("cannot write the job summary {}", file.display()))
}

/// GitHub shows only a step's first ten errors and its first ten warnings. So each cause has one
/// annotation before any has a second, and the causes with the most go first.
pub(super) fn annotate<C: Ord + Clone>(annotations: Vec<Annotation<C>>) {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for annotation in annotations {
        (by_cause
            .entry((annotation.is_error, annotation.cause.clone()))
            .or_default())
        .push(annotation);
    }
    let mut ranked = Vec::new();
    for mut group in by_cause.into_values() {
        let size = group.len();
        if size > 1 {
            let end = group[0].message.trim_end().len();
            (group[0].message).replace_range(
                end..,
                &format!("\n\n{} more have the same cause.", size - 1),
            );
        }
        ranked.extend(
            group
                .into_iter()
                .enumerate()
                .map(|(turn, it)| ((turn, Reverse(size)), it)),
        );
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    console::print_workflow_commands(&String::from_iter(
        ranked.iter().map(|(_, it)| it.command()),
    ));
}

impl<C> Annotation<C> {
    fn command(&self) -> String {
        let level = if self.is_error { "error" } else { "warning" };
        let workspace = std::env::var_os("GITHUB_WORKSPACE").map(PathBuf::from);
        let file = workspace
            .and_then(|root| self.file.strip_prefix(root).ok())
            .unwrap_or_else(|| short_path(&self.file));
        let property = |text: &str| command_data(text).replace(':', "%3A").replace(',', "%2C");
        format!(
            "::{level} file={},line={},title={}::{}\n",
            property(&file.to_string_lossy()),
            self.line,
            property(&self.title),
            command_data(&self.message),
        )
    }
}

fn annotation(
    test: &Test,
    result: &TestResult,
    output_limit: usize,
) -> Annotation<(CauseKind, String)> {
    // A flaky pass is shown at its first failure.
    let failed = match result.verdict {
        Verdict::FlakyPass => result.attempts.first(),
        _ => result.attempts.last(),
    };
    let cause = failed.and_then(|attempt| attempt.cause.as_ref());
    let place = cause.and_then(|cause| cause.place.as_ref());
    let file = place.map_or_else(|| test.file(), |place| place.file.clone());
    let line = place.and_then(|place| place.line);
    let step = failed
        .and_then(|attempt| attempt.script.as_ref())
        .and_then(|script| script.failed_steps().next());
    let message = match (cause, step) {
        (Some(cause), Some(step))
            if cause.kind == CauseKind::Mismatch && step.mismatch().is_some() =>
        {
            let run_line = step
                .number
                .map(|line| format!("\nin the RUN line at line {line}"));
            cause.message.clone() + &run_line.unwrap_or_default()
        }
        _ => excerpt(result, output_limit),
    };
    Annotation {
        is_error: result.fails_the_run(),
        file,
        line: line.unwrap_or(1),
        title: format!("{}: {}", result.code(), test.name),
        message,
        cause: cause.map_or((CauseKind::Other, String::new()), |it| {
            (it.kind, it.summary.clone())
        }),
    }
}

/// Escapes text for a workflow command, so that it cannot end this one or start another.
fn command_data(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn summary(run: &Run, settings: &ReportSettings) -> String {
    let shard = run
        .shard
        .map(|shard| format!(", shard {} of {}", shard.index, shard.count));
    let mut text = format!(
        "### litrun{}\n\n| Result | Tests |\n|---|--:|\n",
        shard.unwrap_or_default()
    );
    for (group, tests) in groups(run) {
        let _ = writeln!(text, "| {} | {} |", html(group.label()), tests.len());
    }
    for remark in remarks(run)
        .iter()
        .map(String::as_str)
        .chain(run.why_cut_short())
    {
        let _ = writeln!(text, "\n<p>{}</p>", html(remark));
    }
    text += &untested_functions(run.untested_functions.as_deref().unwrap_or_default());
    if let Some(triage) = triage::render(run, &settings.display).filter(|_| settings.reports.triage)
    {
        let _ = writeln!(text, "\n<pre>{}</pre>", html(triage.trim_start()));
    }
    let mut failures = run
        .outcomes
        .iter()
        .filter(|outcome| outcome.result.fails_the_run());
    for failure in failures.by_ref().take(MAX_FAILURES_SHOWN) {
        let (code, name) = (html(failure.result.code()), html(&failure.test.name));
        let log = html(&excerpt(&failure.result, settings.display.output_limit));
        let _ = writeln!(
            text,
            "\n<details><summary>{code}: {name}</summary><pre>{log}</pre></details>"
        );
    }
    let more = failures.count();
    if more > 0 {
        let _ = writeln!(text, "\nAnd {more} more failures.");
    }
    text + "\n"
}

/// The part of a patch that has no test. It is whole unless GitHub would then reject the summary.
fn untested_functions(names: &[String]) -> String {
    const MAX_BYTES: usize = 500 << 10;
    if names.is_empty() {
        return String::new();
    }
    let mut list = String::new();
    for (listed, name) in names.iter().enumerate() {
        if list.len() > MAX_BYTES {
            let _ = write!(list, "and {} more, which -o lists", names.len() - listed);
            break;
        }
        list += &html(&format!("{name}\n"));
    }
    let title = format!(
        "No selected test enters {} changed function(s)",
        names.len()
    );
    format!("\n<details><summary>{title}</summary><pre>{list}</pre></details>\n")
}

/// Escapes text, and keeps it on one line: a blank line would end the HTML block and start Markdown.
pub(super) fn html(text: &str) -> String {
    let text = anstream::adapter::strip_str(text).to_string();
    quick_xml::escape::escape(text)
        .replace('\r', "")
        .replace('\n', "&#10;")
}

/// The cause of a failure, and then the end of its log. The end alone may be all stack frames.
fn excerpt(result: &TestResult, output_limit: usize) -> String {
    let mut text = String::new();
    if let Some(cause) = result.cause() {
        let _ = writeln!(text, "{}", cause.message);
        if matches!(cause.kind, CauseKind::Crash | CauseKind::Error) {
            let _ = writeln!(text, "{}", cause.summary);
        }
        text.truncate(text.floor_char_boundary(MAX_LOG_BYTES));
        text += "\n";
    }
    let log = log::of(result, output_limit);
    match log.len().checked_sub(MAX_LOG_BYTES) {
        None => text + &log,
        Some(start) => {
            let end = &log[log.ceil_char_boundary(start)..];
            let whole_lines = end.trim_end().split_once('\n').map(|(_, rest)| rest);
            text + "…\n" + whole_lines.unwrap_or(end)
        }
    }
}
