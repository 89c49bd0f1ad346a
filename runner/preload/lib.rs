//! The library that turns a tool into a fork server. `build.rs` compiles it, and litrun embeds it.
//!
//! It stands in for `main`: the tool is linked and its static constructors run, once, and then each
//! request forks a child that calls the real `main`. Cargo also builds it as a test, which puts it
//! under rustfmt and clippy.

#![cfg(any(fork_server, not(test)))]
#![cfg_attr(not(test), no_std)]
#![allow(unsafe_code)]

mod child;
mod protocol;
mod server;
mod sys;
mod tuning;

use core::ffi::{CStr, c_int, c_void};
use core::ptr::null_mut;

use sys::Strings;

type Main = unsafe extern "C" fn(c_int, Strings, Strings) -> c_int;
type StartMain = unsafe extern "C" fn(Main, c_int, Strings, usize, usize, usize, usize) -> c_int;

// A process has one thread while these are written.
static mut TOOL_MAIN: Option<Main> = None;
static mut ENVIRONMENT_DIGEST: usize = 0;

#[used]
#[cfg_attr(not(test), unsafe(link_section = ".init_array"))]
static CONSTRUCTOR: unsafe extern "C" fn(c_int, Strings, Strings) = hide_from_constructors;

/// Removes the variable that loaded this library, before the tool can see it or pass it on.
unsafe extern "C" fn hide_from_constructors(_count: c_int, _args: Strings, variables: Strings) {
    // SAFETY: the loader passes the environment, a writable array of C strings that ends in null.
    unsafe {
        let mut kept = variables;
        for variable in entries(variables) {
            let text = CStr::from_ptr(variable).to_bytes();
            if text.starts_with(b"LD_PRELOAD=") {
                variable.write_bytes(0, text.len());
            } else {
                *kept = variable;
                kept = kept.add(1);
            }
        }
        *kept = null_mut();
        ENVIRONMENT_DIGEST = digest(variables);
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
        if sys::environ.is_null() || digest(sys::environ) != ENVIRONMENT_DIGEST || is_saved(args) {
            sys::_exit(1);
        }
        let (count, args) = server::serve();
        main(count, args, sys::environ)
    }
}

/// Whether a constructor kept the server's command line, as Rust's runtime does. A child would then
/// act on that one, and not on its own.
#[inline(never)]
fn is_saved(args: Strings) -> bool {
    let mut saved = false;
    sys::each_object(|object, segments| {
        // SAFETY: the loader names each object with a C string.
        let path = unsafe { CStr::from_ptr(object.name) }.to_bytes();
        let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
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
