//! How a forked child becomes the command that a request describes.

use core::ffi::{c_char, c_int, c_long};
use core::ptr::null_mut;

use crate::addresses::Addresses;
use crate::question::{JOIN, MAX_PROBED, Piece, QUESTION};
use crate::request::Request;
use crate::sys::{self, Main, StartMain, Strings};
use crate::syscall::{self, call};
use crate::watched;

/// A command that is ready to begin: its arguments and variables are at the top of its new stack.
pub struct Command {
    count: c_int,
    args: Strings,
}

impl Command {
    /// Sets this new child up, and tells litrun that the command begins. At any fault before that it
    /// ends the child, and litrun starts the command cold.
    ///
    /// # Safety
    /// The process must be a child that `server` has just forked.
    pub unsafe fn set_up(request: &Request, addresses: &Addresses, server: c_int) -> Self {
        let [input, output, errors, directory, replies, watcher] = request.descriptors;
        let header = request.header();
        // SAFETY: the caller vouches for the process, and the option takes no pointer.
        let command = unsafe {
            let is_ready = sys::prctl(sys::PR_SET_PDEATHSIG, c_long::from(sys::SIGKILL)) == 0
                && sys::getppid() == server
                && sys::setpgid(0, 0) == 0
                && (header.tracer == 0 || join_tracer(header.tracer))
                && (header.forbids_core_file == 0 || sys::setrlimit(sys::RLIMIT_CORE, &[0; 2]) == 0)
                && sys::fchdir(directory) == 0
                // The server's own 0, 1 and 2 are open, so what it receives lies above them.
                && sys::dup2(input, 0) == 0
                && sys::dup2(output, 1) == 1
                && sys::dup2(errors, 2) == 2;
            (is_ready.then(|| Self::lay_out(request, addresses))).flatten()
        };
        let command = command.filter(|_| {
            (request.filter().is_empty() || watched::begin(request.filter(), watcher))
                && sys::send_message(replies, &sys::getpid())
        });
        request.close();
        command.unwrap_or_else(|| sys::give_up())
    }

    /// Moves the child's memory, and fills the top of its new stack as the kernel would.
    unsafe fn lay_out(request: &Request, addresses: &Addresses) -> Option<Self> {
        let (header, text) = (request.header(), request.strings());
        let count = header.arguments as usize;
        // Each of the two lists ends in null.
        let slots = text.iter().filter(|&&byte| byte == 0).count() + 2;
        let size = slots * size_of::<usize>() + text.len();
        // SAFETY: the caller vouches for the process.
        let top = unsafe { addresses.move_all(size) }?;
        let (args, copy) = (top as Strings, top + slots * size_of::<usize>());
        let (mut slot, mut next, mut arguments_end) = (0, copy, copy);
        // SAFETY: the new stack has room for the slots and the text, and is never freed. The map has
        // the kernel's layout.
        unsafe {
            (copy as *mut u8).copy_from_nonoverlapping(text.as_ptr(), text.len());
            for string in text.split_inclusive(|&byte| byte == 0) {
                *args.add(slot) = next as *mut c_char;
                (slot, next) = (slot + 1, next + string.len());
                if slot == count {
                    *args.add(slot) = null_mut();
                    (slot, arguments_end) = (slot + 1, next);
                }
            }
            *args.add(slot) = null_mut();
            sys::environ = args.add(count + 1);

            let map = sys::MemoryMap {
                bounds: header.bounds,
                heap_end: sys::sbrk(0),
                stack: top,
                arguments: [copy, arguments_end],
                environment: [arguments_end, next],
                auxv: 0,
                auxv_size: 0,
                exe_fd: -1,
            };
            // A kernel without checkpoint support refuses, and `/proc` then shows the server's strings.
            let (option, size) = (sys::PR_SET_MM_MAP, size_of_val(&map));
            sys::prctl(sys::PR_SET_MM, option, &raw const map, size, 0_usize);
        }
        let count = count as c_int;
        Some(Self { count, args })
    }

    /// Has glibc call `main` on the new stack, and `exit` after it, so that a backtrace shows no frame
    /// of ours. Given a function that runs the constructors, glibc calls that one in their place.
    ///
    /// # Safety
    /// The functions must be glibc's and the program's.
    pub unsafe fn run(self, start_main: StartMain, main: Main) -> ! {
        extern "C" fn constructors_have_run() {}
        let init = constructors_have_run as extern "C" fn();
        // SAFETY: nothing returns to the old stack. The new one is aligned, and free below `args`.
        unsafe {
            *sys::__errno_location() = 0;
            #[cfg(target_arch = "x86_64")]
            core::arch::asm!(
                "lea rsp, [rdx - 8]", "push rdx", "xor ebp, ebp", "push rbp", "jmp rax",
                in("rax") start_main, in("rdi") main, in("rsi") self.count, in("rdx") self.args,
                in("rcx") init, in("r8") 0_usize, in("r9") 0_usize,
                options(noreturn),
            );
            #[cfg(target_arch = "aarch64")]
            core::arch::asm!(
                "mov sp, x2", "mov x29, xzr", "mov x30, xzr", "br x16",
                in("x16") start_main, in("x0") main, in("x1") self.count, in("x2") self.args,
                in("x3") init, in("x4") 0_usize, in("x5") 0_usize, in("x6") self.args,
                options(noreturn),
            );
        }
    }
}

/// Has the functions that this child enters marked for its own test, and not for the server.
#[inline(never)]
fn join_tracer(tracer: u64) -> bool {
    let mut pieces = [Piece::EMPTY; MAX_PROBED];
    let room = pieces.as_mut_ptr().expose_provenance();
    let question = [usize::MAX, QUESTION as usize, JOIN, tracer as usize, room];
    // SAFETY: litrun writes no more than the pieces have room for.
    let marks = unsafe { call(syscall::IOCTL, question) } as c_int;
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
