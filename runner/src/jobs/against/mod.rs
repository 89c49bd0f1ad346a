//! `--against`: runs the tests with an older compiler too, and says what the new one changed.

mod change;
mod why;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use litrun_checks::review::Checks;

use crate::run::outputs::Workbench;
use crate::run::result::{Outcome, Run, Verdict};
use crate::run::{Batch, Hook, OldCompiler, Session};
use crate::suite::test::Test;
use crate::support::console;
use change::OutputChange;

/// The compiler to compare with.
#[derive(Debug)]
pub(crate) struct Against {
    pub old_bin: PathBuf,
    /// Look for the pass that makes each difference.
    pub why: bool,
}

/// Follows a run with one of the old compiler.
pub(crate) struct Comparer<'a> {
    session: &'a Session<'a>,
    old: OldCompiler,
    why: bool,
}

impl<'a> Comparer<'a> {
    /// Fails now if there is no old compiler to compare `tests` with.
    pub fn new(session: &'a Session<'a>, flags: &Against, tests: &[Test]) -> Result<Self> {
        Ok(Self {
            session,
            old: OldCompiler::new(session, &flags.old_bin, tests)?,
            why: flags.why,
        })
    }
}

impl Hook for Comparer<'_> {
    fn after_reports(&mut self, run: &mut Run, _was_cut_short: bool) -> Result<()> {
        (self.session).with_batch(|batch| compare(batch, &self.old, run, self.why))
    }
}

/// How a test fares under the two compilers, in the order that these are listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    NewlyFails,
    NewlyPasses,
    FailsWithBoth,
    OutputChanged,
    /// One compiler did not run it, as when it requires a target that the old one lacks.
    NotCompared,
    Unchanged,
}

impl Standing {
    fn heading(self) -> &'static str {
        match self {
            Self::NewlyFails => "Newly failing",
            Self::NewlyPasses => "Newly passing",
            Self::FailsWithBoth => "Failing with both",
            Self::OutputChanged => "Passing with both, with changed output",
            Self::NotCompared => "Not run by both",
            Self::Unchanged => "Unchanged",
        }
    }
}

struct Comparison {
    standing: Standing,
    change: OutputChange,
    /// What `--why` found, or why there is nothing to compare.
    blame: Option<String>,
}

/// Compares each test that `run` ran, and prints the lists.
fn compare(batch: &Batch<'_>, old: &OldCompiler, run: &Run, why: bool) -> Result<()> {
    let was_selected = |outcome: &&Outcome| outcome.result.verdict >= Verdict::Unsupported;
    let outcomes = Vec::from_iter(run.outcomes.iter().filter(was_selected));
    let tests = Vec::from_iter(outcomes.iter().map(|outcome| &outcome.test));
    let control = &batch.executor.control;
    let comparisons = batch.workers.map(&tests, control, |index| {
        compare_one(batch, outcomes[index], old.counterpart(tests[index]), why)
    })?;
    // A list with tests missing would pass for a whole one.
    if let Some(comparisons) = comparisons.into_iter().collect::<Option<Vec<_>>>() {
        console::print(&render(&tests, &comparisons));
    }
    Ok(())
}

fn compare_one(
    batch: &Batch<'_>,
    new: &Outcome,
    old_test: Option<&Test>,
    why: bool,
) -> Option<Comparison> {
    let mut comparison = Comparison {
        standing: Standing::NotCompared,
        change: OutputChange::default(),
        blame: None,
    };
    let Some(old_test) = old_test else {
        return Some(comparison);
    };
    let old_result = batch.rerun(old_test)?;
    // An old `llc` that lacks its libraries must not show that a test fails without the fix.
    if old_result.could_not_run() && !new.result.could_not_run() {
        comparison.blame = Some("it could not be run with the old compiler".into());
        return Some(comparison);
    }
    let (before, now) = (old_result.verdict, new.result.verdict);
    comparison.standing = match (before.is_failure(), now.is_failure()) {
        _ if before.is_skip() && now.is_skip() => Standing::Unchanged,
        _ if before.is_skip() || now.is_skip() => Standing::NotCompared,
        (false, true) => Standing::NewlyFails,
        (true, false) => Standing::NewlyPasses,
        (true, true) => Standing::FailsWithBoth,
        (false, false) => Standing::Unchanged,
    };
    if before.is_skip() || now.is_skip() {
        return Some(comparison);
    }
    let benches = [old_test, &new.test].map(|test| Workbench::new(batch.executor, test));
    let [Ok(old), Ok(new)] = &benches else {
        if comparison.standing == Standing::Unchanged {
            comparison.standing = Standing::NotCompared;
        }
        return (!batch.executor.control.is_cancelled()).then_some(comparison);
    };
    let differences = Workbench::differences(old, new)?;
    let source = std::fs::read(new.open.test.file()).unwrap_or_default();
    let source = String::from_utf8_lossy(&source);
    let test = Checks::of(&source);
    for difference in &differences {
        let cpu = new
            .call(difference.site)
            .and_then(|call| call.option("mcpu"));
        comparison
            .change
            .add(&test, &difference.old, &difference.new, cpu);
    }
    if comparison.standing == Standing::Unchanged && !differences.is_empty() {
        comparison.standing = Standing::OutputChanged;
    }
    if why && comparison.standing != Standing::Unchanged {
        comparison.blame = Some(why::explain(old, new, &differences)?);
    }
    Some(comparison)
}

fn render(tests: &[&Test], comparisons: &[Comparison]) -> String {
    let mut lists = BTreeMap::<_, Vec<_>>::new();
    for (test, comparison) in tests.iter().zip(comparisons) {
        (lists.entry(comparison.standing).or_default()).push((test, comparison));
    }
    let mut text = String::from("\n-- Against the old compiler --\n");
    for (standing, list) in lists {
        if standing == Standing::Unchanged {
            let _ = writeln!(text, "\n{}: {}", standing.heading(), list.len());
            continue;
        }
        let _ = writeln!(text, "\n{} ({}):", standing.heading(), list.len());
        for (test, comparison) in &list {
            let _ = match comparison.change.is_any() {
                true => writeln!(text, "  {}: {}", test.identity(), comparison.change),
                false => writeln!(text, "  {}", test.identity()),
            };
            for line in comparison.blame.iter().flat_map(|blame| blame.lines()) {
                let _ = writeln!(text, "      {line}");
            }
        }
    }
    if let Some(totals) = OutputChange::sum_up(comparisons.iter().map(|it| &it.change)) {
        text.extend(["\n", &totals]);
    }
    text
}
