//! Watching on x86-64 Linux: which system calls are harmless, and the thread that judges the rest.

#![allow(non_upper_case_globals, reason = "these are libc's names")]

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::thread;

use libc::*;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};

use super::Watcher;
use crate::executable::is_set_id;
use crate::preload::watched;
use crate::seccomp::calls::{self, Meaning};
use crate::seccomp::filter::{ALLOW, HOLD, START, Step, answer, load_argument, unless, when};
use crate::seccomp::{Answer, Held, Listener, paths};
use crate::trace::Tracer;
use crate::{lock, signals, socket};

/// These touch only the process itself, and the descriptors that it has. It has no socket but those
/// over which it is started. Sleeping is not here, since a test may sleep to let something happen.
const HARMLESS: [c_long; 46] = [
    SYS_read,
    SYS_write,
    SYS_close,
    SYS_fstat,
    SYS_lseek,
    SYS_mmap,
    SYS_mprotect,
    SYS_munmap,
    SYS_brk,
    SYS_rt_sigaction,
    SYS_rt_sigprocmask,
    SYS_rt_sigreturn,
    SYS_pread64,
    SYS_readv,
    SYS_writev,
    SYS_sched_yield,
    SYS_mremap,
    SYS_madvise,
    SYS_dup,
    SYS_dup2,
    SYS_getpid,
    SYS_sendto,
    SYS_sendmsg,
    SYS_exit,
    SYS_uname,
    SYS_getcwd,
    SYS_getrusage,
    SYS_sysinfo,
    SYS_getuid,
    SYS_getgid,
    SYS_geteuid,
    SYS_getegid,
    SYS_sigaltstack,
    SYS_sched_get_priority_max,
    SYS_sched_get_priority_min,
    SYS_arch_prctl,
    SYS_gettid,
    SYS_futex,
    SYS_sched_getaffinity,
    SYS_set_tid_address,
    SYS_fadvise64,
    SYS_clock_gettime,
    SYS_exit_group,
    SYS_set_robust_list,
    SYS_getrandom,
    SYS_rseq,
];

static FILTER: LazyLock<Vec<Step>> = LazyLock::new(|| {
    let mut steps = Vec::from(START);
    for number in HARMLESS {
        steps.extend([when(BPF_JEQ, number as u32, 1), ALLOW]);
    }
    let mut allow = |number: c_long, argument, test: Step| {
        let is_the_call = when(BPF_JEQ, number as u32, 4);
        steps.extend([is_the_call, load_argument(argument), test, ALLOW, HOLD]);
    };
    allow(SYS_clone, 0, when(BPF_JSET, CLONE_THREAD as u32, 1));
    allow(SYS_fcntl, 1, unless(BPF_JGT, F_SETFL as u32, 1));
    // `isatty`, `fstat`, and the process's own limits.
    allow(SYS_ioctl, 1, when(BPF_JEQ, TCGETS as u32, 1));
    allow(SYS_newfstatat, 3, when(BPF_JEQ, AT_EMPTY_PATH as u32, 1));
    allow(SYS_prlimit64, 0, when(BPF_JEQ, 0, 1));
    // Its flags are out of a filter's sight. glibc then uses `clone`.
    let unknown_call = answer(SECCOMP_RET_ERRNO | ENOSYS as u32);
    steps.extend([when(BPF_JEQ, SYS_clone3 as u32, 1), unknown_call, HOLD]);
    steps
});

/// A process can have only one listener, so a traced thread's children cannot be watched.
pub(super) fn is_available() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(|| Listener::try_out().is_ok());
    Tracer::current().is_none() && *WORKS
}

/// The filter, as a fork server's request carries it.
pub(crate) fn filter_bytes() -> Vec<u8> {
    let bytes = |&Step(code, yes, no, operand): &Step| {
        let head = code.to_ne_bytes().into_iter().chain([yes, no]);
        head.chain(operand.to_ne_bytes())
    };
    FILTER.iter().flat_map(bytes).collect()
}

