//! Stopping the whole run, on request or on a signal, and the names of signals.

use std::ffi::CStr;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, OnceLock};

pub(crate) use libc::SIGPIPE;

static STOP_REQUESTED: AtomicBool = AtomicBool::new(false);
static INTERRUPTION: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
/// Readable while the run is stopped, so that every waiting script wakes.
static BELL: OnceLock<(PipeReader, PipeWriter)> = OnceLock::new();

/// Makes the signals that end a program stop the run instead.
pub(super) fn catch() -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    super::set_nonblocking(&reader)?;
    super::set_nonblocking(&writer)?;
    // Children lead their own groups, so the terminal's hang-up reaches only us.
    let hang_up = (!is_ignored(libc::SIGHUP)).then_some(libc::SIGHUP);
    let (_, writer) = BELL.get_or_init(|| (reader, writer));
    for signal in [libc::SIGINT, libc::SIGTERM].into_iter().chain(hang_up) {
        signal_hook::flag::register_usize(signal, INTERRUPTION.clone(), signal as usize)?;
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    if is_ignored(libc::SIGCHLD) {
        // SAFETY: the default action needs no handler. While ignored, no exit status is kept.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    }
    Ok(())
}

/// Makes a closed pipe end this process, as it does the tools that it stands in for.
pub(crate) fn end_on_closed_pipe() {
    // SAFETY: the default action needs no handler.
    unsafe { libc::signal(SIGPIPE, libc::SIG_DFL) };
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and a null new action only reads the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

pub(super) fn bell() -> Option<BorrowedFd<'static>> {
    BELL.get().map(|(reader, _)| reader.as_fd())
}

/// The signal that interrupted the run, if one has.
pub(crate) fn interrupted() -> Option<i32> {
    Some(INTERRUPTION.load(SeqCst) as i32).filter(|&signal| signal != 0)
}

/// Whether scripts must end now.
pub(crate) fn stopped() -> bool {
    STOP_REQUESTED.load(SeqCst) || interrupted().is_some()
}

/// Ends every running script with `Ending::Stopped`, and every later one at once, until [`resume`].
pub(crate) fn stop_all() {
    STOP_REQUESTED.store(true, SeqCst);
    if let Some((_, writer)) = BELL.get() {
        // A full pipe is already ringing.
        let _ = (&*writer).write(&[0]);
    }
}

/// Lets scripts run again after [`stop_all`], unless a signal caused it.
pub(crate) fn resume() {
    if let Some((reader, _)) = BELL.get() {
        while (&*reader).read(&mut [0; 64]).is_ok_and(|count| count > 0) {}
    }
    STOP_REQUESTED.store(false, SeqCst);
    if interrupted().is_some() {
        stop_all();
    }
}

/// Such as `SIGSEGV`.
pub(crate) fn signal_name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal)
        .map_or_else(|| format!("signal {signal}"), str::to_owned)
}

/// Such as `Segmentation fault`.
pub(crate) fn signal_description(signal: i32) -> String {
    // SAFETY: `strsignal` returns a constant or thread-local string, which is copied at once.
    let text = unsafe { CStr::from_ptr(libc::strsignal(signal)) };
    text.to_string_lossy().into_owned()
}
