//! What litrun and a fork server say to each other. Both compile this file.
//!
//! Every socket keeps message boundaries. The server's standard output is its control
//! socket, on which it says [`READY`] once and then takes requests. A request is a [`Header`], any
//! filter, and the arguments and the environment as C strings, with its descriptors attached. On the
//! request's own socket, the child sends its process id just before it begins the command, and the
//! server sends an [`Ending`]. The server reaps the child when litrun shuts that socket.

/// The first message of a tool that has become a server.
pub const READY: &[u8] = b"\0ready";

/// The first messages of one that cannot. One whose rehearsal fails says nothing.
pub const OWN_ALLOCATOR: &[u8] = b"\0allocator";
pub const FIXED_ADDRESSES: &[u8] = b"\0addresses";

/// In a server's environment, this says that the program is one of LLVM's own tools, or ptxas.
pub const KNOWN_TOOL: &str = "LITRUN_KNOWN_TOOL";

/// These differ from test to test, yet commands share a server. It has them with no value, and its
/// rehearsal fails if a constructor reads one.
pub const PER_TEST_VARIABLES: [&str; 3] = ["LIT_CURRENT_TESTCASE", "OLDPWD", "PWD"];

/// Standard input, output and error, the working directory, the socket for replies, and for a watched
/// command the socket of its watcher.
pub const MAX_DESCRIPTORS: usize = 6;

/// The most bytes in a request. It fits in a socket's default buffer.
pub const MAX_REQUEST: usize = 128 * 1024;

/// The start of a request.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Header {
    /// How many of the strings are arguments. With none there is no command: the server is to copy
    /// its code onto huge pages. It goes on serving, and replies at the end with the bytes copied.
    pub arguments: u64,
    /// The most bytes of code to copy.
    pub copy_limit: u64,
    /// The number of steps in the filter of a watched command, or zero.
    pub filter_steps: u64,
    /// Not zero if the command is expected to crash, and should leave no core file.
    pub forbids_core_file: u64,
    /// The number of the tracer that the command is under, or zero.
    pub tracer: u64,
    /// The bounds of the server's code and data, and the start of its heap, as `prctl_mm_map` starts.
    /// A process must repeat them to change what `/proc` shows as its command line and environment.
    pub bounds: [u64; 5],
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
