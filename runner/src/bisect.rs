//! `--for-bisect`: the exit statuses that `git bisect run` reads.

use crate::Exit;
use crate::report::Run;
use crate::result::{Outcome, Verdict};

/// What a shell, or the system's loader, exits with when it cannot start a program.
const CANNOT_START: [i32; 2] = [126, 127];

/// A test that failed shows a bad commit. Short of that, one that could not run makes the commit
/// one to skip, since a broken build is not the change that is being looked for.
pub(crate) fn status(run: &Run, exit: Exit) -> Exit {
    let selected = || {
        run.outcomes
            .iter()
            .filter(|it| it.result.verdict != Verdict::Excluded)
    };
    let has_failed = |outcome: &Outcome| outcome.result.fails_the_run() && !could_not_run(outcome);
    let has_run = |outcome: &Outcome| !outcome.result.verdict.is_skip();
    match exit {
        Exit::Failure if run.has_regressed || selected().any(has_failed) => Exit::Failure,
        Exit::Success if selected().any(has_run) && !selected().any(could_not_run) => Exit::Success,
        _ => Exit::Untestable,
    }
}

fn could_not_run(Outcome { result, .. }: &Outcome) -> bool {
    let steps = result
        .script()
        .into_iter()
        .flat_map(|script| script.failed_steps());
    let mut commands = steps.flat_map(|step| &step.commands);
    result.verdict == Verdict::Unresolved
        || commands.any(|command| CANNOT_START.iter().any(|code| command.ended_with(*code)))
}
