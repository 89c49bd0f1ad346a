//! The exit status of a run: lit's, or under `--for-bisect` one that `git bisect run` reads.

use crate::jobs::Exit;
use crate::run::Session;
use crate::run::result::{Outcome, Run, Verdict};
use crate::support::console;

pub(crate) fn exit_status(session: &Session<'_>, run: &Run) -> Exit {
    let exit = conclude(session, run);
    match session.settings.expectations.for_bisect {
        true => for_bisect(run, exit),
        false => exit,
    }
}

/// lit's exit status, with its closing words.
fn conclude(session: &Session<'_>, run: &Run) -> Exit {
    let (errors, warnings) = (session.diagnostics.errors(), session.diagnostics.warnings());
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
    if session.settings.expectations.ignore_failures {
        console::eprint_line(
            "\nExiting with status 0 instead of 1 because '--ignore-fail' was specified.",
        );
        return Exit::Success;
    }
    Exit::Failure
}

/// A test that failed shows a bad commit. Short of that, one that could not run makes the commit
/// one to skip, since a broken build is not the change that is being looked for.
fn for_bisect(run: &Run, exit: Exit) -> Exit {
    let selected = || {
        run.outcomes
            .iter()
            .filter(|it| it.result.verdict != Verdict::Excluded)
    };
    let could_not_run = |outcome: &Outcome| outcome.result.could_not_run();
    let has_failed = |outcome: &Outcome| outcome.result.fails_the_run() && !could_not_run(outcome);
    let has_run = |outcome: &Outcome| !outcome.result.verdict.is_skip();
    match exit {
        Exit::Failure if run.has_regressed || selected().any(has_failed) => Exit::Failure,
        Exit::Success if selected().any(has_run) && !selected().any(could_not_run) => Exit::Success,
        _ => Exit::Untestable,
    }
}
