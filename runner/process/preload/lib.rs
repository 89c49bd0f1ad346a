//! The library that turns a tool into a fork server. `build.rs` compiles it, and litrun embeds it.
//!
//! It stands in for `main`: the tool is linked and its static constructors run, once, and then each
//! request forks a child that calls the real `main`. Cargo also builds it as a test, which puts it
//! under rustfmt and clippy.

#![cfg(any(fork_server, not(test)))]
#![cfg_attr(not(test), no_std)]
#![allow(unsafe_code)]

mod child;
mod code;
mod heap;
#[cfg_attr(test, allow(dead_code))]
mod large_blocks;
mod priming;
mod protocol;
mod question;
mod rehearsal;
mod server;
mod sys;
mod teardown;

use core::ffi::{CStr, c_int, c_void};
use core::ptr::null_mut;

use protocol::KNOWN_TOOL;
use sys::Strings;

type Main = unsafe extern "C" fn(c_int, Strings, Strings) -> c_int;
type StartMain = unsafe extern "C" fn(Main, c_int, Strings, usize, usize, usize, usize) -> c_int;

// A process has one thread while these are written.
static mut TOOL_MAIN: Option<Main> = None;
static mut ENVIRONMENT_DIGEST: usize = 0;
static mut IS_KNOWN_TOOL: bool = false;

#[used]
#[cfg_attr(not(test), unsafe(link_section = ".init_array"))]
static CONSTRUCTOR: unsafe extern "C" fn(c_int, Strings, Strings) = hide_from_constructors;

/// Removes the variables that litrun set for the server, before the tool can see them or pass them on.
unsafe extern "C" fn hide_from_constructors(count: c_int, args: Strings, variables: Strings) {
    rehearsal::forbid_clock();
    // SAFETY: the loader passes writable arrays of C strings, each of which ends in null.
    unsafe {
        if rehearsal::is_copy() && count > 1 {
            // A constructor that reads the server's argument crashes the rehearsal.
            *args.add(1) = core::ptr::dangling_mut();
        }
        let mut kept = variables;
        for variable in entries(variables) {
            let text = CStr::from_ptr(variable).to_bytes();
            let name = text.split(|&byte| byte == b'=').next().unwrap_or(text);
            IS_KNOWN_TOOL |= name == KNOWN_TOOL.as_bytes();
            if [b"LD_PRELOAD", &b"LD_BIND_NOW"[..], KNOWN_TOOL.as_bytes()].contains(&name) {
                variable.write_bytes(0, text.len());
            } else {
                *kept = variable;
                kept = kept.add(1);
            }
        }
        *kept = null_mut();
        ENVIRONMENT_DIGEST = digest(variables);
        teardown::leave_out_options(IS_KNOWN_TOOL);
    }
}

/// The strings of an array that ends in null.
unsafe fn entries(array: Strings) -> impl Iterator<Item = *mut core::ffi::c_char> {
    // SAFETY: the caller vouches for the array, and nothing past the null is read.
    let all = (0..).map(move |index| unsafe { *array.add(index) });
    all.take_while(|entry| !entry.is_null())
}

/// Changes when a variable is set or removed, since that adds, replaces or drops a pointer.
unsafe fn digest(variables: Strings) -> usize {
    // SAFETY: the caller vouches for the array.
    unsafe { entries(variables) }.fold(0, |sum, entry| sum.wrapping_add(entry.addr()))
}

/// Whether the tool has left its environment as it found it.
fn has_own_environment() -> bool {
    // SAFETY: glibc keeps `environ` null, or an array that ends in null.
    unsafe { !sys::environ.is_null() && digest(sys::environ) == ENVIRONMENT_DIGEST }
}

/// Has glibc start the program as usual, but with [`serve_then_run`] as its `main`.
///
/// # Safety
/// Only a program's entry point may call this.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub unsafe extern "C" fn __libc_start_main(
    main: Main,
    count: c_int,
    args: Strings,
    init: usize,
    fini: usize,
    loader_fini: usize,
    stack_end: usize,
) -> c_int {
    // SAFETY: the next definition is glibc's, which has this signature.
    unsafe {
        TOOL_MAIN = Some(main);
        let real = sys::dlsym(sys::RTLD_NEXT, c"__libc_start_main".as_ptr());
        let real = core::mem::transmute::<*mut c_void, StartMain>(real);
        real(
            serve_then_run,
            count,
            args,
            init,
            fini,
            loader_fini,
            stack_end,
        )
    }
}

/// Returns only in a child. Its last call is a jump, so a backtrace shows no frame of ours.
unsafe extern "C" fn serve_then_run(_count: c_int, args: Strings, _variables: Strings) -> c_int {
    // SAFETY: glibc has set `environ`, and the child's arrays are never freed.
    unsafe {
        let Some(main) = TOOL_MAIN else { sys::_exit(1) };
        rehearsal::end();
        teardown::leave_out_options(false);
        teardown::prepare_for_threads();
        let keeps_arguments = !IS_KNOWN_TOOL && is_saved(args);
        if !rehearsal::has_passed()
            || !has_own_environment()
            || keeps_arguments
            || !large_blocks::forwards_to_tools_allocator()
        {
            sys::_exit(1);
        }
        let Some(args) = priming::new_array(*args) else {
            sys::_exit(1)
        };
        let count = server::serve(args);
        main(count, args, args.add(count as usize + 1))
    }
}

/// Whether a constructor kept the server's command line, as Rust's runtime does. A child would then
/// act on that one, and not on its own.
///
/// This errs on the safe side: the address may only be left over in bytes that an object does not
/// use, as it is in clang.
#[inline(never)]
fn is_saved(args: Strings) -> bool {
    let mut saved = false;
    sys::each_object(|object, segments| {
        let name = object.file_name();
        // glibc keeps it only to hand to the constructors of libraries loaded later.
        if name.starts_with(b"libc.so") || name.starts_with(b"ld-linux") {
            return;
        }
        let constants = segments.iter().find(|it| it.kind == sys::PT_GNU_RELRO);
        let constants_end = constants.map_or(0, |it| it.address + it.size);
        let is_writable = |it: &&sys::Segment| it.kind == sys::PT_LOAD && it.flags & sys::PF_W != 0;
        for segment in segments.iter().filter(is_writable) {
            let start = object.base + segment.address.max(constants_end);
            let range = start..object.base + segment.address + segment.size;
            let words = range.start.next_multiple_of(8)..range.end.saturating_sub(7);
            // SAFETY: the range is mapped and readable, and the addresses are aligned.
            let read = |address| unsafe { *(address as *const Strings) };
            saved |= words.step_by(8).any(|address| read(address) == args);
        }
    });
    saved
}

#[cfg(not(test))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    child::give_up()
}
