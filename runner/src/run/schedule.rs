//! Runs tests on a pool of workers, in order, within the limits of their parallelism groups.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use litrun_process::Control;
use litrun_shell::IdleCores;

use crate::suite::test::Test;

#[derive(Clone, Copy)]
pub(crate) struct Workers<'a> {
    pub count: usize,
    /// How many tests of each group may run at once.
    pub groups: &'a BTreeMap<String, usize>,
    pub time_limit: Option<Duration>,
    /// Gains a core whenever a worker runs out of tests.
    pub idle_cores: Option<&'a IdleCores>,
}

/// Why tests were left unrun.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cutoff {
    /// The receiver of the results asked.
    Requested,
    OutOfTime,
    /// Something else stopped the run, such as a signal.
    Stopped,
}

impl Workers<'_> {
    /// Calls `work` with each test's index and the worker's number, starting the tests in order.
    /// A cutoff cancels `control`, which is what stops the tests in progress.
    pub fn run(
        &self,
        tests: &[&Test],
        control: &Control,
        work: impl Fn(usize, usize) -> ControlFlow<Cutoff> + Sync,
    ) -> anyhow::Result<Option<Cutoff>> {
        litrun_process::expect_tests(tests.len());
        let queue = Queue::new(tests, self.groups);
        let cut_off = |reason| {
            queue.cut_off(reason);
            control.cancel();
        };
        let serve = |worker: usize| {
            while let Some((lane, index)) = queue.take() {
                if control.is_cancelled() {
                    cut_off(Cutoff::Stopped);
                } else if let ControlFlow::Break(reason) = work(index, worker) {
                    cut_off(reason);
                }
                queue.release(lane);
            }
            self.idle_cores.inspect(|cores| cores.add_one());
        };
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(self.count.min(tests.len()).max(1))
            .stack_size(8 << 20)
            .build()?;
        pool.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, context| serve(context.index()));
            if (self.time_limit).is_some_and(|limit| !queue.ends_within(limit, control)) {
                cut_off(Cutoff::OutOfTime);
            }
        });
        Ok(lock(&queue.state).cutoff)
    }

    /// What `work` gives for each test's index. It gives `None` once the run has been stopped.
    pub fn map<T: Send>(
        &self,
        tests: &[&Test],
        control: &Control,
        work: impl Fn(usize) -> Option<T> + Sync,
    ) -> anyhow::Result<Vec<Option<T>>> {
        let values = Mutex::new(Vec::from_iter(tests.iter().map(|_| None)));
        self.run(tests, control, |index, _| {
            let value = work(index);
            lock(&values)[index] = value;
            ControlFlow::Continue(())
        })?;
        Ok(values.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

struct Queue {
    state: Mutex<QueueState>,
    changed: Condvar,
}

struct QueueState {
    lanes: Vec<Lane>,
    unfinished: usize,
    cutoff: Option<Cutoff>,
}

/// The waiting tests of one group. Separate lanes let a full group be passed over at no cost.
struct Lane {
    waiting: VecDeque<usize>,
    free_places: usize,
}

impl Queue {
    fn new(tests: &[&Test], groups: &BTreeMap<String, usize>) -> Self {
        let mut lanes = BTreeMap::new();
        for (index, test) in tests.iter().enumerate() {
            let group = test
                .config
                .parallelism_group
                .as_ref()
                .and_then(|name| groups.get_key_value(name));
            let lane = lanes.entry(group).or_insert_with(|| Lane {
                waiting: VecDeque::new(),
                free_places: group.map_or(usize::MAX, |(_, size)| (*size).max(1)),
            });
            lane.waiting.push_back(index);
        }
        let state = QueueState {
            lanes: lanes.into_values().collect(),
            unfinished: tests.len(),
            cutoff: None,
        };
        Self {
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    /// The lane and index of the earliest test that may start. Blocks while only full groups remain.
    fn take(&self) -> Option<(usize, usize)> {
        let mut state = lock(&self.state);
        while state.cutoff.is_none() && state.lanes.iter().any(|lane| !lane.waiting.is_empty()) {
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

    fn cut_off(&self, reason: Cutoff) {
        lock(&self.state).cutoff.get_or_insert(reason);
        self.changed.notify_all();
    }

    /// Time spent paused does not count.
    fn ends_within(&self, limit: Duration, control: &Control) -> bool {
        let started = control.now();
        let mut state = lock(&self.state);
        while state.unfinished > 0 && state.cutoff.is_none() {
            let Some(left) = limit.checked_sub(control.since(started)) else {
                return false;
            };
            let waited = self.changed.wait_timeout(state, left);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        true
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
