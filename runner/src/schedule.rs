//! Runs tests on a pool of workers, in order, within the limits of their parallelism groups.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use crate::process;
use crate::shell::IdleCores;
use crate::test::{Test, TestResult, Timing, Verdict};

pub(crate) struct Plan<'a> {
    /// In the order that they should start.
    pub tests: &'a [Test],
    pub workers: usize,
    /// How many tests of each group may run at once.
    pub groups: &'a BTreeMap<String, usize>,
    pub time_limit: Option<Duration>,
    /// Gains a core whenever a worker runs out of tests.
    pub idle_cores: &'a IdleCores,
}

/// Why tests were left unrun.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Halt {
    /// The receiver of the results asked.
    Requested,
    OutOfTime,
    /// Something else stopped the run, such as a signal.
    Stopped,
}

/// Calls `execute` for each test, and `finished` with each test's index and result, one at a time.
/// `execute` gives `None` when the run was stopped under it.
pub(crate) fn run(
    plan: &Plan<'_>,
    execute: impl Fn(&Test) -> Option<TestResult> + Sync,
    finished: impl FnMut(usize, TestResult) -> ControlFlow<()> + Send,
) -> anyhow::Result<Option<Halt>> {
    let queue = Queue::new(plan);
    // Workers report for themselves: waking another thread would cost more than a trivial test.
    let finished = Mutex::new(finished);
    let work = |worker: usize| {
        while let Some((lane, index)) = queue.take() {
            let halt = match timed(&plan.tests[index], worker, &execute) {
                Some(result) => lock(&finished)(index, result)
                    .is_break()
                    .then_some(Halt::Requested),
                None => Some(Halt::Stopped),
            };
            halt.inspect(|halt| queue.halt(*halt));
            queue.release(lane);
        }
        plan.idle_cores.add_one();
    };
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(plan.workers)
        .stack_size(8 << 20)
        .build()?;
    pool.in_place_scope(|scope| {
        scope.spawn_broadcast(|_, context| work(context.index()));
        if plan
            .time_limit
            .is_some_and(|limit| !queue.ends_within(limit))
        {
            queue.halt(Halt::OutOfTime);
        }
    });
    Ok(lock(&queue.state).halt)
}

fn timed(
    test: &Test,
    worker: usize,
    execute: impl Fn(&Test) -> Option<TestResult>,
) -> Option<TestResult> {
    if process::interrupted().is_some() {
        return None;
    }
    let (started, clock) = (SystemTime::now(), Instant::now());
    let mut result =
        panic::catch_unwind(AssertUnwindSafe(|| execute(test))).unwrap_or_else(|panic| {
            let cause = panic.downcast_ref::<String>().map(String::as_str);
            let cause = cause
                .or(panic.downcast_ref::<&str>().copied())
                .unwrap_or("unknown cause");
            Some(TestResult::new(
                Verdict::Unresolved,
                format!("internal error in litrun: {cause}"),
            ))
        })?;
    let mut timing = Timing {
        started,
        elapsed: clock.elapsed(),
        worker,
    };
    result.timing = Some(timing);
    // A program's cases ran one after another, and know only how long they took.
    for case in result
        .cases
        .iter_mut()
        .filter_map(|case| case.result.timing.as_mut())
    {
        timing.elapsed = case.elapsed;
        *case = timing;
        timing.started += timing.elapsed;
    }
    Some(result)
}

struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    lanes: Vec<Lane>,
    unfinished: usize,
    halt: Option<Halt>,
}

/// The waiting tests of one group. Separate lanes let a full group be passed over at no cost.
struct Lane {
    waiting: VecDeque<usize>,
    free_places: usize,
}

impl Queue {
    fn new(plan: &Plan<'_>) -> Self {
        let mut lanes = BTreeMap::new();
        for (index, test) in plan.tests.iter().enumerate() {
            let group = test
                .config
                .parallelism_group
                .as_ref()
                .and_then(|name| plan.groups.get_key_value(name));
            let lane = lanes.entry(group).or_insert_with(|| Lane {
                waiting: VecDeque::new(),
                free_places: group.map_or(usize::MAX, |(_, size)| (*size).max(1)),
            });
            lane.waiting.push_back(index);
        }
        let state = State {
            lanes: lanes.into_values().collect(),
            unfinished: plan.tests.len(),
            halt: None,
        };
        Self {
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    /// The lane and index of the earliest test that may start. Blocks while only full groups remain.
    fn take(&self) -> Option<(usize, usize)> {
        let mut state = lock(&self.state);
        while state.halt.is_none() && state.lanes.iter().any(|lane| !lane.waiting.is_empty()) {
            let open = state.lanes.iter_mut().enumerate();
            let open = open.filter(|(_, lane)| lane.free_places > 0 && !lane.waiting.is_empty());
            if let Some((number, lane)) = open.min_by_key(|(_, lane)| lane.waiting[0]) {
                lane.free_places -= 1;
                return Some((number, lane.waiting.pop_front()?));
            }
            state = self
                .changed
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
        }
        None
    }

    fn release(&self, lane: usize) {
        let mut state = lock(&self.state);
        state.lanes[lane].free_places += 1;
        state.unfinished -= 1;
        if state.lanes[lane].free_places == 1 || state.unfinished == 0 {
            self.changed.notify_all();
        }
    }

    fn halt(&self, reason: Halt) {
        lock(&self.state).halt.get_or_insert(reason);
        self.changed.notify_all();
        process::stop_all();
    }

    fn ends_within(&self, limit: Duration) -> bool {
        let running = |state: &mut State| state.unfinished > 0 && state.halt.is_none();
        let waited = self
            .changed
            .wait_timeout_while(lock(&self.state), limit, running);
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
