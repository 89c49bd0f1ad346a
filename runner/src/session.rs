//! One run: from the paths on the command line to the reports and the exit status.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use litrun_config::Loader;

use crate::cli::Args;
use crate::console::{self, Diagnostics};
use crate::discover::{self, Discovery};
use crate::format::{Context, gtest};
use crate::profile::Profiler;
use crate::report::{self, Event, Reporter, Run};
use crate::schedule::{self, Halt, Plan};
use crate::script::Condition;
use crate::select::{self, Selection};
use crate::test::{Outcome, Test, TestResult, Verdict};
use crate::{Exit, atomic, process, times};

pub(crate) struct Session<'a> {
    pub args: &'a Args,
    pub diagnostics: Diagnostics,
    groups: BTreeMap<String, usize>,
    remarks: Vec<String>,
}

impl<'a> Session<'a> {
    pub fn new(args: &'a Args) -> Self {
        Self {
            args,
            diagnostics: Diagnostics::new(args.verbosity.diagnostics),
            groups: BTreeMap::new(),
            remarks: Vec::new(),
        }
    }

    /// Every test under the paths. Finding none is an error.
    pub fn discover(&mut self) -> Result<Vec<Test>> {
        let mut loader = Loader::new(self.args.config_options()?);
        let lister = gtest::Lister::new(self.args);
        let Discovery { tests, remarks } =
            discover::discover(&self.args.paths, &mut loader, lister, &self.diagnostics)?;
        if tests.is_empty() {
            bail!("did not discover any tests for provided path(s)");
        }
        self.groups = loader.parallelism_groups();
        self.remarks = remarks;
        Ok(tests)
    }

    pub fn select(&self, mut tests: Vec<Test>) -> Result<Selection> {
        let discovered = tests.len();
        times::recall(&mut tests);
        let selection = select::select(tests, &self.args.selection, &self.diagnostics)?;
        if selection.nothing_matched {
            let problem = format!("filter did not match any tests (of {discovered} discovered).");
            if !self.args.selection.allow_empty_runs {
                bail!("{problem}  Use '--allow-empty-runs' to suppress this error.");
            }
            self.diagnostics.note(format_args!(
                "{problem}  Suppressing error because '--allow-empty-runs' was specified."
            ));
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
            chosen,
            excluded,
            shard,
            ..
        } = selection;
        self.check_features_exist(&chosen, &excluded)?;
        let mut reporters = report::reporters(self.args)?;
        if let Some(file) = &self.args.reports.save_times {
            atomic::check_writable(file)
                .with_context(|| format!("cannot write {}", file.display()))?;
        }

        let profiler = Profiler::new(self.args)?;
        let clock = Instant::now();
        let (results, halt) = self.execute(
            &chosen,
            chosen.len() + excluded.len(),
            &mut reporters,
            &profiler,
        )?;
        let elapsed = clock.elapsed();

        let mut outcomes = Vec::with_capacity(chosen.len() + excluded.len());
        outcomes.extend(
            chosen
                .into_iter()
                .zip(results)
                .map(|(test, result)| Outcome { test, result }),
        );
        self.save_times(&outcomes);
        self.check_what_ran(&outcomes);
        outcomes.extend(excluded.into_iter().map(|test| Outcome {
            test,
            result: TestResult::new(Verdict::Excluded, ""),
        }));
        let mut outcomes = gtest::unfold(outcomes, !self.args.execution.no_execute);
        outcomes.sort_unstable_by(|a, b| a.test.listing_order(&b.test));

        let mut run = Run {
            outcomes,
            elapsed,
            shard,
            remarks: self.remarks.clone(),
            has_regressed: false,
            cut_short: halt.map(|halt| match halt {
                Halt::Requested => "warning: reached maximum number of test failures",
                Halt::OutOfTime => "warning: reached timeout",
                Halt::Stopped => "  interrupted by user",
            }),
        };
        self.announce(&mut reporters, &Event::Ended(&run));
        match profiler.conclude(halt.is_some()) {
            Ok(has_regressed) => run.has_regressed = has_regressed,
            Err(error) => self.diagnostics.error(format_args!("{error:#}")),
        }
        Ok(run)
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
            .any(|outcome| outcome.result.verdict.is_failure())
        {
            return Exit::Success;
        }
        if self.args.execution.ignore_fail {
            console::eprint_line(
                "\nExiting with status 0 instead of 1 because '--ignore-fail' was specified.",
            );
            return Exit::Success;
        }
        Exit::Failure
    }

