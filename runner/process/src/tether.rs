//! Has the kernel kill a process group when litrun dies, even by SIGKILL.
//!
//! When one end of a pipe is closed, Linux sends a signal to the owner of the other end, if that
//! end is in `O_ASYNC` mode (fcntl(2), "Managing signals"). litrun holds both ends, with the group
//! as their owner and SIGKILL as their signal, so it does not matter which is closed first.
//!
//! `PR_SET_PDEATHSIG` would reach only the child itself, and would rule out `posix_spawn`.

use std::os::fd::OwnedFd;

/// Kills its group when it is dropped, or when this process ends. The kernel keeps track of the
/// group itself, so a later group with the same number is safe.
#[derive(Debug)]
pub(crate) struct Tether {
    _ends: [OwnedFd; 2],
}

impl Tether {
    /// `None` if the system cannot do this, or has no descriptor to spare.
    #[cfg(target_os = "linux")]
    pub fn new(group: i32) -> Option<Self> {
        use std::os::fd::AsRawFd;

        /// From `<fcntl.h>`. The `libc` crate lacks it for glibc.
        const F_SETSIG: libc::c_int = 10;

        let (reader, writer) = std::io::pipe().ok()?;
        let ends = [OwnedFd::from(reader), writer.into()];
        let settings = [
            (libc::F_SETOWN, -group),
            (F_SETSIG, libc::SIGKILL),
            (libc::F_SETFL, libc::O_ASYNC),
        ];
        for end in &ends {
            for (command, value) in settings {
                // SAFETY: the descriptor is open, and each of these commands takes an integer.
                if unsafe { libc::fcntl(end.as_raw_fd(), command, value) } != 0 {
                    // Whichever end is armed already must not fire.
                    // SAFETY: as above.
                    unsafe { libc::fcntl(ends[0].as_raw_fd(), libc::F_SETFL, 0) };
                    return None;
                }
            }
        }
        Some(Self { _ends: ends })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn new(_group: i32) -> Option<Self> {
        None
    }
}
