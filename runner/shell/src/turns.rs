//! The order among lines that run side by side.
//!
//! A line that is ahead of its turn may only read. Before any side effect it waits until all earlier
//! lines have ended, and all later lines are then dropped, since they may have missed that effect.

use std::fs::Metadata;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::SystemTime;

use litrun_config::Stamp;
use litrun_process::{Control, Turn, lock};

/// Consecutive lines of one script, by their position among themselves.
pub(crate) struct Turns {
    state: Mutex<Progress>,
    changed: Condvar,
    script_began: SystemTime,
}

struct Progress {
    /// For each line that has started, its handle, or `None` once it has ended.
    running: Vec<Option<Control>>,
    /// Only this many lines are wanted.
    wanted: usize,
}

/// One line's place.
struct Place {
    turns: Arc<Turns>,
    position: usize,
}

impl Turns {
    pub fn new(wanted: usize, script_began: SystemTime) -> Arc<Self> {
        let running = Vec::new();
        Arc::new(Self {
            state: Mutex::new(Progress { running, wanted }),
            changed: Condvar::new(),
            script_began,
        })
    }

    pub fn wanted(&self) -> usize {
        lock(&self.state).wanted
    }

    /// The position of the next line to start, with a handle below `script` that cancels it.
    pub fn start_next(&self, script: &Control) -> Option<(usize, Control)> {
        let mut state = lock(&self.state);
        let position = state.running.len();
        (position < state.wanted).then(|| {
            let control = script.child();
            state.running.push(Some(control.clone()));
            (position, control)
        })
    }

    pub fn turn_of(self: &Arc<Self>, position: usize) -> Arc<dyn Turn> {
        let turns = Arc::clone(self);
        Arc::new(Place { turns, position })
    }

    /// Cancels the lines from `position` on.
    pub fn drop_from(&self, position: usize) {
        let mut state = lock(&self.state);
        state.wanted = state.wanted.min(position);
        let unwanted = state.running.iter().skip(position);
        unwanted.flatten().for_each(Control::cancel);
        self.changed.notify_all();
    }

    pub fn end(&self, position: usize) {
        lock(&self.state).running[position] = None;
        self.changed.notify_all();
    }
}

impl Turn for Place {
    /// Reading a named pipe empties it. The first read of a file that has changed sets its access
    /// time, which a test may look at if the file is its own.
    fn may_read(&self, file: &Metadata) -> bool {
        let changed = Stamp::of_metadata(file).changed;
        let is_tests_own = changed + Stamp::CLOCK_TICK >= self.turns.script_began;
        let has_been_read = file.accessed().is_ok_and(|accessed| accessed > changed);
        file.is_dir() || (file.is_file() && (has_been_read || !is_tests_own))
    }

    fn wait(&self) -> bool {
        let Self { turns, position } = self;
        turns.drop_from(position + 1);
        let is_early = |state: &mut Progress| {
            *position < state.wanted && state.running[..*position].iter().any(Option::is_some)
        };
        let state = turns.changed.wait_while(lock(&turns.state), is_early);
        *position < state.unwrap_or_else(PoisonError::into_inner).wanted
    }
}
