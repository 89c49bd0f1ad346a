//! `--mend`: finds the word replacements that make hand-written checks match again.
//!
//! `observe` saves what each FileCheck call of a failed test is given, and [`litrun_checks::mend`] finds
//! the rules. The user has their say in `choose`. The edits are kept or undone as any update's are.

mod choose;
mod observe;

use std::fmt::Display;

use anyhow::Result;
use clap::ValueEnum;
use litrun_checks::mend::{self, Evidence, Nots, Repair};
use rayon::prelude::*;

use crate::jobs::update;
use crate::run::outputs::OutputError;
use crate::run::result::{CauseKind, Outcome, TestResult, Verdict};
use crate::run::{Batch, Hook};
use observe::NotMendable;

/// Which of the rules that `--mend` finds are taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Mending {
    /// Those that you agree to on a terminal; elsewhere they are only shown
    Ask,
    /// Those that at least three tests need
    All,
}

impl Hook for Mending {
    fn may_replace(&self, result: &TestResult) -> bool {
        result.verdict == Verdict::Fail
    }

    fn after_tests(
        &mut self,
        batch: &Batch<'_>,
        outcomes: &mut [Outcome],
        _was_cut_short: bool,
    ) -> Result<Vec<String>> {
        mend(batch, *self, outcomes).map(|()| Vec::new())
    }
}

/// Mends what it can of the failed tests, and says of each other one why not.
fn mend(batch: &Batch<'_>, how: Mending, outcomes: &mut [Outcome]) -> Result<()> {
    let control = &batch.executor.control;
    let mut failed = Vec::new();
    for (index, Outcome { result, .. }) in outcomes.iter_mut().enumerate() {
        match result.cause().map(|cause| cause.kind) {
            _ if result.verdict != Verdict::Fail => {}
            Some(CauseKind::Mismatch) => failed.push(index),
            Some(CauseKind::Crash) => leave(result, &NotMendable::Crash),
            _ => leave(result, &NotMendable::NoMismatch),
        }
    }
    let tests = Vec::from_iter(failed.iter().map(|&index| &outcomes[index].test));
    let observed = batch.map(&tests, |test| Some(observe::observe(batch.executor, test)))?;
    let (mut indices, mut subjects) = (Vec::new(), Vec::new());
    for (index, observed) in failed.into_iter().zip(&observed) {
        match observed {
            Some(Ok(subject)) => {
                indices.push(index);
                subjects.push(subject);
            }
            None | Some(Err(NotMendable::Output(OutputError::Stopped))) => return Ok(()),
            Some(Err(why)) => leave(&mut outcomes[index].result, why),
        }
    }
    if subjects.is_empty() {
        return Ok(());
    }

    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(batch.workers.count)
        .build()?;
    let takes_any = |_: &_| !control.is_cancelled();
    let repair = |subject| Repair::of(subject, &takes_any);
    let free: Vec<Repair<'_>> = pool.install(|| subjects.par_iter().copied().map(repair).collect());
    if control.is_cancelled() {
        return Ok(());
    }
    let evidence = Evidence::gather(&subjects, &free);
    let taken = choose::choose(&evidence, how, control);
    let nots = Nots::new(&evidence, &taken);
    let plan = |free| (!control.is_cancelled()).then(|| mend::edits(free, &taken, &nots));
    let Some(plans) = pool.install(|| free.par_iter().map(plan).collect::<Option<Vec<_>>>()) else {
        return Ok(());
    };

    let mut edits = Vec::new();
    for (index, plan) in indices.into_iter().zip(plans) {
        let result = &mut outcomes[index].result;
        result.update = None;
        match plan {
            Ok(plan) => edits.push((index, plan)),
            Err(why) => leave(result, &why),
        }
    }
    update::apply(batch, outcomes, edits)
}

/// What `--update-tests` has said of the test stands.
fn leave(result: &mut TestResult, why: &dyn Display) {
    result
        .update
        .get_or_insert_with(|| format!("not mended: {why}\n"));
}
