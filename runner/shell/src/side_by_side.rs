//! Runs consecutive lines of one script at once, on cores that no test is using.
//!
//! Every command of such a line is watched, and `turns` keeps its side effects in order. So running a
//! line ahead of its turn cannot be noticed. The lines that are dropped have had no effect, and their
//! results are never looked at.

use std::io::PipeReader;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::Scope;

use litrun_process::{Control, Family, Watcher, lock};

use super::halt::Deadline;
use super::interpreter::Shell;
use super::lines::LineRun;
use super::plan::Plan;
use super::turns::Turns;

/// The cores that no test is using, shared by the whole run.
#[derive(Debug, Default)]
pub struct IdleCores(AtomicUsize);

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
    run: LineRun,
    strays: Family,
    held_outputs: Vec<PipeReader>,
    notes: Vec<String>,
}

/// Consecutive lines, which threads take in order.
struct Stretch<'a> {
    shell: &'a Shell<'a>,
    plan: &'a Plan<'a>,
    cores: &'a IdleCores,
    /// The index in the script of the first line.
    first: usize,
    turns: Arc<Turns>,
    done: Mutex<Vec<Done>>,
}

/// Ends a line's turn, even at a panic, for which later lines would wait for ever.
struct EndsTurn<'a>(&'a Turns, usize);

impl Drop for EndsTurn<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.drop_from(self.1);
        }
        self.0.end(self.1);
    }
}

/// Runs lines from `first` on side by side, if a core is idle and that seems worth it. Returns at
/// least the first line's run.
pub(crate) fn try_run(
    shell: &mut Shell<'_>,
    plan: &Plan<'_>,
    first: usize,
) -> Option<Vec<LineRun>> {
    let cores = shell.setting.idle_cores?;
    if cores.0.load(SeqCst) == 0 || plan.script.len() - first < 2 || shell.is_observed() {
        return None;
    }
    // A line that changes the shell's state is never among them, since each has its own copy of that.
    let count = (first..plan.script.len())
        .take_while(|&index| {
            !plan.line(index).plainly_has_effect()
                && !plan.depends_on_any(index, &shell.failed_lines)
                && !(shell.shared_runs(plan))
                    .is_some_and(|it| it.reuses_one_of(index, first..index))
        })
        .count();
    let busy = plan.script[first..][..count]
        .iter()
        .filter(|it| !it.is_empty());
    // What an earlier line left running may be changing files, and then timing matters.
    if busy.count() < 2 || !shell.strays.is_empty() || !Watcher::is_available() {
        return None;
    }
    let stretch = Stretch {
        shell,
        plan,
        cores,
        first,
        turns: Turns::new(count, shell.began),
        done: Mutex::default(),
    };
    std::thread::scope(|scope| stretch.work(scope));

    let wanted = stretch.turns.wanted();
    let mut done = (stretch.done.into_inner()).unwrap_or_else(PoisonError::into_inner);
    done.sort_by_key(|line| line.run.record.index);
    let keep = |line: Done| {
        shell.strays.absorb(line.strays);
        shell.held_outputs.extend(line.held_outputs);
        shell.notes.extend(line.notes);
        line.run
    };
    Some(done.into_iter().take(wanted).map(keep).collect())
}

impl Stretch<'_> {
    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        while let Some((position, control)) = self.turns.start_next(self.shell.deadline.control) {
            let _ends_turn = EndsTurn(&self.turns, position);
            // Each new thread asks in its turn, so all the idle cores are soon at work.
            if position + 1 < self.turns.wanted()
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
            self.run(position, &control);
        }
    }

    fn run(&self, position: usize, control: &Control) {
        let mut shell = Shell::new(self.shell.setting);
        shell.state = self.shell.state.clone();
        shell.used_servers = Arc::clone(&self.shell.used_servers);
        shell.turn = Some(self.turns.turn_of(position));
        shell.deadline = Deadline {
            control,
            ..self.shell.deadline
        };
        let index = self.first + position;
        let run = shell.run_line(self.plan, index);
        if run.result != Ok(0) {
            let is_stopped = |later: &usize| {
                !shell.goes_on_after(&run.result)
                    || self.plan.depends_on_any(self.first + later, &[index])
            };
            let stopped = (position + 1..self.turns.wanted()).find(is_stopped);
            stopped.inspect(|&later| self.turns.drop_from(later));
        }
        let Shell {
            strays,
            held_outputs,
            notes,
            ..
        } = shell;
        lock(&self.done).push(Done {
            run,
            strays,
            held_outputs,
            notes,
        });
    }
}
