//! Compile time: budgets in tests, and profiles of a whole run.
//!
//! A verdict always comes from an ordinary run of a test. Whatever needs a flag added to a tool
//! comes from a further run, whose output nobody sees.

pub(crate) mod budget;
mod compare;
mod flame;
mod instrument;
mod pass_table;
mod regressions;
mod sample;
mod saved;
mod timers;
mod trace;
mod units;

use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};

use crate::cli::Args;
use crate::console::Diagnostics;
use crate::format::Context;
use crate::format::sh_test::{self, Replay};
use crate::schedule::{self, Plan};
use crate::test::{CommandCost, Test, TestResult};
use crate::{atomic, console, process};
use compare::Baseline;
use flame::FlameGraph;
use pass_table::PassTable;
use sample::Sampled;
use saved::Profile;

/// How many times each test is measured for a saved profile.
const SAVED_RUNS: usize = 3;
/// Noise comes in spells, which runs in quick succession would all fall into.
const PAUSE_BETWEEN_RUNS: Duration = Duration::from_millis(250);

/// Gathers what the profiling flags ask for. With none, it does nothing.
pub(crate) struct Profiler<'a> {
    args: &'a Args,
    baseline: Option<Baseline>,
    gathered: Mutex<Gathered>,
}

#[derive(Default)]
struct Gathered {
    passes: PassTable,
    flames: FlameGraph,
    tests: Vec<Sampled>,
    commands: usize,
    error: Option<io::Error>,
}

impl<'a> Profiler<'a> {
    /// Fails now if a file cannot be read, or could not be written later.
    pub fn new(args: &'a Args) -> Result<Self> {
        let flags = &args.profiling;
        for file in flags.flamegraph.iter().chain(&flags.save_profile) {
            atomic::check_writable(file).with_context(|| cannot_write(file))?;
        }
        let baseline = flags.compare_profile.as_ref().map(|file| {
            let profile = Profile::read(file)
                .with_context(|| format!("cannot read the profile {}", file.display()))?;
            anyhow::Ok(Baseline::new(profile, flags.regression_threshold / 100.0))
        });
        if args.wants_command_costs() {
            process::measure_memory_closely();
        }
        Ok(Self {
            args,
            baseline: baseline.transpose()?,
            gathered: Mutex::default(),
        })
    }

    /// Runs a test for its verdict, and then as often as the profiles need.
    pub fn execute(&self, context: &Context<'_>, test: &Test) -> Option<TestResult> {
        let mut result = context.execute(test)?;
        if !self.args.profiling.any() {
            return Some(result);
        }
        if result.commands.iter().any(|command| command.cut_short) {
            let note = "left out of the profile, since a command was stopped";
            result.notes.push(note.into());
        } else if instrument::programs(&result.commands).next().is_some() {
            self.replaying(context, test, |replay| self.add(replay, &result.commands));
        }
        Some(result)
    }

    fn add(&self, replay: &Replay<'_>, costs: &[CommandCost]) -> io::Result<()> {
        let flags = &self.args.profiling;
        let saves = flags.save_profile.is_some();
        let mut sampled = (saves || self.baseline.is_some()).then(|| Sampled::new(replay, costs));
        let with_timers = instrument::programs(costs).filter(|(slot, _)| slot.has_timers());
        let longest = with_timers.map(|(_, cost)| cost.usage.cpu).max();
        let timed = match longest {
            Some(_) if flags.time_passes || saves => instrument::time_passes(replay)?,
            _ => BTreeMap::new(),
        };
        let traced = match longest {
            Some(longest) if flags.flamegraph.is_some() => flame::record(replay, longest)?,
            _ => BTreeMap::new(),
        };
        if let Some(sampled) = sampled.as_mut().filter(|_| saves) {
            sampled.set_passes(&timed);
            (1..SAVED_RUNS).for_each(|_| sampled.measure_again(replay));
        }

        let mut gathered = lock(&self.gathered);
        gathered.tests.extend(sampled);
        for (slot, cost) in instrument::programs(costs) {
            let (tool, cpu) = (&slot.tool, cost.usage.cpu);
            gathered.commands += 1;
            (gathered.passes).add(tool, cpu.as_secs_f64(), timed.get(&slot));
            if flags.flamegraph.is_some() {
                (gathered.flames).add(replay.test.name_in_suite(), tool, cpu, traced.get(&slot));
            }
        }
        Ok(())
    }

