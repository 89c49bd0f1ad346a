//! A test whose script is prepared and which has its `%t` to itself. It can be run any number
//! of times.

use std::any::Any;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

use litrun_shell::{ColdReason, Probe, Setting, SyntaxError, Transcript, WarmMode};

use super::formats::verdict_of;
use super::prepare::chosen_lines;
use super::{Executor, Ready, Request, RunError};
use crate::run::result::{Attempt, Cause, CommandCost, Place, ScriptRun, Verdict};
use crate::suite::test::Test;

pub(crate) struct OpenTest<'a> {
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

impl<'a> OpenTest<'a> {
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
    pub(super) fn setting(&self) -> Setting<'_> {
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
    pub(super) fn warm_mode(&self) -> WarmMode {
        let execution = &self.executor.settings.execution;
        let is_measured = execution.is_measured
            || execution.per_test_coverage
            || self.test.config.per_test_coverage;
        match execution.warm_tools.or(self.test.config.warm) {
            Some(false) => WarmMode::Off(ColdReason::TurnedOff),
            _ if is_measured => WarmMode::Off(ColdReason::Measured),
            Some(true) => WarmMode::AllTools,
            None => WarmMode::KnownTools,
        }
    }

    /// The setting with the shortcuts that the user allows.
    pub(super) fn setting_for_verdict(&self, warm: WarmMode) -> Setting<'_> {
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

    /// What the commands cost in one more run.
    pub fn costs(&self, probe: &dyn Probe) -> Vec<CommandCost> {
        let costs = |ran| ScriptRun::new(ran, &self.ready.expansion, self.began).costs();
        let observed = self.run(Request::probed(probe));
        observed.map_or(Vec::new(), |it| costs(it.transcript))
    }

    /// What one run of the script comes to. `None` when it was stopped before it had a verdict.
    pub fn attempt(&self, ran: Result<Transcript, RunError>) -> Option<Attempt> {
        let expansion = &self.ready.expansion;
        let transcript = match ran {
            Ok(transcript) => transcript,
            Err(error @ RunError::CannotTrace(_)) => {
                return Some(Attempt::unresolved(Cause::other(None, error.to_string())));
            }
            Err(RunError::Syntax(SyntaxError { index, cause })) => {
                let line = &expansion.lines[index];
                let place = Place {
                    file: self.test.file(),
                    line: expansion.numbers[index],
                };
                let message = format!(
                    "{cause}\n# shell parser error on {}: {}",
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
                failed.and_then(|line| chosen_lines::enough_for(&self.ready, &self.test, line));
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
