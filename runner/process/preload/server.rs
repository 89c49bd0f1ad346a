//! The server's loop: fork for each request, report each ending, and leave no child behind.

use core::ffi::c_int;
use core::ptr::null_mut;

use crate::addresses::Addresses;
use crate::child::Command;
use crate::code;
use crate::copying::Copying;
use crate::protocol::{Ending, READY};
use crate::request::Request;
use crate::sys::{self, NO_DESCRIPTOR as NONE, PollFd};
use crate::syscall::{self, call};

const CONTROL: c_int = 1;

/// Past this many, a request is dropped and litrun starts the command cold.
const MAX_CHILDREN: usize = 255;

/// A child that is not reaped yet, so that its process id is still its own.
#[derive(Clone, Copy)]
struct Child {
    pid: c_int,
    /// Readable when the child has ended. `NONE` once that is reported.
    pidfd: c_int,
    /// `NONE` once litrun has closed its end.
    replies: c_int,
    /// Bytes of code that the server had copied when it forked.
    copied: usize,
}

struct Children {
    table: [Child; MAX_CHILDREN],
    count: usize,
}

/// Serves until litrun goes away. Returns only in a child, which is then to run the command.
///
/// # Safety
/// The process must have one thread.
#[inline(never)]
pub unsafe fn serve() -> Command {
    let own_pid = sys::getpid();
    let has_pidfds = sys::close(open_pidfd(own_pid)) == 0;
    let Some(mut request) = Request::new().filter(|_| has_pidfds) else {
        sys::_exit(1)
    };
    let addresses = Addresses::prepare().unwrap_or_else(|refusal| {
        sys::send_message(CONTROL, refusal);
        sys::_exit(1)
    });
    sys::send_message(CONTROL, READY);

    let mut children = Children::new();
    let mut copying: Option<Copying> = None;
    while let Some(has_request) = children.tend(copying.is_none()) {
        if !has_request {
            // SAFETY: the caller vouches that there is one thread.
            copying = copying.and_then(|it| unsafe { it.step() });
            continue;
        }
        if !request.receive(CONTROL) {
            break;
        }
        let header = *request.header();
        if header.arguments == 0 {
            let limit = header.copy_limit as usize;
            copying.get_or_insert_with(|| Copying::begin(limit, request.take_replies()));
        } else if request.is_whole() && children.count < MAX_CHILDREN {
            // SAFETY: the caller vouches that there is one thread, and the child is new.
            unsafe {
                code::before_fork();
                match sys::fork() {
                    0 => {
                        children.close_all();
                        copying.inspect(|it| _ = sys::close(it.replies));
                        return Command::set_up(&request, &addresses, own_pid);
                    }
                    pid @ 1.. => children.add(pid, request.take_replies()),
                    _ => {}
                }
            }
        }
        request.close();
    }
    children.end_all();
    // Not `exit`: the tool's destructors are for its children to run.
    sys::_exit(0)
}

impl Children {
    fn new() -> Self {
        let unused = Child {
            pid: 0,
            pidfd: NONE,
            replies: NONE,
            copied: 0,
        };
        Self {
            table: [unused; MAX_CHILDREN],
            count: 0,
        }
    }

    fn all(&self) -> &[Child] {
        &self.table[..self.count]
    }

    fn add(&mut self, pid: c_int, replies: c_int) {
        let pidfd = open_pidfd(pid);
        let child = Child {
            pid,
            pidfd,
            replies,
            copied: code::copied_bytes(),
        };
        if pidfd == NONE {
            // With no ending, litrun knows that the fault is ours.
            child.kill();
            child.release();
        } else {
            self.table[self.count] = child;
            self.count += 1;
        }
    }

    /// Looks after the children once, and tells whether a request has come. `None` if it cannot look.
    fn tend(&mut self, may_wait: bool) -> Option<bool> {
        let watch = |fd| PollFd {
            fd,
            events: sys::POLLIN,
            revents: 0,
        };
        let mut watched = [watch(CONTROL); 1 + 2 * MAX_CHILDREN];
        for (index, child) in self.all().iter().enumerate() {
            watched[1 + 2 * index] = watch(child.pidfd);
            watched[2 + 2 * index] = watch(child.replies);
        }
        let timeout = if may_wait { -1 } else { 0 };
        // SAFETY: the count is within the array, and `errno` is this thread's.
        unsafe {
            if sys::poll(watched.as_mut_ptr(), 1 + 2 * self.count, timeout) < 0 {
                return (*sys::__errno_location() == sys::EINTR).then_some(false);
            }
        }
        for index in (0..self.count).rev() {
            let ended = watched[1 + 2 * index].revents != 0;
            let dropped = watched[2 + 2 * index].revents != 0;
            if self.table[index].advance(ended, dropped) {
                self.count -= 1;
                self.table[index] = self.table[self.count];
            }
        }
        Some(watched[0].revents != 0)
    }

    fn end_all(&self) {
        self.all().iter().for_each(Child::kill);
        self.all().iter().for_each(Child::release);
    }

    fn close_all(&self) {
        self.all().iter().for_each(Child::close);
    }
}

impl Child {
    /// Acts on what has happened, and tells whether the child is gone.
    fn advance(&mut self, ended: bool, dropped: bool) -> bool {
        if ended {
            self.report();
            sys::close(core::mem::replace(&mut self.pidfd, NONE));
        }
        if dropped {
            sys::close(core::mem::replace(&mut self.replies, NONE));
            // Nobody waits for it any more: litrun gave up on it, or was killed.
            if self.pidfd != NONE {
                self.kill();
            }
        }
        let gone = self.pidfd == NONE && self.replies == NONE;
        if gone {
            self.release();
        }
        gone
    }

    /// Waits for the child to end and tells litrun how, but does not reap it.
    fn report(&self) {
        let mut info = sys::ChildInfo::default();
        let mut usage = sys::ResourceUsage::default();
        let arguments = [
            sys::P_PID,
            self.pid as usize,
            (&raw mut info).expose_provenance(),
            (sys::WEXITED | sys::WNOWAIT) as usize,
            (&raw mut usage).expose_provenance(),
        ];
        // SAFETY: both outputs have the kernel's layout. glibc's `waitid` lacks the last one.
        let result = unsafe { call(syscall::WAITID, arguments) };
        let status = match (result, info.code) {
            (0, sys::CLD_EXITED) => info.status,
            (0, _) => -info.status,
            // litrun takes any other message for a fault of ours.
            _ => {
                sys::send_message(self.replies, &0_u8);
                return;
            }
        };
        let microseconds = |[seconds, fraction]: [u64; 2]| seconds * 1_000_000 + fraction;
        let ending = Ending {
            status: status.into(),
            cpu_microseconds: microseconds(usage.user) + microseconds(usage.system),
            peak_kibibytes: usage.peak_kibibytes,
            copied_kibibytes: self.copied as u64 / 1024,
        };
        sys::send_message(self.replies, &ending);
    }

    fn kill(&self) {
        // It may not have made its group yet.
        sys::kill(self.pid, sys::SIGKILL);
        sys::kill(-self.pid, sys::SIGKILL);
    }

    fn release(&self) {
        // SAFETY: a null status is allowed.
        unsafe { sys::waitpid(self.pid, null_mut(), 0) };
        self.close();
    }

    fn close(&self) {
        sys::close_if_open(self.pidfd);
        sys::close_if_open(self.replies);
    }
}

fn open_pidfd(pid: c_int) -> c_int {
    // SAFETY: the call takes no pointer.
    let pidfd = unsafe { call(syscall::PIDFD_OPEN, [pid as usize]) };
    (pidfd as c_int).max(NONE)
}
