//! `--github`: an annotation at each failing line, and a job summary.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;

use anyhow::Context;

use super::summary::{by_verdict, remarks};
use super::{Event, Reporter, Run, short_path};
use crate::console;
use crate::test::{Test, TestResult};

/// GitHub rejects a step's summary above 1 MiB, so the failures shown and their logs are limited.
const MAX_FAILURES_SHOWN: usize = 50;
const MAX_LOG_BYTES: usize = 3000;

#[derive(Default)]
pub(super) struct GitHub {
    annotations: String,
}

impl Reporter for GitHub {
    fn report(&mut self, event: &Event<'_>) -> anyhow::Result<()> {
        match event {
            Event::Finished(test, result) if result.verdict.is_failure() => {
                self.annotations += &annotation(test, result)
            }
            Event::Ended(run) => {
                console::print(&self.annotations);
                if let Some(file) = std::env::var_os("GITHUB_STEP_SUMMARY") {
                    let opened = std::fs::File::options()
                        .create(true)
                        .append(true)
                        .open(&file);
                    (opened.and_then(|mut out| out.write_all(summary(run).as_bytes())))
                        .with_context(|| {
                            format!("cannot write the job summary {}", file.display())
                        })?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn annotation(test: &Test, result: &TestResult) -> String {
    let mismatch = result.failed_line.as_ref().and_then(|line| line.mismatch());
    let (file, line, message) =
        match mismatch.and_then(|mismatch| Some((mismatch, mismatch.failures.first()?))) {
            Some((mismatch, failure)) if failure.line.is_some() => {
                let mut message = format!("{}: {}", failure.directive, failure.message);
                for note in &failure.notes {
                    let _ = write!(message, "\n{note}");
                }
                if let Some(line) = result.line {
                    let _ = write!(message, "\nin the RUN line at line {line}");
                }
                (mismatch.check_file.clone(), failure.line, message)
            }
            _ => (test.file(), result.line, tail(&result.log).to_owned()),
        };
    let workspace = std::env::var_os("GITHUB_WORKSPACE").map(PathBuf::from);
    let file = workspace
        .and_then(|root| file.strip_prefix(root).ok())
        .unwrap_or_else(|| short_path(&file));
    let property = |text: &str| command_data(text).replace(':', "%3A").replace(',', "%2C");
    format!(
        "::error file={},line={},title={}::{}\n",
        property(&file.to_string_lossy()),
        line.unwrap_or(1),
        property(&format!("{}: {}", result.verdict.code(), test.name)),
        command_data(&message),
    )
}

/// Escapes text for a workflow command, so that it cannot end this one or start another.
fn command_data(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn summary(run: &Run) -> String {
    let shard = run
        .shard
        .map(|shard| format!(", shard {} of {}", shard.index, shard.count));
    let mut text = format!(
        "### litrun{}\n\n| Result | Tests |\n|---|--:|\n",
        shard.unwrap_or_default()
    );
    for (verdict, tests) in by_verdict(run) {
        let _ = writeln!(text, "| {} | {} |", verdict.label(), tests.len());
    }
    for remark in remarks(run).iter().map(String::as_str).chain(run.cut_short) {
        let _ = writeln!(text, "\n<p>{}</p>", html(remark));
    }
    let mut failures = run
        .outcomes
        .iter()
        .filter(|outcome| outcome.result.verdict.is_failure());
    for failure in failures.by_ref().take(MAX_FAILURES_SHOWN) {
        let (code, name) = (failure.result.verdict.code(), html(&failure.test.name));
        let log = html(tail(&failure.result.log));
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

/// Escapes text, and keeps it on one line: a blank line would end the HTML block and start Markdown.
fn html(text: &str) -> String {
    let text = anstream::adapter::strip_str(text).to_string();
    quick_xml::escape::escape(text)
        .replace('\r', "")
        .replace('\n', "&#10;")
}

fn tail(log: &str) -> &str {
    &log[log.ceil_char_boundary(log.len().saturating_sub(MAX_LOG_BYTES))..]
}
