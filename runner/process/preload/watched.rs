//! How a new child puts itself under litrun's watch, whether it is warm or cold. litrun and the fork
//! server both compile this file.

use super::syscall::{self, Filter, IoVec, MessageHeader, Rights, Step, call};

const PR_SET_NO_NEW_PRIVS: usize = 38;
const SET_MODE_FILTER: usize = 1;
/// `NEW_LISTENER` and `SPEC_ALLOW`. Without the second, some kernels would slow the command down to
/// guard it against Spectre.
const FILTER_FLAGS: usize = 8 | 4;
const SOL_SOCKET_AND_SCM_RIGHTS: [i32; 2] = [1, 1];
const MSG_NOSIGNAL: usize = 0x4000;

/// Puts the filter on this process for good, and sends its listener over the socket. After a
/// failure the process must not go on to run a command.
pub fn begin(steps: &[Step], socket: i32) -> bool {
    let filter = Filter(steps.len() as u16, steps.as_ptr());
    let filter = (&raw const filter).expose_provenance();
    // SAFETY: the filter outlives the call, which only reads it.
    let listener = unsafe {
        call(syscall::PRCTL, [PR_SET_NO_NEW_PRIVS, 1]);
        call(syscall::SECCOMP, [SET_MODE_FILTER, FILTER_FLAGS, filter])
    };
    if listener < 0 {
        return false;
    }
    let mut byte = 0;
    let mut part = IoVec {
        base: &raw mut byte,
        length: 1,
    };
    let mut rights = Rights {
        length: size_of::<Rights<0>>() + size_of::<i32>(),
        level_and_type: SOL_SOCKET_AND_SCM_RIGHTS,
        descriptors: [listener as i32],
    };
    let message = MessageHeader::new(&mut part, &mut rights);
    let message = (&raw const message).expose_provenance();
    // SAFETY: all that the message points to is alive, and nothing else has the new descriptor.
    unsafe {
        let sent = call(syscall::SENDMSG, [socket as usize, message, MSG_NOSIGNAL]);
        call(syscall::CLOSE, [listener as usize]);
        sent == 1
    }
}

#[test]
fn constants_are_those_of_the_platform() {
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    assert_eq!(FILTER_FLAGS, flags as usize);
    assert_eq!(MSG_NOSIGNAL, libc::MSG_NOSIGNAL as usize);
    assert_eq!(PR_SET_NO_NEW_PRIVS, libc::PR_SET_NO_NEW_PRIVS as usize);
    assert_eq!(SET_MODE_FILTER, libc::SECCOMP_SET_MODE_FILTER as usize);
    let rights = [libc::SOL_SOCKET, libc::SCM_RIGHTS];
    assert_eq!(SOL_SOCKET_AND_SCM_RIGHTS, rights);
}
