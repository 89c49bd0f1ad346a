//! litrun's end of one fork server, and of each command forked from it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, Mode, OFlags, SealFlags};
use rustix::io::retry_on_intr;
use rustix::net::{
    self, AddressFamily, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    SocketFlags, SocketType,
};
use rustix::process::{Pid, WaitOptions, waitpid};

use super::inspect;
use super::pool::Key;
use super::protocol::{Ending, Header, MAX_REQUEST, MAX_STRINGS, READY, REQUEST_DESCRIPTORS};
use super::tool::{self, Moment, Stamp, Tool};
use crate::process::warm::Request;
use crate::process::{Status, Usage, family, orphans};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

/// The server gets the library as its standard input.
const LIBRARY_PATH: &str = "/proc/self/fd/0";

/// How long a server may take to start, or to fork, before commands go cold without it.
const PATIENCE: Timespec = Timespec {
    tv_sec: 5,
    tv_nsec: 0,
};

/// A tool that waits just before `main`. It ends when its control socket closes, so it cannot
/// outlive litrun, and it takes its children with it.
pub(super) struct Server {
    process: Process,
    startup: inspect::Startup,
    /// Each file that the loader used, and each place where a new file would be used instead.
    files: Vec<(PathBuf, Option<Stamp>)>,
}

struct Process {
    pid: i32,
    control: OwnedFd,
}

/// Why a command was not forked.
pub(super) enum Refusal {
    ThisCommand,
    ServerLost,
}

impl Server {
    /// Starts a server, unless the tool cannot have one or has a file that changed after `cutoff`.
    pub fn start(key: &Key, tool: &Tool, working_dir: &Path, cutoff: Moment) -> Option<Self> {
        let process = Process::start(key, working_dir).ok()?;
        let libraries = process.await_ready()?;
        let startup = inspect::startup_if_forkable(process.pid, working_dir)?;

        let search_path = key.environment.get("LD_LIBRARY_PATH");
        let dirs: Vec<_> = (search_path.iter().flat_map(|list| list.split([':', ';'])))
            .map(Path::new)
            .chain(tool.library_dirs.iter().map(PathBuf::as_path))
            .collect();
        let mut paths = vec![key.program.clone()];
        for library in libraries {
            let name = library.file_name()?;
            paths.extend(dirs.iter().map(|dir| dir.join(name)));
            paths.push(library);
        }
        paths.sort();
        paths.dedup();
        let stamped = |path: PathBuf| {
            let stamp = tool::stamp(&working_dir.join(&path));
            (path, stamp)
        };
        let files: Vec<_> = paths.into_iter().map(stamped).collect();
        // The stamps are taken after loading, so only old ones surely describe what was loaded.
        let mut stamps = files.iter().filter_map(|(_, stamp)| *stamp);
        stamps.all(|stamp| stamp.changed < cutoff).then_some(Self {
            process,
            startup,
            files,
        })
    }

    pub fn fork(self: Arc<Self>, request: &Request<'_>) -> Result<WarmChild, Refusal> {
        // A relative search path makes the answer depend on the command's directory.
        let is_current =
            |(path, stamp): &(PathBuf, _)| tool::stamp(&request.working_dir.join(path)) == *stamp;
        if !self.files.iter().all(is_current) {
            return Err(Refusal::ThisCommand);
        }
        let message = self.encode(request).ok_or(Refusal::ThisCommand)?;
        let replies = self.send(&message, request)?;
        let mut pid = [0; size_of::<i32>()];
        if !is_readable_soon(&replies) {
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
        let header = Header {
            arguments: request.args.len() as u64,
            layout: self.startup.layout,
        };
        // SAFETY: a header is integers with no padding.
        let header: [u8; size_of::<Header>()] = unsafe { std::mem::transmute(header) };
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

    /// Sends a request, and returns the socket on which its replies come.
    fn send(&self, message: &[u8], request: &Request<'_>) -> Result<OwnedFd, Refusal> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let directory = rustix::fs::open(request.working_dir, flags, Mode::empty())
            .map_err(|_| Refusal::ThisCommand)?;
        let (replies, far_end) = socket_pair().map_err(|_| Refusal::ThisCommand)?;
        let [input, output, errors] = request.stdio;
        let descriptors: [_; REQUEST_DESCRIPTORS] =
            [input, output, errors, directory.as_fd(), far_end.as_fd()];
        let mut space =
            [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(REQUEST_DESCRIPTORS))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&descriptors));
        let flags = SendFlags::NOSIGNAL | SendFlags::DONTWAIT;
        match net::sendmsg(
            &self.process.control,
            &[IoSlice::new(message)],
            &mut attached,
            flags,
        ) {
            Ok(_) => Ok(replies),
            Err(rustix::io::Errno::PIPE | rustix::io::Errno::CONNRESET) => Err(Refusal::ServerLost),
            Err(_) => Err(Refusal::ThisCommand),
        }
    }
}

