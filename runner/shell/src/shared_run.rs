//! Runs `llc` once where one line pipes it to FileCheck and another pipes the same run to ptxas.
//!
//! The earlier line keeps a copy of the output, and the later one reads that. No other repeat is
//! shared, since a test may repeat a command to see whether it does the same again.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use super::pipeline::{Action, FinishedStage, Stage};
use super::prepare::Reply;
use crate::commands::{Call, Input, LineModel, Model, Output, PTXAS_OBJECT, Role};
use litrun_process::{Status, lock};

/// The most output that one script keeps. Past it, `llc` runs twice.
const KEPT_LIMIT: usize = 16 << 20;

/// The pairs of lines in one script, and the outputs that wait for their second reader.
pub(crate) struct SharedRuns {
    /// For each line of a pair, the other.
    partners: BTreeMap<usize, usize>,
    kept: Mutex<BTreeMap<usize, KeptOutput>>,
}

/// What a successful run of `llc` wrote.
pub(crate) struct KeptOutput {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

/// What the running line has to do with a shared run.
#[derive(Default)]
pub(crate) enum Share {
    #[default]
    None,
    /// It is to keep up to this many bytes of its first command's output.
    Keeps(usize),
    Kept(KeptOutput),
    /// It takes the output that the line of this index kept.
    Reuses(usize, KeptOutput),
}

impl SharedRuns {
    pub fn find(model: &Model) -> Self {
        let mut partners = BTreeMap::new();
        // The lines that have no partner yet, by their arguments.
        let mut waiting: BTreeMap<&[String], Vec<(usize, &Call, Role)>> = BTreeMap::new();
        for (index, line) in model.lines.iter().enumerate() {
            if !line.has_no_effect_but_ptxas_object() {
                waiting.clear();
            } else if let Some((llc, reader)) = llc_and_its_reader(line) {
                let similar = waiting.entry(&llc.args).or_default();
                let fits =
                    |&(_, other, role): &(usize, &Call, Role)| role != reader && llc.repeats(other);
                match similar.iter().position(fits) {
                    Some(at) => {
                        let (earlier, ..) = similar.remove(at);
                        partners.extend([(earlier, index), (index, earlier)]);
                    }
                    None => similar.push((index, llc, reader)),
                }
            }
        }
        let kept = Mutex::default();
        Self { partners, kept }
    }

    /// Whether the line has a partner, or comes between two that may share a run.
    pub fn concerns(&self, index: usize) -> bool {
        self.partners.contains_key(&index) || !self.kept().is_empty()
    }

    pub fn share_of(&self, index: usize) -> Share {
        match self.partners.get(&index) {
            Some(&partner) if partner > index => Share::Keeps(self.room()),
            Some(&partner) => (self.kept().remove(&partner))
                .map_or(Share::None, |kept| Share::Reuses(partner, kept)),
            None => Share::None,
        }
    }

    pub fn keep(&self, index: usize, output: KeptOutput) {
        // Lines side by side were each offered all the room.
        if output.len() <= self.room() {
            self.kept().insert(index, output);
        }
    }

    pub fn forget_outputs(&self) {
        self.kept().clear();
    }

    fn room(&self) -> usize {
        KEPT_LIMIT.saturating_sub(self.kept().values().map(KeptOutput::len).sum())
    }

    fn kept(&self) -> MutexGuard<'_, BTreeMap<usize, KeptOutput>> {
        lock(&self.kept)
    }
}

impl KeptOutput {
    fn len(&self) -> usize {
        self.stdout.len() + self.stderr.len()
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
    // ptxas may write its `elf.o` between the two runs.
    let reads_object = llc
        .reads
        .named
        .iter()
        .any(|path| path.ends_with(PTXAS_OBJECT));
    let fits = llc.name() == "llc"
        && !llc.is_negated()
        && !reads_object
        && (&llc.output, &llc.errors) == (&Output::Pipe, &Output::Log)
        && reader.input == Input::Pipe
        && matches!(reader.role, Role::FileCheck | Role::Ptxas);
    fits.then_some((llc, reader.role))
}

impl Share {
    /// Sets up the line's first stage. Returns the index of the line whose run it takes over.
    pub fn set_up(self, llc: &mut Stage<'_>) -> Option<usize> {
        match self {
            Self::Keeps(room) if llc.is_program() => llc.keep_output(room),
            Self::Reuses(line, KeptOutput { stdout, stderr }) if llc.is_program() => {
                llc.action = Action::Reply(Reply {
                    code: 0,
                    stdout,
                    stderr,
                });
                return Some(line);
            }
            _ => {}
        }
        None
    }

    /// What the line's first stage leaves for a later line. A run that failed is not shared.
    pub fn left_by(llc: &mut FinishedStage) -> Self {
        match llc.kept_output.take() {
            Some(stdout) if llc.record.status == Status::Exited(0) => {
                let stderr = llc.record.stderr.clone();
                Self::Kept(KeptOutput { stdout, stderr })
            }
            _ => Self::None,
        }
    }
}
