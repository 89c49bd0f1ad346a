//! Takes the figures of the lines that budgets name, and stops one that is far over its budget.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use litrun_process::{self as process, Counter, Usage};
use litrun_shell::{CommandRecord, Ending, LineRecord, Probe, Transcript};

use super::parse::{Budget, BudgetTerm, Measure};
use crate::run::timing::timers::{self, PassTimes};

/// A line is stopped at this many times its limit, but never for less than the margins below.
const FAR_OVER: f64 = 3.0;
const MARGIN_SECONDS: f64 = 1.0;
const MARGIN_BYTES: f64 = 256e6;

/// The lowest value seen of each figure, since noise only ever adds to a cost.
#[derive(Default)]
pub(super) struct Figures {
    values: BTreeMap<(usize, Measure), f64>,
    /// By RUN line, from the latest run with timers.
    pub passes: BTreeMap<usize, PassTimes>,
}

impl Figures {
    pub fn of_line(&self, line: usize, metric: &Measure) -> Option<f64> {
        self.values.get(&(line, metric.clone())).copied()
    }

    pub fn of(&self, term: &BudgetTerm) -> Option<f64> {
        self.of_line(term.run_line, &term.metric)
    }

    pub fn limit(&self, budget: &Budget) -> Option<f64> {
        let unit = (budget.reference.as_ref()).map_or(Some(1.0), |term| self.of(term));
        Some(budget.factor * unit?)
    }

    fn add(&mut self, line: usize, metric: Measure, value: f64) {
        let lowest = self.values.entry((line, metric)).or_insert(value);
        *lowest = lowest.min(value);
    }

    pub fn add_passes(&mut self, line: usize, passes: PassTimes) {
        let total = passes.total().max(f64::MIN_POSITIVE);
        for (name, &seconds) in &passes.0 {
            self.add(line, Measure::PassTime(name.clone()), seconds);
            self.add(line, Measure::PassShare(name.clone()), seconds / total);
        }
        self.passes.insert(line, passes);
    }

    fn add_commands(&mut self, line: usize, commands: &[CommandRecord]) {
        let Some(first) = commands.iter().map(|it| it.started).min() else {
            return;
        };
        let ends = commands.iter().map(|it| it.started + it.usage.wall);
        let wall = ends.max().unwrap_or(first) - first;
        let cpu = commands.iter().map(|it| it.usage.cpu.as_secs_f64()).sum();
        self.add(line, Measure::Cpu, cpu);
        self.add(line, Measure::Wall, wall.as_secs_f64());
        if let Some(bytes) = commands.iter().filter_map(|it| it.usage.peak_memory).max() {
            self.add(line, Measure::Rss, bytes as f64);
        }
    }
}

/// A line that was not allowed to finish.
pub(super) struct Stop<'a> {
    pub budget: &'a Budget,
    /// How far the budget's subject had got.
    pub reached: f64,
    /// The pass that it was in, if the tool said.
    pub pass: Option<String>,
}

pub(super) struct Meter<'a> {
    budgets: &'a [&'a Budget],
    numbers: &'a [Option<usize>],
    state: Mutex<MeterState<'a>>,
}

#[derive(Default)]
struct MeterState<'a> {
    figures: Figures,
    /// The measured line that is running, with its start and its count of instructions.
    running: Option<(usize, Instant, Option<Counter>)>,
    /// The values at which that line is stopped.
    ceilings: Vec<(&'a Budget, f64)>,
    stop: Option<Stop<'a>>,
    saw_a_line: bool,
}

impl MeterState<'_> {
    fn end_line(&mut self, record: Option<&LineRecord>) {
        if let (Some((line, _, counter)), Some(record)) = (self.running.take(), record) {
            self.figures.add_commands(line, &record.commands);
            if let Some(count) = counter.and_then(Counter::read) {
                self.figures.add(line, Measure::Instructions, count as f64);
            }
        }
    }
}

/// One run of a script.
pub(super) struct MeterReading<'a> {
    /// Those that the meter was given, and this run's.
    pub figures: Figures,
    pub stop: Option<Stop<'a>>,
    /// One bash ran all the lines, and only their times can be told apart.
    pub by_bash: bool,
}

impl<'a> Meter<'a> {
    pub fn new(budgets: &'a [&'a Budget], numbers: &'a [Option<usize>], figures: Figures) -> Self {
        process::measure_memory_closely();
        let state = Mutex::new(MeterState {
            figures,
            ..MeterState::default()
        });
        Self {
            budgets,
            numbers,
            state,
        }
    }

    pub fn finish(self, transcript: &Transcript) -> MeterReading<'a> {
        let mut state = (self.state.into_inner()).unwrap_or_else(PoisonError::into_inner);
        let last = transcript.lines.last();
        if let (Some(stop), Some(last)) = (&mut state.stop, last) {
            let mut commands = last.commands.iter();
            stop.pass = commands.find_map(|command| timers::interrupted_pass(&command.stderr));
        } else if transcript.ending == Ending::Exited(0) {
            state.end_line(last);
            for record in transcript.lines.iter().filter(|_| !state.saw_a_line) {
                if let Some(line) = self.numbers[record.index] {
                    state.figures.add_commands(line, &record.commands);
                }
            }
        }
        MeterReading {
            figures: state.figures,
            stop: state.stop,
            by_bash: !state.saw_a_line,
        }
    }

    fn state(&self) -> MutexGuard<'_, MeterState<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Probe for Meter<'_> {
    fn start_line(&self, done: &[LineRecord]) {
        let mut state = self.state();
        state.saw_a_line = true;
        state.end_line(done.last());

        let line = self.numbers[done.len()];
        let is_here = |term: &BudgetTerm| Some(term.run_line) == line;
        let ceilings = self.budgets.iter().filter_map(|&budget| {
            let margin = match budget.subject.metric {
                _ if !is_here(&budget.subject) => return None,
                Measure::Cpu | Measure::Wall => MARGIN_SECONDS,
                Measure::Rss => MARGIN_BYTES,
                _ => return None,
            };
            let limit = state.figures.limit(budget)?;
            Some((budget, (limit * FAR_OVER).max(limit + margin)))
        });
        state.ceilings = ceilings.collect();

        let terms = self.budgets.iter().flat_map(|budget| budget.terms());
        let terms: Vec<_> = terms.filter(|term| is_here(term)).collect();
        state.running = terms.first().map(|term| {
            let is_counted = terms
                .iter()
                .any(|term| term.metric == Measure::Instructions);
            let counter = is_counted.then(Counter::of_instructions).flatten();
            (term.run_line, Instant::now(), counter)
        });
    }

    fn may_stop(&self) -> bool {
        !self.state().ceilings.is_empty()
    }

    fn must_stop(&self, so_far: Usage) -> bool {
        let mut state = self.state();
        let wall = (state.running.as_ref()).map(|(_, started, _)| started.elapsed());
        state.stop = state.ceilings.iter().find_map(|&(budget, ceiling)| {
            let reached = match budget.subject.metric {
                Measure::Cpu => so_far.cpu.as_secs_f64(),
                Measure::Wall => wall?.as_secs_f64(),
                _ => so_far.peak_memory? as f64,
            };
            (reached > ceiling).then_some(Stop {
                budget,
                reached,
                pass: None,
            })
        });
        state.stop.is_some()
    }
}
