//! Puts a child's new allocations on huge pages, which spares it a fault for each small one.

use core::hint::black_box;
use core::ops::Range;

use crate::large_blocks::{self, ALWAYS_MAPPED};
use crate::sys::{self, HUGE_PAGE};

/// Just under the largest block that glibc will take from the heap.
const HEAP_RESERVE: usize = ALWAYS_MAPPED - HUGE_PAGE;

// A server has one thread.
static mut RESERVED: Range<usize> = 0..0;

/// Arranges for a child's new allocations to land on huge pages, which the server never touches.
pub fn reserve() {
    sys::mallopt(sys::M_MMAP_THRESHOLD, ALWAYS_MAPPED as i32);
    sys::mallopt(sys::M_TRIM_THRESHOLD, 4 * HEAP_RESERVE as i32);
    // SAFETY: the block is never used, and the advice does not change the contents of memory.
    unsafe {
        if RESERVED.end != 0 {
            return;
        }
        let block = black_box(sys::__libc_malloc(HEAP_RESERVE));
        let end = sys::sbrk(0);
        // Another allocator does not put it at the end of the heap.
        if !(HEAP_RESERVE..2 * HEAP_RESERVE).contains(&end.wrapping_sub(block.addr())) {
            sys::__libc_realloc(block, 1);
            return;
        }
        // Keep just the small pages. The allocator notes its free space at the end of them.
        let start = (block.addr() + 128).next_multiple_of(HUGE_PAGE);
        black_box(sys::__libc_realloc(block, start - block.addr() - 64));
        sys::madvise(start, end - start, sys::MADV_HUGEPAGE);
        RESERVED = start..end;
        large_blocks::begin();
    }
}

/// Undoes [`reserve`] in a child that will be a server. Its own children would each have to
/// split a huge page that it had touched.
pub fn spare_huge_pages() {
    // SAFETY: the advice does not change the contents of memory.
    unsafe {
        let Range { start, end } = RESERVED;
        sys::madvise(start, end - start, sys::MADV_NOHUGEPAGE);
        RESERVED = 0..0;
    }
}
