//! Spares each child page faults, which are most of what a short command still costs.
//!
//! Only how memory is backed changes, never what it holds. Where the kernel has no huge pages, nothing
//! changes at all.

use core::hint::black_box;
use core::ops::Range;

use crate::sys;

const HUGE_PAGE: usize = 2 << 20;

/// Just under the largest block that glibc will take from the heap.
const HEAP_RESERVE: usize = 30 << 20;

/// Copying a library costs about as much as it saves this many commands.
const FORKS_BEFORE_COPYING_CODE: usize = 128;

/// Smaller code faults too little to matter, and larger code would take too much memory.
const CODE_WORTH_COPYING: Range<usize> = 32 << 20..512 << 20;

/// Code is copied in pieces, so that no command waits long and little is resident twice.
const COPY_STEP: usize = 16 << 20;

/// Arranges for a child's new allocations to land on huge pages, which the server never touches.
pub fn reserve_heap() {
    sys::mallopt(sys::M_MMAP_THRESHOLD, (HEAP_RESERVE + HUGE_PAGE) as i32);
    sys::mallopt(sys::M_TRIM_THRESHOLD, 4 * HEAP_RESERVE as i32);
    // SAFETY: the block is freed once, and the advice does not change the contents of memory.
    unsafe {
        let old_end = sys::sbrk(0);
        let block = black_box(sys::malloc(HEAP_RESERVE));
        sys::free(block);
        let end = sys::sbrk(0);
        // Another allocator does not grow the heap like this.
        if end < old_end + HEAP_RESERVE / 2 || block.addr() > old_end {
            return;
        }
        // Use up the small pages. The allocator notes its free space at the end of them.
        let start = (old_end + 64).next_multiple_of(HUGE_PAGE);
        black_box(sys::malloc(start - block.addr() - 64));
        sys::madvise(start, end - start, sys::MADV_HUGEPAGE);
    }
}

/// Replaces large read-only code with a copy on huge pages, a piece after each fork.
///
/// A fork maps no page of a file, so each child would fault libLLVM in again, 64 KiB at a time. It does
/// map private memory, and a huge page takes one entry.
#[derive(Default)]
pub struct CodeCopy {
    pub bytes: usize,
    forks: usize,
    finished: bool,
}

impl CodeCopy {
    pub fn after_fork(&mut self) {
        self.forks += 1;
        if self.finished || self.forks < FORKS_BEFORE_COPYING_CODE {
            return;
        }
        match piece_after(self.bytes) {
            Some(piece) if replace_with_copy(piece.start, piece.len()) => self.bytes += piece.len(),
            _ => self.finished = true,
        }
    }
}

/// The next piece of the code that is worth copying, past this many bytes of it.
fn piece_after(mut skipped: usize) -> Option<Range<usize>> {
    let mut piece = None;
    sys::each_object(|object, segments| {
        for segment in segments {
            let start = object.base + segment.address;
            let end = (start + segment.size) / HUGE_PAGE * HUGE_PAGE;
            let range = start.next_multiple_of(HUGE_PAGE)..end;
            if piece.is_none()
                && segment.kind == sys::PT_LOAD
                && segment.flags == sys::PF_R | sys::PF_X
                && CODE_WORTH_COPYING.contains(&range.len())
            {
                let start = range.start + skipped;
                piece = (start < end).then(|| start..end.min(start + COPY_STEP));
                skipped = skipped.saturating_sub(range.len());
            }
        }
    });
    piece
}

fn replace_with_copy(start: usize, length: usize) -> bool {
    let Some(room) = sys::allocate(length + HUGE_PAGE) else {
        return false;
    };
    let copy = room.next_multiple_of(HUGE_PAGE);
    // SAFETY: the source is readable and never written, and the copy takes its place in one step.
    unsafe {
        sys::madvise(copy, length, sys::MADV_HUGEPAGE);
        core::ptr::copy_nonoverlapping(start as *const u8, copy as *mut u8, length);
        let flags = sys::MREMAP_FIXED | sys::MREMAP_MAYMOVE;
        // This succeeds only if every page is huge. Small ones would make each fork slower.
        let replaced = sys::madvise(copy, length, sys::MADV_COLLAPSE) == 0
            && sys::mprotect(copy, length, sys::PROT_READ | sys::PROT_EXEC) == 0
            && sys::mremap(copy, length, length, flags, start) >= 0;
        sys::munmap(room, length + HUGE_PAGE);
        replaced
    }
}
