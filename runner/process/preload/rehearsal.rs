//! Shows that the work which a server does for all its children is the same for every command.
//!
//! A throwaway copy of the process does that work first, under a filter that kills it at any system
//! call that could tell one command's world from another's: asking for the folder or the process id,
//! starting a thread. A call that names a file goes to litrun, which notes the file and checks before
//! each command that it is unchanged. Only if the copy gets through does the server go on. A filter
//! cannot be taken off again, which is why the server does not wear it itself.
//!
//! [`begin`] runs while the loader is still at work, so it calls no library.

use core::ffi::c_int;

use crate::syscall::{self, Filter, Step, call};
use crate::{sys, watched};

const ALLOW: u32 = sys::SECCOMP_RET_ALLOW;
const KILL: u32 = sys::SECCOMP_RET_KILL_PROCESS;

/// litrun's watcher of the copy is at the other end of standard error.
const WATCHER: c_int = 2;

/// A call that matches no rule is fatal. A rule matches if `arguments[argument] & mask` compares
/// with `value` as the test says.
struct Rule {
    number: usize,
    argument: u32,
    mask: u32,
    test: u16,
    value: u32,
    names_file: bool,
}

const fn always(number: usize) -> Rule {
    when_bits(number, 0, 0, 0)
}

const fn when(number: usize, argument: u32, value: c_int) -> Rule {
    when_bits(number, argument, -1, value)
}

const fn when_bits(number: usize, argument: u32, mask: c_int, value: c_int) -> Rule {
    Rule {
        number,
        argument,
        mask: mask as u32,
        test: JUMP_IF_EQUAL,
        value: value as u32,
        names_file: false,
    }
}

/// A call on a descriptor from this one up.
const fn from_descriptor(number: usize, lowest: c_int) -> Rule {
    let test = JUMP_IF_AT_LEAST;
    Rule {
        test,
        ..when(number, 0, lowest)
    }
}

const fn names_file(number: usize) -> Rule {
    let names_file = true;
    Rule {
        names_file,
        ..always(number)
    }
}

const RULES: &[Rule] = &[
    // Private memory, and the state of the process's one thread. A fork copies all of it.
    always(syscall::BRK),
    when_bits(
        syscall::MMAP,
        3,
        sys::MAP_ANONYMOUS | sys::MAP_SHARED,
        sys::MAP_ANONYMOUS,
    ),
    always(syscall::MREMAP),
    always(syscall::MUNMAP),
    always(syscall::MPROTECT),
    always(syscall::FUTEX),
    always(syscall::SET_TID_ADDRESS),
    always(syscall::SET_ROBUST_LIST),
    always(syscall::RT_SIGACTION),
    always(syscall::RT_SIGPROCMASK),
    always(syscall::SIGALTSTACK),
    always(syscall::EXIT_GROUP),
    // Facts that are the same for every command. A limit may be read, but not set.
    when(syscall::PRLIMIT64, 2, 0),
    always(syscall::SCHED_GET_PRIORITY_MIN),
    always(syscall::SCHED_GET_PRIORITY_MAX),
    // glibc's allocator draws a key in this way, with which it spots a double free.
    when(syscall::GETRANDOM, 2, sys::GRND_NONBLOCK),
    // Files that the copy has opened. LLVM also asks whether it could seek in standard error, which
    // it then never does.
    from_descriptor(syscall::READ, 3),
    from_descriptor(syscall::CLOSE, 3),
    from_descriptor(syscall::LSEEK, 2),
    from_descriptor(syscall::FSTAT, 2),
    when(syscall::NEWFSTATAT, 0, 2),
    names_file(syscall::NEWFSTATAT),
    names_file(syscall::OPENAT),
    // This hands the listener over.
    when(syscall::SENDMSG, 0, WATCHER),
];

const LOAD: u16 = 0x20;
const AND: u16 = 0x54;
const JUMP_IF_EQUAL: u16 = 0x15;
const JUMP_IF_AT_LEAST: u16 = 0x35;
const RETURN: u16 = 0x06;

type Steps = [Step; 6 * RULES.len() + 1];

static WATCHED_FILTER: Steps = filter(sys::SECCOMP_RET_USER_NOTIF);
/// For a process that cannot have a listener.
static STRICT_FILTER: Steps = filter(KILL);

/// It has six steps for each rule, and kills what is left.
const fn filter(at_a_file: u32) -> Steps {
    let mut steps = [Step(RETURN, 0, 0, KILL); 6 * RULES.len() + 1];
    let mut index = 0;
    while index < RULES.len() {
        let (rule, at) = (&RULES[index], 6 * index);
        // The call's number and the low half of the argument, in `seccomp_data`.
        steps[at] = Step(LOAD, 0, 0, 0);
        steps[at + 1] = Step(JUMP_IF_EQUAL, 0, 4, rule.number as u32);
        steps[at + 2] = Step(LOAD, 0, 0, 16 + 8 * rule.argument);
        steps[at + 3] = Step(AND, 0, 0, rule.mask);
        steps[at + 4] = Step(rule.test, 0, 1, rule.value);
        steps[at + 5] = Step(
            RETURN,
            0,
            0,
            if rule.names_file { at_a_file } else { ALLOW },
        );
        index += 1;
    }
    steps
}