impl Process {
    fn start(key: &Key, working_dir: &Path) -> io::Result<Self> {
        let (control, far_end) = socket_pair()?;
        let mut command = Command::new(&key.program);
        command
            .arg0(&key.name)
            // Harmless, should the loader ignore the library and let the tool run.
            .arg("--version")
            .env_clear()
            .envs(&key.environment)
            .env("LD_PRELOAD", LIBRARY_PATH)
            .current_dir(working_dir)
            // Ctrl-C is for litrun to act on.
            .process_group(0)
            // A child replaces all three, so it holds no trace of the library or the socket.
            .stdin(sealed_library()?)
            .stdout(far_end.try_clone()?)
            .stderr(far_end);
        // Or it would be taken for a process that some test left behind.
        let pid = orphans::start_awaited(|| Ok(command.spawn()?.id() as i32))?;
        Ok(Self { pid, control })
    }

    /// The paths of the libraries that the tool has loaded.
    fn await_ready(&self) -> Option<Vec<PathBuf>> {
        let next = || {
            let mut message = vec![0; libc::PATH_MAX as usize];
            is_readable_soon(&self.control).then_some(())?;
            let length = receive(&self.control, &mut message).ok()?;
            message.truncate(length);
            (length > 0).then_some(message)
        };
        (next()? == READY).then_some(())?;
        let mut libraries = Vec::new();
        loop {
            match &next()?[..] {
                READY => return Some(libraries),
                path if path == LIBRARY_PATH.as_bytes() => {}
                path => libraries.push(OsStr::from_bytes(path).into()),
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // A server that ends by itself reaps its children first, so their CPU time counts as ours.
        let _ = net::shutdown(&self.control, net::Shutdown::Write);
        let mut hang_up = [PollFd::new(&self.control, PollFlags::RDHUP)];
        let grace = Timespec {
            tv_sec: 0,
            tv_nsec: 500_000_000,
        };
        let _ = retry_on_intr(|| poll(&mut hang_up, Some(&grace)));
        family::send(-self.pid, libc::SIGKILL);
        let _ = retry_on_intr(|| waitpid(Pid::from_raw(self.pid), WaitOptions::empty()));
        orphans::release(self.pid);
    }
}

/// A command forked from a server. It leads its own process group, and is not our child.
/// Its descriptor becomes readable when it has ended. Dropping it before then kills its group.
pub(in crate::process) struct WarmChild {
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
            return Err(io::Error::other("the fork server of --warm-tools was lost"));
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
                ending.peak_kibibytes.saturating_sub(copied) + self.server.startup.file_kibibytes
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

/// The library, in a file that has no name and that nobody can change.
fn sealed_library() -> io::Result<File> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let mut file = File::from(rustix::fs::memfd_create("litrun-preload", flags)?);
    file.write_all(LIBRARY)?;
    let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
    rustix::fs::fcntl_add_seals(&file, seals)?;
    Ok(file)
}

fn socket_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    let (family, kind) = (AddressFamily::UNIX, SocketType::SEQPACKET);
    Ok(net::socketpair(family, kind, SocketFlags::CLOEXEC, None)?)
}

fn is_readable_soon(socket: &OwnedFd) -> bool {
    let mut watched = [PollFd::new(socket, PollFlags::IN)];
    retry_on_intr(|| poll(&mut watched, Some(&PATIENCE))) == Ok(1)
}

/// Reads one message, and returns its whole length: 0 when the other end has closed.
fn receive(socket: &OwnedFd, buffer: &mut [u8]) -> io::Result<usize> {
    let (_, length) = retry_on_intr(|| net::recv(socket, &mut *buffer, RecvFlags::TRUNC))?;
    Ok(length)
}
