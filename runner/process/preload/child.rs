//! A request, and how a forked child becomes the command that it describes.

use core::ffi::{c_int, c_long};
use core::ptr::null_mut;

use crate::protocol::{Header, MAX_REQUEST, MAX_STRINGS, REQUEST_DESCRIPTORS};
use crate::question::{ADOPT, MAX_PROBED, Piece, QUESTION};
use crate::sys::{self, Strings};

/// Outlives the server's loop, since a child's arguments and environment stay in it.
#[repr(C)]
struct Buffer {
    header: Header,
    text: [u8; MAX_REQUEST - size_of::<Header>()],
}

/// The latest request.
pub struct Request {
    buffer: &'static mut Buffer,
    text_length: usize,
    descriptors: [c_int; REQUEST_DESCRIPTORS],
}

impl Request {
    pub fn new() -> Option<Self> {
        let buffer = sys::allocate(size_of::<Buffer>(), sys::MAP_PRIVATE)? as *mut Buffer;
        Some(Self {
            // SAFETY: the memory is never freed, and zeros are a valid `Buffer`.
            buffer: unsafe { &mut *buffer },
            text_length: 0,
            descriptors: [-1; REQUEST_DESCRIPTORS],
        })
    }

    /// Reads the next request. False when litrun has closed the socket.
    pub fn receive(&mut self, socket: c_int) -> bool {
        let mut part = sys::IoVec {
            base: (&raw mut *self.buffer).cast(),
            length: MAX_REQUEST,
        };
        let mut rights = sys::Rights {
            length: 0,
            level_and_type: [0; 2],
            descriptors: [-1; REQUEST_DESCRIPTORS],
        };
        let mut message = sys::MessageHeader {
            name: 0,
            name_length: 0,
            parts: &raw mut part,
            part_count: 1,
            control: (&raw mut rights).cast(),
            control_length: size_of_val(&rights),
            flags: 0,
        };
        // SAFETY: each pointer in the message goes with the length of what it points to.
        let length = unsafe { sys::recvmsg(socket, &raw mut message, 0) };
        self.descriptors = rights.descriptors;
        self.text_length = (length.max(0) as usize).saturating_sub(size_of::<Header>());
        length > 0
    }

    /// False when the server had no room for every descriptor.
    pub fn is_whole(&self) -> bool {
        !self.descriptors.contains(&-1)
    }

    pub fn header(&self) -> Header {
        self.buffer.header
    }

    pub fn replies(&self) -> c_int {
        let [.., replies] = self.descriptors;
        replies
    }

    pub fn take_replies(&mut self) -> c_int {
        let [.., replies] = &mut self.descriptors;
        core::mem::replace(replies, -1)
    }

    pub fn close(&self) {
        for &fd in self.descriptors.iter().filter(|&&fd| fd >= 0) {
            sys::close(fd);
        }
    }
}

/// Gives this new child its own group, and the request's folder and streams.
pub fn adopt(request: &Request, server: c_int) {
    let [input, output, errors, directory, replies] = request.descriptors;
    // SAFETY: this option takes no pointer.
    let tied = unsafe { sys::prctl(sys::PR_SET_PDEATHSIG, c_long::from(sys::SIGKILL)) } == 0;
    let ready = tied
        && sys::getppid() == server
        && sys::setpgid(0, 0) == 0
        && (request.header().tracer == 0 || join_tracer(request.header().tracer))
        && sys::fchdir(directory) == 0
        // The server's own 0, 1 and 2 are open, so what it receives lies above them.
        && sys::dup2(input, 0) == 0
        && sys::dup2(output, 1) == 1
        && sys::dup2(errors, 2) == 2
        // Until litrun hears this, it may still start the command cold.
        && sys::send_message(replies, &sys::getpid());
    if !ready {
        give_up();
    }
    request.close();
}

/// Has the functions that this child enters marked for its own test, and not for the server.
#[inline(never)]
fn join_tracer(tracer: u64) -> bool {
    let mut pieces = [Piece::EMPTY; MAX_PROBED];
    let room = pieces.as_mut_ptr().expose_provenance();
    let question = [usize::MAX, QUESTION as usize, ADOPT, tracer as usize, room];
    // SAFETY: litrun writes no more than the pieces have room for.
    let marks = unsafe { sys::call(sys::number::IOCTL, question) } as c_int;
    let take_over = |piece: &Piece| {
        let (at, length) = (piece.address as usize, piece.length as usize);
        let (access, flags) = (
            sys::PROT_READ | sys::PROT_WRITE,
            sys::MAP_SHARED | sys::MAP_FIXED,
        );
        // SAFETY: this replaces only the server's marks, which nothing here reads.
        unsafe { sys::mmap(at, length, access, flags, marks, piece.offset as i64) >= 0 }
    };
    marks >= 0
        && pieces.iter().take_while(|it| it.length > 0).all(take_over)
        && sys::close(marks) == 0
}

/// Fills the array with the request's arguments and then its variables, each list ending in null,
/// and makes them this process's own.
///
/// # Safety
/// The array must have room for the most strings that a request has, and never be freed.
pub unsafe fn take_strings(request: Request, args: Strings) {
    // SAFETY: the caller vouches for the array.
    let strings = unsafe { core::slice::from_raw_parts_mut(args, MAX_STRINGS + 2) };
    let Buffer { header, text } = request.buffer;
    let text = &mut text[..request.text_length];
    let bounds = text.as_ptr_range();
    let arguments = header.count as usize;
    let mut arguments_end = bounds.start.addr();
    let mut slot = 0;
    for string in text.split_inclusive_mut(|&byte| byte == 0) {
        strings[slot] = string.as_mut_ptr().cast();
        slot += 1;
        if slot == arguments {
            arguments_end = string.as_ptr_range().end.addr();
            strings[slot] = null_mut();
            slot += 1;
        }
    }
    strings[slot] = null_mut();

    let mut map = sys::MemoryMap {
        layout: header.layout,
        arguments: [bounds.start.addr(), arguments_end],
        environment: [arguments_end, bounds.end.addr()],
        auxv: 0,
        auxv_size: 0,
        exe_fd: -1,
    };
    // SAFETY: the variables follow the arguments' null, and the map has the kernel's layout. A kernel
    // without checkpoint support refuses the map, and `/proc` then shows the server's command line.
    unsafe {
        sys::environ = args.add(arguments + 1);
        let [.., heap_end, _stack] = &mut map.layout;
        *heap_end = sys::sbrk(0) as u64;
        let size = size_of_val(&map);
        sys::prctl(
            sys::PR_SET_MM,
            sys::PR_SET_MM_MAP,
            &raw const map,
            size,
            0_usize,
        );
    }
}

/// Ends this process in a way that no test can take for the tool's own answer.
pub fn give_up() -> ! {
    sys::kill(sys::getpid(), sys::SIGKILL);
    sys::_exit(127)
}
