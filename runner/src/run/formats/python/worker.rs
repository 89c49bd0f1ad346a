//! Watches over the process that Python forks for one test.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use litrun_config::{Call, WorkerEvent};
use litrun_process::{Control, Interest};

use super::outcome;
use crate::run::result::{TestResult, Verdict};
use crate::suite::test::Test;

/// Most formats keep the time limit themselves, and then have a log. This lets them get there first.
const GRACE: Duration = Duration::from_secs(1);

/// Waits for the test's result, and then ends all that it started. `None` if it was cancelled.
pub(super) fn follow(
    mut call: Call,
    test: &Test,
    limit: Option<Duration>,
    control: &Control,
) -> io::Result<Option<TestResult>> {
    let deadline_from_now = || limit.map(|limit| control.now() + limit.saturating_add(GRACE));
    let mut deadline = deadline_from_now();
    // It is dropped before `call`, whose closing lets the worker go.
    let mut _group = None;
    while !control.is_cancelled() {
        match call.next_event()? {
            Some(WorkerEvent::Started(leader)) => {
                _group = Some(control.adopt(leader));
                call.go_ahead()?;
                deadline = deadline_from_now();
            }
            Some(WorkerEvent::Script) => deadline = deadline_from_now(),
            Some(WorkerEvent::Finished(finished)) => {
                return Ok(Some(outcome::of_test(test, *finished)));
            }
            Some(WorkerEvent::Died(how)) => {
                let message = format!("the Python process for this test {how}, with no result");
                return Ok(Some(TestResult::unresolved(None, message)));
            }
            None => {
                let left = deadline.map(|deadline| control.until(deadline));
                if let (Some(limit), Some(Duration::ZERO)) = (limit, left) {
                    let report = format!("Reached timeout of {} seconds\n", limit.as_secs_f64());
                    return Ok(Some(TestResult::of_text(Verdict::Timeout, report)));
                }
                control.wait(&[(call.as_fd(), Interest::Read)], left)?;
            }
        }
    }
    Ok(None)
}
