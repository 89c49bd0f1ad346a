//! Finds and ends every process that a test started, including those that left their group.

use std::collections::BTreeSet;
use std::fs;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::orphans;

/// How long processes get to tidy up between TERM and KILL.
const TERM_GRACE: Duration = Duration::from_millis(500);
/// A process that is stuck in the kernel is given up on after this long.
const KILL_PATIENCE: Duration = Duration::from_secs(2);

/// Processes that belong together, with their descendants. Dropping it ends them.
#[derive(Debug, Default)]
pub(crate) struct Family {
    /// Groups whose leader has not been waited for, so that the number is surely still ours.
    led_groups: Vec<i32>,
    leaderless_groups: Vec<i32>,
    /// Orphans that hold one of these pipes, named as in `/proc`, are members.
    pipes: Vec<PathBuf>,
    all_orphans: bool,
    /// Members by pid and start time, which stay known when their parent ends.
    known: BTreeSet<(i32, u64)>,
}

impl Family {
    pub(super) fn of_all_orphans() -> Self {
        let mut family = Self::default();
        family.all_orphans = true;
        family
    }

    /// Adds a running command. The family must be ended before the command is waited for.
    pub fn add_running(&mut self, pid: i32) {
        self.led_groups.push(pid);
    }

    /// Adds whatever a command that was just waited for left in its group.
    pub fn add_survivors_of(&mut self, pid: i32) {
        if send(-pid, 0) {
            self.leaderless_groups.push(pid);
        }
    }

    /// Adds the orphans that hold the other end of `pipe`.
    pub fn add_holders_of(&mut self, pipe: impl AsFd) {
        if let Ok(stat) = rustix::fs::fstat(pipe) {
            self.pipes.push(format!("pipe:[{}]", stat.st_ino).into());
        }
    }

    pub fn absorb(&mut self, mut other: Self) {
        self.leaderless_groups.append(&mut other.leaderless_groups);
        self.pipes.append(&mut other.pipes);
    }

    /// Sends TERM to every member, then KILL to those that stay. Returns their names.
    pub fn end(&mut self) -> Vec<String> {
        let groups = self.led_groups.len() + self.leaderless_groups.len();
        if groups == 0 && self.pipes.is_empty() && !self.all_orphans {
            return Vec::new();
        }
        let mut members = self.members();
        let names = members.iter().map(|member| member.name.clone()).collect();
        self.signal(&members, libc::SIGTERM);
        self.signal(&members, libc::SIGCONT);
        let started = Instant::now();
        let mut pause = Duration::from_millis(1);
        while !members.is_empty() && started.elapsed() < TERM_GRACE + KILL_PATIENCE {
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(50));
            members = self.members();
            if started.elapsed() >= TERM_GRACE {
                self.signal(&members, libc::SIGKILL);
            }
        }
        // Where there is no `/proc`, the groups are all that we know.
        self.signal(&[], libc::SIGKILL);
        self.led_groups.clear();
        self.leaderless_groups.clear();
        self.pipes.clear();
        self.all_orphans = false;
        names
    }

    fn owns_group(&self, group: i32) -> bool {
        self.led_groups.contains(&group) || self.leaderless_groups.contains(&group)
    }

    fn signal(&self, members: &[Process], signal: i32) {
        for group in self.led_groups.iter().chain(&self.leaderless_groups) {
            send(-group, signal);
        }
        for member in members.iter().filter(|it| !self.owns_group(it.group)) {
            send(member.pid, signal);
        }
    }

    /// The members that are alive now.
    fn members(&mut self) -> Vec<Process> {
        // A group that has a leader again has died out, and its number has been reused.
        self.leaderless_groups.retain(|&group| !send(group, 0));
        let (mut members, mut others): (Vec<_>, Vec<_>) =
            living_processes().partition(|process| self.is_root(process));
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|member| member.pid) {
            members.extend(others.extract_if(.., |process| process.parent == parent));
            next += 1;
        }
        (self.known).extend(members.iter().map(|member| (member.pid, member.started)));
        members
    }

    fn is_root(&self, process: &Process) -> bool {
        self.owns_group(process.group)
            || self.known.contains(&(process.pid, process.started))
            || (process.is_own_child()
                && (self.all_orphans || process.holds_any(&self.pipes))
                && orphans::is_orphan(process.pid))
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        self.end();
    }
}

/// Signals a process or, for a negative number, a group. Says whether there is one.
pub(super) fn send(target: i32, signal: i32) -> bool {
    // SAFETY: `kill` takes no pointer. The targets that mean "everyone" are ruled out.
    target.abs() > 1 && unsafe { libc::kill(target, signal) } == 0
}

pub(super) fn own_children() -> Vec<i32> {
    let children = living_processes().filter(Process::is_own_child);
    children.map(|child| child.pid).collect()
}

pub(super) struct Process {
    pid: i32,
    name: String,
    parent: i32,
    pub group: i32,
    started: u64,
    /// Its own and those of the children that it has waited for.
    pub cpu_ticks: u64,
    pub resident_pages: u64,
}

pub(super) fn living_processes() -> impl Iterator<Item = Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Process::living(entry.file_name().to_str()?.parse().ok()?))
}

impl Process {
    fn living(pid: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        // These are the fields of proc(5), from the third on.
        let fields: Vec<_> = rest.split(' ').take(22).collect();
        let is_zombie = fields[0] == "Z" && *fields.get(17)? == "1";
        (!is_zombie).then_some(Self {
            pid,
            name: name.to_owned(),
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
            cpu_ticks: (fields.get(11..15)?.iter().flat_map(|it| it.parse::<u64>())).sum(),
            resident_pages: fields.get(21)?.parse().ok()?,
        })
    }

    fn is_own_child(&self) -> bool {
        self.parent == std::process::id() as i32
    }

    fn holds_any(&self, pipes: &[PathBuf]) -> bool {
        !pipes.is_empty()
            && (fs::read_dir(format!("/proc/{}/fd", self.pid)).into_iter())
                .flatten()
                .flatten()
                .any(|fd| fs::read_link(fd.path()).is_ok_and(|file| pipes.contains(&file)))
    }
}
