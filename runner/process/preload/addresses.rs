//! Gives each child a stack, a heap and mapped blocks at random addresses, as the kernel gives a
//! cold command. A bug that depends on addresses then shows as often warm as cold.
//!
//! The allocator is not changed or tuned. The server only uses up all that is free, in the heap and
//! between its mappings, so that whatever a child allocates is new.

use core::ffi::c_int;
use core::hint::black_box;

use crate::protocol::{FIXED_ADDRESSES, OWN_ALLOCATOR};
use crate::sys;
use crate::syscall::{self, call};

/// How far each part of a child's memory may move.
const HEAP_RANGE: usize = 256 << 20;
const MAPPED_RANGE: usize = 16 << 30;
const STACK_RANGE: usize = 16 << 30;

/// What the kernel maps of a new stack, below the arguments. It grows from there up to its limit.
const FIRST_STACK: usize = 128 << 10;

/// Keeps the new stack clear of the old one.
const STACK_MARGIN: usize = 4 << 20;

/// glibc keeps a list of free blocks for each of these sizes, in steps of 16 bytes.
const LISTED_SIZES: core::ops::RangeInclusive<usize> = 24..=1032;

/// What glibc always leaves free at the end of the heap, with the header of the block before that.
const LEAST_HEAP_END: usize = 32 + 8;

/// Far more than a loader leaves between libraries.
const MAX_HOLES: usize = 1000;

/// What a server has prepared for its children.
pub struct Addresses {
    /// The start of a mapping that cannot be used. The kernel puts new ones just below it.
    reserved: usize,
    page: usize,
    stack: StackFacts,
}

/// What the loader has settled about the stack.
struct StackFacts {
    access: c_int,
    /// Where glibc keeps the top of the stack, from which `pthread_getattr_np` finds its bounds.
    end: *mut usize,
    is_end_read_only: bool,
}

impl StackFacts {
    fn find() -> Self {
        // SAFETY: the name is a C string.
        let end = unsafe { sys::dlsym(sys::RTLD_DEFAULT, c"__libc_stack_end".as_ptr()) };
        let (mut access, mut is_end_read_only) = (sys::PROT_READ | sys::PROT_WRITE, false);
        sys::each_object(|object, segments| {
            for segment in segments {
                if segment.kind == sys::PT_GNU_STACK && segment.flags & sys::PF_X != 0 {
                    access |= sys::PROT_EXEC;
                }
                is_end_read_only |=
                    segment.kind == sys::PT_GNU_RELRO && object.holds(segment, end.addr());
            }
        });
        Self {
            access,
            end: end.cast(),
            is_end_read_only,
        }
    }

    /// # Safety
    /// The process must have one thread.
    unsafe fn set_end(&self, top: usize, page: usize) -> Option<()> {
        // SAFETY: only that page changes its access, and only if it is one of the loader's constants.
        let allow = |access| unsafe {
            !self.is_end_read_only
                || sys::mprotect(self.end.addr() / page * page, page, access) == 0
        };
        (!self.end.is_null() && allow(sys::PROT_READ | sys::PROT_WRITE)).then_some(())?;
        // SAFETY: the variable is a pointer, and can now be written.
        unsafe { *self.end = top };
        allow(sys::PROT_READ).then_some(())
    }
}

