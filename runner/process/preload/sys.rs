//! The parts of glibc and Linux that the server uses. The `libc` crate is out of a build script's
//! reach, so a test compares these declarations with it.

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
    AT_PAGESZ: usize = 6;
    AT_SYSINFO_EHDR: usize = 33;
    CLD_EXITED: c_int = 1;
    EINTR: c_int = 4;
    GRND_NONBLOCK: c_int = 1;
    MADV_COLLAPSE: c_int = 25;
    MADV_HUGEPAGE: c_int = 14;
    MADV_NOHUGEPAGE: c_int = 15;
    MADV_POPULATE_READ: c_int = 22;
    MAP_ANONYMOUS: c_int = 0x20;
    MAP_FIXED: c_int = 0x10;
    MAP_PRIVATE: c_int = 2;
    MAP_SHARED: c_int = 1;
    MREMAP_FIXED: c_int = 2;
    MREMAP_MAYMOVE: c_int = 1;
    MSG_NOSIGNAL: c_int = 0x4000;
    M_MMAP_THRESHOLD: c_int = -3;
    M_TRIM_THRESHOLD: c_int = -1;
    O_CLOEXEC: c_int = 0x8_0000;
    PF_W: u32 = 2;
    PF_X: u32 = 1;
    POLLIN: i16 = 1;
    PROT_EXEC: c_int = 4;
    PROT_NONE: c_int = 0;
    PROT_READ: c_int = 1;
    PROT_WRITE: c_int = 2;
    PR_SET_DUMPABLE: c_int = 4;
    PR_SET_MM: c_int = 35;
    PR_SET_MM_MAP: c_long = 14;
    PR_SET_NO_NEW_PRIVS: c_int = 38;
    PR_SET_PDEATHSIG: c_int = 1;
    PR_SET_SECCOMP: c_int = 22;
    PT_GNU_RELRO: u32 = 0x6474_e552;
    PT_LOAD: u32 = 1;
    P_PID: usize = 1;
    SA_SIGINFO: c_int = 4;
    SECCOMP_MODE_FILTER: u32 = 2;
    SECCOMP_RET_ALLOW: u32 = 0x7fff_0000;
    SECCOMP_RET_KILL_PROCESS: u32 = 0x8000_0000;
    SIGCHLD: c_int = 17;
    SIGKILL: c_int = 9;
    SIGSEGV: c_int = 11;
    WEXITED: c_int = 4;
    WNOWAIT: c_int = 0x0100_0000;
}

pub const HUGE_PAGE: usize = 2 << 20;

pub const RTLD_DEFAULT: *mut c_void = core::ptr::null_mut();
pub const RTLD_NEXT: *mut c_void = -1_isize as *mut c_void;

/// System calls by number.
pub mod number {
    macro_rules! numbers {
        ($($name:ident, $checked:ident = $x86_64:expr, $aarch64:expr;)*) => {
            $(pub const $name: usize = if cfg!(target_arch = "x86_64") { $x86_64 } else { $aarch64 };)*

            #[test]
            fn numbers_are_those_of_the_platform() {
                $(assert_eq!($name, libc::$checked as usize, stringify!($name));)*
            }
        };
    }

    numbers! {
        BRK, SYS_brk = 12, 214;
        CLONE, SYS_clone = 56, 220;
        EXIT_GROUP, SYS_exit_group = 231, 94;
        FSTAT, SYS_fstat = 5, 80;
        FUTEX, SYS_futex = 202, 98;
        GETRANDOM, SYS_getrandom = 318, 278;
        IOCTL, SYS_ioctl = 16, 29;
        LSEEK, SYS_lseek = 8, 62;
        MMAP, SYS_mmap = 9, 222;
        MPROTECT, SYS_mprotect = 10, 226;
        MREMAP, SYS_mremap = 25, 216;
        MUNMAP, SYS_munmap = 11, 215;
        NEWFSTATAT, SYS_newfstatat = 262, 79;
        PIDFD_OPEN, SYS_pidfd_open = 434, 434;
        PRCTL, SYS_prctl = 157, 167;
        PRLIMIT64, SYS_prlimit64 = 302, 261;
        RT_SIGACTION, SYS_rt_sigaction = 13, 134;
        RT_SIGPROCMASK, SYS_rt_sigprocmask = 14, 135;
        SCHED_GET_PRIORITY_MAX, SYS_sched_get_priority_max = 146, 125;
        SCHED_GET_PRIORITY_MIN, SYS_sched_get_priority_min = 147, 126;
        SET_ROBUST_LIST, SYS_set_robust_list = 273, 99;
        SET_TID_ADDRESS, SYS_set_tid_address = 218, 96;
        SIGALTSTACK, SYS_sigaltstack = 131, 132;
        WAIT4, SYS_wait4 = 61, 260;
        WAITID, SYS_waitid = 247, 95;
    }
}

