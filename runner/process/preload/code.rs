//! Chooses the parts of a tool's code that are worth `copying` onto huge pages.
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

/// A piece is copied once all children together have faulted on it about this often, or each child has
/// that often.
const FAULTS_WORTH_A_COPY: usize = 64;
const FAULTS_PER_CHILD: usize = 2;

/// Neighbours are copied as one, since each separate mapping adds to the cost of a fork. Up to this
/// much is resident twice meanwhile.
const MAX_STRETCH: usize = 16 << 20;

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

/// Neighbouring pieces.
#[derive(Clone, Copy)]
pub struct Stretch {
    first: usize,
    pub address: usize,
    pub length: usize,
    pub access: c_int,
}

// A server has one thread while these are written.
static mut COUNTS: Option<&Counts> = None;
static mut FORKS: usize = 0;
static mut COPIED_BYTES: usize = 0;
static IS_CHOSEN: [AtomicBool; MAX_PIECES] = [const { AtomicBool::new(false) }; MAX_PIECES];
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

/// Chooses each piece that is worth a copy, up to `limit` bytes.
pub fn choose(limit: usize) {
    // SAFETY: no other thread exists.
    let (Some(counts), forks) = (unsafe { (COUNTS, FORKS) }) else {
        return;
    };
    let children = counts.children.swap(0, Relaxed).max(1) as usize;
    let mut room = limit;
    each_uncopied_piece(|piece| {
        let faults = counts.faults[piece.number].swap(0, Relaxed) as usize * forks / children;
        if faults >= FAULTS_WORTH_A_COPY.min(FAULTS_PER_CHILD * forks) && room >= HUGE_PAGE {
            room -= HUGE_PAGE;
            IS_CHOSEN[piece.number].store(true, Relaxed);
        }
    });
}

/// Takes the first stretch of chosen pieces. Those are mapped, readable and never written.
pub fn take_chosen() -> Option<Stretch> {
    let mut found: Option<Stretch> = None;
    each_uncopied_piece(|piece| {
        let follows = |it: Stretch| {
            it.address + it.length == piece.address
                && it.access == piece.access
                && it.length < MAX_STRETCH
        };
        if found.is_none_or(follows) && IS_CHOSEN[piece.number].swap(false, Relaxed) {
            let empty = Stretch {
                first: piece.number,
                address: piece.address,
                length: 0,
                access: piece.access,
            };
            found.get_or_insert(empty).length += HUGE_PAGE;
        }
    });
    found
}

/// # Safety
/// The process must have one thread.
pub unsafe fn note_copied(stretch: Stretch) {
    let flags = IS_COPIED[stretch.first..].iter();
    (flags.take(stretch.length / HUGE_PAGE)).for_each(|flag| flag.store(true, Relaxed));
    // SAFETY: no other thread exists.
    unsafe { COPIED_BYTES += stretch.length };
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