impl Addresses {
    /// Fails with the message for litrun. Nothing may allocate in this process afterwards.
    pub fn prepare() -> Result<Self, &'static [u8]> {
        if !has_glibcs_allocator() {
            return Err(OWN_ALLOCATOR);
        }
        let stack = StackFacts::find();
        use_up_heap();
        let page = sys::getauxval(sys::AT_PAGESZ);
        // The gaps would count against such a limit.
        let reserved = (is_unlimited(sys::RLIMIT_AS) && is_unlimited(sys::RLIMIT_DATA))
            .then(|| reserve_below_everything(page));
        let reserved = reserved.flatten().ok_or(FIXED_ADDRESSES)?;
        Ok(Self {
            reserved,
            page,
            stack,
        })
    }

    /// Moves the heap and the place of new mappings, and makes a new stack. Returns the address of
    /// `size` bytes at its top.
    ///
    /// # Safety
    /// The process must be a child that has just been forked.
    pub unsafe fn move_all(&self, size: usize) -> Option<usize> {
        let mut draws = [0_usize; 3];
        let (at, length) = (draws.as_mut_ptr().expose_provenance(), size_of_val(&draws));
        // SAFETY: the kernel writes only the draws.
        (unsafe { call(syscall::GETRANDOM, [at, length]) } == length as isize).then_some(())?;
        let [heap, mapped, stack] = draws;
        let pages = |draw: usize, range: usize| (draw % range / self.page + 1) * self.page;

        // glibc allows for a gap that someone else has made, and goes on behind it.
        let gap = pages(heap, HEAP_RANGE);
        // SAFETY: both ranges are this library's own, and hold nothing.
        let has_moved = unsafe {
            let end = sys::sbrk(0);
            let start = end.next_multiple_of(self.page);
            sys::sbrk((start + gap - end) as isize) == end
                && sys::munmap(start, gap) == 0
                && sys::munmap(self.reserved, pages(mapped, MAPPED_RANGE)) == 0
        };
        let top = has_moved.then(|| self.new_stack(stack, size))??;
        // SAFETY: a new child has one thread.
        unsafe { self.stack.set_end(top, self.page) }.map(|()| top)
    }

    /// The kernel keeps the room between the old stack and the loader free, so a stack there can grow
    /// as far as the old one could.
    fn new_stack(&self, draw: usize, size: usize) -> Option<usize> {
        let highest = (&raw const draw).addr().checked_sub(STACK_MARGIN)?;
        let room = highest.checked_sub(sys::getauxval(sys::AT_BASE))?;
        let top = (highest - size - draw % STACK_RANGE.min(room / 2)) & !15;
        let start = (top - FIRST_STACK) / self.page * self.page;
        let (length, access) = (top + size - start, self.stack.access);
        let flags = sys::MAP_PRIVATE | sys::MAP_ANONYMOUS | sys::MAP_GROWSDOWN;
        // SAFETY: without `MAP_FIXED`, this replaces nothing.
        let mapped = unsafe { sys::mmap(start, length, access, flags, -1, 0) };
        (mapped as usize == start).then_some(top)
    }
}

/// Whether the `malloc` that the tool calls is the C library's. Another would keep its addresses.
fn has_glibcs_allocator() -> bool {
    let mut is_in_glibc = false;
    // SAFETY: the name is a C string.
    let next = unsafe { sys::dlsym(sys::RTLD_NEXT, c"malloc".as_ptr()) }.addr();
    sys::each_object(|object, segments| {
        let holds = |segment| object.holds(segment, next);
        is_in_glibc |= object.file_name().starts_with(b"libc.so") && segments.iter().any(holds);
    });
    // The program itself may have one too. glibc's hands out the block that was freed last.
    let freed = black_box(sys::__libc_malloc(1));
    // SAFETY: the block is glibc's, and is not used again.
    is_in_glibc
        && unsafe {
            sys::__libc_free(freed);
            black_box(sys::malloc(1)) == freed
        }
}

/// Takes every free block, and then the free end of the heap.
fn use_up_heap() {
    let free_at_end = || sys::mallinfo().free_at_end as usize;
    // SAFETY: asking for no bytes changes nothing.
    let last_block = unsafe { sys::sbrk(0) } - free_at_end();
    // From the largest down, since splitting a block leaves a smaller one.
    for steps in 0..=(LISTED_SIZES.end() - LISTED_SIZES.start()) / 16 {
        let size = LISTED_SIZES.end() - 16 * steps;
        while (1..last_block).contains(&black_box(sys::malloc(size)).addr()) {}
    }
    black_box(sys::malloc(free_at_end().saturating_sub(LEAST_HEAP_END)));
}

fn is_unlimited(resource: u32) -> bool {
    let mut limits = [0; 2];
    sys::getrlimit(resource, &mut limits) == 0 && limits[0] == u64::MAX
}

/// Reserves a range below all mappings, and fills each hole above it.
fn reserve_below_everything(page: usize) -> Option<usize> {
    let reserve = |length: usize| {
        let flags = sys::MAP_PRIVATE | sys::MAP_ANONYMOUS;
        // SAFETY: the kernel picks an address that is not in use.
        usize::try_from(unsafe { sys::mmap(0, length, sys::PROT_NONE, flags, -1, 0) }).ok()
    };
    let reserved = reserve(MAPPED_RANGE + page)?;
    let mut length = sys::HUGE_PAGE;
    for _ in 0..MAX_HOLES {
        let filler = reserve(length)?;
        if filler < reserved {
            // SAFETY: the mapping was just made, and is not used.
            unsafe { sys::munmap(filler, length) };
            length /= 2;
        }
        if length < page {
            return Some(reserved);
        }
    }
    // This system hands out addresses from the bottom up.
    None
}
