//! Profiles of the tools under test: `--time-passes`, `--flamegraph`, `--save-profile` and
//! `--compare-profile`.
//!
//! A verdict always comes from an ordinary run of a test. Whatever needs a flag added to a tool
//! comes from a further run, whose output nobody sees.

mod compare;
mod flame;
mod pass_table;
mod regressions;
mod sample;
mod saved;
mod trace;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use litrun_process as process;

use crate::run::result::{CommandCost, Outcome, Run, TestResult};
use crate::run::schedule::Workers;
use crate::run::timing::instrument;
use crate::run::{Batch, Executor, Hook, OpenTest};
use crate::suite::test::Test;
use crate::support::console::Diagnostics;
use crate::support::{atomic, console};
use compare::Baseline;
use flame::FlameGraph;
use pass_table::PassTable;
use sample::Sampled;
use saved::Profile;

/// How many times each test is measured for a saved profile.
const SAVED_RUNS: usize = 3;
/// Noise comes in spells, which runs in quick succession would all fall into.
const PAUSE_BETWEEN_RUNS: Duration = Duration::from_millis(250);

/// Which profiles of the tools under test are made.
#[derive(Debug)]
pub(crate) struct Profiling {
    pub time_passes: bool,
    pub flamegraph: Option<PathBuf>,
    pub save: Option<PathBuf>,
    pub compare: Option<PathBuf>,
    /// The growth that counts as a regression, as a fraction.
    pub threshold: f64,
}

impl Profiling {
    pub fn any(&self) -> bool {
        self.time_passes
            || self.flamegraph.is_some()
            || self.save.is_some()
            || self.compare.is_some()
    }
}

/// Gathers what the profiling flags ask for.
pub(crate) struct Profiler<'a> {
    flags: &'a Profiling,
    diagnostics: &'a Diagnostics,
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

impl Hook for Profiler<'_> {
    fn after_test(&self, executor: &Executor<'_>, test: &Test, result: &mut TestResult) {
        self.measure(executor, test, result);
    }

    fn after_tests(
        &mut self,
        batch: &Batch<'_>,
        _: &mut [Outcome],
        was_cut_short: bool,
    ) -> Result<Vec<String>> {
        if !was_cut_short {
            self.confirm(batch.executor, batch.workers)?;
        }
        Ok(Vec::new())
    }

    fn after_reports(&mut self, run: &mut Run, was_cut_short: bool) -> Result<()> {
        run.has_regressed |= self.conclude(was_cut_short)?;
        Ok(())
    }
}

impl<'a> Profiler<'a> {
    /// Fails now if a file cannot be read, or could not be written later.
    pub fn new(flags: &'a Profiling, diagnostics: &'a Diagnostics) -> Result<Self> {
        for file in flags.flamegraph.iter().chain(&flags.save) {
            atomic::check_writable(file).with_context(|| cannot_write(file))?;
        }
        let baseline = flags.compare.as_ref().map(|file| {
            let profile = Profile::read(file)
                .with_context(|| format!("cannot read the profile {}", file.display()))?;
            anyhow::Ok(Baseline::new(profile, flags.threshold))
        });
        process::measure_memory_closely();
        Ok(Self {
            flags,
            diagnostics,
            baseline: baseline.transpose()?,
            gathered: Mutex::default(),
        })
    }

    /// Runs a test that has its verdict again, as often as the profiles need.
    fn measure(&self, executor: &Executor<'_>, test: &Test, result: &mut TestResult) {
        let costs = result.costs();
        if costs.iter().any(|command| command.cut_short) {
            let note = "left out of the profile, since a command was stopped";
            result.notes.push(note.into());
        } else if instrument::programs(&costs).next().is_some() {
            self.replaying(executor, test, |open| self.add(open, &costs));
        }
    }

