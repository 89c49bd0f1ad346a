//! The library that turns a tool into a fork server. `build.rs` compiles it, and litrun embeds it.
//!
//! It stands in for `main`: the tool is linked and its static constructors run, once, and then each
//! request forks a child that calls the real `main`. It replaces no other function of the tool or of
//! the C library. Cargo also builds it as a test, which puts it under rustfmt and clippy.

#![cfg(any(fork_server, not(test)))]
#![cfg_attr(not(test), no_std)]
#![allow(unsafe_code)]

mod addresses;
mod child;
mod code;
mod copying;
mod protocol;
mod question;
mod rehearsal;
mod request;
mod server;
mod sys;
mod syscall;
mod variables;
mod watched;

use core::ffi::{c_int, c_void};

use sys::{Main, StartMain, Strings};

// A process has one thread while these are written.
static mut TOOL_MAIN: Option<(StartMain, Main)> = None;
static mut IS_KNOWN_TOOL: bool = false;

#[used]
#[cfg_attr(not(test), unsafe(link_section = ".init_array"))]
static CONSTRUCTOR: unsafe extern "C" fn(c_int, Strings, Strings) = hide_from_constructors;

/// Keeps from the tool's constructors what is the server's own, and not a command's.
unsafe extern "C" fn hide_from_constructors(count: c_int, args: Strings, variables: Strings) {
    // SAFETY: the loader passes writable arrays of C strings, each of which ends in null. The process
    // has one thread.
    unsafe {
        IS_KNOWN_TOOL = variables::remove_own(variables);
        if rehearsal::is_copy() {
            rehearsal::forbid_clock();
            variables::forbid_per_test_values(variables);
            if count > 1 {
                // A constructor that reads the server's argument crashes the rehearsal.
                *args.add(1) = core::ptr::dangling_mut();
            }
        }
    }
}

/// Has glibc start the program as usual, but with [`serve`] as its `main`.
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
        let real = sys::dlsym(sys::RTLD_NEXT, c"__libc_start_main".as_ptr());
        let real = core::mem::transmute::<*mut c_void, StartMain>(real);
        TOOL_MAIN = Some((real, main));
        real(serve, count, args, init, fini, loader_fini, stack_end)
    }
}

/// Runs once the constructors have. It never returns: a child goes on to the tool's own `main`.
unsafe extern "C" fn serve(_count: c_int, args: Strings, _variables: Strings) -> c_int {
    rehearsal::end();
    // SAFETY: the rehearsal has shown that this process has one thread. The functions are those that
    // the program's entry point meant to call.
    unsafe {
        let Some((start_main, main)) = TOOL_MAIN else {
            sys::_exit(1)
        };
        let keeps_arguments = !IS_KNOWN_TOOL && is_saved(args);
        if !rehearsal::has_passed() || !variables::are_untouched() || keeps_arguments {
            sys::_exit(1);
        }
        server::serve().run(start_main, main)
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
    sys::give_up()
}
