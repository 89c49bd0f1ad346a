//! Sending signals, setting their actions, and their names.

use std::ffi::CStr;

pub use libc::SIGPIPE;

/// Signals a process or, for a negative number, a group. Says whether there is one.
pub(crate) fn send(target: i32, signal: i32) -> bool {
    // SAFETY: `kill` takes no pointer. The targets that mean "everyone" are ruled out.
    target.abs() > 1 && unsafe { libc::kill(target, signal) } == 0
}

/// Makes a closed pipe end this process, as it does the tools that it stands in for.
pub fn end_on_closed_pipe() {
    restore_default(SIGPIPE);
}

pub(crate) fn restore_default(signal: i32) {
    // SAFETY: the default action needs no handler.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

pub(crate) fn is_ignored(signal: i32) -> bool {
    action_of(signal).sa_sigaction == libc::SIG_IGN
}

fn action_of(signal: i32) -> libc::sigaction {
    // SAFETY: all zeroes is a valid `sigaction`, and a null new action only reads the current one.
    unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action
    }
}

/// Stops this process as an uncaught SIGTSTP would, until it is continued. SIGSTOP would tell the
/// user's shell a different story, and would stop even a job that no shell is left to continue.
pub(crate) fn stop_self(is_still_wanted: impl FnOnce() -> bool) {
    let handler = action_of(libc::SIGTSTP);
    // SAFETY: each pointer is to a local of the right type, or null where that is allowed.
    unsafe {
        let mut stop = std::mem::zeroed();
        libc::sigemptyset(&mut stop);
        libc::sigaddset(&mut stop, libc::SIGTSTP);
        // The signal is held back while we ask, since a SIGCONT discards one that is pending.
        libc::pthread_sigmask(libc::SIG_BLOCK, &stop, std::ptr::null_mut());
        libc::raise(libc::SIGTSTP);
        let action = match is_still_wanted() {
            true => libc::SIG_DFL,
            false => libc::SIG_IGN,
        };
        libc::signal(libc::SIGTSTP, action);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &stop, std::ptr::null_mut());
        libc::sigaction(libc::SIGTSTP, &handler, std::ptr::null_mut());
    }
}

/// Such as `SIGSEGV`.
pub fn signal_name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal)
        .map_or_else(|| format!("signal {signal}"), str::to_owned)
}

/// Such as `Segmentation fault`.
pub fn signal_description(signal: i32) -> String {
    // SAFETY: `strsignal` returns null, or a constant or thread-local string, which is copied at once.
    let text = unsafe {
        let text = libc::strsignal(signal);
        (!text.is_null()).then(|| CStr::from_ptr(text))
    };
    text.map_or_else(
        || signal_name(signal),
        |it| it.to_string_lossy().into_owned(),
    )
}
