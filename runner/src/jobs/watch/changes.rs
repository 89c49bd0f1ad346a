//! Gathers changes and keys, and waits for whoever is writing a file to finish.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;
use litrun_process::Control;
use notify::event::ModifyKind;
use notify::{Event, EventKind};

use super::dependencies::Dependencies;
use super::follower::Follower;
use super::keys::Rerun;
use super::own_writes::{OwnWrites, Reaction};

/// An editor's save is several events close together.
const QUIET: Duration = Duration::from_millis(30);
/// How often a cancellation is looked for when nothing is happening.
const IDLE: Duration = Duration::from_millis(100);
/// How long a file that is still open, or a tool that is missing, may stay silent before we go on.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) enum Signal {
    File(Event),
    Key(Rerun),
    /// Only ends a sleep.
    Wake,
}

/// Why tests are to run again.
#[derive(Default)]
pub(super) struct Reasons {
    pub changed: BTreeSet<PathBuf>,
    pub asked: Option<Rerun>,
}

pub(super) struct Changes {
    pub sender: Sender<Signal>,
    signals: Receiver<Signal>,
    pub follower: Follower,
    pub dependencies: Dependencies,
    pub own_writes: OwnWrites,
    /// Changes that were taken for the tests' own, but may not be.
    pub doubted: Vec<PathBuf>,
    reasons: Reasons,
    /// Some reason cannot wait for the run to end.
    is_urgent: bool,
    /// Changes that may not be whole yet.
    pending: BTreeSet<PathBuf>,
    being_written: HashSet<PathBuf>,
    has_folder_moved: bool,
    last_event: Instant,
}

impl Changes {
    /// `roots` are the real names of the paths on the command line.
    pub fn new(roots: Vec<PathBuf>) -> Result<Self> {
        let (sender, signals) = mpsc::channel();
        let mut follower = Follower::new(sender.clone())?;
        follower.follow(roots.iter().cloned())?;
        Ok(Self {
            sender,
            signals,
            follower,
            dependencies: Dependencies::new(roots),
            own_writes: OwnWrites::default(),
            doubted: Vec::new(),
            reasons: Reasons::default(),
            is_urgent: false,
            pending: BTreeSet::new(),
            being_written: HashSet::new(),
            has_folder_moved: false,
            last_event: Instant::now(),
        })
    }

    /// Listens during a run. Returns true once it is out of date, or false when it is cancelled.
    pub fn outdates(&mut self, run: &Control) -> Result<bool> {
        while !run.is_cancelled() && !self.is_urgent {
            self.listen()?;
        }
        Ok(self.is_urgent)
    }

    /// Waits for reasons to run, and until every file is whole. `None` on cancellation.
    pub fn wait(&mut self, control: &Control) -> Result<Option<Reasons>> {
        while !control.is_cancelled() {
            let has_changes = !self.reasons.changed.is_empty() && self.pending.is_empty();
            if has_changes || self.reasons.asked.is_some() {
                self.is_urgent = false;
                self.reasons.changed.append(&mut self.pending);
                self.being_written.clear();
                return Ok(Some(std::mem::take(&mut self.reasons)));
            }
            self.listen()?;
        }
        Ok(None)
    }

    /// Takes in one signal, or a short silence.
    fn listen(&mut self) -> Result<()> {
        let timeout = if self.pending.is_empty() { IDLE } else { QUIET };
        match self.signals.recv_timeout(timeout) {
            Ok(Signal::File(event)) => self.note(&event),
            Ok(Signal::Key(asked)) => {
                self.reasons.asked = self.reasons.asked.max(Some(asked));
                self.is_urgent = true;
            }
            Ok(Signal::Wake) | Err(_) => {}
        }
        if self.pending.is_empty() || self.last_event.elapsed() < QUIET {
            return Ok(());
        }
        if std::mem::take(&mut self.has_folder_moved) {
            self.follower.renew()?;
            // What is being written in the new folders shows only from now on.
            self.last_event = Instant::now();
        } else if self.is_whole() || self.last_event.elapsed() >= PATIENCE {
            self.being_written.clear();
            for path in std::mem::take(&mut self.pending) {
                let effect = self.own_writes.effect_of(&path, &self.dependencies);
                self.is_urgent |= effect == Reaction::Now;
                match effect {
                    Reaction::Nothing => {}
                    Reaction::Doubt => self.doubted.push(path),
                    Reaction::Later | Reaction::Now => _ = self.reasons.changed.insert(path),
                }
            }
        }
        Ok(())
    }

    fn note(&mut self, event: &Event) {
        // Events were lost, so anything may have changed.
        let everything = event.need_rescan().then(|| PathBuf::from("/"));
        for path in event.paths.iter().chain(&everything) {
            let is_metadata = matches!(event.kind, EventKind::Modify(ModifyKind::Metadata(_)));
            if !self.dependencies.concerns(path)
                || (is_metadata && path.is_dir())
                || self.own_writes.is_own(path)
            {
                continue;
            }
            match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) => self.being_written.insert(path.clone()),
                EventKind::Create(_) if is_empty_file(path) => {
                    self.being_written.insert(path.clone())
                }
                EventKind::Modify(ModifyKind::Metadata(_)) | EventKind::Create(_) => false,
                _ => self.being_written.remove(path),
            };
            let is_plain_file = path.symlink_metadata().is_ok_and(|found| found.is_file());
            self.has_folder_moved |= !is_plain_file;
            // No test can use a tool that is being linked.
            self.is_urgent |= self.dependencies.tools_in(path).next().is_some();
            self.pending.insert(path.clone());
            self.last_event = Instant::now();
        }
    }

    fn is_whole(&self) -> bool {
        let mut tools = (self.pending.iter()).flat_map(|path| self.dependencies.tools_in(path));
        self.being_written.is_empty() && tools.all(|tool| which::which(tool).is_ok())
    }
}

fn is_empty_file(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|found| found.is_file() && found.len() == 0)
}
