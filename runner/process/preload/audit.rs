//! The library that gives a program its probes, so that `--affected` learns which functions it enters.
//!
//! The loader takes it from `LD_AUDIT`, and calls it for each file that it has mapped, before any code
//! of that file runs (see rtld-audit(7)). It uses no other library, so it costs next to nothing to load.
//! `build.rs` compiles it, and litrun embeds it.

#![cfg(any(tracer, not(test)))]
#![cfg_attr(not(test), no_std)]
#![allow(unsafe_code)]

mod question;
mod syscall;

use core::mem::MaybeUninit;

use question::{LOADED, Layout, PROBED, Piece, QUESTION};
use syscall::{CLOSE, GETPID, IOCTL, KILL, MMAP, call};

const SIGKILL: usize = 9;
const READ_AND_RUN: usize = 5;
const READ_AND_WRITE: usize = 3;
const MAP_SHARED: usize = 1;
const MAP_PRIVATE: usize = 2;
const MAP_FIXED: usize = 0x10;
const MAP_FIXED_NOREPLACE: usize = 0x10_0000;

/// The start of `link_map`.
#[repr(C)]
pub struct LoadedFile {
    base: usize,
    name: usize,
}

/// The first version of the interface has all that we need.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub extern "C" fn la_version(_newest: u32) -> u32 {
    1
}

/// Maps the file's probed image over it. If that cannot be done, litrun never hears [`PROBED`], and
/// takes the whole file to be in use.
///
/// # Safety
/// Only the loader may call this.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub unsafe extern "C" fn la_objopen(file: &LoadedFile, _namespace: isize, _cookie: usize) -> u32 {
    let ask = |question, second| {
        let arguments = [usize::MAX, QUESTION as usize, question, file.name, second];
        // SAFETY: the name is a C string, and only `LOADED` writes, to a `Layout`.
        usize::try_from(unsafe { call(IOCTL, arguments) }).ok()
    };
    let address = |piece: &Piece| file.base.wrapping_add(piece.address as usize);
    let map = |piece: &Piece, access, flags, fd| {
        let (at, length) = (address(piece), piece.length as usize);
        // SAFETY: a piece replaces only code with the same effect, or room that we have reserved.
        unsafe { call(MMAP, [at, length, access, flags, fd, piece.offset as usize]) as usize == at }
    };
    // SAFETY: only our own descriptors are passed.
    let close = |fd| unsafe { call(CLOSE, [fd]) };

    let mut layout = MaybeUninit::<Layout>::uninit();
    let Some(image) = ask(LOADED, layout.as_mut_ptr().expose_provenance()) else {
        return 0;
    };
    // SAFETY: litrun filled it in before it answered.
    let Layout {
        code,
        probes,
        marks,
    } = unsafe { layout.assume_init_ref() };
    let unless_taken = MAP_PRIVATE | MAP_FIXED_NOREPLACE;
    if map(probes, READ_AND_RUN, unless_taken, image)
        && map(marks, 0, unless_taken, image)
        && let Some(shared) = ask(PROBED, address(marks))
    {
        if !map(marks, READ_AND_WRITE, MAP_SHARED | MAP_FIXED, shared)
            || !map(code, READ_AND_RUN, MAP_PRIVATE | MAP_FIXED, image)
        {
            give_up();
        }
        close(shared);
    }
    close(image);
    0
}

/// Ends this process in a way that no test can take for the program's own answer.
fn give_up() -> ! {
    loop {
        // SAFETY: neither call takes a pointer.
        unsafe { call(KILL, [call(GETPID, []) as usize, SIGKILL]) };
    }
}

#[cfg(not(test))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    give_up()
}

#[test]
fn constants_are_those_of_the_platform() {
    use libc::*;
    for (ours, theirs) in [
        (self::SIGKILL, SIGKILL),
        (READ_AND_RUN, PROT_READ | PROT_EXEC),
        (READ_AND_WRITE, PROT_READ | PROT_WRITE),
        (self::MAP_SHARED, MAP_SHARED),
        (self::MAP_PRIVATE, MAP_PRIVATE),
        (self::MAP_FIXED, MAP_FIXED),
        (self::MAP_FIXED_NOREPLACE, MAP_FIXED_NOREPLACE),
    ] {
        assert_eq!(ours, theirs as usize);
    }
}
