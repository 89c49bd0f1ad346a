//! A request from litrun, as the server receives it.

use core::ffi::c_int;

use crate::protocol::{Header, MAX_DESCRIPTORS, MAX_REQUEST};
use crate::sys::{self, NO_DESCRIPTOR};
use crate::syscall::{IoVec, MessageHeader, Rights, Step};

#[repr(C)]
struct Buffer {
    header: Header,
    body: [u8; MAX_REQUEST - size_of::<Header>()],
}

/// The latest request.
pub struct Request {
    buffer: &'static mut Buffer,
    body_length: usize,
    /// In the order of the protocol.
    pub descriptors: [c_int; MAX_DESCRIPTORS],
}

impl Request {
    pub fn new() -> Option<Self> {
        let buffer = sys::allocate(size_of::<Buffer>(), sys::MAP_PRIVATE)? as *mut Buffer;
        Some(Self {
            // SAFETY: the memory is never freed, and zeros are a valid `Buffer`.
            buffer: unsafe { &mut *buffer },
            body_length: 0,
            descriptors: [NO_DESCRIPTOR; MAX_DESCRIPTORS],
        })
    }

    /// Reads the next request. False when litrun has closed the socket.
    pub fn receive(&mut self, socket: c_int) -> bool {
        let mut part = IoVec {
            base: (&raw mut *self.buffer).cast(),
            length: MAX_REQUEST,
        };
        let mut rights = Rights {
            length: 0,
            level_and_type: [0; 2],
            descriptors: [NO_DESCRIPTOR; MAX_DESCRIPTORS],
        };
        let mut message = MessageHeader::new(&mut part, &mut rights);
        // SAFETY: each pointer in the message goes with the length of what it points to, and any bytes
        // are a valid `Buffer`.
        let length = unsafe { sys::recvmsg(socket, (&raw mut message).cast(), 0) };
        self.descriptors = rights.descriptors;
        self.body_length = (length.max(0) as usize).saturating_sub(size_of::<Header>());
        length > 0
    }

    /// False when the server had no room for every descriptor.
    pub fn is_whole(&self) -> bool {
        let [always @ .., watcher] = self.descriptors;
        !always.contains(&NO_DESCRIPTOR) && (watcher != NO_DESCRIPTOR || self.filter().is_empty())
    }

    pub fn header(&self) -> &Header {
        &self.buffer.header
    }

    pub fn filter(&self) -> &[Step] {
        let bytes = &self.buffer.body[..self.header().filter_steps as usize * size_of::<Step>()];
        // SAFETY: any bytes are valid steps. The body is aligned as the header is, so none is left out.
        unsafe { bytes.align_to() }.1
    }

    /// The arguments and then the variables, as C strings.
    pub fn strings(&self) -> &[u8] {
        &self.buffer.body[size_of_val(self.filter())..self.body_length]
    }

    pub fn take_replies(&mut self) -> c_int {
        let [.., replies, _] = &mut self.descriptors;
        core::mem::replace(replies, NO_DESCRIPTOR)
    }

    pub fn close(&self) {
        self.descriptors.into_iter().for_each(sys::close_if_open);
    }
}
