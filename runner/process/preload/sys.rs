//! The parts of glibc that the server uses. The `libc` crate is out of a build script's reach, so a
//! test compares these declarations with it.

use core::ffi::{CStr, c_char, c_int, c_long, c_void};

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub const $name: $type = $value;)*

        #[test]
        fn constants_are_those_of_the_platform() {
            $(assert_eq!($name as i64, libc::$name as i64, stringify!($name));)*
        }
    };
}

constants! {
    AT_BASE: usize = 7;
    AT_PAGESZ: usize = 6;
    AT_SYSINFO_EHDR: usize = 33;
    CLD_EXITED: c_int = 1;
    EINTR: c_int = 4;
    F_GETFD: c_int = 1;
    GRND_NONBLOCK: c_int = 1;
    MADV_COLLAPSE: c_int = 25;
    MADV_DOFORK: c_int = 11;
    MADV_DONTFORK: c_int = 10;
    MADV_HUGEPAGE: c_int = 14;
    MADV_POPULATE_READ: c_int = 22;
    MAP_ANONYMOUS: c_int = 0x20;
    MAP_FIXED: c_int = 0x10;
    MAP_GROWSDOWN: c_int = 0x100;
    MAP_PRIVATE: c_int = 2;
    MAP_SHARED: c_int = 1;
    MREMAP_FIXED: c_int = 2;
    MREMAP_MAYMOVE: c_int = 1;
    MSG_NOSIGNAL: c_int = 0x4000;
    O_CLOEXEC: c_int = 0x8_0000;
    PF_W: u32 = 2;
    PF_X: u32 = 1;
    POLLIN: i16 = 1;
    PROT_EXEC: c_int = 4;
    PROT_NONE: c_int = 0;
    PROT_READ: c_int = 1;
    PROT_WRITE: c_int = 2;
    PR_SET_MM: c_int = 35;
    PR_SET_MM_MAP: c_long = 14;
    PR_SET_NO_NEW_PRIVS: c_int = 38;
    PR_SET_PDEATHSIG: c_int = 1;
    PR_SET_SECCOMP: c_int = 22;
    PT_GNU_RELRO: u32 = 0x6474_e552;
    PT_GNU_STACK: u32 = 0x6474_e551;
    PT_LOAD: u32 = 1;
    P_PID: usize = 1;
    RLIMIT_AS: u32 = 9;
    RLIMIT_CORE: u32 = 4;
    RLIMIT_DATA: u32 = 2;
    SECCOMP_MODE_FILTER: u32 = 2;
    SECCOMP_RET_ALLOW: u32 = 0x7fff_0000;
    SECCOMP_RET_KILL_PROCESS: u32 = 0x8000_0000;
    SECCOMP_RET_USER_NOTIF: u32 = 0x7fc0_0000;
    SIGCHLD: c_int = 17;
    SIGKILL: c_int = 9;
    WEXITED: c_int = 4;
    WNOWAIT: c_int = 0x0100_0000;
}

pub const HUGE_PAGE: usize = 2 << 20;

pub const RTLD_DEFAULT: *mut c_void = core::ptr::null_mut();
pub const RTLD_NEXT: *mut c_void = -1_isize as *mut c_void;

pub const NO_DESCRIPTOR: c_int = -1;

pub type Strings = *mut *mut c_char;
pub type Main = unsafe extern "C" fn(c_int, Strings, Strings) -> c_int;
pub type StartMain =
    unsafe extern "C" fn(Main, c_int, Strings, usize, usize, usize, usize) -> c_int;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PollFd {
    pub fd: c_int,
    pub events: i16,
    pub revents: i16,
}

/// `siginfo_t`, as `waitid` fills it.
#[repr(C)]
#[derive(Default)]
pub struct ChildInfo {
    pub signal_and_errno: [c_int; 2],
    pub code: c_int,
    pub padding_pid_and_uid: [c_int; 3],
    pub status: c_int,
    pub rest: [u64; 12],
}

/// `mallinfo`.
#[repr(C)]
pub struct HeapFigures {
    pub others: [c_int; 9],
    pub free_at_end: c_int,
}

/// `rusage`. Times are seconds and microseconds.
#[repr(C)]
#[derive(Default)]
pub struct ResourceUsage {
    pub user: [u64; 2],
    pub system: [u64; 2],
    pub peak_kibibytes: u64,
    pub rest: [u64; 13],
}

/// `prctl_mm_map`.
#[repr(C)]
pub struct MemoryMap {
    pub bounds: [u64; 5],
    pub heap_end: usize,
    pub stack: usize,
    pub arguments: [usize; 2],
    pub environment: [usize; 2],
    pub auxv: usize,
    pub auxv_size: u32,
    pub exe_fd: c_int,
}

/// The start of `dl_phdr_info`. Only the loader can make one.
#[repr(C)]
pub struct LoadedObject {
    pub base: usize,
    name: *const c_char,
    segments: *const Segment,
    segment_count: u16,
}

impl LoadedObject {
    pub fn holds(&self, segment: &Segment, address: usize) -> bool {
        address.wrapping_sub(self.base + segment.address) < segment.size
    }

    /// Empty for the program itself.
    pub fn file_name(&self) -> &[u8] {
        // SAFETY: the loader names each object with a C string.
        let path = unsafe { CStr::from_ptr(self.name) }.to_bytes();
        let mut parts = path.rsplit(|&byte| byte == b'/');
        parts.next().unwrap_or_default()
    }
}

