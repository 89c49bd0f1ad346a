//! The report of `--compare-profile`.

use std::fmt::Write;

use super::compare::{Baseline, Growth};
use super::sample::{Sampled, lowest, median};
use super::saved::SavedCommand;
use crate::run::timing::timers::PassTimes;
use crate::run::timing::units::Quantity::{self, Bytes, Seconds};

const PASSES_OF_A_COMMAND: usize = 3;
const PASSES_OF_ALL: usize = 10;
/// A pass is blamed if it accounts for this much of the growth.
const SMALLEST_BLAME: f64 = 0.05;
/// This many commands of each kind are shown with their RUN line and passes.
const SHOWN_IN_FULL: usize = 20;

struct Entry<'a> {
    /// `suite :: path:line`.
    place: String,
    old: &'a SavedCommand,
    new: &'a SavedCommand,
    growth: Growth,
}

/// Says how the run compares, and whether anything grew past the threshold.
pub(super) fn report(baseline: &Baseline, tests: &[Sampled]) -> (String, bool) {
    let mut entries = Vec::new();
    for sampled in tests {
        for (position, new) in &sampled.commands {
            let Some(old) = baseline.counterpart(new) else {
                continue;
            };
            let grown = baseline.growth(new, &sampled.paces);
            entries.extend(grown.into_iter().map(|growth| Entry {
                place: format!("{}:{}", sampled.test.name, position.line),
                old,
                new,
                growth,
            }));
        }
    }
    let gain = |entry: &Entry<'_>| entry.growth.new - entry.growth.old;
    entries.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
    let of = |quantity| Vec::from_iter(entries.iter().filter(|it| it.growth.quantity == quantity));
    let (slower, larger) = (of(Seconds), of(Bytes));

    let mut text = list("Slower", &slower) + &list("Larger", &larger);
    if slower.len() > 1 {
        let passes = blame(&slower, PASSES_OF_ALL);
        let _ = write!(
            text,
            "\nPasses Responsible, over all slower commands:\n{passes}"
        );
    }
    text += &totals(baseline, tests);

    let threshold = baseline.threshold;
    let over = |entries: &[&Entry<'_>]| {
        (entries.iter().filter(|it| it.growth.relative() > threshold)).count()
    };
    let (slower, larger) = (over(&slower), over(&larger));
    let percent = (threshold * 1e6).round() / 1e4;
    let _ = match slower + larger {
        0 if entries.is_empty() => writeln!(text, "No regression."),
        0 => writeln!(text, "No regression over the threshold of {percent}%."),
        _ => writeln!(
            text,
            "Regressions over the threshold of {percent}%: {slower} slower, {larger} larger."
        ),
    };
    (text, slower + larger > 0)
}

fn list(title: &str, entries: &[&Entry<'_>]) -> String {
    if entries.is_empty() {
        return String::new();
    }
    let mut text = format!("\n{title} Commands ({}):\n", entries.len());
    for (index, entry) in entries.iter().enumerate() {
        let Growth { quantity, old, new } = entry.growth;
        let (place, identity) = (&entry.place, &entry.new.identity);
        let _ = writeln!(
            text,
            "  {place}: {} {}",
            identity.tool,
            change(quantity, old, new)
        );
        if index < SHOWN_IN_FULL {
            let _ = writeln!(text, "    RUN: {}", identity.run);
            if quantity == Seconds {
                text += &blame(&[entry], PASSES_OF_A_COMMAND);
            }
        }
    }
    text
}

fn change(quantity: Quantity, old: f64, new: f64) -> String {
    let percent = Growth { quantity, old, new }.relative() * 100.0;
    format!(
        "{} -> {} ({percent:+.0}%)",
        quantity.show(old),
        quantity.show(new)
    )
}

/// The passes that gained the most time in these commands.
fn blame(entries: &[&Entry<'_>], count: usize) -> String {
    let (mut gains, mut total) = (PassTimes::default(), 0.0);
    let mut add = |name: &str, seconds| *gains.0.entry(name.into()).or_default() += seconds;
    let mut saved = PassTimes::default();
    for Entry {
        old, new, growth, ..
    } in entries
    {
        let gain = growth.new - growth.old;
        total += gain;
        if old.passes.0.is_empty() || new.passes.0.is_empty() {
            add(
                &format!("({}, measured as a whole)", new.identity.tool),
                gain,
            );
            continue;
        }
        saved.add(&old.passes);
        (new.passes.0.iter()).for_each(|(name, seconds)| add(name, *seconds));
        (old.passes.0.iter()).for_each(|(name, seconds)| add(name, -seconds));
        add(
            "(outside passes)",
            gain - (new.passes.total() - old.passes.total()),
        );
    }
    let blamed = gains.costliest_first().into_iter().take(count);
    let rows = blamed
        .take_while(|(_, gain)| *gain >= total * SMALLEST_BLAME)
        .map(|(name, gain)| {
            let before = match saved.0.get(name) {
                Some(seconds) => format!(", from {}", Seconds.show(*seconds)),
                None if name.starts_with('(') => String::new(),
                None => ", which was absent or negligible".into(),
            };
            format!(
                "    {:>10}  {name}{before}\n",
                format!("+{}", Seconds.show(gain))
            )
        });
    rows.collect()
}

fn totals(baseline: &Baseline, tests: &[Sampled]) -> String {
    let commands = || tests.iter().flat_map(|sampled| sampled.commands.values());
    let pairs = commands().filter_map(|new| Some((baseline.counterpart(new)?, new)));
    let pairs = Vec::from_iter(pairs);
    // First runs are alike. The lowest of more runs would favour the side that had more.
    let old_cpu = pairs.iter().map(|(old, _)| old.cpu[0]).sum();
    let new_cpu = pairs.iter().map(|(_, new)| new.cpu[0]).sum();
    let mut text = format!(
        "\nCompared Commands: {}\n  Total CPU time: {}\n",
        pairs.len(),
        change(Seconds, old_cpu, new_cpu)
    );
    let memory =
        (pairs.iter()).filter_map(|(old, new)| lowest(&old.memory).zip(lowest(&new.memory)));
    let (old, new): (Vec<_>, Vec<_>) = memory.unzip();
    if let Some((old, new)) = median(old).zip(median(new)) {
        let _ = writeln!(text, "  Median memory : {}", change(Bytes, old, new));
    }
    let pace = median(tests.iter().map(|sampled| sampled.paces[0])).unwrap_or(baseline.pace);
    let drag = (pace / baseline.pace - 1.0) * 100.0;
    if drag.abs() >= 10.0 {
        let _ = writeln!(
            text,
            "  The machine itself took {drag:+.0}% over a fixed piece of work"
        );
    }
    if let Some((old, new)) = baseline.moved.get() {
        let _ = writeln!(
            text,
            "  Tests under {new:?} were taken for the saved ones under {old:?}"
        );
    }
    let unmatched = [
        (
            commands().count() - pairs.len(),
            "new, or with a new exit status",
        ),
        (
            baseline.len().saturating_sub(pairs.len()),
            "only in the saved profile",
        ),
    ];
    for (count, why) in unmatched.into_iter().filter(|(count, _)| *count > 0) {
        let _ = writeln!(text, "  Not compared  : {count} {why}");
    }
    text
}
