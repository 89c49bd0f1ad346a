//! Adopts the processes whose parents have ended, so that none can slip away from the run.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, RwLock};
use std::time::Duration;

/// The children that a script will wait for itself.
static AWAITED: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());
/// Shared by those who are starting a child that is not yet in `AWAITED`.
static STARTING: RwLock<()> = RwLock::new(());
/// The children that we had from the start, such as `tee` in `litrun > >(tee log)`.
static INHERITED: OnceLock<Vec<i32>> = OnceLock::new();

const REAPING_INTERVAL: Duration = Duration::from_millis(50);

fn awaited() -> MutexGuard<'static, BTreeSet<i32>> {
    AWAITED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes this process the parent of every orphan below it, and reaps them as `init` would.
pub(super) fn adopt() -> io::Result<()> {
    if INHERITED.get().is_some() {
        return Ok(());
    }
    INHERITED.get_or_init(|| match has_children() {
        true => super::family::own_children(),
        false => Vec::new(),
    });
    // Without it, only the processes that leave both their group and their parent are missed.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    let reaper = std::thread::Builder::new().name("reaper".into());
    reaper.spawn(|| {
        loop {
            std::thread::sleep(REAPING_INTERVAL);
            reap();
        }
    })?;
    Ok(())
}

/// Starts a child that is not to be taken for an orphan, until it is [`release`]d.
pub(super) fn start_awaited(start: impl FnOnce() -> io::Result<i32>) -> io::Result<i32> {
    let _starting = STARTING.read().unwrap_or_else(PoisonError::into_inner);
    let pid = start()?;
    awaited().insert(pid);
    Ok(pid)
}

pub(super) fn release(pid: i32) {
    awaited().remove(&pid);
}

/// Whether this child of ours was left behind by a test. Other parts of the program start
/// children too, but those stay in our own group.
pub(super) fn is_orphan(pid: i32) -> bool {
    if awaited().contains(&pid) || is_inherited(pid) {
        return false;
    }
    let _nobody_starting = STARTING.write().unwrap_or_else(PoisonError::into_inner);
    let awaited = awaited();
    // SAFETY: neither call takes a pointer.
    let (group, own_group) = unsafe { (libc::getpgid(pid), libc::getpgrp()) };
    !awaited.contains(&pid) && group > 0 && group != own_group
}

fn is_inherited(pid: i32) -> bool {
    INHERITED.get().is_some_and(|pids| pids.contains(&pid))
}

pub(super) fn has_children() -> bool {
    first_ended_child().is_ok()
}

/// Collects the orphans that have ended.
pub(super) fn reap() {
    while let Ok(Some(pid)) = first_ended_child()
        && (is_inherited(pid) || is_orphan(pid))
    {
        // SAFETY: a null status is allowed.
        unsafe { libc::waitpid(pid, std::ptr::null_mut(), libc::WNOHANG) };
    }
}

/// Looks without reaping. Fails when there is no child at all.
fn first_ended_child() -> io::Result<Option<i32>> {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: all zeroes is a valid `siginfo_t`, whose pid stays zero when no child has ended.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        match libc::waitid(libc::P_ALL, 0, &mut info, options) {
            0 => Ok(Some(info.si_pid()).filter(|&pid| pid != 0)),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
