//! The parts of glibc and Linux that the server uses. The `libc` crate is out of a build script's
//! reach, so a test compares these declarations with it.

use core::ffi::{c_char, c_int, c_long, c_void};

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
    CLD_EXITED: c_int = 1;
    EINTR: c_int = 4;
    MADV_COLLAPSE: c_int = 25;
    MADV_HUGEPAGE: c_int = 14;
    MAP_ANONYMOUS: c_int = 0x20;
    MAP_PRIVATE: c_int = 2;
    MREMAP_FIXED: c_int = 2;
    MREMAP_MAYMOVE: c_int = 1;
    MSG_NOSIGNAL: c_int = 0x4000;
    M_MMAP_THRESHOLD: c_int = -3;
    M_TRIM_THRESHOLD: c_int = -1;
    PF_R: u32 = 4;
    PF_W: u32 = 2;
    PF_X: u32 = 1;
    POLLIN: i16 = 1;
    PROT_EXEC: c_int = 4;
    PROT_READ: c_int = 1;
    PROT_WRITE: c_int = 2;
    PR_SET_MM: c_int = 35;
    PR_SET_MM_MAP: c_long = 14;
    PR_SET_PDEATHSIG: c_int = 1;
    PT_GNU_RELRO: u32 = 0x6474_e552;
    PT_LOAD: u32 = 1;
    P_PID: c_long = 1;
    SIGKILL: c_int = 9;
    WEXITED: c_int = 4;
    WNOWAIT: c_int = 0x0100_0000;
}

pub const RTLD_NEXT: *mut c_void = -1_isize as *mut c_void;
pub const SYS_PIDFD_OPEN: c_long = 434;
pub const SYS_WAITID: c_long = if cfg!(target_arch = "x86_64") {
    247
} else {
    95
};

pub type Strings = *mut *mut c_char;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PollFd {
    pub fd: c_int,
    pub events: i16,
    pub revents: i16,
}

#[repr(C)]
pub struct IoVec {
    pub base: *mut u8,
    pub length: usize,
}

#[repr(C)]
pub struct MessageHeader {
    pub name: usize,
    pub name_length: u32,
    pub parts: *mut IoVec,
    pub part_count: usize,
    pub control: *mut c_void,
    pub control_length: usize,
    pub flags: c_int,
}

/// A `cmsghdr` that carries `N` descriptors.
#[repr(C)]
pub struct Rights<const N: usize> {
    pub length: usize,
    pub level_and_type: [c_int; 2],
    pub descriptors: [c_int; N],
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
    pub layout: [u64; 7],
    pub arguments: [usize; 2],
    pub environment: [usize; 2],
    pub auxv: usize,
    pub auxv_size: u32,
    pub exe_fd: c_int,
}

/// The start of `dl_phdr_info`.
#[repr(C)]
pub struct LoadedObject {
    pub base: usize,
    pub name: *const c_char,
    pub segments: *const Segment,
    pub segment_count: u16,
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
    pub safe fn getpid() -> c_int;
    pub safe fn getppid() -> c_int;
    pub safe fn fchdir(fd: c_int) -> c_int;
    pub safe fn kill(pid: c_int, signal: c_int) -> c_int;
    pub safe fn mallopt(option: c_int, value: c_int) -> c_int;
    pub safe fn setpgid(pid: c_int, group: c_int) -> c_int;
    // This library owns every descriptor that it passes to these two.
    pub safe fn close(fd: c_int) -> c_int;
    pub safe fn dup2(from: c_int, to: c_int) -> c_int;

    pub fn dl_iterate_phdr(
        visit: unsafe extern "C" fn(&LoadedObject, usize, *mut c_void) -> c_int,
        context: *mut c_void,
    ) -> c_int;
    pub fn fork() -> c_int;
    pub fn free(block: *mut c_void);
    pub fn madvise(address: usize, length: usize, advice: c_int) -> c_int;
    pub fn malloc(length: usize) -> *mut c_void;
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
    pub fn poll(watched: *mut PollFd, count: usize, timeout: c_int) -> c_int;
    pub fn prctl(option: c_int, ...) -> c_int;
    pub fn recvmsg(fd: c_int, message: *mut MessageHeader, flags: c_int) -> isize;
    pub fn sbrk(increment: isize) -> usize;
    pub fn send(fd: c_int, bytes: *const c_void, length: usize, flags: c_int) -> isize;
    pub fn syscall(number: c_long, ...) -> c_long;
    pub fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
}

/// Sends one message, and tells whether it went.
pub fn send_message<T: ?Sized>(socket: c_int, message: &T) -> bool {
    let bytes = core::ptr::from_ref(message).cast();
    // SAFETY: the kernel reads only the bytes of `message`.
    unsafe { send(socket, bytes, size_of_val(message), MSG_NOSIGNAL) >= 0 }
}

/// The address of fresh zeroed memory.
pub fn allocate(length: usize) -> Option<usize> {
    let access = PROT_READ | PROT_WRITE;
    // SAFETY: the kernel picks an address that is not in use.
    let address = unsafe { mmap(0, length, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) };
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

    assert_eq!(RTLD_NEXT, libc::RTLD_NEXT);
    assert_eq!(SYS_PIDFD_OPEN, libc::SYS_pidfd_open);
    assert_eq!(SYS_WAITID, libc::SYS_waitid);
    assert_eq!(size_of::<ChildInfo>(), size_of::<libc::siginfo_t>());
    assert_eq!(size_of::<MessageHeader>(), size_of::<libc::msghdr>());
    assert_eq!(size_of::<PollFd>(), size_of::<libc::pollfd>());
    assert_eq!(size_of::<ResourceUsage>(), size_of::<libc::rusage>());
    assert_eq!(size_of::<Rights<0>>(), size_of::<libc::cmsghdr>());
    assert_eq!(size_of::<Segment>(), size_of::<libc::Elf64_Phdr>());
    assert_eq!(
        offset_of!(LoadedObject, segment_count),
        offset_of!(libc::dl_phdr_info, dlpi_phnum)
    );
}