/// `Elf64_Phdr`.
#[repr(C)]
pub struct Segment {
    pub kind: u32,
    pub flags: u32,
    pub offset: usize,
    pub address: usize,
    pub physical_address: usize,
    pub file_size: usize,
    pub size: usize,
    pub alignment: usize,
}

#[link(name = "dl")]
unsafe extern "C" {
    pub fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
}

#[link(name = "c")]
unsafe extern "C" {
    pub static mut environ: Strings;

    pub safe fn __errno_location() -> *mut c_int;
    pub safe fn _exit(code: c_int) -> !;
    pub safe fn getauxval(kind: usize) -> usize;
    pub safe fn getpid() -> c_int;
    pub safe fn getppid() -> c_int;
    pub safe fn fchdir(fd: c_int) -> c_int;
    pub safe fn kill(pid: c_int, signal: c_int) -> c_int;
    pub safe fn __libc_malloc(size: usize) -> *mut c_void;
    pub safe fn malloc(size: usize) -> *mut c_void;
    pub safe fn mallinfo() -> HeapFigures;
    pub safe fn getrlimit(resource: u32, soft_and_hard: &mut [u64; 2]) -> c_int;
    pub safe fn setrlimit(resource: u32, soft_and_hard: &[u64; 2]) -> c_int;
    pub safe fn setpgid(pid: c_int, group: c_int) -> c_int;
    // This library owns every descriptor that it passes to these two.
    pub safe fn close(fd: c_int) -> c_int;
    pub safe fn dup2(from: c_int, to: c_int) -> c_int;

    pub fn __libc_free(block: *mut c_void);
    pub fn dl_iterate_phdr(
        visit: unsafe extern "C" fn(&LoadedObject, usize, *mut c_void) -> c_int,
        context: *mut c_void,
    ) -> c_int;
    pub fn fork() -> c_int;
    pub fn madvise(address: usize, length: usize, advice: c_int) -> c_int;
    pub fn mmap(
        at: usize,
        length: usize,
        access: c_int,
        flags: c_int,
        fd: c_int,
        offset: i64,
    ) -> isize;
    pub fn mprotect(address: usize, length: usize, access: c_int) -> c_int;
    pub fn mremap(address: usize, length: usize, new_length: usize, flags: c_int, ...) -> isize;
    pub fn munmap(address: usize, length: usize) -> c_int;
    pub fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    pub fn poll(watched: *mut PollFd, count: usize, timeout: c_int) -> c_int;
    pub fn prctl(option: c_int, ...) -> c_int;
    pub fn pread(fd: c_int, bytes: *mut c_void, length: usize, offset: i64) -> isize;
    pub fn recvmsg(fd: c_int, message: *mut c_void, flags: c_int) -> isize;
    pub fn sbrk(increment: isize) -> usize;
    pub fn send(fd: c_int, bytes: *const c_void, length: usize, flags: c_int) -> isize;
    pub fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
}

/// Sends one message, and tells whether it went.
pub fn send_message<T: ?Sized>(socket: c_int, message: &T) -> bool {
    let bytes = core::ptr::from_ref(message).cast();
    // SAFETY: the kernel reads only the bytes of `message`.
    unsafe { send(socket, bytes, size_of_val(message), MSG_NOSIGNAL) >= 0 }
}

pub fn close_if_open(fd: c_int) {
    if fd != NO_DESCRIPTOR {
        close(fd);
    }
}

/// Ends this process at once, without the tool's destructors.
pub fn give_up() -> ! {
    kill(getpid(), SIGKILL);
    _exit(127)
}

/// The address of fresh zeroed memory, which is `MAP_PRIVATE` or `MAP_SHARED` with children.
pub fn allocate(length: usize, sharing: c_int) -> Option<usize> {
    let access = PROT_READ | PROT_WRITE;
    // SAFETY: the kernel picks an address that is not in use.
    let address = unsafe { mmap(0, length, access, sharing | MAP_ANONYMOUS, -1, 0) };
    usize::try_from(address).ok()
}

/// Calls `visit` for the program and each library, with its segments.
pub fn each_object<F: FnMut(&LoadedObject, &[Segment])>(mut visit: F) {
    unsafe extern "C" fn call<F: FnMut(&LoadedObject, &[Segment])>(
        object: &LoadedObject,
        _size: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: `visit` is the closure below, and the loader gives the count with the array.
        unsafe {
            let count = object.segment_count.into();
            (*visit.cast::<F>())(object, core::slice::from_raw_parts(object.segments, count));
        }
        0
    }
    // SAFETY: `visit` outlives the call.
    unsafe { dl_iterate_phdr(call::<F>, (&raw mut visit).cast()) };
}

#[test]
fn layouts_are_those_of_the_platform() {
    use core::mem::offset_of;

    assert_eq!(RTLD_DEFAULT, libc::RTLD_DEFAULT);
    assert_eq!(RTLD_NEXT, libc::RTLD_NEXT);
    assert_eq!(
        offset_of!(HeapFigures, free_at_end),
        offset_of!(libc::mallinfo, keepcost)
    );
    assert_eq!(size_of::<ChildInfo>(), size_of::<libc::siginfo_t>());
    assert_eq!(size_of::<PollFd>(), size_of::<libc::pollfd>());
    assert_eq!(size_of::<ResourceUsage>(), size_of::<libc::rusage>());
    assert_eq!(size_of::<Segment>(), size_of::<libc::Elf64_Phdr>());
    assert_eq!(
        offset_of!(LoadedObject, segment_count),
        offset_of!(libc::dl_phdr_info, dlpi_phnum)
    );
}
