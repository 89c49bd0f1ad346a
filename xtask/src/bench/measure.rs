//! What a command and all its descendants cost.

#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub wall: Duration,
    pub cpu: Duration,
    /// The peak resident memory of the largest single process, in bytes.
    pub peak_memory: u64,
}

impl Cost {
    /// Counts a process that ran within this one's wall time.
    pub fn include(&mut self, other: Self) {
        self.cpu += other.cpu;
        self.peak_memory = self.peak_memory.max(other.peak_memory);
    }
}

/// Makes a process whose parent has gone our child, so that it can be counted.
pub fn adopt_orphans() -> Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    Ok(())
}

/// This process's peak memory in bytes. The kernel's figure for a child starts from it.
pub fn own_peak_memory() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kibibytes = line.and_then(|line| line.trim_end_matches("kB").trim().parse().ok());
    kibibytes.unwrap_or(0) * 1024
}

/// A command whose clock is running.
pub struct Running {
    pub child: Child,
    started: Instant,
}

impl Running {
    pub fn start(command: &mut Command) -> Result<Self> {
        let started = Instant::now();
        let child = command.stdin(Stdio::null()).spawn();
        Ok(Self {
            child: child.with_context(|| format!("cannot start {command:?}"))?,
            started,
        })
    }

    /// Waits for the command. The cost includes each descendant that its parent waited for.
    pub fn finish(self) -> Result<(ExitStatus, Cost)> {
        let (status, cost) = reap(self.child.id().try_into()?)?;
        let wall = self.started.elapsed();
        Ok((status, Cost { wall, ..cost }))
    }
}

/// Waits for the processes that a command left to us, and adds what they cost.
pub fn include_orphans(cost: &mut Cost) {
    while let Ok((_, orphan)) = reap(-1) {
        cost.include(orphan);
    }
}

fn reap(pid: i32) -> io::Result<(ExitStatus, Cost)> {
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and both pointers are to live values.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        if libc::wait4(pid, &raw mut status, 0, &raw mut usage) < 0 {
            return Err(io::Error::last_os_error());
        }
        usage
    };
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let cost = Cost {
        wall: Duration::ZERO,
        cpu: duration(usage.ru_utime) + duration(usage.ru_stime),
        peak_memory: usage.ru_maxrss as u64 * 1024,
    };
    Ok((ExitStatus::from_raw(status), cost))
}
