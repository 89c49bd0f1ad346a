//! `--time-tests`: the slowest tests, how times are spread, and the costliest commands.

use std::fmt::Write;

use super::{Event, Reporter, Run};
use crate::support::console;

const BAR_WIDTH: usize = 40;
const RULE: &str = "--------------------------------------------------------------------------";

pub(super) struct TimeTable {
    /// How many tests and commands are listed.
    pub limit: usize,
}

impl Reporter for TimeTable {
    fn report(&mut self, event: &Event<'_>) -> anyhow::Result<()> {
        if let Event::Ended(run) = event {
            console::print(&(self.tests(run) + &self.commands(run)));
        }
        Ok(())
    }
}

impl TimeTable {
    fn tests(&self, run: &Run) -> String {
        let times = run
            .outcomes
            .iter()
            .map(|outcome| (outcome.result.seconds(), &outcome.test.name));
        let mut times: Vec<_> = times.filter(|(seconds, _)| *seconds > 0.0).collect();
        times.sort_by(|a, b| b.0.total_cmp(&a.0));
        let Some(&(longest, _)) = times.first() else {
            return String::new();
        };
        let total = times.len();
        let mut text = format!(
            "Slowest Tests ({} of {total}):\n{RULE}\n",
            self.limit.min(total)
        );
        for (seconds, name) in times.iter().take(self.limit) {
            let _ = writeln!(text, "{seconds:.2}s: {name}");
        }

        let step = round_step(longest);
        let mut bins = vec![0; (longest / step) as usize + 1];
        for (seconds, _) in &times {
            bins[(seconds / step) as usize] += 1;
        }
        let decimals = (1.0 - step.log10().floor()).max(0.0) as usize;
        let width = format!("{:.decimals$}", longest + step).len();
        let digits = total.to_string().len();
        let (range_width, count_width) = (2 * width + 3, 2 * digits + 1);
        let _ = writeln!(text, "\nTest Times ({total}):\n{RULE}");
        let _ = writeln!(
            text,
            "[{:^range_width$}] :: [{:^BAR_WIDTH$}] :: [{:^count_width$}]\n{RULE}",
            "Range", "Percentage", "Count"
        );
        for (index, count) in bins.iter().enumerate().rev() {
            let (low, high) = (index as f64 * step, (index + 1) as f64 * step);
            let bar = "*".repeat(BAR_WIDTH * count / total);
            let _ = writeln!(
                text,
                "[{low:width$.decimals$}s,{high:width$.decimals$}s) :: [{bar:BAR_WIDTH$}] :: [{count:digits$}/{total}]"
            );
        }
        text + RULE + "\n"
    }

    fn commands(&self, run: &Run) -> String {
        let commands = run.outcomes.iter().flat_map(|outcome| {
            outcome
                .result
                .costs()
                .into_iter()
                .map(|cost| (&outcome.test, cost))
        });
        let mut commands = Vec::from_iter(commands);
        if commands.is_empty() {
            return String::new();
        }
        commands.sort_by_key(|(_, cost)| std::cmp::Reverse(cost.usage.cpu));
        let mut text = format!(
            "\nCostliest Commands ({} of {}):\n{RULE}\n",
            self.limit.min(commands.len()),
            commands.len()
        );
        let _ = writeln!(
            text,
            "{:>9} {:>9} {:>9}  Test and command",
            "CPU", "Wall", "Memory"
        );
        for (test, cost) in commands.iter().take(self.limit) {
            let (cpu, wall) = (cost.usage.cpu.as_secs_f64(), cost.usage.wall.as_secs_f64());
            let memory = cost
                .usage
                .peak_memory
                .map_or("-".into(), |bytes| format!("{:.0} MB", bytes as f64 / 1e6));
            let line = cost.line.map(|line| format!(":{line}")).unwrap_or_default();
            let _ = writeln!(
                text,
                "{cpu:8.3}s {wall:8.3}s {memory:>9}  {}{line}\n{:31}{}",
                test.name, "", cost.command
            );
        }
        text + RULE + "\n"
    }
}

/// A round width that cuts `0..longest` into ten to twenty-five bins.
fn round_step(longest: f64) -> f64 {
    let unit = 10_f64.powf((longest / 10.0).log10().floor());
    [5.0, 2.0]
        .iter()
        .map(|factor| factor * unit)
        .find(|step| longest / step >= 10.0)
        .unwrap_or(unit)
}
