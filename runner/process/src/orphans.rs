//! Adopts the processes whose parents have ended, so that none can slip away from the run.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, RwLock};
use std::time::{Duration, Instant};

use rustix::process::{Pid, WaitOptions, getpgid, getpgrp, waitpid};

use super::procfs::{self, Stat};
use super::signals;

/// The children that a script will wait for itself.
static AWAITED: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());
/// Shared by those who are starting a child that is not yet in `AWAITED`.
static STARTING: RwLock<()> = RwLock::new(());
/// The children that we had from the start, such as `tee` in `litrun > >(tee log)`.
static INHERITED: OnceLock<Vec<i32>> = OnceLock::new();

/// How often `/proc` is searched for ended orphans while another zombie hides them.
const SEARCH_INTERVAL: Duration = Duration::from_millis(250);

fn awaited() -> MutexGuard<'static, BTreeSet<i32>> {
    super::lock(&AWAITED)
}

/// Makes this process the parent of every orphan below it.
pub(crate) fn adopt() {
    INHERITED.get_or_init(|| match has_children() {
        true => own_children().map(|child| child.pid).collect(),
        false => Vec::new(),
    });
    // Without it, only the processes that leave both their group and their parent are missed.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

fn own_children() -> impl Iterator<Item = Stat> {
    procfs::processes().filter(Stat::is_own_child)
}

/// Starts a child that is not to be taken for an orphan, until it is [`release`]d.
pub(crate) fn start_awaited(start: impl FnOnce() -> io::Result<i32>) -> io::Result<i32> {
    let _starting = STARTING.read().unwrap_or_else(PoisonError::into_inner);
    let pid = start()?;
    awaited().insert(pid);
    Ok(pid)
}

pub(crate) fn release(pid: i32) {
    awaited().remove(&pid);
}

/// Waits for a child whose status is of no use, and releases it.
#[cfg(fork_server)]
pub(crate) fn wait_for(pid: i32) {
    let _ = rustix::io::retry_on_intr(|| waitpid(Pid::from_raw(pid), WaitOptions::empty()));
    release(pid);
}

/// Whether nobody will wait for this child of ours. One in our own group was started by a library,
/// which will.
pub(crate) fn is_orphan(pid: i32) -> bool {
    if awaited().contains(&pid) || is_inherited(pid) {
        return false;
    }
    let _nobody_starting = STARTING.write().unwrap_or_else(PoisonError::into_inner);
    let awaited = awaited();
    let group = getpgid(Pid::from_raw(pid));
    !awaited.contains(&pid) && group.is_ok_and(|group| group != getpgrp())
}

fn is_inherited(pid: i32) -> bool {
    INHERITED.get().is_some_and(|pids| pids.contains(&pid))
}

pub(crate) fn has_children() -> bool {
    first_child(libc::P_ALL, 0, PEEK_AT_ENDED).is_ok()
}

/// Whether `pid` is no child of ours.
pub(crate) fn is_stranger(pid: i32) -> bool {
    first_child(libc::P_PID, pid, PEEK_AT_ENDED).is_err()
}

/// Whether the child `pid` has ended. It is left to be waited for.
pub(crate) fn has_ended(pid: i32) -> bool {
    !matches!(first_child(libc::P_PID, pid, PEEK_AT_ENDED), Ok(None))
}

pub(crate) fn continue_stopped_children() {
    while let Ok(Some(pid)) = first_child(libc::P_ALL, 0, libc::WSTOPPED) {
        signals::send(pid, libc::SIGCONT);
    }
}

/// Collects the orphans that have ended, as `init` would.
#[derive(Default)]
pub(crate) struct Reaper {
    /// A zombie that is not ours to collect, and since when it has been in the way.
    obstacle: Option<(i32, Instant)>,
}

impl Reaper {
    pub fn reap(&mut self) {
        while let Ok(Some(pid)) = first_child(libc::P_ALL, 0, PEEK_AT_ENDED) {
            if !collect_if_orphan(pid) {
                return self.look_past(pid);
            }
        }
    }

    /// The kernel shows one zombie at a time, and a config may never wait for its child.
    fn look_past(&mut self, zombie: i32) {
        match self.obstacle.filter(|&(pid, _)| pid == zombie) {
            Some((_, since)) if since.elapsed() < SEARCH_INTERVAL => return,
            Some(_) => {
                for child in own_children().filter(Stat::has_ended) {
                    collect_if_orphan(child.pid);
                }
            }
            None => {}
        }
        self.obstacle = Some((zombie, Instant::now()));
    }
}

fn collect_if_orphan(pid: i32) -> bool {
    (is_inherited(pid) || is_orphan(pid))
        && matches!(
            waitpid(Pid::from_raw(pid), WaitOptions::NOHANG),
            Ok(Some(_))
        )
}

const PEEK_AT_ENDED: i32 = libc::WEXITED | libc::WNOWAIT;

/// A child in the state that `options` ask for, without blocking. Fails if there is no child at all.
fn first_child(kind: libc::idtype_t, id: i32, options: i32) -> io::Result<Option<i32>> {
    // SAFETY: all zeroes is a valid `siginfo_t`, whose pid stays zero when no child is in that state.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        match libc::waitid(kind, id as libc::id_t, &mut info, options | libc::WNOHANG) {
            0 => Ok(Some(info.si_pid()).filter(|&pid| pid != 0)),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
