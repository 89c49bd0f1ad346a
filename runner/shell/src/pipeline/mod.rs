//! Runs the stages of one pipeline: starts its programs, then calls its in-process tools in order.

mod in_process;
mod plumbing;
mod programs;
mod stage;

use std::cell::RefCell;
use std::io::PipeReader;

use super::halt::Halt;
use super::interpreter::Shell;
use super::probe::Lookout;
use litrun_process::Family;
use plumbing::Plumbing;
pub(super) use stage::{Action, FinishedStage, Stage};

pub(super) struct Finished {
    pub stages: Vec<FinishedStage>,
    /// Why the pipeline was cut short.
    pub halt: Option<Halt>,
    /// The stage that could not be started, when that is why.
    pub unstartable: Option<(usize, Halt)>,
    pub strays: Family,
    /// Under bash, each of these ends when a leaked child has closed an output that it held.
    pub held_outputs: Vec<PipeReader>,
    pub notes: Vec<String>,
    /// All of the last stage's output, when the shell captures it.
    pub captured: Vec<u8>,
}

/// Runs the stages. The last one's logs are divided into sections at each `marker`.
pub(super) fn run<'a>(
    shell: &'a Shell<'_>,
    mut stages: Vec<Stage<'a>>,
    marker: Option<&[u8]>,
) -> Finished {
    if let Some(probe) = shell.probe {
        stages.iter_mut().for_each(|it| it.add_args_of(probe));
    }
    if let Some(last) = stages.last_mut() {
        last.prepare_logs(shell.captured.is_some(), marker);
    }
    let count = stages.len();
    let lookout = (shell.probe).and_then(|probe| Lookout::new(probe, shell.deadline.control));
    let mut plumbing = Plumbing::new(stages, shell.setting.dialect, shell.deadline, lookout);

    let unstartable = programs::start_all(shell, &mut plumbing).err();
    if let Some((_, halt)) = &unstartable {
        plumbing.halt(halt.clone());
    }
    let plumbing = RefCell::new(plumbing);
    for index in 0..count {
        in_process::run(shell, index, &plumbing);
    }
    Finished {
        unstartable,
        ..plumbing.into_inner().finish()
    }
}
