//! System calls without the C library, for code that runs before it is ready or between a fork and
//! an exec. litrun and both of its libraries compile this file.
//!
//! `build.rs` compiles the libraries with no dependency, so `libc` and `rustix` are out of their
//! reach. A test compares these numbers with `libc`'s.

#![allow(dead_code, reason = "each side uses its own part")]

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
    CLOSE, SYS_close = 3, 57;
    EXIT_GROUP, SYS_exit_group = 231, 94;
    FCNTL, SYS_fcntl = 72, 25;
    FSTAT, SYS_fstat = 5, 80;
    FUTEX, SYS_futex = 202, 98;
    GETPID, SYS_getpid = 39, 172;
    GETRANDOM, SYS_getrandom = 318, 278;
    IOCTL, SYS_ioctl = 16, 29;
    KILL, SYS_kill = 62, 129;
    LSEEK, SYS_lseek = 8, 62;
    MMAP, SYS_mmap = 9, 222;
    MPROTECT, SYS_mprotect = 10, 226;
    MREMAP, SYS_mremap = 25, 216;
    MUNMAP, SYS_munmap = 11, 215;
    NEWFSTATAT, SYS_newfstatat = 262, 79;
    OPENAT, SYS_openat = 257, 56;
    PIDFD_OPEN, SYS_pidfd_open = 434, 434;
    PRCTL, SYS_prctl = 157, 167;
    PRLIMIT64, SYS_prlimit64 = 302, 261;
    READ, SYS_read = 0, 63;
    RT_SIGACTION, SYS_rt_sigaction = 13, 134;
    RT_SIGPROCMASK, SYS_rt_sigprocmask = 14, 135;
    SCHED_GET_PRIORITY_MAX, SYS_sched_get_priority_max = 146, 125;
    SCHED_GET_PRIORITY_MIN, SYS_sched_get_priority_min = 147, 126;
    SECCOMP, SYS_seccomp = 317, 277;
    SENDMSG, SYS_sendmsg = 46, 211;
    SET_ROBUST_LIST, SYS_set_robust_list = 273, 99;
    SET_TID_ADDRESS, SYS_set_tid_address = 218, 96;
    SIGALTSTACK, SYS_sigaltstack = 131, 132;
    WAIT4, SYS_wait4 = 61, 260;
    WAITID, SYS_waitid = 247, 95;
}

/// Makes a system call, with zero for the arguments that are left out. A failure gives minus the
/// error's number.
///
/// # Safety
/// As for that call.
pub unsafe fn call<const N: usize>(number: usize, given: [usize; N]) -> isize {
    let [first, second, third, fourth, fifth, sixth] =
        core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    let result;
    // SAFETY: the caller vouches for the arguments, and the registers are the kernel's.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") first, in("rsi") second, in("rdx") third,
            in("r10") fourth, in("r8") fifth, in("r9") sixth,
            lateout("rcx") _, lateout("r11") _,
        );
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!(
            "svc 0",
            in("x8") number,
            inlateout("x0") first => result,
            in("x1") second, in("x2") third, in("x3") fourth, in("x4") fifth, in("x5") sixth,
        );
    }
    result
}

/// `iovec`.
#[repr(C)]
pub struct IoVec {
    pub base: *mut u8,
    pub length: usize,
}

/// `msghdr`, with no address.
#[repr(C)]
pub struct MessageHeader<const N: usize> {
    pub address_and_length: [usize; 2],
    pub parts: *mut IoVec,
    pub part_count: usize,
    pub rights: *mut Rights<N>,
    pub rights_length: usize,
    pub flags: i32,
}

/// A `cmsghdr` that carries `N` descriptors.
#[repr(C)]
pub struct Rights<const N: usize> {
    pub length: usize,
    pub level_and_type: [i32; 2],
    pub descriptors: [i32; N],
}

impl<const N: usize> MessageHeader<N> {
    pub fn new(part: &mut IoVec, rights: &mut Rights<N>) -> Self {
        Self {
            address_and_length: [0; 2],
            parts: part,
            part_count: 1,
            rights,
            rights_length: size_of::<Rights<N>>(),
            flags: 0,
        }
    }
}

/// `sock_filter`, a step of a seccomp filter: an operation, how far to jump if true and if false,
/// and an operand.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Step(pub u16, pub u8, pub u8, pub u32);

/// `sock_fprog`: the number of steps, and the first.
#[repr(C)]
pub struct Filter(pub u16, pub *const Step);

#[test]
fn layouts_are_those_of_the_platform() {
    assert_eq!(size_of::<Filter>(), size_of::<libc::sock_fprog>());
    assert_eq!(size_of::<MessageHeader<0>>(), size_of::<libc::msghdr>());
    assert_eq!(size_of::<Rights<0>>(), size_of::<libc::cmsghdr>());
    assert_eq!(size_of::<Step>(), size_of::<libc::sock_filter>());
}
