//! Puts copies on huge pages in the place of the `code` that has been chosen.
//!
//! That takes as long as dozens of commands, so the server copies one page at a time between its forks.

use core::ffi::c_int;

use crate::code::{self, Stretch};
use crate::sys::{self, HUGE_PAGE};

/// A request to copy that is not finished yet.
pub struct Copying {
    /// Is told at the end how many bytes were copied.
    pub replies: c_int,
    copied_before: usize,
    draft: Option<Draft>,
}

/// A copy that has not taken its place yet. No child inherits it.
struct Draft {
    stretch: Stretch,
    /// A mapping with room for the stretch from a huge page's edge.
    room: usize,
    filled: usize,
}

impl Copying {
    pub fn begin(limit: usize, replies: c_int) -> Self {
        code::choose(limit);
        Self {
            replies,
            copied_before: code::copied_bytes(),
            draft: None,
        }
    }

    /// Copies one more page. `None` once there is none.
    ///
    /// # Safety
    /// The process must have one thread.
    pub unsafe fn step(self) -> Option<Self> {
        let Some(mut draft) = self.draft.or_else(|| Draft::of(code::take_chosen()?)) else {
            sys::send_message(self.replies, &(code::copied_bytes() - self.copied_before));
            sys::close(self.replies);
            return None;
        };
        draft.fill_page();
        let draft = if draft.filled < draft.stretch.length {
            Some(draft)
        } else {
            // SAFETY: the caller vouches that there is one thread.
            unsafe { draft.put_in_place() };
            None
        };
        Some(Self { draft, ..self })
    }
}

impl Draft {
    fn of(stretch: Stretch) -> Option<Self> {
        let size = stretch.length + HUGE_PAGE;
        let room = sys::allocate(size, sys::MAP_PRIVATE)?;
        // SAFETY: the mapping is new.
        unsafe {
            sys::madvise(room, size, sys::MADV_DONTFORK);
            sys::madvise(room, size, sys::MADV_HUGEPAGE);
        }
        Some(Self {
            stretch,
            room,
            filled: 0,
        })
    }

    fn start(&self) -> usize {
        self.room.next_multiple_of(HUGE_PAGE)
    }

    fn fill_page(&mut self) {
        let [from, to] = [self.stretch.address, self.start()].map(|it| it + self.filled);
        // SAFETY: a stretch is readable, and the draft is not full yet.
        unsafe {
            sys::madvise(from, HUGE_PAGE, sys::MADV_POPULATE_READ);
            core::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, HUGE_PAGE);
        }
        self.filled += HUGE_PAGE;
    }

    /// # Safety
    /// The draft must be full, and the process must have one thread.
    unsafe fn put_in_place(self) {
        let (copy, stretch) = (self.start(), self.stretch);
        let (length, flags) = (stretch.length, sys::MREMAP_FIXED | sys::MREMAP_MAYMOVE);
        // SAFETY: a stretch is never written, and the copy takes its place in one step.
        unsafe {
            // This succeeds only if every page is huge. Small ones would make each fork slower.
            if sys::madvise(copy, length, sys::MADV_COLLAPSE) == 0
                && sys::madvise(copy, length, sys::MADV_DOFORK) == 0
                && sys::mprotect(copy, length, stretch.access) == 0
                && sys::mremap(copy, length, length, flags, stretch.address) >= 0
            {
                code::note_copied(stretch);
            }
            sys::munmap(self.room, length + HUGE_PAGE);
        }
    }
}
