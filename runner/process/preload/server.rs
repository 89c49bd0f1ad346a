//! The server's loop: fork for each request, report each ending, and leave no child behind.

use core::ffi::c_int;
use core::ptr::null_mut;

use crate::child::{self, Request};
use crate::protocol::{Ending, Header, Kind, READY};
use crate::sys::{self, PollFd, Strings, number};
use crate::{code, heap, priming};

const CONTROL: c_int = 1;
const NONE: c_int = -1;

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
    /// A server is left to end by itself, since it has children of its own to end first.
    is_server: bool,
}

struct Children {
    table: [Child; MAX_CHILDREN],
    count: usize,
}

/// Serves until litrun goes away. Returns in each child that is to go on with the tool's own code,
/// with the number of its arguments.
///
/// # Safety
/// The array must be from [`priming::new_array`].
#[inline(never)]
pub unsafe fn serve(args: Strings) -> c_int {
    let Some(mut request) = Request::new() else {
        sys::_exit(1)
    };
    let count = loop {
        fork_for_requests(&mut request);
        let Header { kind, count, .. } = request.header();
        match kind {
            // SAFETY: the caller vouches for the array.
            Kind::Command => unsafe { child::take_strings(request, args) },
            Kind::Primed => {
                heap::spare_huge_pages();
                priming::arm(args);
            }
            Kind::Twin | Kind::CopyCode => continue,
        }
        break count;
    };
    // SAFETY: glibc gives the address of this thread's `errno`.
    unsafe { *sys::__errno_location() = 0 };
    count as c_int
}

/// Returns only in a child.
fn fork_for_requests(request: &mut Request) {
    let own_pid = sys::getpid();
    let probe = open_pidfd(own_pid);
    if sys::close(probe) != 0 {
        sys::_exit(1);
    }
    announce();

    heap::reserve();
    let mut children = Children::new();
    loop {
        if !children.tend_until_request() || !request.receive(CONTROL) {
            children.end_all();
            // Not `exit`: the tool's destructors are for its children to run.
            sys::_exit(0);
        }
        let Header { kind, count, .. } = request.header();
        if kind == Kind::CopyCode {
            sys::send_message(request.replies(), &code::copy(count as usize));
        } else if request.is_whole() && children.count < MAX_CHILDREN {
            code::before_fork();
            // SAFETY: the rehearsal has shown that this process has one thread.
            let pid = unsafe { sys::fork() };
            if pid == 0 {
                children.close_all();
                return child::adopt(request, own_pid);
            }
            if pid > 0 {
                children.add(pid, request.take_replies(), kind != Kind::Command);
            }
        }
        request.close();
    }
}

/// Tells litrun that the constructors have run, and which libraries were loaded.
fn announce() {
    sys::send_message(CONTROL, READY);
    sys::each_object(|object, _| {
        let path = object.path();
        if !path.is_empty() {
            sys::send_message(CONTROL, path);
        }
    });
    sys::send_message(CONTROL, READY);
}

impl Children {
    fn new() -> Self {
        let unused = Child {
            pid: 0,
            pidfd: NONE,
            replies: NONE,
            copied: 0,
            is_server: false,
        };
        Self {
            table: [unused; MAX_CHILDREN],
            count: 0,
        }
    }

    fn all(&self) -> &[Child] {
        &self.table[..self.count]
    }

    fn add(&mut self, pid: c_int, replies: c_int, is_server: bool) {
        let pidfd = open_pidfd(pid);
        let child = Child {
            pid,
            pidfd,
            replies,
            copied: code::copied_bytes(),
            is_server,
        };
        if pidfd == NONE {
            child.kill();
            child.report();
            child.release();
        } else {
            self.table[self.count] = child;
            self.count += 1;
        }
    }

    /// Looks after the children until the control socket is readable. False if it cannot wait.
    fn tend_until_request(&mut self) -> bool {
        let watch = |fd| PollFd {
            fd,
            events: sys::POLLIN,
            revents: 0,
        };
        let mut watched = [watch(CONTROL); 1 + 2 * MAX_CHILDREN];
        loop {
            for (index, child) in self.all().iter().enumerate() {
                watched[1 + 2 * index] = watch(child.pidfd);
                watched[2 + 2 * index] = watch(child.replies);
            }
            // SAFETY: the count is within the array, and `errno` is this thread's.
            unsafe {
                if sys::poll(watched.as_mut_ptr(), 1 + 2 * self.count, -1) < 0 {
                    if *sys::__errno_location() == sys::EINTR {
                        continue;
                    }
                    return false;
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
            if watched[0].revents != 0 {
                return true;
            }
        }
    }

    fn end_all(&self) {
        self.all().iter().for_each(Child::abandon);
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
                self.abandon();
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
        let result = unsafe { sys::call(number::WAITID, arguments) };
        let status = match (result, info.code) {
            (0, sys::CLD_EXITED) => info.status,
            (0, _) => -info.status,
            // An unknown ending must not pass for success.
            _ => -sys::SIGKILL,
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

    fn abandon(&self) {
        if !self.is_server {
            self.kill();
        }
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
        for fd in [self.pidfd, self.replies] {
            if fd != NONE {
                sys::close(fd);
            }
        }
    }
}

fn open_pidfd(pid: c_int) -> c_int {
    // SAFETY: the call takes no pointer.
    let pidfd = unsafe { sys::call(number::PIDFD_OPEN, [pid as usize, 0, 0, 0, 0]) };
    (pidfd as c_int).max(NONE)
}
