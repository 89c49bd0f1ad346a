//! Receives the system calls that a filter holds, and answers them.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;

use libc::{seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::filter::{self, Step};
use crate::preload::syscall::Filter;
use crate::trace::Piece;

/// These have the kernel switch straight between a caller and its listener, from Linux 6.6 on.
const SET_FLAGS: libc::Ioctl = libc::_IOW::<u64>(b'!' as u32, 4);
const SYNC_WAKE_UP: u64 = 1;

/// Receives the calls that one filter holds.
pub struct Listener(OwnedFd);

/// A call whose thread waits for an answer.
pub struct Held(seccomp_notif);

pub enum Answer {
    /// Let the kernel carry the call out.
    GoOn,
    Value(i64),
    Refuse,
    /// With this `errno`.
    Fail(i32),
}

impl Listener {
    pub fn new(descriptor: OwnedFd) -> Self {
        // SAFETY: this request takes its flags by value.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), SET_FLAGS, SYNC_WAKE_UP) };
        Self(descriptor)
    }

    /// Puts the filter on this thread, for good.
    pub fn for_this_thread(steps: &[Step]) -> io::Result<Self> {
        let program = Filter(steps.len() as u16, steps.as_ptr());
        // Without the second flag, some kernels would slow the work down to guard it against Spectre.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // SAFETY: the program outlives the call, whose result is a new descriptor.
        unsafe {
            libc::prctl(
                libc::PR_SET_NO_NEW_PRIVS,
                1_usize,
                0_usize,
                0_usize,
                0_usize,
            );
            let mode = libc::SECCOMP_SET_MODE_FILTER;
            match libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) {
                -1 => Err(io::Error::last_os_error()),
                fd => Ok(Self::new(OwnedFd::from_raw_fd(fd as i32))),
            }
        }
    }

    /// Fails if the system lacks something that a listener needs.
    pub fn try_out() -> io::Result<()> {
        let trial = std::thread::Builder::new().spawn(|| {
            let listener = Self::for_this_thread(&[filter::ALLOW])?;
            // A kernel that can hand over descriptors gets as far as looking for the call.
            match listener.hand_over(&Held::blank(), std::os::fd::AsFd::as_fd(&listener.0)) {
                Err(error) if error.raw_os_error() != Some(libc::ENOENT) => Err(error),
                _ => Ok(()),
            }
        })?;
        let result = (trial.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        result.map_err(|error| match error.raw_os_error() {
            Some(libc::EBUSY) => io::Error::other(
                "a process can have only one seccomp listener, and another program already holds it, \
                 as WSL and some container runtimes do",
            ),
            _ => io::Error::other(format!(
                "it needs the seccomp user notifications of Linux 5.9: {error}"
            )),
        })
    }

    /// `None` once nothing is left that has the filter.
    pub fn next(&self) -> Option<Held> {
        loop {
            let mut ready = [PollFd::new(&self.0, PollFlags::IN)];
            retry_on_intr(|| poll(&mut ready, None)).ok()?;
            if !ready[0].revents().contains(PollFlags::IN) {
                return None;
            }
            let mut held = Held::blank();
            // It fails if the caller has been interrupted meanwhile.
            // SAFETY: this request takes a `seccomp_notif`.
            if unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut held.0) }.is_ok() {
                return Some(held);
            }
        }
    }

    /// Whether the call still waits, so that what was read of its memory was the call's.
    pub fn is_waiting(&self, held: &Held) -> bool {
        // SAFETY: this request takes a call's id.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { held.0.id }) }.is_ok()
    }

    pub fn answer(&self, held: &Held, answer: Answer) {
        let (val, error, flags) = match answer {
            Answer::GoOn => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Value(value) => (value, 0, 0),
            Answer::Fail(error) => (0, -error, 0),
            Answer::Refuse => (0, -libc::EBADF, 0),
        };
        let mut response = seccomp_notif_resp {
            id: held.0.id,
            val,
            error,
            flags,
        };
        // The caller may have been killed.
        // SAFETY: this request takes a `seccomp_notif_resp`.
        let _ = unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
    }

    /// Gives the caller a copy of a descriptor, and returns its number there.
    pub fn hand_over(&self, held: &Held, fd: BorrowedFd<'_>) -> io::Result<i64> {
        let mut gift = seccomp_notif_addfd {
            id: held.0.id,
            flags: 0,
            srcfd: fd.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: libc::O_CLOEXEC as u32,
        };
        // SAFETY: this request takes a `seccomp_notif_addfd`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut gift) }
    }

    /// # Safety
    /// `T` must be the type that the request takes.
    unsafe fn request<T>(&self, request: libc::Ioctl, data: &mut T) -> io::Result<i64> {
        // SAFETY: the caller vouches for the type.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(data)) } {
            -1 => Err(io::Error::last_os_error()),
            result => Ok(result.into()),
        }
    }
}

impl Held {
    fn blank() -> Self {
        // SAFETY: it is all integers.
        Self(unsafe { std::mem::zeroed() })
    }

    pub fn thread(&self) -> i32 {
        self.0.pid as i32
    }

    /// The call's number and arguments. A call of another architecture has an unknown number.
    pub fn call(&self) -> (i64, &[u64; 6]) {
        let data = &self.0.data;
        let is_own = data.arch == filter::OWN_ARCHITECTURE;
        (if is_own { data.nr.into() } else { i64::MAX }, &data.args)
    }

    /// The C string at an address of the caller's. The kernel would refuse one that is too long.
    pub fn text_at(&self, address: u64) -> io::Result<OsString> {
        let mut text = vec![0; libc::PATH_MAX as usize];
        let [ours, theirs] = vectors(text.as_mut_ptr().cast(), address, text.len());
        // A read stops at the first page that is not mapped.
        // SAFETY: our side is that many bytes, and the kernel checks the other.
        let length = unsafe { libc::process_vm_readv(self.thread(), &ours, 1, &theirs, 1, 0) };
        let length = usize::try_from(length).map_err(|_| io::Error::last_os_error())?;
        text.truncate(memchr::memchr(0, &text[..length]).unwrap_or(length));
        Ok(OsString::from_vec(text))
    }

    /// Writes over the caller's memory.
    ///
    /// # Safety
    /// The caller may be a thread of this process. It must have given the address of room for
    /// these pieces, and must still be waiting.
    pub unsafe fn write_at(&self, address: u64, pieces: &[Piece]) -> Option<()> {
        let length = size_of_val(pieces);
        let [ours, theirs] = vectors(pieces.as_ptr().cast_mut().cast(), address, length);
        // SAFETY: our side is only read, and the other is vouched for.
        let moved = unsafe { libc::process_vm_writev(self.thread(), &ours, 1, &theirs, 1, 0) };
        (moved == length as isize).then_some(())
    }
}

fn vectors(ours: *mut libc::c_void, theirs: u64, iov_len: usize) -> [libc::iovec; 2] {
    [ours, theirs as _].map(|iov_base| libc::iovec { iov_base, iov_len })
}
