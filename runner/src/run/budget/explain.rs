//! The log of a test's budgets: the figures, the commands and the costliest passes.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::Measured;
use super::meter::{Figures, Stop};
use super::parse::{Budget, Measure};
use crate::run::OpenTest;
use crate::run::timing::units::Quantity::{Seconds, Share};

const PASSES_SHOWN: usize = 5;

pub(super) fn findings(
    open: &OpenTest<'_>,
    figures: &Figures,
    findings: &[Measured<'_>],
    rounds: usize,
) -> String {
    let (broken, kept): (Vec<_>, Vec<_>) = findings.iter().partition(|it| it.is_broken());
    let mut log = String::new();
    for finding in broken.iter().chain(&kept) {
        let Measured { budget, used, .. } = finding;
        log += &match finding.is_broken() {
            true => headline(open, budget),
            false => format!("Budget kept at line {}: {}\n", budget.line, budget.text),
        };
        let relation = figures.of(&budget.subject).map_or("<=", |_| "=");
        log += &comparison(figures, budget, relation, *used);
    }
    if !broken.is_empty() {
        let plural = if rounds == 1 { "" } else { "s" };
        let _ = writeln!(log, "Each figure is the lowest of {rounds} run{plural}.");
        log += &lines(open, figures, broken.iter().map(|it| it.budget));
    }
    log
}

pub(super) fn stopped(open: &OpenTest<'_>, figures: &Figures, stops: &[Stop<'_>]) -> String {
    let Some(&Stop {
        budget, reached, ..
    }) = stops.last()
    else {
        return String::new();
    };
    let mut log = headline(open, budget) + &comparison(figures, budget, ">", reached);
    for (number, stop) in (1..).zip(stops) {
        let pass = stop.pass.as_ref().map(|pass| format!(", in pass {pass}"));
        let (name, pass) = (&stop.budget.subject.name, pass.unwrap_or_default());
        let _ = writeln!(log, "Run {number} of '{name}' was stopped early{pass}");
    }
    log + &lines(open, figures, std::iter::once(budget))
}

fn headline(open: &OpenTest<'_>, budget: &Budget) -> String {
    let (file, Budget { line, text, .. }) = (open.test.file(), budget);
    format!("{}:{line}: error: over budget: {text}\n", file.display())
}

fn comparison(figures: &Figures, budget: &Budget, relation: &str, used: f64) -> String {
    let show = |value| budget.subject.metric.quantity().show(value);
    let limit = show(figures.limit(budget).unwrap_or_default());
    let mut text = format!("  {} {relation} {}, ", budget.subject, show(used));
    if let Some(reference) = &budget.reference {
        let value = figures.of(reference).unwrap_or_default();
        let _ = write!(
            text,
            "{:.1} times {reference} = {}, ",
            used / value,
            show(value)
        );
    }
    text + &format!("and the limit is {limit}\n")
}

/// Each line that the budgets name, with all that is known of it.
fn lines<'a>(
    open: &OpenTest<'_>,
    figures: &Figures,
    budgets: impl Iterator<Item = &'a Budget>,
) -> String {
    let expansion = &open.ready.expansion;
    let terms = budgets.flat_map(Budget::terms);
    let names: BTreeMap<_, _> = terms.map(|term| (term.run_line, &term.name)).collect();
    let mut log = String::new();
    for (line, number) in expansion.lines.iter().zip(&expansion.numbers) {
        let Some((&number, name)) = number.and_then(|it| names.get_key_value(&it)) else {
            continue;
        };
        let _ = writeln!(log, "\n{name}, at line {number}: {}", line.text.trim());
        let metrics = [
            ("cpu", Measure::Cpu),
            ("wall", Measure::Wall),
            ("rss", Measure::Rss),
            ("instructions", Measure::Instructions),
        ];
        let known = Vec::from_iter(metrics.iter().filter_map(|(word, metric)| {
            let value = figures.of_line(number, metric)?;
            Some(format!("{word} {}", metric.quantity().show(value)))
        }));
        if !known.is_empty() {
            let _ = writeln!(log, "  {}", known.join(", "));
        }
        if let Some(passes) = figures.passes.get(&number) {
            log += "  Costliest passes:\n";
            let total = passes.total().max(f64::MIN_POSITIVE);
            for (pass, seconds) in passes.costliest_first().into_iter().take(PASSES_SHOWN) {
                let (time, share) = (Seconds.show(seconds), Share.show(seconds / total));
                let _ = writeln!(log, "  {time:>10} {share:>6}  {pass}");
            }
        }
    }
    log
}
