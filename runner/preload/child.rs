//! A request, and how a forked child becomes the command that it describes.

use core::ffi::{c_char, c_int, c_long};
use core::ptr::null_mut;

use crate::protocol::{Header, MAX_REQUEST, MAX_STRINGS, REQUEST_DESCRIPTORS};
use crate::sys::{self, Strings};

/// Outlives the server's loop, since a child's arguments and environment stay in it.
#[repr(C)]
struct Buffer {
    header: Header,
    text: [u8; MAX_REQUEST - size_of::<Header>()],
    /// The arguments and then the variables, each list ending in null.
    strings: [*mut c_char; MAX_STRINGS + 2],
}

/// The latest request.
pub struct Request {
    buffer: &'static mut Buffer,
    text_length: usize,
    descriptors: [c_int; REQUEST_DESCRIPTORS],
}

impl Request {
    pub fn new() -> Option<Self> {
        let buffer = sys::allocate(size_of::<Buffer>())? as *mut Buffer;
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

/// Gives this new child all that the request asks for, and returns its command line.
pub fn adopt(request: &mut Request, server: c_int) -> (c_int, Strings) {
    let [input, output, errors, directory, replies] = request.descriptors;
    // SAFETY: this option takes no pointer.
    let tied = unsafe { sys::prctl(sys::PR_SET_PDEATHSIG, c_long::from(sys::SIGKILL)) } == 0;
    let ready = tied
        && sys::getppid() == server
        && sys::setpgid(0, 0) == 0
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

    let Buffer {
        header,
        text,
        strings,
    } = &mut *request.buffer;
    let text = &mut text[..request.text_length];
    let bounds = text.as_ptr_range();
    let arguments = header.arguments as usize;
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
    let args = strings.as_mut_ptr();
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
    (arguments as c_int, args)
}

/// Ends this process in a way that no test can take for the tool's own answer.
pub fn give_up() -> ! {
    sys::kill(sys::getpid(), sys::SIGKILL);
    sys::_exit(127)
}