// A process has one thread while these are written.
static mut IS_COPY: bool = false;
/// Once the copy has passed, the descriptors that were open before the constructors.
static mut PASSED_WITH: Option<u64> = None;

/// Returns at once in the copy, and in this process after the copy has reached [`end`]. If it does
/// not get there, this process ends too, and litrun starts its commands without it.
///
/// # Safety
/// The process must have one thread.
#[cfg_attr(test, expect(dead_code))]
unsafe fn begin() {
    let prctl = |option: c_int, first: usize, second: usize| {
        // SAFETY: the only pointer that is passed is to a valid filter.
        unsafe { call(syscall::PRCTL, [option as usize, first, second]) == 0 }
    };
    let program = Filter(STRICT_FILTER.len() as u16, STRICT_FILTER.as_ptr());
    let mut status: c_int = -1;
    // SAFETY: this is a plain fork of a process with one thread, and a wait for it.
    unsafe {
        let pid = call(syscall::CLONE, [sys::SIGCHLD as usize]);
        if pid == 0 {
            IS_COPY = true;
            // Its death is an answer, and should leave no core file. With a limit of one byte, the
            // kernel does not start a program for that either.
            let limits = [1_u64; 2];
            let limits = (&raw const limits).expose_provenance();
            call(syscall::PRLIMIT64, [0, sys::RLIMIT_CORE as usize, limits]);
            let (mode, strict) = (
                sys::SECCOMP_MODE_FILTER,
                (&raw const program).expose_provenance(),
            );
            if prctl(sys::PR_SET_PDEATHSIG, sys::SIGKILL as usize, 0)
                && prctl(sys::PR_SET_NO_NEW_PRIVS, 1, 0)
                && ((cfg!(target_arch = "x86_64") && watched::begin(&WATCHED_FILTER, WATCHER))
                    || prctl(sys::PR_SET_SECCOMP, mode as usize, strict))
            {
                return;
            }
        } else if pid > 0 {
            let status = (&raw mut status).expose_provenance();
            call(syscall::WAIT4, [pid as usize, status]);
        }
        if status != 0 {
            call(syscall::EXIT_GROUP, [1]);
        }
        PASSED_WITH = Some(open_descriptors());
    }
}

/// False if the loader never called [`begin`], or a constructor has left a file open. All children
/// would share one position in that.
pub fn has_passed() -> bool {
    // SAFETY: no other thread exists.
    let before = unsafe { PASSED_WITH };
    // With the watcher's socket gone, litrun's thread for it ends.
    before == Some(open_descriptors()) && sys::dup2(1, WATCHER) == WATCHER
}

/// A bit for each of the first 64. A new descriptor takes the lowest free number.
fn open_descriptors() -> u64 {
    // SAFETY: the command takes no argument.
    let is_open = |fd: &usize| unsafe { call(syscall::FCNTL, [*fd, sys::F_GETFD as usize]) } >= 0;
    (0..64).filter(is_open).fold(0, |bits, fd| bits | 1 << fd)
}

pub fn is_copy() -> bool {
    // SAFETY: no other thread exists.
    unsafe { IS_COPY }
}

/// Makes reading the clock fatal. That takes no system call, but code that the kernel maps into each
/// process.
///
/// # Safety
/// The process must be the copy, which is meant to crash if it runs that code.
pub unsafe fn forbid_clock() {
    let code = sys::getauxval(sys::AT_SYSINFO_EHDR);
    // The kernel refuses to change a part of it, so the first length that it takes is the whole.
    // SAFETY: the caller vouches for the process.
    let protect = |pages: usize| unsafe { sys::mprotect(code, pages * 4096, sys::PROT_READ) };
    (1..=32).any(|pages| protect(pages) == 0);
}

/// In the copy, says that all went well. Elsewhere it does nothing.
pub fn end() {
    if is_copy() {
        sys::_exit(0);
    }
}

/// Has the loader call [`begin`] as it relocates this library, by making it the resolver of an
/// indirect function. No constructor is early enough: before glibc 2.34, libpthread takes the one
/// place at the front, and ours then follows those of all other libraries.
#[cfg(not(test))]
mod before_constructors {
    core::arch::global_asm!(
        ".text",
        ".globl litrun_rehearse",
        ".hidden litrun_rehearse",
        ".type litrun_rehearse, %gnu_indirect_function",
        "litrun_rehearse:",
        #[cfg(target_arch = "x86_64")]
        "jmp {resolver}",
        #[cfg(target_arch = "aarch64")]
        "b {resolver}",
        resolver = sym resolve,
    );

    unsafe extern "C" {
        fn litrun_rehearse();
    }

    /// The loader must resolve the function to fill this in. Nothing calls it.
    #[used]
    static REFERENCE: unsafe extern "C" fn() = litrun_rehearse;

    extern "C" fn resolve() -> usize {
        // SAFETY: the loader has run no code that could start a thread.
        unsafe { super::begin() };
        0
    }
}
