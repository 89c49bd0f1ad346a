//! One run: from the paths on the command line to the reports and the exit status.

pub(crate) mod bisect;
mod ledger;
mod quarantine;
mod shortfall;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context as _, Result, bail};
use litrun_config::Loader;

use crate::jobs::affected::Tracker;
use crate::jobs::profile::Profiler;
use crate::jobs::{mend, update};
use crate::process::Control;
use crate::report::{self, Event, Run};
use crate::run::format::{Executor, Job, gtest};
use crate::run::judge::{self, Batch};
use crate::run::result::{Outcome, Phase, Skip, TestResult, Verdict};
use crate::run::schedule::{Cutoff, Workers};
use crate::settings::Settings;
use crate::suite::discover::{self, Discovery};
use crate::suite::select::{self, Selection};
use crate::suite::test::Test;
use crate::suite::times;
use crate::support::atomic;
use crate::support::console::{self, Diagnostics};
use crate::{Exit, process};
use ledger::Ledger;
use quarantine::Quarantine;

/// More than any script could use for its lines.
const MAX_SPARE_CORES: usize = 1024;

pub(crate) struct Session<'a> {
    pub settings: &'a Settings,
    pub diagnostics: Diagnostics,
    /// Cancelling it stops whatever the session is doing.
    pub control: Control,
    /// The files that discovery did not take for tests, for the linter.
    pub passed_over: Vec<PathBuf>,
    groups: BTreeMap<String, usize>,
    remarks: Vec<String>,
}

impl<'a> Session<'a> {
    pub fn new(settings: &'a Settings, control: Control) -> Self {
        Self {
            settings,
            diagnostics: Diagnostics::new(settings.display.verbosity.diagnostics),
            control,
            passed_over: Vec::new(),
            groups: BTreeMap::new(),
            remarks: Vec::new(),
        }
    }

    /// What configurations are told, with this session to start their programs.
    pub fn config_options(&self) -> litrun_config::Options {
        litrun_config::Options {
            host: Some(Arc::new(self.control.clone())),
            ..self.settings.config.clone()
        }
    }

    /// Every test under the paths. Finding none is an error.
    pub fn discover(&mut self) -> Result<Vec<Test>> {
        let mut loader = Loader::new(self.config_options());
        let lister = gtest::Lister::new(self.settings, self.control.clone());
        let Discovery {
            tests,
            remarks,
            passed_over,
        } = discover::discover(
            &self.settings.paths,
            &mut loader,
            lister,
            self.settings.execution.command.is_some(),
            &self.diagnostics,
        )?;
        if tests.is_empty() {
            bail!("did not discover any tests for provided path(s)");
        }
        self.groups = loader.parallelism_groups();
        (self.remarks, self.passed_over) = (remarks, passed_over);
        Ok(tests)
    }

    /// The tests as they would be with another `--llvm-bin`, and `spare` for the tools that it lacks.
    /// Configurations have had their say.
    pub fn discover_with_llvm(&self, folder: &Path, spare: &Path) -> Result<Vec<Test>> {
        let mut loader = Loader::new(litrun_config::Options {
            llvm_bin: Some(folder.to_owned()),
            extra_path: [&self.settings.config.extra_path[..], &[spare.to_owned()]].concat(),
            ..self.config_options()
        });
        let lister = gtest::Lister::new(self.settings, self.control.clone());
        let takes_any_file = self.settings.execution.command.is_some();
        let paths = &self.settings.paths;
        Ok(discover::discover(
            paths,
            &mut loader,
            lister,
            takes_any_file,
            &Diagnostics::silent(),
        )?
        .tests)
    }

    /// Lets `work` run tests outside any run, with no reports.
    pub fn with_batch<T>(&self, work: impl FnOnce(&Batch<'_>) -> Result<T>) -> Result<T> {
        work(&Batch {
            executor: &Executor::new(self.settings, self.control.child())?,
            workers: self.workers(self.usable_cores(self.settings.execution.workers)),
        })
    }

    fn workers(&self, count: usize) -> Workers<'_> {
        Workers {
            count,
            groups: &self.groups,
            time_limit: None,
            idle_cores: None,
        }
    }

    pub fn select(&self, mut tests: Vec<Test>) -> Result<Selection> {
        let discovered = tests.len();
        times::recall(&mut tests);
        let selection = select::select(tests, &self.settings.selecting, &self.diagnostics)?;
        if selection.nothing_matched {
            let problem = format!("filter did not match any tests (of {discovered} discovered).");
            if !self.settings.selecting.allow_empty {
                bail!("{problem}  Use '--allow-empty-runs' to suppress this error.");
            }
            self.diagnostics.note(format_args!(
                "{problem}  Suppressing error because '--allow-empty-runs' was specified."
            ));
        } else if selection.nothing_asked_for {
            self.diagnostics.note("no test here matches --test_filter");
        } else if selection.chosen.is_empty() {
            self.diagnostics.warning(
                "shard does not contain any tests.  Consider decreasing the number of shards.",
            );
        }
        Ok(selection)
    }

