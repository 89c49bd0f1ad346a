//! litrun's end of one fork server, and of each command forked from it.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net;

use super::process::{Key, LIBRARY_PATH, Process, Startup};
use super::protocol::{Ending, Header, Kind, MAX_REQUEST, MAX_STRINGS, READY};
use super::socket::{self, receive};
use crate::trace::Tracer;
use crate::warm::Request;
use crate::{Status, Usage};

/// A tool that waits for commands. It is either the root, which litrun started, or a helper that the
/// root has forked.
pub(super) struct Server {
    /// Dropped before the root, so that the root has no helper left to wait for.
    helper: Option<Helper>,
    root: Arc<(Process, Startup)>,
}

struct Helper {
    control: OwnedFd,
    /// The root reaps the helper once this is closed.
    _replies: OwnedFd,
}

/// A copy of code that a server is making.
pub(super) struct Copying(OwnedFd);

impl Copying {
    /// How many bytes it copied, once it is done.
    pub fn result(&self) -> Option<u64> {
        let mut answer = [0; size_of::<u64>()];
        socket::is_readable_now(&self.0).then(|| {
            // Only a server that has died gives no answer, and then it holds no memory.
            let _ = receive(&self.0, &mut answer);
            u64::from_ne_bytes(answer)
        })
    }
}

/// Why a command was not forked.
pub(super) enum Refusal {
    ThisCommand,
    ServerLost,
}

impl Server {
    /// Starts a root, and gives the libraries that it has loaded. `None` if the tool cannot have one.
    pub fn start(key: &Key, is_known: bool, working_dir: &Path) -> Option<(Self, Vec<PathBuf>)> {
        let start = || Process::start(key, is_known, working_dir);
        let process = Tracer::current()
            .map_or_else(start, |tracer| tracer.start_server(start))
            .ok()?;
        let libraries = await_ready(&process.control)?;
        let startup = process.startup()?;
        let root = Arc::new((process, startup));
        Some((Self { helper: None, root }, libraries))
    }

    /// Forks a server that is primed for this many arguments, or else is like this one.
    pub fn fork_helper(&self, arguments: Option<usize>) -> Option<Self> {
        let header = match arguments {
            Some(count) if count < MAX_STRINGS => self.header(Kind::Primed, count as u64, 0),
            Some(_) => return None,
            None => self.header(Kind::Twin, 0, 0),
        };
        let (control, far_end) = socket::pair().ok()?;
        let replies = self.send(&header, [far_end.as_fd(); 3], Path::new("/"));
        drop(far_end);
        let _replies = replies.ok()?;
        await_ready(&control)?;
        Some(Self {
            helper: Some(Helper { control, _replies }),
            root: Arc::clone(&self.root),
        })
    }

    /// Has the server copy up to `limit` bytes of its code onto huge pages. It forks nothing until
    /// it is done.
    pub fn copy_code(&self, limit: u64) -> Option<Copying> {
        let header = self.header(Kind::CopyCode, limit, 0);
        let (_, unused) = socket::pair().ok()?;
        let replies = self.send(&header, [unused.as_fd(); 3], Path::new("/"));
        replies.ok().map(Copying)
    }

    pub fn fork(self: Arc<Self>, request: &Request<'_>) -> Result<WarmChild, Refusal> {
        let message = self.encode(request).ok_or(Refusal::ThisCommand)?;
        let replies = self.send(&message, request.stdio, request.working_dir)?;
        let mut pid = [0; size_of::<i32>()];
        if !socket::is_readable_soon(&replies) {
            // From here on a late child cannot announce itself, and so does not run.
            let _ = net::shutdown(&replies, net::Shutdown::Read);
            return match receive(&replies, &mut pid) {
                Ok(0) | Err(_) => Err(Refusal::ServerLost),
                // It started just in time but can no longer be waited for, which `wait` reports.
                Ok(_) => Ok(self.child(pid, replies)),
            };
        }
        // A child that could not set itself up sends nothing, and the server's longer message follows.
        match receive(&replies, &mut pid) {
            Ok(length) if length == pid.len() => Ok(self.child(pid, replies)),
            _ => Err(Refusal::ThisCommand),
        }
    }

    fn child(self: Arc<Self>, pid: [u8; 4], replies: OwnedFd) -> WarmChild {
        WarmChild {
            pid: i32::from_ne_bytes(pid),
            replies,
            server: self,
        }
    }

    fn encode(&self, request: &Request<'_>) -> Option<Vec<u8>> {
        let tracer = Tracer::current().map_or(0, |tracer| tracer.number());
        let header = self.header(Kind::Command, request.args.len() as u64, tracer);
        let mut text = Vec::new();
        for argument in request.args {
            text.extend_from_slice(argument.as_bytes());
            text.push(0);
        }
        for (name, value) in request.environment {
            write!(text, "{name}={value}\0").ok()?;
        }
        let strings = request.args.len() + request.environment.len();
        let has_no_nul = memchr::memchr_iter(0, &text).count() == strings;
        let fits = strings <= MAX_STRINGS && header.len() + text.len() <= MAX_REQUEST;
        (has_no_nul && fits).then(|| [&header[..], &text].concat())
    }

    fn header(&self, kind: Kind, count: u64, tracer: u64) -> [u8; size_of::<Header>()] {
        let (_, startup) = &*self.root;
        let header = Header {
            count,
            layout: startup.layout,
            tracer,
            kind,
        };
        // SAFETY: a header is integers with no padding.
        unsafe { std::mem::transmute(header) }
    }

    /// Sends a request, and returns the socket on which its replies come.
    fn send(
        &self,
        message: &[u8],
        [input, output, errors]: [BorrowedFd<'_>; 3],
        working_dir: &Path,
    ) -> Result<OwnedFd, Refusal> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let directory = rustix::fs::open(working_dir, flags, Mode::empty())
            .map_err(|_| Refusal::ThisCommand)?;
        let (replies, far_end) = socket::pair().map_err(|_| Refusal::ThisCommand)?;
        let descriptors = [input, output, errors, directory.as_fd(), far_end.as_fd()];
        let control = match &self.helper {
            Some(helper) => &helper.control,
            None => &self.root.0.control,
        };
        match socket::send(control, message, descriptors) {
            Ok(()) => Ok(replies),
            Err(Errno::PIPE | Errno::CONNRESET) => Err(Refusal::ServerLost),
            Err(_) => Err(Refusal::ThisCommand),
        }
    }
}

/// The paths of the libraries that a new server has loaded.
fn await_ready(control: &OwnedFd) -> Option<Vec<PathBuf>> {
    (socket::receive_soon(control)? == READY).then_some(())?;
    let mut libraries = Vec::new();
    loop {
        match &socket::receive_soon(control)?[..] {
            READY => return Some(libraries),
            path if path == LIBRARY_PATH.as_bytes() => {}
            path => libraries.push(OsStr::from_bytes(path).into()),
        }
    }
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

    /// Blocks until the command has ended. The wall time is left to the caller.
    pub fn wait(self) -> io::Result<(Status, Usage)> {
        let mut message = [0; size_of::<Ending>()];
        if receive(&self.replies, &mut message)? != message.len() {
            return Err(io::Error::other("the tool's fork server was lost"));
        }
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
                ending.peak_kibibytes.saturating_sub(copied) + self.server.root.1.file_kibibytes
            }
        };
        let usage = Usage {
            cpu: Duration::from_micros(ending.cpu_microseconds),
            peak_memory: Some(peak_kibibytes * 1024),
            ..Usage::default()
        };
        Ok((status, usage))
    }
}

impl AsFd for WarmChild {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.replies.as_fd()
    }
}
