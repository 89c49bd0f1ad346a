//! Shows that the work which a server does for all its children sees nothing of the outside world.
//!
//! A throwaway copy of the process does that work first, under a filter that kills it at any system
//! call that could tell one command's world from another's: opening a file, asking for the folder or
//! the process id, starting a thread. Only if the copy gets through does the server go on. A filter
//! cannot be taken off again, which is why the server does not wear it itself.
//!
//! [`begin`] runs while the loader is still at work, so it calls no library.

use core::ffi::c_int;

use crate::sys;
use crate::syscall::{self, Filter, Step, call};

const ALLOW: u32 = sys::SECCOMP_RET_ALLOW;
const KILL: u32 = sys::SECCOMP_RET_KILL_PROCESS;

/// A system call that is allowed when `arguments[argument] & mask == value`.
struct Rule {
    number: usize,
    argument: u32,
    mask: u32,
    value: u32,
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
        value: value as u32,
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
    // LLVM asks whether it could seek in standard error, which it then never does.
    when(syscall::LSEEK, 0, 2),
    when(syscall::FSTAT, 0, 2),
    when(syscall::NEWFSTATAT, 0, 2),
];

const LOAD: u16 = 0x20;
const AND: u16 = 0x54;
const JUMP_IF_EQUAL: u16 = 0x15;
const RETURN: u16 = 0x06;

/// It loads the call's number, has six steps for each rule, and kills what is left.
static FILTER: [Step; 6 * RULES.len() + 2] = {
    let mut filter = [Step(RETURN, 0, 0, KILL); 6 * RULES.len() + 2];
    filter[0] = Step(LOAD, 0, 0, 0);
    let mut index = 0;
    while index < RULES.len() {
        let (rule, at) = (&RULES[index], 1 + 6 * index);
        filter[at] = Step(JUMP_IF_EQUAL, 0, 5, rule.number as u32);
        // The low half of the argument, in `seccomp_data`.
        filter[at + 1] = Step(LOAD, 0, 0, 16 + 8 * rule.argument);
        filter[at + 2] = Step(AND, 0, 0, rule.mask);
        filter[at + 3] = Step(JUMP_IF_EQUAL, 0, 1, rule.value);
        filter[at + 4] = Step(RETURN, 0, 0, ALLOW);
        index += 1;
    }
    filter
};

// A process has one thread while these are written.
static mut IS_COPY: bool = false;
static mut HAS_PASSED: bool = false;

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
    let program = Filter(FILTER.len() as u16, FILTER.as_ptr());
    let mut status: c_int = -1;
    // SAFETY: this is a plain fork of a process with one thread, and a wait for it.
    unsafe {
        let pid = call(syscall::CLONE, [sys::SIGCHLD as usize]);
        if pid == 0 {
            IS_COPY = true;
            // Its death is an answer, and should leave no core file.
            if prctl(sys::PR_SET_DUMPABLE, 0, 0)
                && prctl(sys::PR_SET_PDEATHSIG, sys::SIGKILL as usize, 0)
                && prctl(sys::PR_SET_NO_NEW_PRIVS, 1, 0)
                && prctl(
                    sys::PR_SET_SECCOMP,
                    sys::SECCOMP_MODE_FILTER as usize,
                    (&raw const program).expose_provenance(),
                )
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
        HAS_PASSED = true;
    }
}

/// False if the loader never called [`begin`].
pub fn has_passed() -> bool {
    // SAFETY: no other thread exists.
    unsafe { HAS_PASSED }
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