/// Has a cold child put itself under watch.
pub(crate) fn begin_before_exec(command: &mut Command, socket: OwnedFd) {
    let steps: &[Step] = &FILTER;
    let begin = move || match watched::begin(steps, socket.as_raw_fd()) {
        true => Ok(()),
        false => Err(io::ErrorKind::Unsupported.into()),
    };
    // SAFETY: the closure makes only system calls, and does not allocate.
    unsafe { command.pre_exec(begin) };
}

/// Starts a thread that serves each listener which is sent to the socket, until all are gone.
pub(super) fn listen(watcher: Arc<Watcher>) -> io::Result<OwnedFd> {
    let (ours, theirs) = socket::pair()?;
    thread::Builder::new().spawn(move || {
        while let Some(listener) = receive_listener(&ours) {
            while let Some(held) = listener.next() {
                match watcher.lets_through(&held) {
                    true => listener.answer(&held, Answer::GoOn),
                    // While the call waits, the thread's number is still its own.
                    false if listener.is_waiting(&held) => {
                        signals::send(held.thread(), SIGKILL);
                    }
                    false => {}
                }
            }
        }
    })?;
    Ok(theirs)
}

fn receive_listener(socket: &OwnedFd) -> Option<Listener> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let mut receive = || {
        let mut byte = [0];
        let parts = &mut [IoSliceMut::new(&mut byte)];
        rustix::net::recvmsg(socket, parts, &mut attached, RecvFlags::CMSG_CLOEXEC)
    };
    rustix::io::retry_on_intr(&mut receive).ok()?;
    attached.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next().map(Listener::new),
        _ => None,
    })
}

fn is_the_kernels(path: &Path) -> bool {
    (["/dev", "/proc", "/sys"].iter()).any(|folder| path.starts_with(folder))
}

impl Watcher {
    fn lets_through(&self, held: &Held) -> bool {
        let (number, arguments) = held.call();
        let Some(Meaning::One(name, access)) = calls::meaning(number, arguments) else {
            return self.allows_effect();
        };
        let Ok(path) = paths::of(held, name, access) else {
            return self.allows_effect();
        };
        let is_settled = held
            .text_at(name.text)
            .is_ok_and(|text| match text.is_empty() {
                true => name.folder > STDERR_FILENO,
                false => Path::new(&text).is_absolute() && !is_the_kernels(text.as_ref()),
            });
        lock(&self.seen).has_read_unsettled_file |= !is_settled;
        let file = path.as_ref().and_then(|path| path.metadata().ok());
        if matches!(number, SYS_execve | SYS_execveat) && file.as_ref().is_some_and(is_set_id) {
            lock(&self.seen).has_met_set_id_program = true;
            return false;
        }
        // Reading a named pipe empties it.
        let is_ordinary = file.is_none_or(|file| {
            (file.is_file() || file.is_dir())
                && self.turn.as_ref().is_none_or(|it| it.may_read(&file))
        });
        let opens_to_read = |flags: u64| flags as i32 & (O_ACCMODE | O_CREAT | O_TRUNC) == O_RDONLY;
        let only_reads = match number {
            SYS_open | SYS_openat if path == Some(PathBuf::from("/dev/null")) => return true,
            SYS_open => is_ordinary && opens_to_read(arguments[1]),
            SYS_openat => is_ordinary && opens_to_read(arguments[2]),
            SYS_access | SYS_execve | SYS_faccessat | SYS_faccessat2 | SYS_lstat
            | SYS_newfstatat | SYS_readlink | SYS_readlinkat | SYS_stat | SYS_statfs
            | SYS_statx => true,
            _ => false,
        };
        if only_reads && let Some(path) = &path {
            lock(&self.seen).reads.add(path, Path::new("/"));
        }
        only_reads || self.allows_effect()
    }
}
