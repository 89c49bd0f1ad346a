//! `--time-passes`: where the commands' CPU time went, by pass.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::run::timing::instrument::Timed;
use crate::run::timing::units::Quantity::{Seconds, Share};

/// Passes with less of the passes' time than this share one row.
const SMALLEST_SHARE: f64 = 0.001;

/// CPU seconds and the number of commands, by name.
#[derive(Default)]
struct Rows(BTreeMap<String, (f64, usize)>);

#[derive(Default)]
pub(super) struct PassTable {
    passes: Rows,
    others: Rows,
}

impl Rows {
    fn add(&mut self, name: String, seconds: f64) {
        let row = self.0.entry(name).or_default();
        *row = (row.0 + seconds, row.1 + 1);
    }

    fn total(&self) -> f64 {
        self.0.values().map(|(seconds, _)| seconds).sum()
    }

    fn render(&self, title: &str, all: f64, smallest: f64) -> String {
        let mut rows = Vec::from_iter(&self.0);
        rows.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
        let small = rows.split_off(rows.partition_point(|(_, row)| row.0 >= smallest));
        let mut text = format!(
            "\n{:>10} {:>6} {:>8}  {title}\n",
            "CPU", "Share", "Commands"
        );
        let mut add = |seconds: f64, commands: &str, name: &str| {
            let (time, share) = (Seconds.show(seconds), Share.show(seconds / all));
            let _ = writeln!(text, "{time:>10} {share:>6} {commands:>8}  {name}");
        };
        for (name, (seconds, commands)) in rows {
            add(*seconds, &commands.to_string(), name);
        }
        if !small.is_empty() {
            let seconds = small.iter().map(|(_, row)| row.0).sum();
            add(seconds, "", &format!("({} cheaper passes)", small.len()));
        }
        add(self.total(), "", "Total");
        text
    }
}

impl PassTable {
    pub fn add(&mut self, tool: &str, cpu: f64, timed: Option<&Timed>) {
        let Some(Timed { passes, cpu }) = timed else {
            return self.others.add(format!("{tool}, measured as a whole"), cpu);
        };
        for (name, seconds) in &passes.0 {
            self.passes.add(name.clone(), *seconds);
        }
        let rest = (cpu - passes.total()).max(0.0);
        (self.others).add(format!("{tool}: start-up, parsing and the timers"), rest);
    }

    pub fn render(&self) -> String {
        let in_passes = self.passes.total();
        let all = (in_passes + self.others.total()).max(f64::MIN_POSITIVE);
        let mut text = String::from("\nTime by Pass:\n");
        if !self.passes.0.is_empty() {
            text += &self.passes.render("Pass", all, in_passes * SMALLEST_SHARE);
        }
        text + &self.others.render("Outside passes", all, 0.0)
    }
}
