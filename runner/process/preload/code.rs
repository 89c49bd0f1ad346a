//! Copies the parts of a tool's code that its commands use onto huge pages.
//!
//! A fork maps no page of a file, so each child would fault libLLVM in again, 64 KiB at a time. It does
//! map private memory, and a huge page takes one entry. Only how memory is backed changes, never what
//! it holds. Where the kernel has no huge pages, nothing changes at all.
//!
//! Commands use about half of a tool, and far less of a debug build. To learn which half, some
//! children count their faults as they exit, in a table that they share with their server.

use core::ffi::c_int;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use crate::sys::{self, HUGE_PAGE, Segment};

/// One child in this many counts its faults.
const SAMPLING_INTERVAL: usize = 4;

/// A fault maps this much of a file.
const FAULT_SIZE: usize = 64 << 10;

/// A piece is copied once all children together have faulted on it about this often.
const FAULTS_WORTH_A_COPY: usize = 64;

/// Code is copied in steps, so that little is resident twice.
const COPY_STEP: usize = 16 << 20;

/// Code past this many huge pages is never copied.
const MAX_PIECES: usize = 2000;

/// Other libraries are large at times, but a command runs little of them.
const LIBRARIES_WORTH_COPYING: [&[u8]; 3] = [b"libLLVM", b"libclang", b"libMLIR"];

/// What the children have counted since the last copy.
struct Counts {
    children: AtomicU32,
    faults: [AtomicU32; MAX_PIECES],
}

/// A huge page's worth of a file that is never written.
#[derive(Clone, Copy)]
struct Piece {
    number: usize,
    address: usize,
    access: c_int,
}

// A server has one thread while these are written.
static mut COUNTS: Option<&Counts> = None;
static mut FORKS: usize = 0;
static mut COPIED_BYTES: usize = 0;
static IS_COPIED: [AtomicBool; MAX_PIECES] = [const { AtomicBool::new(false) }; MAX_PIECES];

#[used]
#[cfg_attr(not(test), unsafe(link_section = ".fini_array"))]
static DESTRUCTOR: extern "C" fn() = count_own_faults;

/// # Safety
/// The process must have one thread.
pub unsafe fn before_fork() {
    // SAFETY: no other thread exists. The table is never freed, and zeros are valid counts.
    unsafe {
        FORKS += 1;
        let counts = COUNTS;
        COUNTS = counts.or_else(|| {
            let table = sys::allocate(size_of::<Counts>(), sys::MAP_SHARED)?;
            Some(&*(table as *const Counts))
        });
    }
}

extern "C" fn count_own_faults() {
    // SAFETY: only a server writes these.
    let (Some(counts), 1) = (unsafe { (COUNTS, FORKS % SAMPLING_INTERVAL) }) else {
        return;
    };
    // It has a word for each page, whose top bit says that the page is mapped.
    // SAFETY: the path is a C string.
    let file = unsafe { sys::open(c"/proc/self/pagemap".as_ptr(), sys::O_CLOEXEC) };
    let page = sys::getauxval(sys::AT_PAGESZ);
    each_uncopied_piece(|piece| {
        let mut words = [0_i64; HUGE_PAGE / 4096];
        let [length, offset] = [HUGE_PAGE, piece.address].map(|it| it / page * size_of::<i64>());
        // SAFETY: no page is smaller than 4096 bytes, so the words have room.
        unsafe { sys::pread(file, words.as_mut_ptr().cast(), length, offset as i64) };
        let faults = words.chunks(FAULT_SIZE / page);
        let faults = faults.filter(|words| words.iter().any(|&word| word < 0));
        counts.faults[piece.number].fetch_add(faults.count() as u32, Relaxed);
    });
    counts.children.fetch_add(1, Relaxed);
    sys::close(file);
}

pub fn copied_bytes() -> usize {
    // SAFETY: no other thread exists.
    unsafe { COPIED_BYTES }
}