    fn add(&self, open: &OpenTest<'_>, costs: &[CommandCost]) -> io::Result<()> {
        let flags = self.flags;
        let saves = flags.save.is_some();
        let mut sampled = (saves || self.baseline.is_some()).then(|| Sampled::new(open, costs));
        let with_timers = instrument::programs(costs).filter(|(position, _)| position.has_timers());
        let longest = with_timers.map(|(_, cost)| cost.usage.cpu).max();
        let timed = match longest {
            Some(_) if flags.time_passes || saves => instrument::time_passes(open)?,
            _ => BTreeMap::new(),
        };
        let traced = match longest {
            Some(longest) if flags.flamegraph.is_some() => flame::record(open, longest)?,
            _ => BTreeMap::new(),
        };
        if let Some(sampled) = sampled.as_mut().filter(|_| saves) {
            sampled.set_passes(&timed);
            (1..SAVED_RUNS).for_each(|_| sampled.measure_again(open));
        }

        let mut gathered = lock(&self.gathered);
        gathered.tests.extend(sampled);
        for (position, cost) in instrument::programs(costs) {
            let (tool, cpu) = (&position.tool, cost.usage.cpu);
            gathered.commands += 1;
            (gathered.passes).add(tool, cpu.as_secs_f64(), timed.get(&position));
            if flags.flamegraph.is_some() {
                (gathered.flames).add(open.test.name_in_suite(), tool, cpu, traced.get(&position));
            }
        }
        Ok(())
    }

    /// Once the tests have run, measures again those that seem to have grown, and times the passes
    /// of those that really have.
    fn confirm(&self, executor: &Executor<'_>, workers: Workers<'_>) -> Result<()> {
        let Some(baseline) = &self.baseline else {
            return Ok(());
        };
        let suspects = {
            let tests = &lock(&self.gathered).tests;
            baseline.align(tests.iter().flat_map(|it| it.commands.values()));
            tests.iter().filter(|it| baseline.is_in_doubt(it)).count()
        };
        if suspects > 0 && !executor.control.is_cancelled() {
            self.diagnostics.note(format_args!(
                "measuring again {suspects} test(s) that seem slower or larger"
            ));
        }
        for _ in 1..compare::RUNS_TO_CONFIRM {
            let is_in_doubt = |sampled: &Sampled| baseline.is_in_doubt(sampled);
            self.revisit(executor, workers, is_in_doubt, |sampled, open| {
                sampled.measure_again(open);
                Ok(())
            })?;
        }
        let needs_passes =
            |sampled: &Sampled| baseline.has_growth(sampled) && self.flags.save.is_none();
        self.revisit(executor, workers, needs_passes, |sampled, open| {
            sampled.set_passes(&instrument::time_passes(open)?);
            Ok(())
        })
    }

    /// Works on the chosen tests within the limits that the run itself had.
    fn revisit(
        &self,
        executor: &Executor<'_>,
        workers: Workers<'_>,
        is_chosen: impl Fn(&Sampled) -> bool,
        work: impl Fn(&mut Sampled, &OpenTest<'_>) -> io::Result<()> + Sync,
    ) -> Result<()> {
        let mut all = std::mem::take(&mut lock(&self.gathered).tests);
        let chosen = Vec::from_iter(all.iter_mut().filter(|sampled| is_chosen(sampled)));
        if !chosen.is_empty() && !executor.control.is_cancelled() {
            std::thread::sleep(PAUSE_BETWEEN_RUNS);
            let tests = Vec::from_iter(chosen.iter().map(|sampled| sampled.test.clone()));
            let chosen = Vec::from_iter(chosen.into_iter().map(Mutex::new));
            workers.map(&Vec::from_iter(&tests), &executor.control, |index| {
                let mut sampled = lock(&chosen[index]);
                self.replaying(executor, &tests[index], |open| work(&mut sampled, open));
                Some(())
            })?;
        }
        lock(&self.gathered).tests = all;
        Ok(())
    }

    fn replaying(
        &self,
        executor: &Executor<'_>,
        test: &Test,
        work: impl FnOnce(&OpenTest<'_>) -> io::Result<()>,
    ) {
        if let Ok(open) = executor.open(test, &|| {})
            && let Err(error) = work(&open)
        {
            lock(&self.gathered).error.get_or_insert(error);
        }
    }

    /// Prints and writes the profiles of a whole run. Says whether a comparison found a regression.
    fn conclude(&self, was_cut_short: bool) -> Result<bool> {
        let flags = self.flags;
        let mut gathered = std::mem::take(&mut *lock(&self.gathered));
        gathered
            .error
            .map_or(Ok(()), Err)
            .context("cannot profile the tests")?;
        ensure!(
            !was_cut_short,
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
        if let Some(file) = &flags.save {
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
