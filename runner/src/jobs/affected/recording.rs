//! Runs a test under a trace, and keeps the record if it passes.

use std::io;
use std::sync::Arc;

use litrun_process::lock;
use litrun_process::trace::{AUDIT_VARIABLE, Access, Observer};
use litrun_shell::{self as shell, Ending};

use super::disk::Fact;
use super::footprint::{Footprint, Used};
use super::scope::Scope;
use super::store::{ProgramUse, Record};
use super::{Tracker, linkage, recipe};
use crate::run::result::{Cause, TestResult, Verdict};
use crate::run::{Finish, OpenTest, Ready, Request, RunError, TestObserver, budget};
use crate::suite::test::{Kind, Test};

/// What keeps a test from having a record, in words.
pub(super) fn obstacle(test: &Test, ready: &Ready) -> Option<&'static str> {
    if test.kind != Kind::File {
        Some("are parts of a test")
    } else if !budget::parse(&ready.script).is_ok_and(|budgets| budgets.is_empty()) {
        Some("have budgets")
    } else if test.config.environment.contains_key(AUDIT_VARIABLE) {
        Some("set LD_AUDIT")
    } else {
        None
    }
}

impl TestObserver for Tracker {
    fn observe(&self, open: &OpenTest<'_>, finish: &Finish<'_>) -> Option<TestResult> {
        if obstacle(&open.test, &open.ready).is_some() || open.test.private_output.is_some() {
            return finish(None);
        }
        let footprint = Footprint::new(Arc::clone(&self.disk), Scope::of(open));
        let Some(footprint) = self.unless_trouble(footprint).map(Arc::new) else {
            return finish(None);
        };
        footprint.access(&open.test.file(), Access::Read);
        let ran = open.run(Request {
            variables: &[(AUDIT_VARIABLE, self.audit_library)],
            tracer: Some(footprint.clone()),
            ..Request::for_verdict()
        });
        let transcript = match ran {
            Ok(observed) => observed.transcript,
            Err(RunError::Syntax(_)) => return finish(None),
            Err(RunError::CannotTrace(error)) => {
                *lock(&self.trouble) = Some(error);
                return finish(None);
            }
        };

        let has_failed = transcript.ending != Ending::Exited(0);
        if has_failed {
            footprint.clear_up();
        }
        let mut result = finish(Some(transcript))?;
        if has_failed && matches!(result.verdict, Verdict::FlakyPass | Verdict::XPass) {
            let note =
                "it failed while it was recorded, and passed without that. It will run again.";
            result.notes.push(note.into());
        }
        let gist = |cause: &Cause| {
            (
                cause.summary.clone(),
                cause.place.as_ref().map(|it| it.line),
            )
        };
        let recorded = result.attempts.first().and_then(|it| it.cause.as_ref());
        let stands = match result.verdict {
            Verdict::XFail => recorded.map(gist) == result.cause().map(gist),
            verdict => verdict == Verdict::Pass,
        };
        self.unless_trouble(self.keep(open, footprint.used(), stands));
        Some(result)
    }
}

impl Tracker {
    fn unless_trouble<T>(&self, result: io::Result<T>) -> Option<T> {
        result
            .map_err(|error| *lock(&self.trouble) = Some(error))
            .ok()
    }

    /// What a failing test has entered still shows that a function has a test.
    fn keep(&self, open: &OpenTest<'_>, mut used: Used, stands: bool) -> io::Result<()> {
        let store = self.store(&open.test);
        let mut programs = Vec::new();
        for (path, program) in &used.programs {
            let version = &program.version;
            let program = ProgramUse::new(path, program);
            if program.has_marks() {
                self.saved_builds.get((store.clone(), program.build()), || {
                    let build = &version.program.build;
                    self.unless_trouble(store.save_build(program.build(), self.disk.litrun, build));
                });
            }
            programs.push(program);
        }
        self.coverage.add_entered(&store, &programs);
        if !stands {
            return store.void(&open.test);
        }

        let looked_at = used.facts.keys().filter(|(_, fact)| *fact == Fact::Kind);
        let tools = looked_at.filter(|(path, _)| shell::is_built_in(path) == Some(true));
        for path in Vec::from_iter(tools.map(|(path, _)| path.clone())) {
            let state = self.disk.state(&path, Fact::BuiltIn);
            used.facts.insert((path, Fact::BuiltIn), state);
        }
        let uses_any_name = used.ran_own_program
            || used
                .programs
                .iter()
                .zip(&programs)
                .any(|((path, used), kept)| {
                    let marks = kept.whole_because.is_none().then_some(&used.marks[..]);
                    linkage::may_look_up(path, &used.version.program, marks)
                });
        let versions = Vec::from_iter(used.programs.values().map(|it| Arc::clone(&it.version)));
        let linkage = self.linkage(&store, &programs, &versions, uses_any_name);
        let facts = used.facts.into_iter();
        let record = Record {
            litrun: self.disk.litrun,
            recipe: recipe::of(open.executor, &open.test, &open.ready),
            unknown: used.unknown,
            facts: facts
                .map(|((path, fact), state)| (path.into(), fact, state))
                .collect(),
            programs,
            // With no digest, it runs once any of its files has changed.
            linkage: linkage.unwrap_or_default(),
            uses_any_name,
        };
        store.save_record(&open.test, &record)
    }
}
