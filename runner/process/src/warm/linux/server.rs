//! litrun's end of one fork server, and of each command forked from it.

use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net;

use super::process::{Key, Process, Startup};
use crate::executable::Origin;
use crate::preload::protocol::{
    Ending, FIXED_ADDRESSES, Header, MAX_REQUEST, OWN_ALLOCATOR, READY,
};
use crate::socket::{self, receive};
use crate::trace::Tracer;
use crate::warm::Request;
use crate::{ColdReason, Snapshot, Status, Turn, Usage, Watcher, lock, watch};

/// A tool that waits for commands.
pub(super) struct Server {
    process: Process,
    startup: Startup,
    /// The files that its constructors have read.
    pub reads: Snapshot,
    /// The CPU time of its commands, and the time that its start and its copies of code have taken.
    pub times: Mutex<Times>,
}

#[derive(Clone, Copy)]
pub(super) struct Times {
    pub commands: Duration,
    pub set_up: Duration,
}

/// Why a command was not forked.
pub(super) enum Refusal {
    TooLong,
    ThisCommand,
    ServerLost,
}

/// A rehearsal never gets to have a side effect.
struct NoTurn;

impl Turn for NoTurn {
    fn wait(&self) -> bool {
        false
    }
}

impl Server {
    pub fn start(key: &Key, origin: Origin, working_dir: &Path) -> Result<Self, ColdReason> {
        let began = Instant::now();
        let watcher = Watcher::new(Some(Arc::new(NoTurn)));
        let socket = watcher.socket();
        let start = || Process::start(key, origin, working_dir, socket.as_ref());
        let process = Tracer::current()
            .map_or_else(start, |tracer| tracer.start_server(start))
            .map_err(|_| ColdReason::ServerFault)?;
        match socket::receive_soon(&process.control).as_deref() {
            Some(READY) => {}
            Some(OWN_ALLOCATOR) => return Err(ColdReason::OwnAllocator),
            Some(FIXED_ADDRESSES) => return Err(ColdReason::FixedAddresses),
            _ => return Err(ColdReason::Constructors),
        }
        let reads = watcher
            .only_settled_reads()
            .ok_or(ColdReason::Constructors)?;
        let startup = process.startup().ok_or(ColdReason::Unsupported)?;
        let times = Mutex::new(Times {
            commands: Duration::ZERO,
            set_up: began.elapsed(),
        });
        Ok(Self {
            process,
            startup,
            reads,
            times,
        })
    }

    /// Has the server copy up to `copy_limit` bytes of its code onto huge pages, between its forks.
    /// The function that this gives waits for the end, and says how many bytes it did copy.
    pub fn copy_code(&self, copy_limit: u64) -> impl FnOnce() -> u64 + use<> {
        let message = bytes_of(Header {
            copy_limit,
            ..Header::default()
        });
        let unused = self.process.control.as_fd();
        let replies = self.send(&message, [unused; 3], Path::new("/"), None).ok();
        move || {
            let answer = replies.as_ref().and_then(socket::receive_soon);
            // A server that is slow to answer may yet use all that it was given.
            (answer.and_then(|it| it.try_into().ok())).map_or(copy_limit, u64::from_ne_bytes)
        }
    }

    pub fn fork(self: Arc<Self>, request: &Request<'_>) -> Result<WarmChild, Refusal> {
        let message = self.encode(request).ok_or(Refusal::TooLong)?;
        let folder = request.launch.working_dir;
        let replies = self.send(&message, request.stdio, folder, request.watcher_socket)?;
        let is_late = !socket::is_readable_soon(&replies);
        if is_late {
            // From here on the child cannot announce itself, and so does not begin. One that did so
            // just in time can no longer be waited for, which `wait` reports.
            let _ = net::shutdown(&replies, net::Shutdown::Read);
        }
        let mut pid = [0; size_of::<i32>()];
        match receive(&replies, &mut pid) {
            Ok(length) if length == pid.len() => Ok(WarmChild {
                pid: i32::from_ne_bytes(pid),
                replies,
                server: self,
            }),
            _ if is_late => Err(Refusal::ServerLost),
            // A child that could not set itself up sends nothing.
            _ => Err(Refusal::ThisCommand),
        }
    }