    /// Runs the chosen tests, and reports on all.
    pub fn run(&self, selection: Selection) -> Result<Run> {
        let Selection {
            mut chosen,
            excluded,
            shard,
            ..
        } = selection;
        self.check_features_exist(&chosen, &excluded)?;
        for warning in update::recover(self.settings) {
            self.diagnostics.warning(warning);
        }
        let settings = self.settings;
        let quarantine = settings
            .expectations
            .quarantine
            .as_deref()
            .map(Quarantine::read);
        let quarantine = quarantine.transpose()?.unwrap_or_default();
        for warning in quarantine.unknown_names(chosen.iter().chain(&excluded)) {
            self.diagnostics.warning(warning);
        }
        let mut ledger = Ledger {
            settings,
            diagnostics: &self.diagnostics,
            quarantine: &quarantine,
            reporters: report::reporters(settings)?,
            results: Vec::new(),
            held: Vec::new(),
            failures: 0,
        };
        if let Some(file) = &settings.reports.save_times {
            atomic::check_writable(file)
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        let profiler = (settings.profiling.any()).then(|| Profiler::new(&settings.profiling));
        let profiler = profiler.transpose()?;
        if profiler.is_some() || settings.reports.show_costs() {
            process::measure_memory_closely();
        }

        let started = self.control.now();
        let discovered = chosen.len() + excluded.len();
        let mut tracker = self.tracker();
        let unaffected = match &mut tracker {
            Some(tracker) => self.with_batch(|batch| tracker.leave_out(batch, &mut chosen))?,
            None => Vec::new(),
        };
        let (mut outcomes, cutoff) = match chosen.is_empty() {
            true => (Vec::new(), None),
            false => self.execute(
                chosen,
                discovered,
                &mut ledger,
                profiler.as_ref(),
                tracker.as_ref(),
            )?,
        };
        // A server keeps its tool's file busy, and would go stale under `--watch`.
        process::end_servers();
        let elapsed = self.control.since(started);

        self.save_times(&outcomes);
        self.check_what_ran(&outcomes, unaffected.len());
        outcomes.extend(unaffected.into_iter().map(|test| Outcome {
            test,
            result: TestResult::skipped(Skip::Unaffected),
        }));
        outcomes.extend(excluded.into_iter().map(|test| Outcome {
            test,
            result: TestResult::bare(Verdict::Excluded),
        }));
        let mut outcomes = gtest::unfold(outcomes, !settings.execution.no_execute);
        outcomes.sort_unstable_by(|a, b| a.test.listing_order(&b.test));

        let was_cut_short = cutoff.is_some() || self.control.is_cancelled();
        let mut remarks = self.remarks.clone();
        remarks.extend(tracker.iter().flat_map(|it| it.remarks(!was_cut_short)));
        let mut run = Run {
            outcomes,
            elapsed,
            shard,
            remarks,
            has_regressed: false,
            cutoff: cutoff.filter(|_| console::output_error().is_none()),
        };
        ledger.announce(&Event::Ended(&run));
        match profiler.map(|profiler| profiler.conclude(was_cut_short)) {
            Some(Ok(has_regressed)) => run.has_regressed = has_regressed,
            Some(Err(error)) => self.diagnostics.error(format_args!("{error:#}")),
            None => {}
        }
        Ok(run)
    }

    /// What chooses and records the tests under `--affected`, if that can work here.
    fn tracker(&self) -> Option<Tracker> {
        let tracker = self
            .settings
            .selecting
            .only_affected
            .then(|| Tracker::new(self.settings))?;
        let explain = |error| {
            let why = format_args!("--affected cannot record here, so every test runs: {error:#}");
            self.diagnostics.alert(why);
        };
        tracker.map_err(explain).ok()
    }

    /// The exit status of a run, with lit's closing words.
    pub fn conclude(&self, run: &Run) -> Exit {
        let (errors, warnings) = (self.diagnostics.errors(), self.diagnostics.warnings());
        if errors > 0 {
            console::eprint_line(format_args!("\n{errors} error(s) in tests"));
            return Exit::Error;
        }
        if warnings > 0 {
            console::eprint_line(format_args!("\n{warnings} warning(s) in tests"));
        }
        if run.has_regressed {
            return Exit::Failure;
        }
        if !run
            .outcomes
            .iter()
            .any(|outcome| outcome.result.fails_the_run())
        {
            return Exit::Success;
        }
        if self.settings.expectations.ignore_failures {
            console::eprint_line(
                "\nExiting with status 0 instead of 1 because '--ignore-fail' was specified.",
            );
            return Exit::Success;
        }
        Exit::Failure
    }

    /// Runs the tests, and then whatever profiles or rewrites them.
    fn execute(
        &self,
        tests: Vec<Test>,
        discovered: usize,
        ledger: &mut Ledger<'_>,
        profiler: Option<&Profiler<'_>>,
        tracker: Option<&Tracker>,
    ) -> Result<(Vec<Outcome>, Option<Cutoff>)> {
        let mut executor = Executor::new(self.settings, self.control.child())?;
        let cores = self.usable_cores(tests.len());
        let workers = self.workers(cores.min(tests.len()));
        (workers.count..cores).for_each(|_| executor.idle_cores.add_one());
        let run_script = |job: &Job<'_>, tell: &dyn Fn(Phase)| match tracker {
            Some(tracker) => tracker.run(job, tell),
            None => judge::run_script(job, tell),
        };
        ledger.results.resize_with(tests.len(), TestResult::default);
        ledger.announce(&Event::Started {
            tests: tests.len(),
            discovered,
            workers: workers.count,
        });

        let shared = Mutex::new(&mut *ledger);
        let locked = || shared.lock().unwrap_or_else(PoisonError::into_inner);
        let first_pass = Workers {
            time_limit: self.settings.execution.max_time,
            idle_cores: Some(&executor.idle_cores),
            ..workers
        };
        let cutoff = first_pass.run(
            &Vec::from_iter(&tests),
            &executor.control,
            |index, worker| {
                let test = &tests[index];
                let tell = |phase| locked().announce(&Event::Entered(test, phase));
                tell(Phase::Running);
                let Some(mut result) = judge::judge(&executor, test, worker, &tell, &run_script)
                else {
                    if self.control.interruption().is_some() {
                        locked().results[index] = TestResult::skipped(Skip::Interrupted);
                    }
                    return ControlFlow::Break(Cutoff::Stopped);
                };
                profiler.inspect(|profiler| profiler.measure(&executor, test, &mut result));
                locked().enter(index, test, result)
            },
        )?;
        if let Some(profiler) = profiler {
            profiler.confirm(&executor, workers, &self.diagnostics)?;
        }

        let results = std::mem::take(&mut ledger.results);
        let outcomes = tests.into_iter().zip(results);
        let mut outcomes = Vec::from_iter(outcomes.map(|(test, result)| Outcome { test, result }));
        if self.settings.rewriting.any() {
            // A limit on the run's time or failures does not undo the request to rewrite.
            executor.control = self.control.child();
            let batch = Batch {
                executor: &executor,
                workers,
            };
            ledger.announce(&Event::Rewriting);
            let rewritten = self.rewrite(&batch, &mut outcomes);
            for index in std::mem::take(&mut ledger.held) {
                let Outcome { test, result } = &mut outcomes[index];
                ledger.publish(test, result);
            }
            match rewritten {
                Ok(notes) => notes.iter().for_each(|note| self.diagnostics.note(note)),
                Err(error) => self.diagnostics.error(format_args!("{error:#}")),
            }
        }
        Ok((outcomes, cutoff))
    }

    /// Updates first, since `--mend` is for what no update can do. Returns notes for the user.
    fn rewrite(&self, batch: &Batch<'_>, outcomes: &mut [Outcome]) -> Result<Vec<String>> {
        let notes = update::rewrite(batch, &self.settings.rewriting, outcomes)?;
        if let Some(how) = self.settings.rewriting.mend {
            mend::mend(batch, how, outcomes)?;
        }
        Ok(notes)
    }

    /// How many tests, or lines of tests, may run at once.
    fn usable_cores(&self, tests: usize) -> usize {
        let wanted = self.settings.execution.workers.min(tests + MAX_SPARE_CORES);
        let cores = process::make_room_for(wanted);
        if cores < wanted.min(tests) {
            self.diagnostics.note(format_args!(
                "the hard limit on open files (ulimit -Hn) allows only {cores} worker(s)"
            ));
        }
        cores
    }

    fn save_times(&self, outcomes: &[Outcome]) {
        if self.settings.reports.record_times {
            times::remember(outcomes, &self.diagnostics);
        }
        if let Some(file) = &self.settings.reports.save_times
            && let Err(error) = times::save(outcomes, file)
        {
            self.diagnostics
                .error(format_args!("cannot write {}: {error}", file.display()));
        }
    }
}