/// Makes a system call without glibc. A failure gives minus the error's number.
pub unsafe fn call(number: usize, arguments: [usize; 5]) -> isize {
    let [first, second, third, fourth, fifth] = arguments;
    let result;
    // SAFETY: the caller vouches for the arguments, and the registers are the kernel's.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") first, in("rsi") second, in("rdx") third, in("r10") fourth, in("r8") fifth,
            lateout("rcx") _, lateout("r11") _,
        );
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!(
            "svc 0",
            in("x8") number,
            inlateout("x0") first => result,
            in("x1") second, in("x2") third, in("x3") fourth, in("x4") fifth,
        );
    }
    result
}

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

/// `siginfo_t`, as far as the address of a fault.
#[repr(C)]
pub struct FaultInfo {
    pub signal_errno_and_code: [c_int; 3],
    pub address: usize,
}

/// glibc's `struct sigaction`.
#[repr(C)]
pub struct SignalAction {
    pub handler: Option<unsafe extern "C" fn(c_int, &FaultInfo, usize)>,
    pub mask: [u64; 16],
    pub flags: c_int,
    pub restorer: usize,
}

impl SignalAction {
    pub const DEFAULT: Self = Self {
        handler: None,
        mask: [0; 16],
        flags: 0,
        restorer: 0,
    };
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

impl LoadedObject {
    /// Empty for the program itself.
    pub fn path(&self) -> &[u8] {
        // SAFETY: the loader names each object with a C string.
        unsafe { CStr::from_ptr(self.name) }.to_bytes()
    }

    pub fn file_name(&self) -> &[u8] {
        let mut parts = self.path().rsplit(|&byte| byte == b'/');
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
    pub safe fn mallopt(option: c_int, value: c_int) -> c_int;
    pub safe fn __libc_calloc(count: usize, size: usize) -> *mut c_void;
    pub safe fn __libc_malloc(size: usize) -> *mut c_void;
    pub safe fn __libc_memalign(alignment: usize, size: usize) -> *mut c_void;
    pub fn __libc_free(block: *mut c_void);
    pub fn __libc_realloc(block: *mut c_void, size: usize) -> *mut c_void;
    pub safe fn setpgid(pid: c_int, group: c_int) -> c_int;
    // This library owns every descriptor that it passes to these two.
    pub safe fn close(fd: c_int) -> c_int;
    pub safe fn dup2(from: c_int, to: c_int) -> c_int;

    pub fn __sigaction(signal: c_int, new: *const SignalAction, old: *mut SignalAction) -> c_int;
    pub fn dl_iterate_phdr(
        visit: unsafe extern "C" fn(&LoadedObject, usize, *mut c_void) -> c_int,
        context: *mut c_void,
    ) -> c_int;
    pub fn fork() -> c_int;
    pub fn madvise(address: usize, length: usize, advice: c_int) -> c_int;
    pub fn malloc_usable_size(block: *mut c_void) -> usize;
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
    pub fn recvmsg(fd: c_int, message: *mut MessageHeader, flags: c_int) -> isize;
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
    assert_eq!(size_of::<SignalAction>(), size_of::<libc::sigaction>());
    assert_eq!(
        offset_of!(SignalAction, flags),
        offset_of!(libc::sigaction, sa_flags)
    );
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
