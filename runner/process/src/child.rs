//! Starts one command in a process group of its own, and collects its status and cost.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

#[cfg(target_os = "linux")]
use rustix::process::Pid;
pub use rustix::process::Resource;
use rustix::process::Rlimit;

use super::job_control::ProcessGroup;
use super::{ColdReason, Control, Family, Moment, Status, Usage, UsedServers, WarmMode, Watcher};
use super::{cost, orphans, signals, warm, watch};

/// A script that was just written stays busy while another thread's child, between its fork and
/// its exec, holds a copy of the descriptor.
const BUSY_PATIENCE: Duration = Duration::from_secs(2);

/// How often a child is asked whether it has ended, on a kernel that cannot tell us.
pub const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(2);

const NO_CORE_FILE: Rlimit = Rlimit {
    current: Some(0),
    maximum: Some(0),
};

/// Everything about a command to start, but for its streams.
#[derive(Debug, Clone)]
pub struct Launch<'a> {
    /// An absolute path, so that the standard library can use `posix_spawn`.
    pub program: PathBuf,
    /// The command line, program name first.
    pub args: Vec<OsString>,
    pub environment: Cow<'a, BTreeMap<String, String>>,
    pub working_dir: &'a Path,
    pub umask: Option<u32>,
    /// Each is both the soft and the hard limit. `None` is unlimited.
    pub limits: Vec<(Resource, Option<u64>)>,
    /// A crash is expected, and should leave no core file.
    pub expect_crash: bool,
    pub warm: WarmMode,
    /// Those of the command's script.
    pub used_servers: Arc<UsedServers>,
    /// Its output goes straight into a check, so the test cannot compare it with another run's.
    pub is_only_checked: bool,
    pub watcher: Option<Arc<Watcher>>,
}

/// A command that has not been waited for. Dropping it kills its group.
pub struct Child {
    pid: i32,
    control: Control,
    started: Moment,
    /// `None` once it has been waited for.
    running: Option<(Handle, ProcessGroup)>,
}

enum Handle {
    /// With its pidfd, where the kernel has them.
    Cold(Option<OwnedFd>),
    Warm(warm::WarmChild),
}

impl<'a> Launch<'a> {
    /// A command to be started cold, with the runner's own umask and limits.
    pub fn new(
        program: PathBuf,
        args: Vec<OsString>,
        environment: Cow<'a, BTreeMap<String, String>>,
        working_dir: &'a Path,
    ) -> Self {
        Self {
            program,
            args,
            environment,
            working_dir,
            umask: None,
            limits: Vec::new(),
            expect_crash: false,
            warm: WarmMode::Off(ColdReason::NotForVerdict),
            used_servers: Arc::default(),
            is_only_checked: false,
            watcher: None,
        }
    }

