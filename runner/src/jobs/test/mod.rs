//! The usual job: runs the selected tests, and reports on them.
//!
//! Other jobs join in through their [`Hook`]s, and this one does not know which they are.

mod exit;
mod ledger;
mod quarantine;
mod shortfall;

use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result};
use litrun_process as process;

use crate::report::settings::{ReportSettings, Reports};
use crate::report::{self, Event};
use crate::run::formats::gtest;
use crate::run::result::{Outcome, Phase, Run, Skip, TestResult, Verdict};
use crate::run::schedule::{Cutoff, Workers};
use crate::run::{Batch, Executor, Hook, Session, attempts};
use crate::suite::select::Selection;
use crate::suite::test::{History, Kind, Test};
use crate::suite::times;
use crate::support::{atomic, console};
pub(crate) use exit::exit_status;
use ledger::Ledger;
use quarantine::Quarantine;

/// Runs the chosen tests, and reports on all.
pub(crate) fn run(
    session: &Session<'_>,
    reporting: &ReportSettings,
    selection: Selection,
    hooks: &mut [Box<dyn Hook + '_>],
) -> Result<Run> {
    let Selection {
        mut chosen,
        excluded,
        shard,
        ..
    } = selection;
    let (settings, diagnostics) = (session.settings, &session.diagnostics);
    shortfall::check_features_exist(session, &chosen, &excluded)?;
    let quarantine = (settings.expectations.quarantine.as_deref()).map(Quarantine::read);
    let quarantine = quarantine.transpose()?.unwrap_or_default();
    for warning in quarantine.unknown_names(chosen.iter().chain(&excluded)) {
        diagnostics.warning(warning);
    }
    let mut ledger = Ledger {
        reporting,
        diagnostics,
        quarantine: &quarantine,
        max_failures: settings.execution.max_failures,
        reporters: report::reporters(reporting, &session.config_options())?,
        results: Vec::new(),
        held: Vec::new(),
        failures: 0,
    };
    if let Some(file) = &reporting.reports.save_times {
        atomic::check_writable(file).with_context(|| format!("cannot write {}", file.display()))?;
    }
    if reporting.reports.show_costs() {
        process::measure_memory_closely();
    }

    let started = session.control.now();
    let discovered = chosen.len() + excluded.len();
    let mut left_out = Vec::new();
    for hook in hooks.iter_mut() {
        left_out.extend(hook.leave_out(&mut chosen)?);
    }
    let (mut outcomes, cutoff) = match chosen.is_empty() {
        true => (Vec::new(), None),
        false => execute(session, chosen, discovered, &mut ledger, hooks)?,
    };
    // A server keeps its tool's file busy, and would go stale under `--watch`.
    session.end_servers();
    let elapsed = session.control.since(started);

    save_times(session, &reporting.reports, &outcomes);
    shortfall::check_what_ran(session, &outcomes, left_out.len());
    outcomes.extend(left_out);
    outcomes.extend(excluded.into_iter().map(|test| Outcome {
        test,
        result: TestResult::bare(Verdict::Excluded),
    }));
    let mut outcomes = gtest::unfold(outcomes, !settings.execution.no_execute);
    outcomes.sort_unstable_by(|a, b| a.test.listing_order(&b.test));

    let was_cut_short = cutoff.is_some() || session.control.is_cancelled();
    let mut remarks = session.remarks.clone();
    remarks.extend(hooks.iter().flat_map(|hook| hook.remarks()));
    let untested = || hooks.iter().find_map(|hook| hook.untested_functions());
    let untested_functions = (!was_cut_short).then(untested).flatten();
    let mut run = Run {
        outcomes,
        elapsed,
        shard,
        remarks,
        untested_functions,
        has_regressed: false,
        cutoff: cutoff.filter(|_| console::output_error().is_none()),
    };
    ledger.announce(&Event::Ended(&run));
    for hook in hooks {
        if let Err(error) = hook.after_reports(&mut run, was_cut_short) {
            diagnostics.error(format_args!("{error:#}"));
        }
    }
    Ok(run)
}

/// Runs the tests, and then lets the hooks follow.
fn execute(
    session: &Session<'_>,
    tests: Vec<Test>,
    discovered: usize,
    ledger: &mut Ledger<'_>,
    hooks: &mut [Box<dyn Hook + '_>],
) -> Result<(Vec<Outcome>, Option<Cutoff>)> {
    let mut executor = Executor::new(session.settings, session.control.child())?;
    let cores = session.usable_cores(tests.len());
    let workers = session.workers(cores.min(tests.len()));
    (workers.count..cores).for_each(|_| executor.idle_cores.add_one());
    ledger.results.resize_with(tests.len(), TestResult::default);
    ledger.announce(&Event::Started {
        tests: tests.len(),
        discovered,
        workers: workers.count,
    });

    let observer = hooks.iter().find_map(|hook| hook.observer());
    let shared = Mutex::new(&mut *ledger);
    let locked = || shared.lock().unwrap_or_else(PoisonError::into_inner);
    let run_one = |index: usize, worker| {
        let test = &tests[index];
        let tell = |phase| locked().announce(&Event::Entered(test, phase));
        tell(Phase::Running);
        let Some(mut result) = attempts::result_of(&executor, test, worker, &tell, observer) else {
            if session.control.interruption().is_some() {
                locked().results[index] = TestResult::skipped(Skip::Interrupted);
            }
            return ControlFlow::Break(Cutoff::Stopped);
        };
        for hook in hooks.iter() {
            hook.after_test(&executor, test, &mut result);
        }
        let may_change = hooks.iter().any(|hook| hook.may_replace(&result));
        locked().enter(index, test, result, may_change)
    };
    let first_pass = Workers {
        time_limit: session.settings.execution.max_time,
        idle_cores: Some(&executor.idle_cores),
        ..workers
    };
    let cutoff = first_pass.run(&Vec::from_iter(&tests), &executor.control, run_one)?;
    ledger.announce(&Event::AllRan);

    let outcomes = tests.into_iter().zip(std::mem::take(&mut ledger.results));
    let mut outcomes = Vec::from_iter(outcomes.map(|(test, result)| Outcome { test, result }));
    let was_cut_short = executor.control.is_cancelled();
    // A limit on the run's time or failures does not undo a request to rewrite.
    executor.control = session.control.child();
    let batch = Batch {
        executor: &executor,
        workers,
    };
    let mut notes = Vec::new();
    let followed = hooks.iter_mut().try_for_each(|hook| {
        notes.extend(hook.after_tests(&batch, &mut outcomes, was_cut_short)?);
        anyhow::Ok(())
    });
    for index in std::mem::take(&mut ledger.held) {
        let Outcome { test, result } = &mut outcomes[index];
        ledger.publish(test, result);
    }
    notes.iter().for_each(|note| session.diagnostics.note(note));
    if let Err(error) = followed {
        session.diagnostics.error(format_args!("{error:#}"));
    }
    Ok((outcomes, cutoff))
}

/// Saves the times of the tests that ran whole.
fn save_times(session: &Session<'_>, reports: &Reports, outcomes: &[Outcome]) {
    let ran = Vec::from_iter(outcomes.iter().filter_map(|Outcome { test, result }| {
        let is_part = matches!(
            test.kind,
            Kind::Lines(_) | Kind::GoogleTest { by_name: true, .. }
        );
        let history = History {
            seconds: result.timing?.elapsed.as_secs_f64(),
            failed: result.verdict.is_failure(),
        };
        (!is_part).then_some((test, history))
    }));
    if reports.record_times {
        times::remember(&ran, &session.diagnostics);
    }
    if let Some(file) = &reports.save_times
        && let Err(error) = times::save(&ran, file)
    {
        (session.diagnostics).error(format_args!("cannot write {}: {error}", file.display()));
    }
}
