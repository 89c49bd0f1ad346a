//! Prints the figures as Markdown.

use super::measure::{Cost, own_peak_memory};
use super::workload::{BARE, Comparison, Contender, LITRUN, Workload};

pub fn print_heading(runs: u32, jobs: usize) {
    println!("Median (least to most) of {runs} alternating runs with {jobs} workers.");
    println!("CPU counts every process. Memory is the peak of the largest one.\n");
    println!("| Work | Run by | Wall, s | CPU, s | Memory, MiB | Speed over lit | Ran warm |");
    println!("|---|---|---|---|---|---|---|");
}

pub fn print_rows(comparison: &Comparison) {
    let lit = wall_of(comparison, "lit");
    for contender in &comparison.contenders {
        let spread = |measure, digits: usize| {
            let [least, median, most] = summary(contender, measure);
            format!("{median:.digits$} ({least:.digits$} to {most:.digits$})")
        };
        let is_hidden = |cost: &Cost| cost.peak_memory <= own_peak_memory();
        let bound = if contender.costs.iter().any(is_hidden) {
            "at most "
        } else {
            ""
        };
        let digits = if wall(contender) < 1.0 { 3 } else { 2 };
        let share = comparison.warm_share.filter(|_| contender.label == LITRUN);
        println!(
            "| {} | {} | {} | {} | {bound}{} | {} | {} |",
            comparison.title,
            contender.label,
            spread(|cost| cost.wall.as_secs_f64(), digits),
            spread(|cost| cost.cpu.as_secs_f64(), digits),
            spread(|cost| cost.peak_memory as f64 / f64::from(1 << 20), 0),
            lit.map_or_else(String::new, |lit| format!("{:.2}x", lit / wall(contender))),
            share.map_or_else(String::new, |share| share.to_string()),
        );
    }
}

/// The figure that a workload is for, where that is not its speed over lit.
pub fn note(workload: Workload, comparison: &Comparison) -> Option<String> {
    if let (Workload::Scaling, [few, many]) = (workload, &comparison.contenders[..]) {
        let ratio = wall(many) / wall(few);
        return Some(format!(
            "Ten times the tests take {ratio:.1} times as long."
        ));
    }
    let added = (wall_of(comparison, LITRUN)? - wall_of(comparison, BARE)?) * 1000.0;
    Some(format!(
        "{}: litrun takes {added:+.1} ms beside the bare pipeline.",
        comparison.title
    ))
}

fn wall_of(comparison: &Comparison, label: &str) -> Option<f64> {
    comparison
        .contenders
        .iter()
        .find(|it| it.label == label)
        .map(wall)
}

fn wall(contender: &Contender) -> f64 {
    summary(contender, |cost| cost.wall.as_secs_f64())[1]
}

/// The least, the median and the most.
fn summary(contender: &Contender, measure: fn(&Cost) -> f64) -> [f64; 3] {
    let mut values: Vec<_> = contender.costs.iter().map(measure).collect();
    values.sort_by(f64::total_cmp);
    let last = values.len() - 1;
    let median = values[last / 2].midpoint(values[last.div_ceil(2)]);
    [values[0], median, values[last]]
}
