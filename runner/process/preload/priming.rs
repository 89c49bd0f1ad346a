//! Takes a server past the start of `main`, up to where the tool first looks at its arguments.
//!
//! LLVM's tools register their targets, passes and dialects before that, in the same way for every
//! command. So `main` is called with an array of arguments that cannot be read. The first try faults,
//! and the handler of that fault is the server. Each child fills in the array and returns to the
//! instruction that faulted.
//!
//! `main` has the number of its arguments from the start, so such a server takes only commands with
//! that number.

use core::ffi::{c_char, c_int};
use core::ptr::null_mut;

use crate::protocol::MAX_STRINGS;
use crate::sys::{self, FaultInfo, SignalAction, Strings};
use crate::{child, rehearsal, server};

/// A whole number of pages, of any size that Linux uses.
const PAGES: usize = 64 << 10;
const _: () = assert!((MAX_STRINGS + 2) * size_of::<usize>() <= PAGES);

const OUR_ACTION: SignalAction = SignalAction {
    handler: Some(on_fault),
    flags: sys::SA_SIGINFO,
    ..SignalAction::DEFAULT
};

// A process has one thread while these are written.
/// The address of the pages that hold all but the program's name. Zero once they can be read.
static mut HIDDEN: usize = 0;
/// What the tool believes will happen at a fault.
static mut TOOLS_ACTION: SignalAction = SignalAction::DEFAULT;

/// Room for a command's arguments and variables, in which the second entry starts a page.
pub fn new_array(name: *mut c_char) -> Option<Strings> {
    let array =
        (sys::allocate(2 * PAGES, sys::MAP_PRIVATE)? + PAGES - size_of::<usize>()) as Strings;
    // SAFETY: the entry is within the new memory.
    unsafe { *array = name };
    Some(array)
}

/// Makes the tool's first look at this array, past its own name, start a server.
pub fn arm(array: Strings) {
    // SAFETY: the array is from `new_array`, and the actions have glibc's layout.
    unsafe {
        HIDDEN = array.add(1).addr();
        if sys::mprotect(HIDDEN, PAGES, sys::PROT_NONE) != 0
            || sys::__sigaction(sys::SIGSEGV, &OUR_ACTION, &raw mut TOOLS_ACTION) != 0
        {
            sys::_exit(1);
        }
    }
    rehearsal::begin();
    rehearsal::forbid_clock();
}

unsafe extern "C" fn on_fault(_signal: c_int, fault: &FaultInfo, _context: usize) {
    // SAFETY: the fault came from the tool's own code, so it holds no lock of glibc's.
    unsafe {
        let hidden = HIDDEN;
        HIDDEN = 0;
        if !(hidden..hidden + PAGES).contains(&fault.address) || !crate::has_own_environment() {
            sys::_exit(1);
        }
        rehearsal::end();
        if sys::mprotect(hidden, PAGES, sys::PROT_READ | sys::PROT_WRITE) != 0
            || sys::__sigaction(sys::SIGSEGV, &raw const TOOLS_ACTION, null_mut()) != 0
        {
            child::give_up();
        }
        server::serve((hidden as Strings).sub(1));
    }
}

/// glibc's `sigaction`, but that our handler stays in place while the arguments are hidden.
///
/// # Safety
/// As for glibc's.
#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, expect(dead_code))]
pub unsafe extern "C" fn sigaction(
    signal: c_int,
    new: *const SignalAction,
    old: *mut SignalAction,
) -> c_int {
    // SAFETY: the caller vouches for its pointers, and ours are to statics.
    unsafe {
        if signal != sys::SIGSEGV || HIDDEN == 0 {
            return sys::__sigaction(signal, new, old);
        }
        sys::__sigaction(signal, &raw const TOOLS_ACTION, null_mut());
        let result = sys::__sigaction(signal, new, old);
        sys::__sigaction(signal, &OUR_ACTION, &raw mut TOOLS_ACTION);
        result
    }
}
