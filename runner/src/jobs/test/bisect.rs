//! `--for-bisect`: the exit statuses that `git bisect run` reads.

use crate::Exit;
use crate::report::Run;
use crate::run::result::{Outcome, Verdict};

/// A test that failed shows a bad commit. Short of that, one that could not run makes the commit
/// one to skip, since a broken build is not the change that is being looked for.
pub(crate) fn status(run: &Run, exit: Exit) -> Exit {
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
