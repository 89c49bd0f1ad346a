//! The measurements of one test's commands, over one or more runs of it.

use std::collections::BTreeMap;

use litrun_process as process;
use litrun_shell::Probe;

use super::saved::{Identity, SavedCommand};
use crate::run::OpenTest;
use crate::run::result::CommandCost;
use crate::run::timing::instrument::{self, Position, Timed};
use crate::run::timing::timers::PassTimes;
use crate::suite::test::Test;

/// A pass that takes less of its command than this can explain no regression, and is not kept.
const SMALLEST_PASS: f64 = 0.002;

pub(super) struct Sampled {
    pub test: Test,
    pub commands: BTreeMap<Position, SavedCommand>,
    /// The machine's [`pace`] after each run.
    pub paces: Vec<f64>,
}

/// Changes nothing, but like any probe has the lines run cold and in turn.
struct Plain;

impl Probe for Plain {}

impl Sampled {
    /// Starts from the run that gave the test its verdict.
    pub fn new(open: &OpenTest<'_>, costs: &[CommandCost]) -> Self {
        let test: &Test = &open.test;
        let steps = open.ready.script.run_lines();
        let texts: BTreeMap<_, _> = steps.map(|it| (*it.lines.start(), &it.text)).collect();
        let mut repeats = BTreeMap::new();
        let commands = instrument::programs(costs).filter_map(|(position, cost)| {
            let run = Vec::from_iter(texts.get(&position.line)?.split_whitespace()).join(" ");
            let repeat = repeats.entry((run.clone(), position.tool.clone()));
            let command = SavedCommand {
                suite: test.suite_label().into_owned(),
                identity: Identity {
                    test: test.path.to_string_lossy().into_owned(),
                    run,
                    tool: position.tool.clone(),
                    repeat: *repeat.and_modify(|count| *count += 1).or_insert(0),
                },
                exit_code: cost.exit_code,
                cpu: Vec::new(),
                memory: Vec::new(),
                passes: PassTimes::default(),
            };
            Some((position, command))
        });
        let mut sampled = Self {
            test: test.clone(),
            commands: commands.collect(),
            paces: Vec::new(),
        };
        sampled.add(costs);
        sampled
    }

    pub fn measure_again(&mut self, open: &OpenTest<'_>) {
        self.add(&open.costs(&Plain));
    }

    fn add(&mut self, costs: &[CommandCost]) {
        self.paces.push(pace());
        for (position, cost) in instrument::programs(costs) {
            // A command that ends differently has not done the same work.
            if let Some(command) = self.commands.get_mut(&position)
                && command.exit_code == cost.exit_code
                && !cost.cut_short
            {
                command.cpu.push(cost.usage.cpu.as_secs_f64());
                (command.memory).extend(cost.usage.peak_memory.map(|bytes| bytes as f64));
            }
        }
    }

    pub fn set_passes(&mut self, timed: &BTreeMap<Position, Timed>) {
        for (position, command) in &mut self.commands {
            let Some(Timed { passes, cpu }) = timed.get(position) else {
                continue;
            };
            let kept = (passes.0.iter()).filter(|(_, time)| **time >= cpu * SMALLEST_PASS);
            let rounded = kept.map(|(name, time)| (name.clone(), (time * 1e6).round() / 1e6));
            command.passes = PassTimes(rounded.collect());
        }
    }
}

/// The CPU seconds that this machine needs, just now, to fault in and fill fresh memory.
///
/// A busy neighbour on the same core or host stretches CPU time itself, by a third and for seconds
/// on end. This shows when. The work is the kernel's, so it is the same in every build of litrun.
fn pace() -> f64 {
    let before = process::thread_cpu_time();
    // Too large for the allocator to serve from memory that it has used before.
    let mut block = vec![0_u8; 128 << 20];
    (block.chunks_mut(4096).take(256)).for_each(|page| page[0] = 1);
    drop(std::hint::black_box(block));
    (process::thread_cpu_time() - before)
        .as_secs_f64()
        .max(1e-6)
}

pub(super) fn lowest(values: &[f64]) -> Option<f64> {
    values.iter().copied().reduce(f64::min)
}

pub(super) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}
