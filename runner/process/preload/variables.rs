//! The environment that a server's constructors see.

use core::ffi::{CStr, c_char};
use core::ptr::null_mut;

use crate::protocol::{KNOWN_TOOL, PER_TEST_VARIABLES};
use crate::sys::{self, Strings};

// A process has one thread while this is written.
static mut DIGEST: usize = 0;

/// Removes the variables that litrun set for the server, before the tool can see them or pass them
/// on. Says whether [`KNOWN_TOOL`] was among them.
///
/// # Safety
/// The array must be a writable environment, and the process must have one thread.
pub unsafe fn remove_own(variables: Strings) -> bool {
    let (mut kept, mut is_known_tool) = (variables, false);
    // SAFETY: the caller vouches for the array, and entries only move towards its start.
    unsafe {
        for variable in entries(variables) {
            let name = name_of(variable);
            is_known_tool |= name == KNOWN_TOOL.as_bytes();
            if [b"LD_PRELOAD", &b"LD_BIND_NOW"[..], KNOWN_TOOL.as_bytes()].contains(&name) {
                variable.write_bytes(0, CStr::from_ptr(variable).count_bytes());
            } else {
                *kept = variable;
                kept = kept.add(1);
            }
        }
        *kept = null_mut();
        DIGEST = digest(variables);
    }
    is_known_tool
}

/// Moves each variable that differs between tests to where its name can be read, but not its value.
///
/// # Safety
/// The array must be a writable environment, in a process that is meant to crash on such a read.
pub unsafe fn forbid_per_test_values(variables: Strings) {
    let page = sys::getauxval(sys::AT_PAGESZ);
    // SAFETY: the caller vouches for the array. A name and its `=` fit in the new page.
    unsafe {
        for (index, variable) in entries(variables).enumerate() {
            let name = name_of(variable);
            if PER_TEST_VARIABLES.iter().any(|it| it.as_bytes() == name) {
                let Some(pages) = sys::allocate(2 * page, sys::MAP_PRIVATE) else {
                    sys::give_up()
                };
                sys::mprotect(pages + page, page, sys::PROT_NONE);
                let moved = (pages + page - (name.len() + 1)) as *mut c_char;
                moved.copy_from_nonoverlapping(variable, name.len() + 1);
                *variables.add(index) = moved;
            }
        }
    }
}

/// Whether the tool has left its environment as it found it.
///
/// # Safety
/// The process must have one thread.
pub unsafe fn are_untouched() -> bool {
    // SAFETY: glibc keeps `environ` null, or an array that ends in null.
    unsafe { !sys::environ.is_null() && digest(sys::environ) == DIGEST }
}

/// The strings of an array that ends in null.
unsafe fn entries(array: Strings) -> impl Iterator<Item = *mut c_char> {
    // SAFETY: the caller vouches for the array, and nothing past the null is read.
    let all = (0..).map(move |index| unsafe { *array.add(index) });
    all.take_while(|entry| !entry.is_null())
}

unsafe fn name_of<'a>(variable: *const c_char) -> &'a [u8] {
    // SAFETY: the caller vouches for the C string.
    let text = unsafe { CStr::from_ptr(variable) }.to_bytes();
    text.split(|&byte| byte == b'=').next().unwrap_or(text)
}

/// Changes when a variable is set or removed, since that adds, replaces or drops a pointer.
unsafe fn digest(variables: Strings) -> usize {
    // SAFETY: the caller vouches for the array.
    unsafe { entries(variables) }.fold(0, |sum, entry| sum.wrapping_add(entry.addr()))
}
