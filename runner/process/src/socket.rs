//! The private sockets between litrun and its servers or watched commands.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    self, AddressFamily, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    SocketFlags, SocketType,
};

use crate::preload::protocol::MAX_DESCRIPTORS;

/// How long a server may take to start, or to answer, before commands go cold without it.
const PATIENCE: Timespec = Timespec {
    tv_sec: 10,
    tv_nsec: 0,
};

pub(crate) fn pair() -> io::Result<(OwnedFd, OwnedFd)> {
    let (family, kind) = (AddressFamily::UNIX, SocketType::SEQPACKET);
    Ok(net::socketpair(family, kind, SocketFlags::CLOEXEC, None)?)
}

/// Sends one message with these descriptors, if the socket has room for it now.
pub(crate) fn send(
    socket: &OwnedFd,
    message: &[u8],
    descriptors: &[BorrowedFd<'_>],
) -> rustix::io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(descriptors));
    let flags = SendFlags::NOSIGNAL | SendFlags::DONTWAIT;
    net::sendmsg(socket, &[IoSlice::new(message)], &mut attached, flags).map(drop)
}

pub(crate) fn is_readable_soon(socket: &OwnedFd) -> bool {
    let mut watched = [PollFd::new(socket, PollFlags::IN)];
    retry_on_intr(|| poll(&mut watched, Some(&PATIENCE))) == Ok(1)
}

/// Reads one message, and returns its whole length: 0 when the other end has closed.
pub(crate) fn receive(socket: &OwnedFd, buffer: &mut [u8]) -> io::Result<usize> {
    let (_, length) = retry_on_intr(|| net::recv(socket, &mut *buffer, RecvFlags::TRUNC))?;
    Ok(length)
}

/// The start of the next message, if one comes in time.
pub(crate) fn receive_soon(socket: &OwnedFd) -> Option<Vec<u8>> {
    let mut message = vec![0; 64];
    is_readable_soon(socket).then_some(())?;
    let length = receive(socket, &mut message).ok()?;
    message.truncate(length);
    (length > 0).then_some(message)
}
