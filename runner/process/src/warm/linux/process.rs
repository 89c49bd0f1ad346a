//! Starts a tool with the library that makes it a server, and ends it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::ByteSlice;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, SealFlags};
use rustix::io::retry_on_intr;
use rustix::net;

use crate::executable::Origin;
use crate::preload::protocol::{KNOWN_TOOL, PER_TEST_VARIABLES};
use crate::procfs::Stat;
use crate::tether::Tether;
use crate::{Launch, orphans, signals, socket};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

/// The server gets the library as its standard input.
const LIBRARY_PATH: &str = "/proc/self/fd/0";

/// All that a tool can have seen before `main`. Commands that agree on it may share a server.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub program: PathBuf,
    /// The first argument, which glibc keeps as `program_invocation_name`.
    pub name: OsString,
    pub environment: BTreeMap<String, String>,
    may_load_plugin: bool,
}

impl Key {
    pub fn of(launch: &Launch<'_>) -> Self {
        let mut environment = launch.environment.clone().into_owned();
        for name in PER_TEST_VARIABLES {
            if let Some(value) = environment.get_mut(name) {
                value.clear();
            }
        }
        let mentions =
            |text: &str| (launch.args[1..].iter()).any(|it| it.as_bytes().contains_str(text));
        Self {
            may_load_plugin: mentions(".so") && (mentions("load") || mentions("plugin")),
            program: launch.program.clone(),
            name: launch.args[0].clone(),
            environment,
        }
    }

    pub fn command(&self, working_dir: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command
            .arg0(&self.name)
            // Harmless, should the loader ignore our variables and let the tool run.
            .arg("--version")
            .env_clear()
            .envs(&self.environment)
            .current_dir(working_dir)
            // Ctrl-C is for litrun to act on.
            .process_group(0);
        command
    }
}

/// A child of ours that ends when its control socket closes, and takes its own children with it.
pub(super) struct Process {
    pid: i32,
    pub control: OwnedFd,
    /// For a tool that hangs before it can notice its socket.
    _tether: Option<Tether>,
}

/// A server's memory when it became ready.
pub(super) struct Startup {
    /// The bounds that each request's header carries.
    pub bounds: [u64; 5],
    /// How much of its files was resident.
    pub file_kibibytes: u64,
}

impl Process {
    pub fn start(
        key: &Key,
        origin: Origin,
        working_dir: &Path,
        watcher_socket: Option<&OwnedFd>,
    ) -> io::Result<Self> {
        let (control, far_end) = socket::pair()?;
        let mut command = key.command(working_dir);
        command
            .env("LD_PRELOAD", LIBRARY_PATH)
            // A child replaces all three, so it holds no trace of the library or the socket.
            .stdin(sealed_library()?)
            .stdout(far_end.try_clone()?)
            .stderr(watcher_socket.unwrap_or(&far_end).try_clone()?);
        if origin == Origin::Known {
            command.env(KNOWN_TOOL, "1");
        }
        if origin == Origin::Known && !key.may_load_plugin {
            // The loader then looks up every function once, and not in each child that calls it. It
            // would do that for a plugin too, which may count on a function never being looked up.
            command.env("LD_BIND_NOW", "1");
        }
        // Or it would be taken for a process that some test left behind.
        let pid = orphans::start_awaited(|| Ok(command.spawn()?.id() as i32))?;
        Ok(Self {
            pid,
            control,
            _tether: Tether::new(pid),
        })
    }

    /// `None` if `/proc` does not show this process, as when it is that of another namespace.
    pub fn startup(&self) -> Option<Startup> {
        let stat = Stat::of(self.pid).filter(Stat::is_own_child)?;
        let mut bounds = [26, 27, 45, 46, 47];
        for bound in &mut bounds {
            *bound = stat.field(*bound as usize)?;
        }
        let pages = fs::read_to_string(format!("/proc/{}/statm", self.pid)).ok()?;
        let file_pages: u64 = pages.split(' ').nth(2)?.parse().ok()?;
        Some(Startup {
            bounds,
            file_kibibytes: file_pages * rustix::param::page_size() as u64 / 1024,
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // A server that ends by itself reaps its children first, so their CPU time counts as ours.
        // One that is busy copying code is not worth the wait.
        let _ = net::shutdown(&self.control, net::Shutdown::Write);
        let mut hang_up = [PollFd::new(&self.control, PollFlags::RDHUP)];
        let grace = Timespec {
            tv_sec: 0,
            tv_nsec: 20_000_000,
        };
        let _ = retry_on_intr(|| poll(&mut hang_up, Some(&grace)));
        signals::send(-self.pid, libc::SIGKILL);
        orphans::wait_for(self.pid);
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
