//! lit's closing summary, and what else the user needs to read it rightly.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::{Event, Reporter, Run, relative_to};
use crate::report::settings::Display;
use crate::run::result::{CustomCode, Verdict};
use crate::suite::test::Test;
use crate::support::console;

/// A row of the summary, in the order of the rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SummaryRow<'a> {
    Fine(Verdict),
    Quarantined,
    Failed(Verdict),
    /// With whether it is a failure.
    Custom(&'a CustomCode, bool),
}

impl<'a> SummaryRow<'a> {
    pub fn label(self) -> &'a str {
        match self {
            Self::Fine(verdict) | Self::Failed(verdict) => verdict.label(),
            Self::Quarantined => "Quarantined",
            Self::Custom(code, _) => &code.label,
        }
    }

    /// Whether even the shortest summary counts and names its tests.
    fn needs_attention(self) -> bool {
        !matches!(self, Self::Fine(_) | Self::Custom(_, false))
    }
}

pub(super) struct Summary<'a> {
    pub display: &'a Display,
}

impl Reporter for Summary<'_> {
    fn report(&mut self, event: &Event<'_>) -> anyhow::Result<()> {
        if let Event::Ended(run) = event {
            let groups = groups(run);
            let mut text = self.lists(&groups) + &self.counts(run, &groups);
            let mut remarks = remarks(run);
            remarks.extend(untested_functions(run));
            if !remarks.is_empty() && !self.display.verbosity.terse_summary {
                let _ = writeln!(text, "\n{}", remarks.join("\n"));
            }
            console::print(&text);
        }
        Ok(())
    }
}

impl Summary<'_> {
    fn lists(&self, groups: &BTreeMap<SummaryRow<'_>, Vec<&Test>>) -> String {
        let here = std::env::current_dir()
            .ok()
            .filter(|_| self.display.relative_paths);
        let mut text = String::new();
        let is_listed = |group: SummaryRow<'_>| match group {
            SummaryRow::Fine(verdict) => self.display.listed.contains(&verdict),
            _ => group.needs_attention(),
        };
        for (group, tests) in groups.iter().filter(|(group, _)| is_listed(**group)) {
            let _ = writeln!(
                text,
                "********************\n{} Tests ({}):",
                group.label(),
                tests.len()
            );
            let mut tests = tests.clone();
            tests.sort_by_key(|test| &test.name);
            for test in tests {
                let _ = match &here {
                    Some(here) => writeln!(text, "  {}", relative_to(here, &test.file()).display()),
                    None => writeln!(text, "  {}", test.name),
                };
            }
            text.push('\n');
        }
        text
    }

    fn counts(&self, run: &Run, groups: &BTreeMap<SummaryRow<'_>, Vec<&Test>>) -> String {
        let terse = self.display.verbosity.terse_summary;
        let total = run.outcomes.len();
        let mut text = String::new();
        if !terse {
            let _ = writeln!(text, "\nTesting Time: {:.2}s", run.elapsed.as_secs_f64());
        }
        let _ = writeln!(text, "\nTotal Discovered Tests: {total}");
        let counted = groups
            .iter()
            .filter(|(group, _)| !terse || group.needs_attention());
        let rows: Vec<_> = counted
            .map(|(group, tests)| (group.label(), tests.len()))
            .collect();
        let label_width = rows.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        let count_width = rows
            .iter()
            .map(|(_, count)| count.to_string().len())
            .max()
            .unwrap_or(0);
        for (label, count) in rows {
            let percent = count as f64 / total as f64 * 100.0;
            let _ = writeln!(
                text,
                "  {label:label_width$}: {count:count_width$} ({percent:.2}%)"
            );
        }
        text
    }
}

pub(super) fn groups(run: &Run) -> BTreeMap<SummaryRow<'_>, Vec<&Test>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for outcome in &run.outcomes {
        let result = &outcome.result;
        let group = match (&result.custom_code, result.verdict) {
            _ if result.is_quarantined => SummaryRow::Quarantined,
            (Some(code), verdict) => SummaryRow::Custom(code, verdict.is_failure()),
            (None, verdict) if verdict.is_failure() => SummaryRow::Failed(verdict),
            (None, verdict) => SummaryRow::Fine(verdict),
        };
        groups.entry(group).or_default().push(&outcome.test);
    }
    groups
}

/// What did not run although no count shows it, and why.
pub(super) fn remarks(run: &Run) -> Vec<String> {
    let mut skipped = BTreeMap::<&str, usize>::new();
    for reason in run
        .outcomes
        .iter()
        .flat_map(|outcome| &outcome.result.skipped_branches)
    {
        *skipped.entry(reason).or_default() += 1;
    }
    let mut skipped = Vec::from_iter(skipped);
    skipped.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let mut remarks = Vec::new();
    if !skipped.is_empty() {
        let total: usize = skipped.iter().map(|(_, count)| count).sum();
        let reasons = skipped
            .iter()
            .map(|(reason, count)| format!("{count} for '{reason}'"));
        remarks.push(format!(
            "Skipped %if branches: {total} ({})",
            Vec::from_iter(reasons).join(", ")
        ));
    }
    remarks.extend_from_slice(&run.remarks);
    remarks
}

/// Names the first few of the changed functions that have no test.
fn untested_functions(run: &Run) -> Option<String> {
    const MAX_NAMED: usize = 10;
    let names = run
        .untested_functions
        .as_ref()
        .filter(|it| !it.is_empty())?;
    let mut text = format!(
        "No selected test enters {} changed function(s):",
        names.len()
    );
    for name in names.iter().take(MAX_NAMED) {
        let _ = write!(text, "\n  {name}");
    }
    if names.len() > MAX_NAMED {
        let _ = write!(
            text,
            "\n  and {} more, which -o lists",
            names.len() - MAX_NAMED
        );
    }
    Some(text)
}