    /// Starts the command on the given standard input, output and error. Fails with
    /// [`io::ErrorKind::Interrupted`] if its watcher no longer wants it.
    pub fn spawn(&self, control: &Control, stdio: [BorrowedFd<'_>; 3]) -> io::Result<Child> {
        if let Some(watcher) = &self.watcher {
            let socket = watcher.socket_for(&self.program);
            if let Some(Ok(child)) = socket.map(|it| self.start(control, stdio, Some(it))) {
                return Ok(child);
            }
            // It has not begun, and unwatched it may do anything.
            if !watcher.allows_effect() {
                return Err(io::ErrorKind::Interrupted.into());
            }
        }
        self.start(control, stdio, None)
    }

    pub fn has_own_limits(&self) -> bool {
        self.umask.is_some() || !self.limits.is_empty()
    }

    fn start(
        &self,
        control: &Control,
        stdio: [BorrowedFd<'_>; 3],
        watcher_socket: Option<OwnedFd>,
    ) -> io::Result<Child> {
        let (admission, started) = (control.job().admit(), control.now());
        let forked = warm::spawn(&warm::Request {
            launch: self,
            stdio,
            watcher_socket: watcher_socket.as_ref().map(AsFd::as_fd),
        });
        let reason = match forked {
            Ok(child) => {
                let group = admission.enrol(child.pid());
                return Ok(Child::new(control, started, Handle::Warm(child), group));
            }
            Err(reason) => reason,
        };
        drop(admission);
        let mut command = self.command_on(stdio)?;
        if let Some(socket) = watcher_socket {
            watch::begin_before_exec(&mut command, socket);
        }
        let child = spawn_cold(control, &mut command)?;
        warm::count_cold_start(&self.program, reason);
        if self.expect_crash {
            forbid_core_file(child.pid);
        }
        Ok(child)
    }

    pub(crate) fn command_on(
        &self,
        [stdin, stdout, stderr]: [BorrowedFd<'_>; 3],
    ) -> io::Result<Command> {
        let mut command = self.command();
        command
            .env_clear()
            .envs(self.environment.iter())
            .current_dir(self.working_dir)
            .stdin(stdin.try_clone_to_owned()?)
            .stdout(stdout.try_clone_to_owned()?)
            .stderr(stderr.try_clone_to_owned()?);
        if self.has_own_limits() {
            let (umask, limits) = (self.umask, self.limits.clone());
            // SAFETY: the closure makes only system calls, and does not allocate.
            unsafe { command.pre_exec(move || restrict_self(umask, &limits)) };
        }
        Ok(command)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.arg0(&self.args[0]).args(&self.args[1..]);
        command
    }
}

/// Starts any child that is not forked from a warm server.
pub(crate) fn spawn_cold(control: &Control, command: &mut Command) -> io::Result<Child> {
    command.process_group(0);
    let (admission, started) = (control.job().admit(), control.now());
    let pid = loop {
        match orphans::start_awaited(|| Ok(command.spawn()?.id() as i32)) {
            Err(error)
                if error.kind() == io::ErrorKind::ExecutableFileBusy
                    && control.since(started) < BUSY_PATIENCE =>
            {
                std::thread::sleep(Duration::from_millis(2));
            }
            result => break result?,
        }
    };
    let group = admission.enrol(pid);
    Ok(Child::new(
        control,
        started,
        Handle::Cold(exit_descriptor(pid)),
        group,
    ))
}

/// Done from outside, since doing it in the child would rule out `posix_spawn`.
#[cfg(target_os = "linux")]
fn forbid_core_file(pid: i32) {
    let _ = rustix::process::prlimit(Pid::from_raw(pid), Resource::Core, NO_CORE_FILE);
}

#[cfg(not(target_os = "linux"))]
fn forbid_core_file(_pid: i32) {}

fn restrict_self(umask: Option<u32>, limits: &[(Resource, Option<u64>)]) -> io::Result<()> {
    if let Some(umask) = umask {
        rustix::process::umask(rustix::fs::Mode::from_bits_truncate(umask as _));
    }
    for &(resource, current) in limits {
        let maximum = current;
        rustix::process::setrlimit(resource, Rlimit { current, maximum })?;
    }
    Ok(())
}

#[cfg(target_os = "linux")]
fn exit_descriptor(pid: i32) -> Option<OwnedFd> {
    rustix::process::pidfd_open(Pid::from_raw(pid)?, rustix::process::PidfdFlags::empty()).ok()
}

#[cfg(not(target_os = "linux"))]
fn exit_descriptor(_pid: i32) -> Option<OwnedFd> {
    None
}

impl Child {
    fn new(control: &Control, started: Moment, handle: Handle, group: ProcessGroup) -> Self {
        Self {
            pid: group.id(),
            control: control.clone(),
            started,
            running: Some((handle, group)),
        }
    }

    /// The process, and so its group.
    pub fn pid(&self) -> i32 {
        self.pid
    }

    pub fn is_warm(&self) -> bool {
        matches!(self.running, Some((Handle::Warm(_), _)))
    }

    /// Becomes readable when the command has ended. Without one, ask [`Self::has_ended`].
    pub fn exit_descriptor(&self) -> Option<BorrowedFd<'_>> {
        match &self.running.as_ref()?.0 {
            Handle::Cold(pidfd) => pidfd.as_ref().map(AsFd::as_fd),
            Handle::Warm(child) => Some(child.as_fd()),
        }
    }

    pub fn has_ended(&self) -> bool {
        orphans::has_ended(self.pid)
    }

    /// Sends the signal for too much CPU time, at which LLVM's tools print the pass they are in.
    pub fn provoke_stack_dump(&self) {
        forbid_core_file(self.pid);
        signals::send(self.pid, libc::SIGXCPU);
    }

    /// Blocks until the command has ended. What it left in its group joins `survivors`.
    pub fn wait(mut self, survivors: &mut Family) -> io::Result<(Status, Usage)> {
        let (handle, group) = self.running.take().expect("only `wait` and `drop` take it");
        let result = handle.wait(self.pid);
        survivors.add_survivors_in(group);
        let (status, usage) = result?;
        let wall = self.control.since(self.started);
        Ok((status, Usage { wall, ..usage }))
    }

    /// Lets the command run on. It is reaped, or ended with the program, like any orphan.
    pub(crate) fn keep_to_the_end(mut self) {
        if let Some((_, group)) = self.running.take() {
            group.keep_to_the_end();
            orphans::release(self.pid);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some((handle, _group)) = self.running.take() {
            signals::send(-self.pid, libc::SIGKILL);
            let _ = handle.wait(self.pid);
        }
    }
}

impl Handle {
    fn wait(self, pid: i32) -> io::Result<(Status, Usage)> {
        match self {
            Self::Warm(child) => child.wait(),
            Self::Cold(_) => {
                let result = wait_with_usage(pid);
                orphans::release(pid);
                result
            }
        }
    }
}

fn wait_with_usage(pid: i32) -> io::Result<(Status, Usage)> {
    let mut status = 0;
    // SAFETY: all zeroes is a valid `rusage`.
    let mut child: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to locals of the right types.
    while unsafe { libc::wait4(pid, &mut status, 0, &mut child) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let usage = Usage {
        cpu: time(child.ru_utime) + time(child.ru_stime),
        peak_memory: Some(cost::peak_bytes(&child)).filter(|peak| cost::is_own_peak(*peak)),
        ..Usage::default()
    };
    Ok((status_of(ExitStatus::from_raw(status)), usage))
}

fn status_of(status: ExitStatus) -> Status {
    match status.signal() {
        Some(signal) => Status::Signalled(signal),
        None => Status::Exited(status.code().unwrap_or(1)),
    }
}

/// Runs a command with this process's own streams, group, folder and environment, to which the
/// launch's variables are added. This is for a tool such as `not`, never for the runner.
pub fn run_in_foreground(launch: &Launch<'_>) -> io::Result<Status> {
    if launch.expect_crash {
        rustix::process::setrlimit(Resource::Core, NO_CORE_FILE)?;
    }
    let status = launch.command().envs(launch.environment.iter()).status();
    status.map(status_of)
}

/// The CPU time that the calling thread has used.
pub fn thread_cpu_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    time.try_into().unwrap_or_default()
}
