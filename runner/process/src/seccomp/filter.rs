//! The steps from which a seccomp filter is made.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};

pub use crate::preload::syscall::Step;

/// `AUDIT_ARCH_X86_64`.
pub const OWN_ARCHITECTURE: u32 = 0xc000_003e;

pub const HOLD: Step = answer(libc::SECCOMP_RET_USER_NOTIF);
pub const ALLOW: Step = answer(libc::SECCOMP_RET_ALLOW);

/// Holds a call of another architecture, and loads the number of any other.
pub const START: [Step; 4] = [load(4), unless(BPF_JEQ, OWN_ARCHITECTURE, 1), HOLD, load(0)];

pub const fn answer(action: u32) -> Step {
    Step(BPF_RET as u16, 0, 0, action)
}

/// From this offset in `seccomp_data`.
const fn load(offset: u32) -> Step {
    Step((BPF_LD | BPF_W | BPF_ABS) as u16, 0, 0, offset)
}

/// Its low half.
pub const fn load_argument(index: u32) -> Step {
    load(16 + 8 * index)
}

/// Goes on with the next step if the test holds of what was loaded, and else skips some.
pub const fn when(test: u32, value: u32, or_skip: u8) -> Step {
    Step((BPF_JMP | test) as u16, 0, or_skip, value)
}

pub const fn unless(test: u32, value: u32, or_skip: u8) -> Step {
    Step((BPF_JMP | test) as u16, or_skip, 0, value)
}
