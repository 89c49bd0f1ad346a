//! The seccomp filter that picks the system calls which a tracer must see.

use libc::{BPF_JEQ, BPF_JGE, BPF_JSET};

use super::guard;
use crate::seccomp::calls;
use crate::seccomp::filter::{ALLOW, HOLD, START, Step, load_argument, unless, when};
use crate::trace::question::QUESTION;

pub(super) fn steps(protects_files: bool) -> Vec<Step> {
    let mut steps = Vec::from(START);
    steps.extend([
        when(BPF_JGE, calls::FIRST_UNKNOWN as u32, 1),
        HOLD,
        when(BPF_JEQ, libc::SYS_ioctl as u32, 4),
        load_argument(1),
        when(BPF_JEQ, QUESTION, 1),
        HOLD,
        ALLOW,
        // `fstat` of a standard stream, which a server's rehearsal makes where we cannot read it.
        when(BPF_JEQ, libc::SYS_newfstatat as u32, 6),
        load_argument(0),
        unless(BPF_JGE, 3, 3),
        load_argument(3),
        when(BPF_JSET, libc::AT_EMPTY_PATH as u32, 1),
        ALLOW,
        HOLD,
    ]);
    let is_held = |&number: &i64| {
        calls::meaning(number, &[0; 6]).is_some()
            || (protects_files && guard::BY_DESCRIPTOR.contains(&number))
    };
    for number in (0..calls::FIRST_UNKNOWN).filter(is_held) {
        steps.extend([when(BPF_JEQ, number as u32, 1), HOLD]);
    }
    steps.push(ALLOW);
    steps
}