    fn encode(&self, request: &Request<'_>) -> Option<Vec<u8>> {
        let launch = request.launch;
        let filter = (request.watcher_socket).map_or_else(Vec::new, |_| watch::filter_bytes());
        let header = bytes_of(Header {
            arguments: launch.args.len() as u64,
            copy_limit: 0,
            filter_steps: filter.len() as u64 / 8,
            forbids_core_file: launch.expect_crash.into(),
            tracer: Tracer::current().map_or(0, |tracer| tracer.number()),
            bounds: self.startup.bounds,
        });
        let mut text = Vec::new();
        for argument in &launch.args {
            text.extend_from_slice(argument.as_bytes());
            text.push(0);
        }
        for (name, value) in launch.environment.iter() {
            write!(text, "{name}={value}\0").ok()?;
        }
        let strings = launch.args.len() + launch.environment.len();
        let has_no_nul = memchr::memchr_iter(0, &text).count() == strings;
        let message = [&header[..], &filter, &text].concat();
        (has_no_nul && message.len() <= MAX_REQUEST).then_some(message)
    }

    /// Sends a request, and returns the socket on which its replies come.
    fn send(
        &self,
        message: &[u8],
        [input, output, errors]: [BorrowedFd<'_>; 3],
        working_dir: &Path,
        watcher_socket: Option<BorrowedFd<'_>>,
    ) -> Result<OwnedFd, Refusal> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let directory = rustix::fs::open(working_dir, flags, Mode::empty())
            .map_err(|_| Refusal::ThisCommand)?;
        let (replies, far_end) = socket::pair().map_err(|_| Refusal::ThisCommand)?;
        let mut descriptors = vec![input, output, errors, directory.as_fd(), far_end.as_fd()];
        descriptors.extend(watcher_socket);
        match socket::send(&self.process.control, message, &descriptors) {
            Ok(()) => Ok(replies),
            Err(Errno::PIPE | Errno::CONNRESET) => Err(Refusal::ServerLost),
            Err(_) => Err(Refusal::ThisCommand),
        }
    }
}

fn bytes_of(header: Header) -> [u8; size_of::<Header>()] {
    // SAFETY: a header is integers with no padding.
    unsafe { std::mem::transmute(header) }
}

/// A command forked from a server. It leads its own process group, and is not our child.
/// Its descriptor becomes readable when it has ended. Dropping it before then kills its group.
pub(crate) struct WarmChild {
    pid: i32,
    replies: OwnedFd,
    server: Arc<Server>,
}

impl WarmChild {
    /// The process, and so its group. The number is not reused while this value lives.
    pub fn pid(&self) -> i32 {
        self.pid
    }

    /// Blocks until the command has ended. The wall time is left to the caller. An error is a fault
    /// of the server, and says nothing about the command.
    pub fn wait(self) -> io::Result<(Status, Usage)> {
        let mut message = [0; size_of::<Ending>()];
        if receive(&self.replies, &mut message)? != message.len() {
            return Err(io::Error::other("the tool's fork server was lost"));
        }
        // The server reaps the command and then hangs up. Only after that can its group be asked
        // whether anything is left in it.
        net::shutdown(&self.replies, net::Shutdown::Write)?;
        socket::is_readable_soon(&self.replies);
        // SAFETY: an ending is integers, for which any bytes are valid.
        let ending: Ending = unsafe { std::mem::transmute(message) };
        let status = match ending.status as i32 {
            code @ 0.. => Status::Exited(code),
            signal => Status::Signalled(-signal),
        };
        // A cold run has only the code that it touched, for which the server's start-up stands in.
        let peak_kibibytes = match ending.copied_kibibytes {
            0 => ending.peak_kibibytes,
            copied => {
                ending.peak_kibibytes.saturating_sub(copied) + self.server.startup.file_kibibytes
            }
        };
        let usage = Usage {
            cpu: Duration::from_micros(ending.cpu_microseconds),
            peak_memory: Some(peak_kibibytes * 1024),
            ..Usage::default()
        };
        lock(&self.server.times).commands += usage.cpu;
        Ok((status, usage))
    }
}

impl AsFd for WarmChild {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.replies.as_fd()
    }
}
