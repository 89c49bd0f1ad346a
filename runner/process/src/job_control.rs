//! Makes litrun and its children one job, as the terminal sees it.
//!
//! Each child leads its own process group, so that a timeout can end one test. The terminal's
//! signals therefore reach only litrun, which keeps a list of the groups to pass a pause on to.

use std::collections::BTreeMap;
use std::ops::{Add, Sub};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::tether::Tether;
use super::{lock, orphans, signals};

/// A time on the clock of [`super::Control::now`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(Duration);

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration))
    }
}

impl Sub for Moment {
    type Output = Duration;

    fn sub(self, other: Self) -> Duration {
        self.0.saturating_sub(other.0)
    }
}

/// What all the handles of one program share.
#[derive(Debug, Default)]
pub(crate) struct JobControl {
    interruption: AtomicI32,
    clock: Mutex<Clock>,
    roster: Mutex<Roster>,
    unpaused: Condvar,
    foreground_hook: Mutex<Option<ForegroundHook>>,
}

pub(crate) struct ForegroundHook(pub Box<dyn Fn(bool) + Send>);

impl std::fmt::Debug for ForegroundHook {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("ForegroundHook")
    }
}

#[derive(Debug)]
struct Clock {
    /// The time that had run before `running_since`.
    banked: Duration,
    /// `None` during a pause.
    running_since: Option<Instant>,
}

#[derive(Debug, Default)]
struct Roster {
    /// By ticket, since the system may reuse a group's number.
    groups: BTreeMap<u64, Enrolment>,
    next_ticket: u64,
    /// How many children are being started, and are not listed yet.
    starting: usize,
    is_pausing: bool,
}

#[derive(Debug)]
struct Enrolment {
    id: i32,
    has_leader: bool,
    _tether: Option<Tether>,
}

/// A child's process group. While this lives, the group pauses and dies with litrun.
#[derive(Debug)]
pub(crate) struct ProcessGroup {
    id: i32,
    ticket: u64,
    job: Arc<JobControl>,
}

/// Holds off a pause while a child is started, since the pause would miss it.
pub(crate) struct Admission<'a>(&'a Arc<JobControl>);

impl JobControl {
    /// Keeps the first signal. A signal handler may call this.
    pub fn interrupt(&self, signal: i32) {
        let _ = (self.interruption).compare_exchange(0, signal, SeqCst, SeqCst);
    }

    pub fn interruption(&self) -> Option<i32> {
        Some(self.interruption.load(SeqCst)).filter(|&signal| signal != 0)
    }

    pub fn now(&self) -> Moment {
        Moment(lock(&self.clock).read())
    }

    pub fn admit(self: &Arc<Self>) -> Admission<'_> {
        let waited = (self.unpaused).wait_while(lock(&self.roster), |roster| roster.is_pausing);
        waited.unwrap_or_else(PoisonError::into_inner).starting += 1;
        Admission(self)
    }

    /// Pauses every group and the clock for as long as `stop_self` takes.
    pub fn pause_during(&self, stop_self: impl FnOnce()) {
        lock(&self.roster).is_pausing = true;
        while lock(&self.roster).starting > 0 {
            // A child that had not yet left our group got the terminal's signal too. It stops
            // before its `exec`, for which the thread that starts it is waiting.
            orphans::continue_stopped_children();
            std::thread::sleep(Duration::from_millis(1));
        }
        // Not SIGSTOP, since a nested litrun must be able to pass it on.
        self.signal_groups(libc::SIGTSTP);
        lock(&self.clock).set_running(false);
        self.announce_foreground(false);
        stop_self();
        self.announce_foreground(true);
        lock(&self.clock).set_running(true);
        self.signal_groups(libc::SIGCONT);
        lock(&self.roster).is_pausing = false;
        self.unpaused.notify_all();
    }

    pub fn set_foreground_hook(&self, hook: ForegroundHook) {
        *lock(&self.foreground_hook) = Some(hook);
    }

    pub fn announce_foreground(&self, is_back: bool) {
        if let Some(ForegroundHook(hook)) = &*lock(&self.foreground_hook) {
            hook(is_back);
        }
    }

    pub fn signal_groups(&self, signal: i32) {
        for entry in lock(&self.roster).groups.values() {
            // Once the leader has been reaped, a stranger may lead a new group of that number.
            if entry.has_leader || !signals::send(entry.id, 0) || !orphans::is_stranger(entry.id) {
                signals::send(-entry.id, signal);
            }
        }
    }
}

impl Admission<'_> {
    /// Lists the group that the new child `pid` leads.
    pub fn enrol(self, pid: i32) -> ProcessGroup {
        let entry = Enrolment {
            id: pid,
            has_leader: true,
            _tether: Tether::new(pid),
        };
        let mut roster = lock(&self.0.roster);
        let ticket = roster.next_ticket;
        roster.next_ticket += 1;
        roster.groups.insert(ticket, entry);
        ProcessGroup {
            id: pid,
            ticket,
            job: Arc::clone(self.0),
        }
    }
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        lock(&self.0.roster).starting -= 1;
    }
}

impl ProcessGroup {
    pub fn id(&self) -> i32 {
        self.id
    }

    /// Notes that nobody holds the leader unreaped any more. `None` if no process is left.
    pub fn without_leader(self) -> Option<Self> {
        signals::send(-self.id, 0).then(|| {
            (lock(&self.job.roster).groups.entry(self.ticket))
                .and_modify(|entry| entry.has_leader = false);
            self
        })
    }

    /// Leaves the group listed until the program ends.
    pub fn keep_to_the_end(self) {
        let Some(group) = self.without_leader() else {
            return;
        };
        // Each holds descriptors, and a config may start any number of programs.
        let is_alive = |it: &Enrolment| it.has_leader || signals::send(-it.id, 0);
        lock(&group.job.roster).groups.retain(|_, it| is_alive(it));
        std::mem::forget(group);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let entry = lock(&self.job.roster).groups.remove(&self.ticket);
        // Outside the lock, since this closes descriptors.
        drop(entry);
    }
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            banked: Duration::ZERO,
            running_since: Some(Instant::now()),
        }
    }
}

impl Clock {
    fn read(&self) -> Duration {
        self.banked + (self.running_since).map_or(Duration::ZERO, |start| start.elapsed())
    }

    fn set_running(&mut self, is_running: bool) {
        self.banked = self.read();
        self.running_since = is_running.then(Instant::now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_stands_still_during_a_pause() {
        let job = JobControl::default();
        let mut paused_at = job.now();
        job.pause_during(|| {
            paused_at = job.now();
            std::thread::sleep(Duration::from_millis(5));
            assert_eq!(job.now(), paused_at);
        });
        std::thread::sleep(Duration::from_millis(1));
        assert!(job.now() > paused_at);
    }
}
