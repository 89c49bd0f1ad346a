//! Runs independent lines of one script at once, on cores that no test is using.
//!
//! Such lines change nothing, so running one ahead of its turn cannot be noticed. Their records
//! are kept in order up to the first failure, and the rest are dropped.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};
use std::thread::Scope;

use super::LineRecord;
use super::halt::Halt;
use super::independence::is_independent;
use super::interpreter::Shell;
use super::syntax::List;
use crate::process::Family;

/// The cores that no test is using, shared by the whole run.
#[derive(Debug, Default)]
pub(crate) struct IdleCores(AtomicUsize);

impl IdleCores {
    /// Called by a worker that has no test left to start.
    pub fn add_one(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    fn lend(&self) -> Option<Loan<'_>> {
        let taken = self
            .0
            .fetch_update(SeqCst, SeqCst, |idle| idle.checked_sub(1));
        taken.is_ok().then(|| Loan(self))
    }
}

/// A core that is given back when this is dropped.
struct Loan<'a>(&'a IdleCores);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.0.add_one();
    }
}

struct Done {
    record: LineRecord,
    result: Result<i32, Halt>,
    strays: Family,
    notes: Vec<String>,
}

/// Consecutive independent lines, which threads take in order.
struct Batch<'a> {
    shell: &'a Shell<'a>,
    cores: &'a IdleCores,
    /// The script up to the end of the batch.
    lines: &'a [List],
    next: AtomicUsize,
    first_failure: AtomicUsize,
    done: Mutex<Vec<Done>>,
}

/// Runs the lines that follow `records` side by side, if a core is idle and at least two are
/// independent. Returns the result of the last line recorded.
pub(super) fn try_run(
    shell: &mut Shell<'_>,
    script: &[List],
    records: &mut Vec<LineRecord>,
) -> Option<Result<i32, Halt>> {
    let cores = shell.setting.idle_cores?;
    let first = records.len();
    if cores.0.load(SeqCst) == 0 || script.len() - first < 2 || !shell.setting.wrapper.is_empty() {
        return None;
    }
    let independent = script[first..]
        .iter()
        .take_while(|it| is_independent(shell, it));
    let count = Some(independent.count()).filter(|&count| count >= 2)?;
    let batch = Batch {
        shell,
        cores,
        lines: &script[..first + count],
        next: AtomicUsize::new(first),
        first_failure: AtomicUsize::new(usize::MAX),
        done: Mutex::default(),
    };
    std::thread::scope(|scope| batch.work(scope));

    let mut done = (batch.done.into_inner()).unwrap_or_else(PoisonError::into_inner);
    done.sort_by_key(|line| line.record.index);
    for line in done {
        records.push(line.record);
        shell.strays.absorb(line.strays);
        shell.notes.extend(line.notes);
        if line.result != Ok(0) {
            return Some(line.result);
        }
    }
    Some(Ok(0))
}

impl Batch<'_> {
    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        loop {
            let index = self.next.fetch_add(1, SeqCst);
            if index >= self.lines.len() || index > self.first_failure.load(SeqCst) {
                return;
            }
            // Each new thread asks in its turn, so all the idle cores are soon at work.
            if index + 1 < self.lines.len()
                && let Some(loan) = self.cores.lend()
            {
                // Without the thread, the lines are merely run by fewer.
                let _ = std::thread::Builder::new()
                    .stack_size(8 << 20)
                    .spawn_scoped(scope, move || {
                        self.work(scope);
                        drop(loan);
                    });
            }
            self.run(index);
        }
    }

    fn run(&self, index: usize) {
        let mut shell = Shell::new(self.shell.setting);
        shell.state = self.shell.state.clone();
        shell.may_run_warm = self.shell.may_run_warm;
        shell.watch.ahead = Some((index, &self.first_failure));
        let (record, result) = shell.run_line(index, &self.lines[index]);
        if result != Ok(0) {
            self.first_failure.fetch_min(index, SeqCst);
        }
        let Shell { strays, notes, .. } = shell;
        let mut done = self.done.lock().unwrap_or_else(PoisonError::into_inner);
        done.push(Done {
            record,
            result,
            strays,
            notes,
        });
    }
}
