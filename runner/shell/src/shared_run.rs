//! Runs `llc` once where one line pipes it to FileCheck and another pipes the same run to ptxas.
//!
//! The earlier line keeps a copy of the output. The later one takes that if the kernel saw `llc` do
//! nothing but read files, and those are unchanged. No other repeat is shared, since a test may repeat
//! a command to see whether it does the same again.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use litrun_process::{Launch, Snapshot, Status, Watcher, lock};

use super::pipeline::{Action, FinishedStage, Stage};
use super::prepare::Reply;
use crate::commands::{Call, Input, LineModel, Model, Output, Role};

/// The most output that one script keeps. Past it, `llc` runs twice.
const KEPT_LIMIT: usize = 16 << 20;

/// The pairs of lines in one script, and the runs that wait for their second reader.
pub(crate) struct SharedRuns {
    /// For each line of a pair, the other.
    partners: BTreeMap<usize, usize>,
    kept: Mutex<BTreeMap<usize, KeptRun>>,
}

/// How a command is started, as far as that can change what it does.
#[derive(PartialEq, Eq)]
struct Invocation {
    program: PathBuf,
    args: Vec<OsString>,
    environment: BTreeMap<String, String>,
    /// With its links followed.
    folder: PathBuf,
    input: Option<PathBuf>,
}

/// A run of `llc` that succeeded and had no side effect.
struct KeptRun {
    invocation: Invocation,
    reads: Snapshot,
    reply: Reply,
}

/// What a line does about its pair.
pub(crate) enum Sharing {
    None,
    Keeps(Box<Keeping>),
    /// It takes the output of the line with this index.
    Reuses(usize),
}

pub(crate) struct Keeping {
    invocation: Invocation,
    watcher: Arc<Watcher>,
}

impl SharedRuns {
    pub fn find(model: &Model) -> Self {
        let mut partners = BTreeMap::new();
        // The lines that have no partner yet, by their arguments.
        let mut waiting: BTreeMap<&[String], Vec<(usize, &Call, Role)>> = BTreeMap::new();
        for (index, line) in model.lines.iter().enumerate() {
            let Some((llc, reader)) = llc_and_its_reader(line) else {
                continue;
            };
            let similar = waiting.entry(&llc.args).or_default();
            let fits = |&(_, other, role): &(usize, &Call, Role)| {
                role != reader && llc.input == other.input
            };
            match similar.iter().position(fits) {
                Some(at) => {
                    let (earlier, ..) = similar.remove(at);
                    partners.extend([(earlier, index), (index, earlier)]);
                }
                None => similar.push((index, llc, reader)),
            }
        }
        let kept = Mutex::default();
        Self { partners, kept }
    }

    /// Whether the line at `index` is to take over the run of one of these lines.
    pub fn reuses_one_of(&self, index: usize, earlier: std::ops::Range<usize>) -> bool {
        (self.partners.get(&index)).is_some_and(|partner| earlier.contains(partner))
    }

    /// Sets up the first stage of the line at `index`, just before it starts.
    pub fn set_up(&self, index: usize, llc: &mut Stage<'_>) -> Sharing {
        self.try_set_up(index, llc).unwrap_or(Sharing::None)
    }

    fn try_set_up(&self, index: usize, llc: &mut Stage<'_>) -> Option<Sharing> {
        let partner = *self.partners.get(&index)?;
        let input = llc.input_path();
        let Action::Spawn(launch) = &mut llc.action else {
            return None;
        };
        let invocation = Invocation::of(launch, input)?;
        if partner < index {
            let kept = lock(&self.kept).remove(&partner)?;
            (kept.invocation == invocation && kept.reads.still_holds(&invocation.folder))
                .then_some(())?;
            llc.action = Action::Reply(kept.reply);
            return Some(Sharing::Reuses(partner));
        }
        Watcher::is_available().then_some(())?;
        let watcher = Arc::clone(launch.watcher.get_or_insert_with(|| Watcher::new(None)));
        let mut reads = Snapshot::default();
        (invocation.input.iter()).for_each(|path| reads.add(path, Path::new("/")));
        watcher.add_reads(&reads);
        llc.keep_output(self.room());
        Some(Sharing::Keeps(Box::new(Keeping {
            invocation,
            watcher,
        })))
    }

    /// Takes note of how the line's first stage has ended.
    pub fn finish(&self, index: usize, sharing: Sharing, llc: &mut FinishedStage) {
        match sharing {
            Sharing::None => {}
            Sharing::Reuses(line) => llc.record.shared_with = Some(line),
            Sharing::Keeps(keeping) => {
                // Lines side by side were each offered all the room.
                let output = (llc.kept_output.take()).filter(|it| it.len() <= self.room());
                if llc.record.status == Status::Exited(0)
                    && let Some((stdout, reads)) = output.zip(keeping.watcher.only_reads())
                {
                    let stderr = llc.record.stderr.clone();
                    let kept = KeptRun {
                        invocation: keeping.invocation,
                        reads,
                        reply: Reply {
                            stderr,
                            ..Reply::output(stdout)
                        },
                    };
                    lock(&self.kept).insert(index, kept);
                }
            }
        }
    }

    fn room(&self) -> usize {
        let size = |run: &KeptRun| run.reply.stdout.len() + run.reply.stderr.len();
        KEPT_LIMIT.saturating_sub(lock(&self.kept).values().map(size).sum())
    }
}

impl Invocation {
    /// `None` for a command with its own limits, or one that reads a named pipe or a device.
    fn of(launch: &Launch<'_>, input: Option<PathBuf>) -> Option<Self> {
        let is_plain = !launch.has_own_limits() && input.as_ref().is_none_or(|it| it.is_file());
        is_plain.then_some(Self {
            program: launch.program.clone(),
            args: launch.args.clone(),
            environment: launch.environment.clone().into_owned(),
            folder: launch.working_dir.canonicalize().ok()?,
            input,
        })
    }
}

/// The two commands of `llc … | FileCheck …` or `llc … | ptxas …`.
fn llc_and_its_reader(line: &LineModel) -> Option<(&Call, Role)> {
    let [pipeline] = &line.pipelines[..] else {
        return None;
    };
    let [llc, reader] = &pipeline.calls[..] else {
        return None;
    };
    let fits = llc.name() == "llc"
        && !llc.is_negated()
        && (&llc.output, &llc.errors) == (&Output::Pipe, &Output::Log)
        && reader.input == Input::Pipe
        && matches!(reader.role, Role::FileCheck | Role::Ptxas);
    fits.then_some((llc, reader.role))
}
