//! Finds and ends every process that a test started, including those that left their group.

use std::collections::BTreeSet;
use std::fs;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::job_control::ProcessGroup;
use super::orphans;
use super::procfs::{self, Stat};
pub(crate) use super::signals::send;

/// How long processes get to tidy up between TERM and KILL.
const TERM_GRACE: Duration = Duration::from_millis(500);
/// A process that is stuck in the kernel is given up on after this long.
const KILL_PATIENCE: Duration = Duration::from_secs(2);

/// Processes that belong together, with their descendants. Dropping it ends them.
#[derive(Debug, Default)]
pub struct Family {
    /// Groups whose leader has not been waited for, so that the number is surely still ours.
    led_groups: Vec<i32>,
    leaderless_groups: Vec<ProcessGroup>,
    /// Orphans that hold one of these pipes, named as in `/proc`, are members.
    pipes: Vec<PathBuf>,
    all_orphans: bool,
    /// Members by pid and start time, which stay known when their parent ends.
    known: BTreeSet<(i32, Option<u64>)>,
}

impl Family {
    pub(crate) fn of_all_orphans() -> Self {
        let mut family = Self::default();
        family.all_orphans = true;
        family
    }

    /// Adds a running command. The family must be ended before the command is waited for.
    pub fn add_running(&mut self, pid: i32) {
        self.led_groups.push(pid);
    }

    /// Adds whatever a command that was just waited for left in its group.
    pub(crate) fn add_survivors_in(&mut self, group: ProcessGroup) {
        self.leaderless_groups.extend(group.without_leader());
    }

    /// Lets the survivors run on until the program ends.
    pub(crate) fn keep_to_the_end(mut self) {
        (self.leaderless_groups.drain(..)).for_each(ProcessGroup::keep_to_the_end);
    }

    /// Adds the orphans that hold the other end of `pipe`.
    pub fn add_holders_of(&mut self, pipe: impl AsFd) {
        if let Ok(stat) = rustix::fs::fstat(pipe) {
            self.pipes.push(format!("pipe:[{}]", stat.st_ino).into());
        }
    }

    /// Whether it surely has no member now.
    pub fn is_empty(&self) -> bool {
        let has_group = self.groups().any(|group| send(-group, 0));
        !has_group && self.led_groups.is_empty() && self.pipes.is_empty() && !self.all_orphans
    }

    pub fn absorb(&mut self, mut other: Self) {
        self.leaderless_groups.append(&mut other.leaderless_groups);
        self.pipes.append(&mut other.pipes);
    }

    /// Sends TERM to every member, then KILL to those that stay. Returns their names.
    pub fn end(&mut self) -> Vec<String> {
        self.forget_empty_groups();
        if self.is_empty() {
            return Vec::new();
        }
        let mut members = self.members();
        let names = members.iter().map(|member| member.name.clone()).collect();
        self.signal(&members, libc::SIGTERM);
        self.signal(&members, libc::SIGCONT);
        let started = Instant::now();
        let mut pause = Duration::from_millis(1);
        while self.is_alive(&members) && started.elapsed() < TERM_GRACE + KILL_PATIENCE {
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

    fn groups(&self) -> impl Iterator<Item = i32> {
        let leaderless = self.leaderless_groups.iter().map(ProcessGroup::id);
        self.led_groups.iter().copied().chain(leaderless)
    }

    fn is_in_groups(&self, process: &Stat) -> bool {
        (process.group()).is_some_and(|group| self.groups().any(|own| own == group))
    }

    /// A group that has a leader again has died out, and its number has been reused.
    fn forget_empty_groups(&mut self) {
        (self.leaderless_groups).retain(|group| send(-group.id(), 0) && !send(group.id(), 0));
    }

    fn is_alive(&self, members: &[Stat]) -> bool {
        if cfg!(target_os = "linux") {
            return !members.is_empty();
        }
        // With no `/proc` to list members, the groups are asked. macOS does not count zombies.
        self.groups().any(|group| send(-group, 0))
    }

    fn signal(&self, members: &[Stat], signal: i32) {
        for group in self.groups() {
            send(-group, signal);
        }
        for member in members.iter().filter(|it| !self.is_in_groups(it)) {
            send(member.pid, signal);
        }
    }

    /// The members that are alive now.
    fn members(&mut self) -> Vec<Stat> {
        self.forget_empty_groups();
        let living = procfs::processes().filter(|process| !process.has_ended());
        let (mut members, mut others): (Vec<_>, Vec<_>) =
            living.partition(|process| self.is_root(process));
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|member| member.pid) {
            members.extend(others.extract_if(.., |process| process.parent() == Some(parent)));
            next += 1;
        }
        self.known.extend(members.iter().map(Stat::identity));
        members
    }

    fn is_root(&self, process: &Stat) -> bool {
        self.is_in_groups(process)
            || self.known.contains(&process.identity())
            || (process.is_own_child()
                && (self.all_orphans || holds_any(process.pid, &self.pipes))
                && orphans::is_orphan(process.pid))
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        self.end();
    }
}

fn holds_any(pid: i32, pipes: &[PathBuf]) -> bool {
    !pipes.is_empty()
        && (fs::read_dir(format!("/proc/{pid}/fd")).into_iter())
            .flatten()
            .flatten()
            .any(|fd| fs::read_link(fd.path()).is_ok_and(|file| pipes.contains(&file)))
}
