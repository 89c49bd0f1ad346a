//! Runs independent lines of one script at once, on cores that no test is using.
//!
//! Such lines change nothing, so running one ahead of its turn cannot be noticed. Their records
//! are kept in order up to the first failure, and the rest are dropped.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};
use std::thread::Scope;

use super::halt::Deadline;
use super::interpreter::Shell;
use super::lines::LineRun;
use super::plan::Plan;
use litrun_process::{Control, Family, Moment, lock};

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
    notes: Vec<String>,
    /// The script's time limit, which a line that was run again has moved.
    deadline: Option<Moment>,
}

/// Consecutive independent lines, which threads take in order.
struct Stretch<'a> {
    shell: &'a Shell<'a>,
    plan: &'a Plan<'a>,
    cores: &'a IdleCores,
    /// The index in the script of the first line.
    first: usize,
    /// One for each line that has not ended. Those that follow a failure are cancelled.
    controls: Mutex<Vec<Option<Control>>>,
    count: usize,
    taken: AtomicUsize,
    done: Mutex<Vec<Done>>,
}

/// Runs lines from `first` on side by side, if a core is idle and at least two are independent.
pub(crate) fn try_run(
    shell: &mut Shell<'_>,
    plan: &Plan<'_>,
    first: usize,
) -> Option<Vec<LineRun>> {
    let cores = shell.setting.idle_cores?;
    // What an earlier line left running may be changing files, and then timing matters.
    let is_observed =
        !shell.setting.wrapper.is_empty() || shell.probe.is_some() || !shell.strays.is_empty();
    if cores.0.load(SeqCst) == 0 || plan.script.len() - first < 2 || is_observed {
        return None;
    }
    let independent = (first..plan.script.len()).take_while(|&index| {
        plan.may_run_ahead(shell, index) && !plan.depends_on_any(index, &shell.failed_lines)
    });
    let controls: Vec<_> = independent
        .map(|_| Some(shell.deadline.control.child()))
        .collect();
    if controls.len() < 2 {
        return None;
    }
    let stretch = Stretch {
        shell,
        plan,
        cores,
        first,
        count: controls.len(),
        controls: Mutex::new(controls),
        taken: AtomicUsize::new(0),
        done: Mutex::default(),
    };
    std::thread::scope(|scope| stretch.work(scope));

    let mut done = (stretch.done.into_inner()).unwrap_or_else(PoisonError::into_inner);
    done.sort_by_key(|line| line.run.record.index);
    let mut runs = Vec::new();
    for line in done {
        shell.strays.absorb(line.strays);
        shell.notes.extend(line.notes);
        shell.deadline.at = shell.deadline.at.max(line.deadline);
        let goes_on = shell.goes_on_after(&line.run.result);
        runs.push(line.run);
        if !goes_on {
            break;
        }
    }
    Some(runs)
}

impl Stretch<'_> {
    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        loop {
            let position = self.taken.fetch_add(1, SeqCst);
            let Some(control) = lock(&self.controls).get(position).cloned().flatten() else {
                return;
            };
            // Each new thread asks in its turn, so all the idle cores are soon at work.
            if position + 1 < self.count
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
            let goes_on = self.run(position, &control);
            let mut controls = lock(&self.controls);
            // A handle that has been waited on holds a pipe.
            controls[position] = None;
            if !goes_on {
                return controls[position..]
                    .iter()
                    .flatten()
                    .for_each(Control::cancel);
            }
        }
    }

    /// Says whether later lines are still wanted.
    fn run(&self, position: usize, control: &Control) -> bool {
        let mut shell = Shell::new(self.shell.setting);
        shell.state = self.shell.state.clone();
        shell.deadline = Deadline {
            control,
            ..self.shell.deadline
        };
        let run = shell.run_line(self.plan, self.first + position);
        let goes_on = shell.goes_on_after(&run.result);
        let Shell {
            strays,
            notes,
            deadline,
            ..
        } = shell;
        lock(&self.done).push(Done {
            run,
            strays,
            notes,
            deadline: deadline.at,
        });
        goes_on
    }
}
