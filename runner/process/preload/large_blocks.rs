//! Gives each large allocation a mapping of its own, as glibc does in a cold process.
//!
//! Such a block is unmapped when it is freed, so a use after that crashes, and fails its test. With
//! the room that `heap` reserves, glibc would take the block from there, and the test would pass.

use core::ffi::c_void;
use core::ptr::null_mut;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::sys;

/// glibc starts by mapping blocks of 128 KiB, with their headers. See M_MMAP_THRESHOLD in mallopt(3).
const FIRST_THRESHOLD: usize = (128 << 10) - 32;

/// `heap` has glibc itself map a block of this size.
pub const ALWAYS_MAPPED: usize = 32 << 20;

/// What `malloc` aligns to, and so also how far into its first page a mapped block starts.
const ALIGNMENT: usize = 16;

/// The smallest block that is mapped. As in glibc, freeing such a block raises it to that size.
static THRESHOLD: AtomicUsize = AtomicUsize::new(ALWAYS_MAPPED);

pub fn begin() {
    THRESHOLD.store(FIRST_THRESHOLD, Relaxed);
}

/// False if a library of the tool has an allocator that the functions here would bypass.
pub fn forwards_to_tools_allocator() -> bool {
    // SAFETY: the name is a C string.
    let next = unsafe { sys::dlsym(sys::RTLD_NEXT, c"malloc".as_ptr()) };
    next.addr() == sys::__libc_malloc as *const () as usize
}

/// Calls `allocate` for `size` bytes. For a large block it asks for so much that glibc maps it,
/// and gives back the rest.
#[inline(always)]
fn sized(size: usize, allocate: impl Fn(usize) -> *mut c_void) -> *mut c_void {
    if !(THRESHOLD.load(Relaxed)..ALWAYS_MAPPED).contains(&size) {
        return allocate(size);
    }
    match allocate(ALWAYS_MAPPED) {
        block if block.is_null() => allocate(size),
        // SAFETY: the block is new, and making one smaller cannot fail.
        block => unsafe { sys::__libc_realloc(block, size) },
    }
}

#[cfg_attr(not(test), unsafe(no_mangle))]
pub extern "C" fn malloc(size: usize) -> *mut c_void {
    sized(size, |size| sys::__libc_malloc(size))
}

#[cfg_attr(not(test), unsafe(no_mangle))]
pub extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    sized(count.saturating_mul(size), |size| {
        sys::__libc_calloc(1, size)
    })
}

/// LLVM's hash tables come from this one.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub extern "C" fn aligned_alloc(alignment: usize, size: usize) -> *mut c_void {
    match alignment {
        _ if !alignment.is_power_of_two() => null_mut(),
        ..=ALIGNMENT => malloc(size),
        _ => sys::__libc_memalign(alignment, size),
    }
}

/// # Safety
/// As for glibc's.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the caller vouches for the block, which a call that fails leaves as it was.
    sized(size, |size| unsafe { sys::__libc_realloc(block, size) })
}

/// # Safety
/// As for glibc's.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub unsafe extern "C" fn free(block: *mut c_void) {
    // SAFETY: the caller vouches for the block.
    unsafe {
        if block.addr() % 4096 == ALIGNMENT {
            let size = sys::malloc_usable_size(block);
            if size < ALWAYS_MAPPED {
                THRESHOLD.fetch_max(size, Relaxed);
            }
        }
        sys::__libc_free(block)
    }
}
