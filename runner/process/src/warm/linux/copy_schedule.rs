//! When a server copies its code onto huge pages. A copy pays only if many more commands follow.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A server that has had this many commands is likely to have as many again.
pub(super) const FIRST_COPY_AT: u64 = 32;

/// Later tests may use other parts of the tool. Those are copied each time that a server's number of
/// commands has grown by this factor.
const NEXT_COPY_FACTOR: u64 = 8;

/// A server also copies at this command, if it can expect [`MANY_COMMANDS`].
const EARLY_COPY_AT: u64 = 8;
const MANY_COMMANDS: u64 = 100;

/// What is known of the whole run.
#[derive(Default)]
pub(super) struct CopySchedule {
    pub tests: AtomicU64,
    /// How many commands all servers have had.
    pub commands: AtomicU64,
}

impl CopySchedule {
    /// Whether a copy is due at a server's `own` command. All had had `before` when it started.
    pub fn is_due(&self, own: u64, before: u64) -> bool {
        let since = (self.commands.load(Relaxed) - before).max(1);
        // Most tests have at least one command.
        let expected = self.tests.load(Relaxed) * own / since;
        let mut due =
            std::iter::successors(Some(FIRST_COPY_AT), |it| it.checked_mul(NEXT_COPY_FACTOR));
        (own == EARLY_COPY_AT && expected >= MANY_COMMANDS)
            || due.find(|it| *it >= own) == Some(own)
    }
}

#[test]
fn only_the_main_tool_of_a_long_run_copies_early() {
    let copies = |tests: u64, commands_per_own: u64| {
        let is_due = |own: &u64| {
            let (tests, commands) = (tests.into(), (500 + own * commands_per_own).into());
            CopySchedule { tests, commands }.is_due(*own, 500)
        };
        Vec::from_iter((1..300).filter(is_due))
    };
    assert_eq!(copies(265, 1), [8, 32, 256]);
    assert_eq!(copies(265, 10), [32, 256]);
    assert_eq!(copies(20, 1), [32, 256]);
}