    /// Each test's result, in order. One that did not finish is skipped.
    fn execute(
        &self,
        tests: &[Test],
        discovered: usize,
        reporters: &mut [Box<dyn Reporter + '_>],
        profiler: &Profiler<'_>,
    ) -> Result<(Vec<TestResult>, Option<Halt>)> {
        let mut results: Vec<TestResult> = tests.iter().map(|_| TestResult::default()).collect();
        if tests.is_empty() {
            return Ok((results, None));
        }
        let temp_dir = match std::env::var_os("LIT_PRESERVES_TMP") {
            Some(_) => None,
            None => Some(
                tempfile::TempDir::with_prefix("lit-tmp-")
                    .context("cannot make a temporary folder")?,
            ),
        };
        let context = Context::new(self.args, temp_dir.as_ref().map(|folder| folder.path()));
        let cores = self.usable_cores(tests.len());
        let workers = cores.min(tests.len());
        (workers..cores).for_each(|_| context.idle_cores.add_one());
        self.announce(
            reporters,
            &Event::Started {
                tests,
                discovered,
                workers,
            },
        );

        let plan = Plan {
            tests,
            workers,
            groups: &self.groups,
            time_limit: self
                .args
                .selection
                .max_time
                .map(|seconds| Duration::from_secs(seconds.get())),
            idle_cores: &context.idle_cores,
        };
        let mut failures = 0;
        let finished = |index: usize, mut result: TestResult| {
            self.announce(reporters, &Event::Finished(&tests[index], &result));
            result.failed_line = None;
            if result.verdict == Verdict::Pass && !self.args.wants_every_log() {
                result.log = String::new();
            }
            failures += usize::from(result.verdict.is_failure());
            results[index] = result;
            match self.args.execution.max_failures {
                Some(limit) if failures >= limit.get() => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            }
        };
        let halt = schedule::run(&plan, |test| profiler.execute(&context, test), finished)?;
        profiler.confirm(&context, &plan, &self.diagnostics)?;
        process::resume();
        Ok((results, halt.filter(|_| console::output_error().is_none())))
    }

    /// How many tests, or lines of tests, may run at once.
    fn usable_cores(&self, tests: usize) -> usize {
        let wanted = self.args.workers().min(tests + MAX_SPARE_CORES);
        let cores = process::make_room_for(wanted);
        if cores < wanted.min(tests) {
            self.diagnostics.note(format_args!(
                "the hard limit on open files (ulimit -Hn) allows only {cores} worker(s)"
            ));
        }
        cores
    }

    fn announce(&self, reporters: &mut [Box<dyn Reporter + '_>], event: &Event<'_>) {
        for reporter in reporters {
            if let Err(error) = reporter.report(event) {
                self.diagnostics.error(format_args!("{error:#}"));
            }
        }
    }

    fn save_times(&self, outcomes: &[Outcome]) {
        if !self.args.reports.skip_test_time_recording && !self.args.execution.no_execute {
            times::remember(outcomes, &self.diagnostics);
        }
        if let Some(file) = &self.args.reports.save_times
            && let Err(error) = times::save(outcomes, file)
        {
            self.diagnostics
                .error(format_args!("cannot write {}: {error}", file.display()));
        }
    }

    fn check_features_exist(&self, chosen: &[Test], excluded: &[Test]) -> Result<()> {
        for feature in &self.args.suites.required_features {
            if !chosen
                .iter()
                .chain(excluded)
                .any(|test| test.config.features.contains(feature))
            {
                let remarks: String = self
                    .remarks
                    .iter()
                    .flat_map(|remark| ["\n", remark])
                    .collect();
                bail!(
                    "the required feature '{feature}' is not available; see `litrun --doctor`{remarks}"
                );
            }
        }
        Ok(())
    }

    /// Says when a green run checked less than the user will think.
    fn check_what_ran(&self, outcomes: &[Outcome]) {
        if !outcomes.is_empty()
            && outcomes
                .iter()
                .all(|outcome| outcome.result.verdict == Verdict::Unsupported)
        {
            let Outcome { test, result } = &outcomes[0];
            self.diagnostics.warning(format_args!(
                "every selected test was unsupported, so nothing was checked ({}: {})",
                test.name, result.log
            ));
        }
        for feature in &self.args.suites.required_features {
            let names_it = |reason: &String| {
                Condition::parse(reason).is_ok_and(|reason| reason.names().contains(&&**feature))
            };
            let mut deprived = outcomes.iter().filter(|Outcome { test, result }| {
                !test.config.features.contains(feature)
                    && result
                        .skipped_branches
                        .iter()
                        .chain(&result.unmet_requirements)
                        .any(names_it)
            });
            if let Some(first) = deprived.next() {
                self.diagnostics.error(format_args!(
                    "{} test(s) were skipped in whole or part for want of the required feature '{feature}', such as {}",
                    1 + deprived.count(),
                    first.test.name
                ));
            }
        }
    }
}

/// More than any script could use for its lines.
const MAX_SPARE_CORES: usize = 1024;
