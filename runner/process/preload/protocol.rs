//! What litrun and a fork server say to each other. Both compile this file.
//!
//! Every socket keeps message boundaries. The server's standard output and error are its control
//! socket, on which it says [`READY`] once and then takes requests. A request is a [`Header`], then
//! the arguments and the environment as C strings, with [`REQUEST_DESCRIPTORS`] attached. On the
//! request's own socket, the child sends its process id before it does anything else, and the server
//! sends an [`Ending`]. The server reaps the child when litrun closes that socket.
//!
//! A child may itself be a server, whose control socket is the standard output that it was given.

/// The server's first message. Anything else is output of the tool's constructors.
pub const READY: &[u8] = b"\0litrun fork server";

/// In a server's environment, this says that the program is one of LLVM's own tools, or ptxas.
pub const KNOWN_TOOL: &str = "LITRUN_KNOWN_TOOL";

/// Standard input, output and error, the working directory, and the socket for replies.
pub const REQUEST_DESCRIPTORS: usize = 5;

/// The most bytes in a request. It fits in a socket's default buffer.
pub const MAX_REQUEST: usize = 128 * 1024;

/// The most arguments and variables in a request.
pub const MAX_STRINGS: usize = 4096;

/// What a request asks for.
#[repr(u64)]
#[allow(dead_code, reason = "the server only reads them")]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Run the command.
    Command,
    /// Fork another server like this one.
    Twin,
    /// Fork a server that has run the start of `main`, for commands with this many arguments.
    Primed,
    /// Copy at most this many bytes of the tool's code onto huge pages. There is no child, and the
    /// reply is the number of bytes copied.
    CopyCode,
}

/// The start of a request.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Header {
    /// How many of the strings are arguments, or the number that the kind speaks of.
    pub count: u64,
    /// The bounds of the server's code, data, heap and stack, as `prctl_mm_map` starts. A process
    /// must repeat them to change what `/proc` shows as its command line and environment.
    pub layout: [u64; 7],
    /// The number of the tracer that the command is under, or zero.
    pub tracer: u64,
    pub kind: Kind,
}

/// How a child ended.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Ending {
    /// Its exit code, or minus the signal that killed it.
    pub status: i64,
    /// User and system time.
    pub cpu_microseconds: u64,
    /// Peak resident memory.
    pub peak_kibibytes: u64,
    /// How much of that is the server's copy of the tool's code, which all children share.
    pub copied_kibibytes: u64,
}
