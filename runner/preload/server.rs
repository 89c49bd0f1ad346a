//! The server's loop: fork for each request, report each ending, and leave no child behind.

use core::ffi::{CStr, c_int, c_long};
use core::ptr::null_mut;

use crate::child::{self, Request};
use crate::protocol::{Ending, READY};
use crate::sys::{self, PollFd, Strings};
use crate::tuning;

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
}

struct Children {
    table: [Child; MAX_CHILDREN],
    count: usize,
}

/// Serves until litrun goes away. Returns in each child, with its command line.
#[inline(never)]
pub fn serve() -> (c_int, Strings) {
    let Some(mut request) = Request::new() else {
        sys::_exit(1)
    };
    let own_pid = sys::getpid();
    let probe = open_pidfd(own_pid);
    if sys::close(probe) != 0 {
        sys::_exit(1);
    }
    announce();

    tuning::reserve_heap();
    let mut code = tuning::CodeCopy::default();
    let mut children = Children::new();
    loop {
        if !children.tend_until_request() || !request.receive(CONTROL) {
            children.end_all();
            // Not `exit`: the tool's destructors are for its children to run.
            sys::_exit(0);
        }
        if request.is_whole() && children.count < MAX_CHILDREN {
            // SAFETY: litrun has checked that this process has one thread.
            let pid = unsafe { sys::fork() };
            if pid == 0 {
                children.close_all();
                let command_line = child::adopt(&mut request, own_pid);
                // SAFETY: glibc gives the address of this thread's `errno`.
                unsafe { *sys::__errno_location() = 0 };
                return command_line;
            }
            if pid > 0 {
                children.add(pid, request.take_replies(), code.bytes);
            }
        }
        request.close();
        code.after_fork();
    }
}

/// Tells litrun that the constructors have run, and which libraries were loaded.
fn announce() {
    sys::send_message(CONTROL, READY);
    sys::each_object(|object, _| {
        // SAFETY: the loader names each object with a C string.
        let path = unsafe { CStr::from_ptr(object.name) }.to_bytes();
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
        };
        Self {
            table: [unused; MAX_CHILDREN],
            count: 0,
        }
    }

    fn all(&self) -> &[Child] {
        &self.table[..self.count]
    }

    fn add(&mut self, pid: c_int, replies: c_int, copied: usize) {
        let pidfd = open_pidfd(pid);
        let child = Child {
            pid,
            pidfd,
            replies,
            copied,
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
        let options = c_long::from(sys::WEXITED | sys::WNOWAIT);
        let pid = c_long::from(self.pid);
        // SAFETY: both outputs have the kernel's layout. glibc's `waitid` lacks the last one.
        let result = unsafe {
            sys::syscall(
                sys::SYS_WAITID,
                sys::P_PID,
                pid,
                &raw mut info,
                options,
                &raw mut usage,
            )
        };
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
    unsafe { sys::syscall(sys::SYS_PIDFD_OPEN, c_long::from(pid), 0 as c_long) as c_int }
}