    /// Once the tests have run, measures again those that seem to have grown, and times the passes
    /// of those that really have.
    pub fn confirm(
        &self,
        context: &Context<'_>,
        plan: &Plan<'_>,
        diagnostics: &Diagnostics,
    ) -> Result<()> {
        let Some(baseline) = &self.baseline else {
            return Ok(());
        };
        let suspects = {
            let tests = &lock(&self.gathered).tests;
            baseline.align(tests.iter().flat_map(|it| it.commands.values()));
            tests.iter().filter(|it| baseline.is_in_doubt(it)).count()
        };
        if suspects > 0 && !process::stopped() {
            diagnostics.note(format_args!(
                "measuring again {suspects} test(s) that seem slower or larger"
            ));
        }
        for _ in 1..compare::RUNS_TO_CONFIRM {
            let is_in_doubt = |sampled: &Sampled| baseline.is_in_doubt(sampled);
            self.revisit(context, plan, is_in_doubt, |sampled, replay| {
                sampled.measure_again(replay);
                Ok(())
            })?;
        }
        let needs_passes = |sampled: &Sampled| {
            baseline.has_growth(sampled) && self.args.profiling.save_profile.is_none()
        };
        self.revisit(context, plan, needs_passes, |sampled, replay| {
            sampled.set_passes(&instrument::time_passes(replay)?);
            Ok(())
        })
    }

    /// Works on the chosen tests within the limits that the run itself had.
    fn revisit(
        &self,
        context: &Context<'_>,
        plan: &Plan<'_>,
        is_chosen: impl Fn(&Sampled) -> bool,
        work: impl Fn(&mut Sampled, &Replay<'_>) -> io::Result<()> + Sync,
    ) -> Result<()> {
        let mut all = std::mem::take(&mut lock(&self.gathered).tests);
        let chosen = Vec::from_iter(all.iter_mut().filter(|sampled| is_chosen(sampled)));
        if !chosen.is_empty() && !process::stopped() {
            std::thread::sleep(PAUSE_BETWEEN_RUNS);
            let tests = Vec::from_iter(chosen.iter().map(|sampled| sampled.test.clone()));
            let address = |test: &Test| std::ptr::from_ref(test).addr();
            let chosen = chosen.into_iter().map(Mutex::new);
            let by_address: BTreeMap<_, _> = tests.iter().map(address).zip(chosen).collect();
            let plan = Plan {
                tests: &tests,
                time_limit: None,
                ..*plan
            };
            let execute = |test: &Test| {
                let mut sampled = lock(&by_address[&address(test)]);
                self.replaying(context, test, |replay| work(&mut sampled, replay));
                Some(TestResult::default())
            };
            schedule::run(&plan, execute, |_, _| ControlFlow::Continue(()))?;
        }
        lock(&self.gathered).tests = all;
        Ok(())
    }

    fn replaying(
        &self,
        context: &Context<'_>,
        test: &Test,
        work: impl FnOnce(&Replay<'_>) -> io::Result<()>,
    ) {
        if let Ok(ready) = &sh_test::prepare(context, test)
            && let Err(error) = work(&Replay {
                context,
                test,
                ready,
            })
        {
            lock(&self.gathered).error.get_or_insert(error);
        }
    }

    /// Prints and writes the profiles of a whole run. Says whether a comparison found a regression.
    pub fn conclude(self, was_cut_short: bool) -> Result<bool> {
        let flags = &self.args.profiling;
        if !flags.any() {
            return Ok(false);
        }
        let mut gathered = (self.gathered.into_inner()).unwrap_or_else(PoisonError::into_inner);
        gathered
            .error
            .map_or(Ok(()), Err)
            .context("cannot profile the tests")?;
        ensure!(
            !was_cut_short && process::interrupted().is_none(),
            "no profile was made, since the run was cut short"
        );
        ensure!(
            gathered.commands > 0,
            "no profile was made, since no RUN line ran a program to its end"
        );
        gathered.tests.sort_by(|a, b| a.test.listing_order(&b.test));
        let commands = || gathered.tests.iter().flat_map(|it| it.commands.values());

        if flags.time_passes {
            console::print(&gathered.passes.render());
        }
        if let Some(file) = &flags.flamegraph {
            atomic::write_with(file, |out| gathered.flames.write(out))
                .with_context(|| cannot_write(file))?;
        }
        if let Some(file) = &flags.save_profile {
            let pace = sample::median(gathered.tests.iter().flat_map(|it| it.paces.clone()));
            let profile = Profile::new(pace.unwrap_or(1.0), commands().cloned().collect());
            atomic::write_with(file, |out| profile.write(out))
                .with_context(|| cannot_write(file))?;
        }
        let Some(baseline) = &self.baseline else {
            return Ok(false);
        };
        ensure!(
            commands().any(|command| baseline.counterpart(command).is_some()),
            "nothing was compared, since none of this run's commands is in the saved profile"
        );
        let (report, has_regressed) = regressions::report(baseline, &gathered.tests);
        console::print(&report);
        Ok(has_regressed)
    }
}

fn cannot_write(file: &Path) -> String {
    format!("cannot write {}", file.display())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
