//! A library that makes one process of LLVM's FileCheck check many cases, since even a fork costs
//! several times what a small case does. `reference.rs` compiles and preloads it.
//!
//! It calls `main` for each case, and then puts the process's memory back as it was. A request is
//! a line on standard input: the arguments, with a NUL after each. The answer is one byte, which
//! `main` returned. A case that exits or crashes ends the process.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};
use std::hint::black_box;
use std::io::{BufRead, Write};
use std::ops::Range;
use std::ptr::{copy_nonoverlapping, null, null_mut};
use std::sync::OnceLock;

type Strings = *const *const c_char;
type Main = unsafe extern "C" fn(c_int, Strings, Strings) -> c_int;
type StartMain = unsafe extern "C" fn(Main, c_int, Strings, usize, usize, usize, usize) -> c_int;

unsafe extern "C" {
    fn dlsym(handle: isize, name: *const c_char) -> *mut c_void;
    safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
    fn setitimer(timer: c_int, times: *const [i64; 4], old: *mut c_void) -> c_int;
}

const RTLD_NEXT: isize = -1;
const M_TRIM_THRESHOLD: c_int = -1;
const M_MMAP_MAX: c_int = -4;
const ITIMER_VIRTUAL: c_int = 1;

/// A case that computes for longer is killed. LLVM's matcher can take exponential time.
const CPU_MICROSECONDS: i64 = 200_000;
/// The heap is given this much room beforehand, since its growth could not be put back.
const HEAP: usize = 1 << 30;
/// Far more than a FileCheck's data at its start.
const SNAPSHOT: usize = 64 << 20;

static REAL_MAIN: OnceLock<Main> = OnceLock::new();

/// # Safety
///
/// Only a program's start-up code may call this.
#[cfg_attr(not(clippy), unsafe(no_mangle))]
pub unsafe extern "C" fn __libc_start_main(
    main: Main,
    count: c_int,
    args: Strings,
    init: usize,
    fini: usize,
    loader_fini: usize,
    stack: usize,
) -> c_int {
    REAL_MAIN.get_or_init(|| main);
    // SAFETY: the next definition is glibc's, which has this signature.
    unsafe {
        let real: StartMain = std::mem::transmute(dlsym(RTLD_NEXT, c"__libc_start_main".as_ptr()));
        real(serve, count, args, init, fini, loader_fini, stack)
    }
}

unsafe extern "C" fn serve(_count: c_int, _args: Strings, variables: Strings) -> c_int {
    // So large a block is mapped apart from the heap.
    let mut snapshot = Vec::<u8>::with_capacity(SNAPSHOT);
    let snapshot = snapshot.as_mut_ptr();
    let regions = data_regions(snapshot.addr());
    let copy = |restores: bool| {
        let mut saved = snapshot;
        for region in &regions {
            let live = region.start as *mut u8;
            let (from, to) = if restores {
                (saved, live)
            } else {
                (live, saved)
            };
            // SAFETY: the process has one thread, and all that it allocated since has been dropped.
            unsafe {
                copy_nonoverlapping(from, to, region.len());
                saved = saved.add(region.len());
            }
        }
    };
    copy(false);
    while answer(variables).is_some() {
        copy(true);
    }
    0
}

/// All the memory that `main` may change, but for the stack and the heap's unused end.
fn data_regions(snapshot: usize) -> Vec<Range<usize>> {
    let maps = std::fs::read_to_string("/proc/self/maps").expect("this is Linux");
    let mut regions = Vec::new();
    for line in maps.lines().filter(|line| line.contains(" rw-p ")) {
        let mut addresses = line
            .split(['-', ' '])
            .map(|hex| usize::from_str_radix(hex, 16));
        if let (Some(Ok(start)), Some(Ok(end))) = (addresses.next(), addresses.next()) {
            // The kernel may have joined the snapshot's mapping to another.
            let (hole, past_hole) = (snapshot, snapshot + SNAPSHOT);
            let parts = [start..end.min(hole), start.max(past_hole)..end];
            let is_data = |part: &Range<usize>| !part.is_empty() && !line.ends_with("[stack]");
            regions.extend(parts.into_iter().filter(is_data));
        }
    }
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, c_int::MAX);
    let room = black_box(Vec::<u8>::with_capacity(HEAP));
    let unused = room.as_ptr().addr();
    let heap = regions.iter_mut().rfind(|region| region.start < unused);
    heap.expect("there is a heap").end = unused;
    assert!(regions.iter().map(Range::len).sum::<usize>() <= SNAPSHOT);
    regions
}

/// Serves one request. `None` when there are no more.
fn answer(variables: Strings) -> Option<()> {
    let request = std::io::stdin().lock().split(b'\n').next()?.ok()?;
    let words = request.split_inclusive(|&byte| byte == 0);
    let mut args: Vec<*const c_char> = words.map(|word| word.as_ptr().cast()).collect();
    let count = args.len() as c_int;
    args.push(null());
    // SAFETY: each argument ends with a NUL, and the list with a null pointer.
    let status = unsafe {
        setitimer(ITIMER_VIRTUAL, &[0, 0, 0, CPU_MICROSECONDS], null_mut());
        REAL_MAIN.get()?(count, args.as_ptr(), variables)
    };
    let mut answers = std::io::stdout();
    answers.write_all(&[status as u8]).ok()?;
    answers.flush().ok()
}
