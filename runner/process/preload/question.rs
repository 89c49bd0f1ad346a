//! What a traced process may ask of litrun. litrun and both of its libraries compile this file.
//!
//! A question is `ioctl(-1, QUESTION, question, first, second)`. The tracer's filter holds the call until
//! litrun has answered, and with no tracer it simply fails.

#![allow(dead_code, reason = "each side uses its own part")]

/// A request number that no device has.
pub const QUESTION: u32 = 0x6c69_7472;

/// The loader has mapped the file whose name is at `first`, which is empty for the program itself.
/// The answer is a descriptor of its probed image, and a [`Layout`] at `second`.
pub const LOADED: usize = 1;

/// The file named at `first` is about to run with its probes, and its marks are at the address
/// `second`. The answer is a descriptor of the file of marks.
pub const PROBED: usize = 2;

/// A fork server's child belongs to the tracer with the number `first`. The answer is a descriptor of
/// that tracer's file of marks, and [`MAX_PROBED`] pieces at `second`. Unused ones are empty.
pub const JOIN: usize = 3;

/// The answer is the number of this thread's tracer.
pub const IDENTIFY: usize = 4;

/// The most files that run with probes in a fork server.
pub const MAX_PROBED: usize = 512;

/// A part of a file, and where it belongs in memory. All three are whole pages.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Piece {
    pub address: u64,
    pub length: u64,
    pub offset: u64,
}

impl Piece {
    pub const EMPTY: Self = Self {
        address: 0,
        length: 0,
        offset: 0,
    };
}

/// How to map a probed image. Addresses count from where the file was loaded, and may wrap.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Layout {
    /// Takes the place of the file's own code.
    pub code: Piece,
    /// Where the start of each function jumps to.
    pub probes: Piece,
    /// A byte for each function, which its probe sets. This piece is of the file of marks.
    pub marks: Piece,
}