/// Copies each piece that is worth it, up to `limit` bytes. Returns how many bytes it copied.
///
/// # Safety
/// The process must have one thread.
pub unsafe fn copy(limit: usize) -> usize {
    // SAFETY: no other thread exists.
    let (Some(counts), forks) = (unsafe { (COUNTS, FORKS) }) else {
        return 0;
    };
    let children = counts.children.swap(0, Relaxed).max(1) as usize;
    let mut copied = 0;
    let mut room = limit;
    // Neighbours are copied as one, since each separate mapping adds to the cost of a fork.
    let mut run: Option<(Piece, usize)> = None;
    let mut finish = |run: Option<(Piece, usize)>| {
        if let Some((first, length)) = run
            // SAFETY: the range is of pieces, which are mapped and never written.
            && unsafe { replace_with_copy(first.address, length, first.access) }
        {
            copied += length;
            let flags = IS_COPIED[first.number..].iter().take(length / HUGE_PAGE);
            flags.for_each(|flag| flag.store(true, Relaxed));
        }
    };
    each_uncopied_piece(|piece| {
        let faults = counts.faults[piece.number].swap(0, Relaxed) as usize * forks / children;
        if faults < FAULTS_WORTH_A_COPY || room < HUGE_PAGE {
            return;
        }
        room -= HUGE_PAGE;
        match &mut run {
            Some((first, length))
                if first.address + *length == piece.address
                    && first.access == piece.access
                    && *length < COPY_STEP =>
            {
                *length += HUGE_PAGE;
            }
            _ => finish(run.replace((piece, HUGE_PAGE))),
        }
    });
    finish(run);
    // SAFETY: no other thread exists.
    unsafe { COPIED_BYTES += copied };
    copied
}

fn each_uncopied_piece(mut visit: impl FnMut(Piece)) {
    let is_constant = |segment: &&Segment| match segment.kind {
        sys::PT_LOAD => segment.flags & sys::PF_W == 0,
        kind => kind == sys::PT_GNU_RELRO,
    };
    let mut numbers = 0..MAX_PIECES;
    sys::each_object(|object, segments| {
        let name = object.file_name();
        // The program itself has no name here.
        if !name.is_empty() && !(LIBRARIES_WORTH_COPYING.iter()).any(|it| name.starts_with(it)) {
            return;
        }
        for segment in segments.iter().filter(is_constant) {
            let start = object.base + segment.address;
            let end = (start + segment.size) / HUGE_PAGE * HUGE_PAGE;
            let access = match segment.flags & sys::PF_X {
                0 => sys::PROT_READ,
                _ => sys::PROT_READ | sys::PROT_EXEC,
            };
            let addresses = (start.next_multiple_of(HUGE_PAGE)..end).step_by(HUGE_PAGE);
            for (address, number) in addresses.zip(&mut numbers) {
                if !IS_COPIED[number].load(Relaxed) {
                    visit(Piece {
                        number,
                        address,
                        access,
                    });
                }
            }
        }
    });
}

/// # Safety
/// The range must be mapped, readable and never written.
unsafe fn replace_with_copy(start: usize, length: usize, access: c_int) -> bool {
    let Some(room) = sys::allocate(length + HUGE_PAGE, sys::MAP_PRIVATE) else {
        return false;
    };
    let copy = room.next_multiple_of(HUGE_PAGE);
    // SAFETY: the source is readable and never written, and the copy takes its place in one step.
    unsafe {
        sys::madvise(copy, length, sys::MADV_HUGEPAGE);
        sys::madvise(start, length, sys::MADV_POPULATE_READ);
        core::ptr::copy_nonoverlapping(start as *const u8, copy as *mut u8, length);
        let flags = sys::MREMAP_FIXED | sys::MREMAP_MAYMOVE;
        // This succeeds only if every page is huge. Small ones would make each fork slower.
        let replaced = sys::madvise(copy, length, sys::MADV_COLLAPSE) == 0
            && sys::mprotect(copy, length, access) == 0
            && sys::mremap(copy, length, length, flags, start) >= 0;
        sys::munmap(room, length + HUGE_PAGE);
        replaced
    }
}
