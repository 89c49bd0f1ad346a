//! Reads what LLVM says about its passes: the `-time-passes` report, and a stack dump.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// The title of the passes' own timers, in both pass managers. The other groups, such as analyses
/// and the stages of instruction selection, time work that is already inside a pass.
const PASS_GROUP: &str = "Pass execution timing report";

/// CPU seconds by pass, with all the runs of a pass added up.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PassTimes(pub BTreeMap<String, f64>);

impl PassTimes {
    pub fn parse(report: &str) -> Self {
        static FIGURE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^ +(?:([0-9]+\.[0-9]+) \( *([0-9]+\.[0-9])%\)|-----)")
                .expect("the pattern is valid")
        });
        let mut times = Self::default();
        let mut lines = report.lines();
        while lines.any(|line| line.contains(PASS_GROUP)) {
            let Some(header) = lines.find(|line| line.ends_with("--- Name ---")) else {
                break;
            };
            // A column whose total is zero is left out. CPU time is the last before wall time.
            let columns = header.matches(" Time--").count() + header.matches("User+").count();
            let counts = header.matches("---Mem---").count() + header.matches("-Instr-").count();
            let row = |mut line| {
                let mut figures = Vec::new();
                for _ in 0..columns {
                    let found = FIGURE.captures(line)?;
                    let number = |group| found.get(group)?.as_str().parse::<f64>().ok();
                    figures.push(number(1).zip(number(2)).unwrap_or_default());
                    line = &line[found[0].len()..];
                }
                let name = (0..counts).try_fold(line, |rest: &str, _| {
                    Some(rest.trim_start().split_once(' ')?.1)
                })?;
                Some((name.trim(), *figures.get(columns.saturating_sub(2))?))
            };
            let mut rows: Vec<_> = lines.by_ref().map_while(row).collect();
            let Some(("Total", (total, _))) = rows.pop() else {
                continue;
            };
            for (name, (seconds, percent)) in rows {
                // Seconds have four decimals, so in a short run the percentage says more.
                let seconds = match total < 0.1 {
                    true => total * percent / 100.0,
                    false => seconds,
                };
                *times.0.entry(without_instance(name).into()).or_default() += seconds;
            }
        }
        times
    }

    pub fn add(&mut self, other: &Self) {
        for (name, seconds) in &other.0 {
            *self.0.entry(name.clone()).or_default() += seconds;
        }
    }

    pub fn total(&self) -> f64 {
        self.0.values().sum()
    }

    pub fn costliest_first(&self) -> Vec<(&str, f64)> {
        let mut passes = Vec::from_iter(self.0.iter().map(|(name, time)| (&**name, *time)));
        passes.sort_by(|a, b| b.1.total_cmp(&a.1));
        passes
    }
}

/// The legacy pass manager calls the second use of a pass `Name #2`.
fn without_instance(name: &str) -> &str {
    let numbered = name.rsplit_once(" #");
    numbered
        .filter(|(_, number)| number.parse::<u32>().is_ok())
        .map_or(name, |(name, _)| name)
}

/// The innermost pass in a tool's stack dump, with what it was working on.
pub(crate) fn interrupted_pass(stderr: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(stderr);
    let (_, dump) = text.rsplit_once("Stack dump:")?;
    let (_, pass) = dump.rsplit_once("\tRunning pass ")?;
    Some(pass.lines().next()?.to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn group(title: &str, header: &str, rows: &[&str]) -> String {
        let rows = rows.join("\n");
        format!("===---===\n   {title}\n===---===\n\n{header}  --- Name ---\n{rows}\n\n")
    }

    #[test]
    fn adds_up_a_pass_and_leaves_out_nested_timers() {
        let header = "   ---User Time---   --User+System--   ---Wall Time---";
        let row = |cpu: &str, name| format!("   9.0000 ( 90.0%)   {cpu}   7.0000 ( 70.0%)  {name}");
        let total = row("4.0000 (100.0%)", "Total");
        let passes = [
            &*row("1.0000 ( 25.0%)", "Tidy"),
            &row("2.0000 ( 50.0%)", "Tidy #2"),
            &row("1.0000 ( 25.0%)", "3 <a> #b"),
            &total,
        ];
        let nested = [&*row("4.0000 (100.0%)", "Inner"), &total];
        let report = group("Analysis execution timing report", header, &nested)
            + &group(PASS_GROUP, header, &passes)
            + &group("Register Allocation", header, &nested);
        let times = PassTimes::parse(&report);
        assert_eq!(times.costliest_first(), [("Tidy", 3.0), ("3 <a> #b", 1.0)]);
    }

    #[test]
    fn a_short_run_is_read_from_its_percentages() {
        let rows = [
            "   0.0000 ( 25.0%)         64  Tidy",
            "   0.0001 (100.0%)         64  Total",
        ];
        let report = group(PASS_GROUP, "   ---Wall Time---  ---Mem---", &rows);
        let times = PassTimes::parse(&report);
        assert_eq!(times.costliest_first(), [("Tidy", 0.000_025)]);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(500))]

        #[test]
        fn a_report_without_its_total_gives_nothing(
            header in "(   ---Wall Time---|   --User\\+System--|  ---Mem---){0,3}",
            rows in "(   1\\.0 \\( 2\\.0%\\)|  -----| |\n|é|#|7){0,12}",
        ) {
            prop_assert_eq!(PassTimes::parse(&group(PASS_GROUP, &header, &[&rows])).0.len(), 0);
        }
    }
}
