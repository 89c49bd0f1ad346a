//! A prepared script that has its `%t` to itself, and can be run any number of times.

use std::any::Any;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

use super::{Executor, Ready, narrow, verdict_of};
use crate::run::result::{Attempt, Cause, CommandCost, Place, ScriptRun, Verdict};
use crate::shell::{self, Probe, Setting, SyntaxError, Transcript, WarmMode};
use crate::suite::test::Test;

pub(crate) struct Job<'a> {
    pub executor: &'a Executor<'a>,
    pub test: Cow<'a, Test>,
    pub ready: Ready,
    working_dir: PathBuf,
    temp_base: PathBuf,
    environment: BTreeMap<String, String>,
    began: Instant,
    /// Whatever keeps other runs away from `%t`, until it is dropped.
    _claim: Box<dyn Any + Send + Sync>,
}

impl<'a> Job<'a> {
    pub(super) fn new(
        executor: &'a Executor<'a>,
        test: Cow<'a, Test>,
        ready: Ready,
        claim: Box<dyn Any + Send + Sync>,
    ) -> Self {
        Self {
            working_dir: test.working_dir(),
            temp_base: test.temp_base(),
            environment: executor.environment(&test),
            began: Instant::now(),
            _claim: claim,
            executor,
            test,
            ready,
        }
    }

    /// The setting with no shortcut: tools start cold, and lines run in turn. Each use of it has the
    /// test's whole time limit.
    pub fn setting(&self) -> Setting<'_> {
        let control = &self.executor.control;
        let base = Setting::new(
            control,
            &self.working_dir,
            &self.environment,
            &self.temp_base,
        );
        Setting {
            dialect: self.ready.dialect,
            ..self.executor.setting(&self.test, base)
        }
    }

    /// How far the user lets this test's tools start warm.
    pub fn warm_mode(&self) -> WarmMode {
        let execution = &self.executor.settings.execution;
        match execution.warm_tools.or(self.test.config.warm) {
            _ if execution.is_measured || !execution.wrapper.is_empty() => WarmMode::Off,
            Some(true) => WarmMode::Wide,
            None if !execution.per_test_coverage && !self.test.config.per_test_coverage => {
                WarmMode::Safe
            }
            _ => WarmMode::Off,
        }
    }

    /// The setting with the shortcuts that the user allows.
    pub fn setting_for_verdict(&self, warm: WarmMode) -> Setting<'_> {
        let execution = &self.executor.settings.execution;
        // A group limits how many heavy commands run at once, so its tests borrow no cores.
        let may_borrow = execution.parallel_lines
            && !execution.is_measured
            && self.test.config.parallelism_group.is_none();
        Setting {
            warm,
            all_lines: execution.all_lines,
            idle_cores: may_borrow.then_some(&self.executor.idle_cores),
            ..self.setting()
        }
    }

    /// Runs the script for a verdict.
    pub fn run(&self, warm: WarmMode) -> Result<Transcript, SyntaxError> {
        shell::run(&self.ready.expansion.lines, self.setting_for_verdict(warm))
    }

    /// Runs the script to measure or watch its commands.
    pub fn run_probed(&self, probe: &dyn Probe) -> Result<Transcript, SyntaxError> {
        shell::run_probed(&self.ready.expansion.lines, self.setting(), probe)
    }

    /// What the commands cost in one more run.
    pub fn costs(&self, probe: &dyn Probe) -> Vec<CommandCost> {
        let costs = |ran| ScriptRun::new(ran, &self.ready.expansion, self.began).costs();
        self.run_probed(probe).map(costs).unwrap_or_default()
    }

    /// What one run of the script comes to. `None` when it was stopped before it had a verdict.
    pub fn attempt(&self, ran: Result<Transcript, SyntaxError>) -> Option<Attempt> {
        let expansion = &self.ready.expansion;
        let transcript = match ran {
            Ok(transcript) => transcript,
            Err(SyntaxError { index, message }) => {
                let line = &expansion.lines[index];
                let place = Place {
                    file: self.test.file(),
                    line: expansion.numbers[index],
                };
                let message = format!(
                    "{message}\n# shell parser error on {}: {}",
                    line.label, line.text
                );
                return Some(Attempt::unresolved(Cause::other(Some(place), message)));
            }
        };
        let verdict = verdict_of(&transcript.ending)?;
        let mut script = ScriptRun::new(transcript, expansion, self.began);
        script.time_limit = self.test.config.timeout;
        let mut cause = None;
        if verdict != Verdict::Pass {
            let failed = script.failed_steps().next().and_then(|step| step.number);
            script.enough_lines =
                failed.and_then(|line| narrow::enough_for(&self.ready, &self.test, line));
            if self.executor.settings.execution.all_lines {
                script.lines_not_run = Some(expansion.lines.len() - script.steps.len());
            }
            cause = Cause::of_script(&script, &self.test.file());
        }
        Some(Attempt {
            number: 1,
            verdict,
            cause,
            script: Some(script),
            report: String::new(),
        })
    }
}
