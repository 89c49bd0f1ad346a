//! Groups a run's failures by cause, so that each cause takes one decision.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::io::IsTerminal;

use super::terminal::style::{BOLD, DIM, printable};
use super::{Event, Reporter, Run, reproduce, short_path};
use crate::report::settings::{Display, ReportSettings};
use crate::run::result::{CauseKind, Outcome};
use crate::support::console;

/// From this many failures, a terminal gets the triage unasked.
const MANY_FAILURES: usize = 10;

/// With the headings, these fill one tall screen.
const MAX_GROUPS_SHOWN: usize = 20;
const MAX_ROWS: usize = 52;

pub(super) struct Triage<'a> {
    pub settings: &'a ReportSettings,
}

impl Reporter for Triage<'_> {
    fn report(&mut self, event: &Event<'_>) -> anyhow::Result<()> {
        if let Event::Ended(run) = event {
            let is_wanted = self.settings.reports.triage
                || (std::io::stdout().is_terminal() && failures(run).count() >= MANY_FAILURES);
            if is_wanted && let Some(text) = render(run, &self.settings.display) {
                console::print_styled(&text);
            }
        }
        Ok(())
    }
}

/// The failures that have one cause.
struct CauseGroup<'a> {
    kind: CauseKind,
    summary: &'a str,
    members: Vec<&'a Outcome>,
}

fn failures(run: &Run) -> impl Iterator<Item = &Outcome> {
    run.outcomes.iter().filter(|it| it.result.fails_the_run())
}

/// Crashes first, and then the largest.
fn groups(run: &Run) -> Vec<CauseGroup<'_>> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for outcome in failures(run) {
        let cause = outcome.result.cause();
        let key = cause.map_or((CauseKind::Other, "failed"), |it| (it.kind, &it.summary));
        by_cause.entry(key).or_default().push(outcome);
    }
    let mut groups =
        Vec::from_iter(
            by_cause
                .into_iter()
                .map(|((kind, summary), members)| CauseGroup {
                    kind,
                    summary,
                    members,
                }),
        );
    groups.sort_by_key(|group| (group.kind != CauseKind::Crash, Reverse(group.members.len())));
    groups
}

/// `None` when no test failed.
pub(super) fn render(run: &Run, display: &Display) -> Option<String> {
    let groups = groups(run);
    let total = Some(failures(run).count()).filter(|total| *total > 0)?;
    let is_shared =
        |group: &&CauseGroup<'_>| group.members.len() > 1 || group.kind == CauseKind::Crash;
    let (shared, alone): (Vec<_>, Vec<_>) = groups.iter().partition(is_shared);
    let mut text = format!(
        "\n{BOLD}Triage: {total} failure(s) with {} cause(s){BOLD:#}\n",
        groups.len()
    );
    let (shown, hidden) = shared.split_at(shared.len().min(MAX_GROUPS_SHOWN));
    for group in shown {
        let size = |outcome: &&&Outcome| {
            outcome
                .test
                .file()
                .metadata()
                .map_or(u64::MAX, |it| it.len())
        };
        let smallest = group.members.iter().min_by_key(size)?;
        let command = reproduce::command(display, &smallest.test, &smallest.result);
        let _ = writeln!(
            text,
            "{BOLD}{:5}{BOLD:#}  {}: {}\n       {DIM}smallest:{DIM:#} {}",
            group.members.len(),
            group.kind.word(),
            printable(group.summary.as_bytes()),
            printable(command.as_bytes()),
        );
    }
    if !hidden.is_empty() {
        let tests: usize = hidden.iter().map(|group| group.members.len()).sum();
        let _ = writeln!(text, "{tests:5}  in {} smaller groups", hidden.len());
    }
    if !alone.is_empty() {
        let _ = writeln!(text, "{BOLD}{:5}{BOLD:#}  like no other:", alone.len());
    }
    let room = MAX_ROWS - 2 * shown.len();
    for group in alone.iter().take(room) {
        let Outcome { test, .. } = group.members[0];
        let file = test.file();
        let name = match test.path.ends_with(file.file_name().unwrap_or_default()) {
            true => short_path(&file).display().to_string(),
            false => test.name.clone(),
        };
        let row = format!("{name}: {}: {}", group.kind.word(), group.summary);
        let _ = writeln!(text, "       {}", printable(row.as_bytes()));
    }
    if alone.len() > room || !hidden.is_empty() {
        let more = alone.len().checked_sub(room).filter(|more| *more > 0);
        let more = more
            .map(|more| format!("and {more} more; "))
            .unwrap_or_default();
        let _ = writeln!(
            text,
            "       {DIM}{more}-o FILE gives the cause of every failure{DIM:#}"
        );
    }
    Some(text)
}
