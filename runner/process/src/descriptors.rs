//! The calls on files and pipes that the standard library lacks.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};

/// Descriptors for a worker whose pipelines have a few commands, and for one with dozens.
const LEAST_PER_WORKER: u64 = 24;
const AMPLE_PER_WORKER: u64 = 128;

/// poll(2) counts milliseconds in an `int`.
const LONGEST_WAIT: Duration = Duration::from_millis(i32::MAX as u64);

/// What a descriptor is waited on for.
#[derive(Debug, Clone, Copy)]
pub enum Interest {
    Read,
    Write,
}

/// Waits until a descriptor is ready, the time is up or a signal comes, and says which are ready.
/// [`super::Control::wait`] also wakes on cancellation.
pub fn wait_for(
    watched: &[(BorrowedFd<'_>, Interest)],
    timeout: Option<Duration>,
) -> io::Result<Vec<bool>> {
    let mut polled: Vec<_> = (watched.iter().copied())
        .map(|(fd, interest)| match interest {
            Interest::Read => PollFd::from_borrowed_fd(fd, PollFlags::IN),
            Interest::Write => PollFd::from_borrowed_fd(fd, PollFlags::OUT),
        })
        .collect();
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout.min(LONGEST_WAIT)).ok());
    match rustix::event::poll(&mut polled, timeout.as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(polled.iter().map(|fd| !fd.revents().is_empty()).collect())
}

/// Keeps what our caller left open, such as a lock or make's job pipe, from reaching any child.
pub(crate) fn withhold_inherited() {
    let folder = match cfg!(target_os = "linux") {
        true => "/proc/self/fd",
        false => "/dev/fd",
    };
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok());
    for fd in numbers.filter(|&fd| fd > libc::STDERR_FILENO) {
        // SAFETY: this command takes an integer, and closes nothing in this process.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

pub fn set_nonblocking(fd: impl AsFd) -> io::Result<()> {
    Ok(rustix::io::ioctl_fionbio(fd, true)?)
}

/// Raises the soft limit on descriptors to suit `workers`, and says how many of them fit. Call it
/// before they start, since all may open their pipes at once. Children inherit the limit, so one
/// that is high enough is left alone.
pub fn make_room_for(workers: usize) -> usize {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let mut room = limit.current.unwrap_or(u64::MAX);
    // The runner's own files and fork servers count as one more worker.
    let wanted = (workers as u64 + 1) * AMPLE_PER_WORKER;
    let wanted = wanted.min(limit.maximum.unwrap_or(u64::MAX));
    let current = Some(wanted);
    if room < wanted && setrlimit(Resource::Nofile, Rlimit { current, ..limit }).is_ok() {
        room = wanted;
    }
    let fitting = (room / LEAST_PER_WORKER).saturating_sub(1).max(1);
    fitting.min(workers as u64) as usize
}

/// An input that is at its end.
pub fn null_input() -> io::Result<OwnedFd> {
    File::open("/dev/null").map(OwnedFd::from)
}

pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.is_file() && metadata.mode() & 0o111 != 0
}

pub fn is_fifo(path: &Path) -> bool {
    // Whoever asks goes on to open the file, and a tracer learns more from that.
    super::trace::unobserved(|| path.metadata().is_ok_and(|data| data.file_type().is_fifo()))
}

/// Whether a program could not start because it is a script with no `#!` line.
pub fn is_missing_interpreter_line(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::ENOEXEC)
}

/// Whether the machine ran out of something, which says nothing about the test.
pub fn is_shortage(error: &io::Error) -> bool {
    use libc::{EAGAIN, EDQUOT, EMFILE, ENFILE, ENOMEM, ENOSPC};
    let code = error.raw_os_error();
    matches!(
        code,
        Some(EAGAIN | EDQUOT | EMFILE | ENFILE | ENOMEM | ENOSPC)
    )
}
