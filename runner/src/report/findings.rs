//! What `--lint` and `--vet` found: as lines for a person, as JSON, and as GitHub's annotations.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::path::PathBuf;

use anyhow::{Context, Result};
use litrun_checks::lint::Finding;
use serde_json::json;

use super::files::{cannot_write, destination};
use super::github::{self, Annotation};
use super::settings::ReportSettings;
use super::terminal::style::printable;
use super::{LIT_VERSION, as_argument, short_path};
use crate::support::console::{self, Diagnostics};
use crate::support::{atomic, quote};

/// Enough for what the job summary has around its list.
const FRAME_BYTES: usize = 200;

/// A finding, and where it is.
pub(crate) struct FileFinding {
    pub file: PathBuf,
    pub finding: Finding,
    /// `None` for a rule that only reads the test, whose message says it all.
    pub advice: Option<Advice>,
}

/// What goes with a finding that took a run to make.
pub(crate) struct Advice {
    /// The kind of machine on which the test fails.
    pub fails_on: &'static str,
    pub fix: String,
    /// A shell command that shows the fault here.
    pub command: String,
}

pub(crate) struct FindingsReport<'a> {
    settings: &'a ReportSettings,
    json: Option<PathBuf>,
}

impl<'a> FindingsReport<'a> {
    /// Fails now if a report could not be written later.
    pub fn new(settings: &'a ReportSettings) -> Result<Self> {
        let json = settings.reports.json.as_deref();
        let json = json.map(|path| destination(path, &settings.reports));
        Ok(Self {
            settings,
            json: json.transpose()?,
        })
    }

    /// With `shows_commands`, even a finding with no advice is given a command.
    pub fn publish(
        &self,
        mut findings: Vec<FileFinding>,
        shows_commands: bool,
        diagnostics: &Diagnostics,
    ) -> Result<()> {
        findings.sort_by(|a, b| (&a.file, &a.finding).cmp(&(&b.file, &b.finding)));
        let texts = findings.iter().map(|found| {
            let (file, details) = (short_path(&found.file), self.details(found, shows_commands));
            format!("{}:{}{details}\n", file.display(), found.finding)
        });
        let text = String::from_iter(texts);
        console::print(&text);
        if !findings.is_empty() {
            diagnostics.note(format_args!(
                "{} finding(s) in {} file(s). To silence one, put a comment with \
                 litrun-allow-next-line(RULE) above it, or litrun-allow-file(RULE) anywhere",
                findings.len(),
                BTreeSet::from_iter(findings.iter().map(|it| &it.file)).len()
            ));
        }
        if let Some(path) = &self.json {
            let findings = Vec::from_iter(findings.iter().map(|found| self.entry(found)));
            let report = json!({ "__version__": LIT_VERSION, "findings": findings });
            atomic::write(path, format!("{report:#}\n").as_bytes())
                .with_context(|| cannot_write(path))?;
        }
        if self.settings.reports.github {
            let annotations = findings.iter().map(|found| Annotation {
                is_error: true,
                file: found.file.clone(),
                line: found.finding.line,
                title: found.finding.rule.name().to_owned(),
                message: found.finding.message.clone() + &self.details(found, shows_commands),
                cause: found.finding.rule,
            });
            github::annotate(annotations.collect());
            github::append_to_summary(|room| summary(findings.len(), &text, room))?;
        }
        Ok(())
    }

    fn command(&self, found: &FileFinding) -> String {
        let lint = || {
            let rest = ["--lint".to_owned(), as_argument(&found.file)];
            quote::command(&[&self.settings.display.same_run[..], &rest].concat())
        };
        found
            .advice
            .as_ref()
            .map_or_else(lint, |it| it.command.clone())
    }

    /// The lines below a finding's first.
    fn details(&self, found: &FileFinding, shows_commands: bool) -> String {
        let mut text = String::new();
        if let Some(Advice { fails_on, fix, .. }) = &found.advice {
            let _ = write!(
                text,
                "\n  Fails on:  {fails_on}\n  Fix:       {}",
                printable(fix.as_bytes())
            );
        }
        if shows_commands {
            let _ = write!(text, "\n  To see it: {}", self.command(found));
        }
        text
    }

    fn entry(&self, found: &FileFinding) -> serde_json::Value {
        let mut entry = json!({
            "file": short_path(&found.file).to_string_lossy(),
            "line": found.finding.line,
            "column": found.finding.column,
            "rule": found.finding.rule.name(),
            "message": found.finding.message,
            "command": self.command(found),
        });
        if let Some(advice) = &found.advice {
            entry["fails_on"] = advice.fails_on.into();
            entry["fix"] = advice.fix.as_str().into();
        }
        entry
    }
}

fn summary(count: usize, text: &str, room: usize) -> String {
    let room = room.saturating_sub(FRAME_BYTES);
    let mut listed = github::html(text);
    if listed.len() > room {
        let whole_lines = listed[..listed.floor_char_boundary(room)].rfind("&#10;");
        listed.truncate(whole_lines.unwrap_or(0));
        listed += "&#10;… the log has the rest";
    }
    match count {
        0 => "### litrun: no findings\n\n".to_owned(),
        _ => format!("### litrun: {count} finding(s)\n\n<pre>{listed}</pre>\n\n"),
    }
}
