//! The handle through which work is cancelled, waits, and tells the time.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst, fence};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::descriptors::{self, Interest};
use super::job_control::{ForegroundHook, JobControl, Moment};

/// How often a sleeper looks for a cancellation when no descriptor is left to wake it.
const RECHECK_INTERVAL: Duration = Duration::from_millis(20);

/// Says whether some work is still wanted. Clones are the same handle.
///
/// Handles form a tree. The root is the whole program, which a signal cancels. Below it are runs,
/// and below those the lines that run ahead of their turn. A cancellation is never taken back.
#[derive(Debug, Clone)]
pub struct Control(Arc<Scope>);

#[derive(Debug, Default)]
struct Scope {
    parent: Option<Control>,
    job: Arc<JobControl>,
    is_cancelled: AtomicBool,
    /// A pipe that becomes readable on cancellation. It is made when somebody first waits.
    bell: OnceLock<(PipeReader, PipeWriter)>,
}

impl Control {
    /// A root that no signal reaches.
    pub fn detached() -> Self {
        Self(Arc::default())
    }

    /// A handle that is cancelled with this one, or alone.
    pub fn child(&self) -> Self {
        Self(Arc::new(Scope {
            parent: Some(self.clone()),
            job: Arc::clone(self.job()),
            is_cancelled: AtomicBool::new(false),
            bell: OnceLock::new(),
        }))
    }

    /// Ends the scripts and waits under this handle, and later ones as soon as they start.
    pub fn cancel(&self) {
        let was_cancelled = self.0.is_cancelled.swap(true, SeqCst);
        // With the fence in `wait`: either we see the waiter's bell, or the waiter sees our flag.
        fence(SeqCst);
        if let Some((_, writer)) = self.0.bell.get().filter(|_| !was_cancelled) {
            // The pipe is empty and we hold its other end, so this cannot fail.
            let _ = (&*writer).write(&[0]);
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.interruption().is_some() || self.lineage().any(|scope| scope.is_cancelled.load(SeqCst))
    }

    /// The signal that told the program to end, if one has.
    pub fn interruption(&self) -> Option<i32> {
        self.job().interruption()
    }

    /// The time on a clock that stands still while the program is paused.
    pub fn now(&self) -> Moment {
        self.job().now()
    }

    pub fn since(&self, moment: Moment) -> Duration {
        self.now() - moment
    }

    /// Zero once the moment has passed.
    pub fn until(&self, moment: Moment) -> Duration {
        moment - self.now()
    }

    /// Waits until a descriptor is ready, the time is up or the handle is cancelled, and says which
    /// descriptors are ready. It may also return early, as after a signal.
    pub fn wait(
        &self,
        watched: &[(BorrowedFd<'_>, Interest)],
        timeout: Option<Duration>,
    ) -> io::Result<Vec<bool>> {
        let mut all = watched.to_vec();
        for scope in self.lineage() {
            all.push((scope.bell()?, Interest::Read));
        }
        fence(SeqCst);
        let timeout = self.is_cancelled().then_some(Duration::ZERO).or(timeout);
        let mut ready = descriptors::wait_for(&all, timeout)?;
        ready.truncate(watched.len());
        Ok(ready)
    }

    /// Sleeps for `duration`, not counting pauses. Returns false, and at once, on cancellation.
    pub fn sleep(&self, duration: Duration) -> bool {
        let end = self.now() + duration;
        while !self.is_cancelled() {
            let left = self.until(end);
            if left.is_zero() {
                return true;
            }
            if self.wait(&[], Some(left)).is_err() {
                std::thread::sleep(left.min(RECHECK_INTERVAL));
            }
        }
        false
    }

    /// For code that changes the terminal's modes. From another thread, `hook` is called with
    /// `false` just before the program stops or is forced to end, and with `true` when it goes on.
    pub fn on_foreground_change(&self, hook: impl Fn(bool) + Send + 'static) {
        self.job()
            .set_foreground_hook(ForegroundHook(Box::new(hook)));
    }

    pub(crate) fn job(&self) -> &Arc<JobControl> {
        &self.0.job
    }

    fn lineage(&self) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(&*self.0), |scope| Some(&*scope.parent.as_ref()?.0))
    }
}

impl Scope {
    fn bell(&self) -> io::Result<BorrowedFd<'_>> {
        let (reader, _) = match self.bell.get() {
            Some(bell) => bell,
            None => {
                let made = io::pipe()?;
                self.bell.get_or_init(|| made)
            }
        };
        Ok(reader.as_fd())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cancelling_reaches_descendants_and_nobody_else() {
        let root = Control::detached();
        let (run, other_run) = (root.child(), root.child());
        let line = run.child();
        run.cancel();
        assert!(line.is_cancelled() && run.child().is_cancelled());
        assert!(!root.is_cancelled() && !other_run.is_cancelled());
        assert!(other_run.sleep(Duration::from_millis(1)));
    }

    #[test]
    fn a_sleeper_wakes_whenever_its_parent_is_cancelled() {
        for delay in 0..50 {
            let root = Control::detached();
            let child = root.child();
            let sleeper = std::thread::spawn(move || child.sleep(Duration::MAX));
            std::thread::sleep(Duration::from_micros(delay * 10));
            root.cancel();
            assert!(!sleeper.join().unwrap());
        }
    }
}
