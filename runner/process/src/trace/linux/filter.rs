//! The seccomp program that picks the system calls which a tracer must see.

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, sock_filter};

use super::calls;
use crate::trace::question::QUESTION;

/// `AUDIT_ARCH_X86_64`.
pub(super) const OWN_ARCHITECTURE: u32 = 0xc000_003e;

/// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;

/// The low half of an argument.
const fn argument(index: u32) -> u32 {
    16 + 8 * index
}

pub(super) fn program() -> Vec<sock_filter> {
    let step = |code: u32, k, jt, jf| sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    // Goes on with the next step if the test holds, and else skips some.
    let when = |test, value, or_skip| step(BPF_JMP | test, value, 0, or_skip);
    let hold = step(BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0, 0);
    let allow = step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0);

    let mut program = vec![
        load(ARCHITECTURE),
        step(BPF_JMP | BPF_JEQ, OWN_ARCHITECTURE, 1, 0),
        hold,
        load(NUMBER),
        when(BPF_JGE, calls::FIRST_UNKNOWN as u32, 1),
        hold,
        when(BPF_JEQ, libc::SYS_ioctl as u32, 4),
        load(argument(1)),
        when(BPF_JEQ, QUESTION, 1),
        hold,
        allow,
        // `fstat` of a standard stream, which a server's rehearsal makes where we cannot read it.
        when(BPF_JEQ, libc::SYS_newfstatat as u32, 6),
        load(argument(0)),
        step(BPF_JMP | BPF_JGE, 3, 3, 0),
        load(argument(3)),
        when(BPF_JSET, libc::AT_EMPTY_PATH as u32, 1),
        allow,
        hold,
    ];
    let is_held = |&number: &i64| calls::meaning(number, &[0; 6]).is_some();
    for number in (0..calls::FIRST_UNKNOWN).filter(is_held) {
        program.extend([when(BPF_JEQ, number as u32, 1), hold]);
    }
    program.push(allow);
    program
}
