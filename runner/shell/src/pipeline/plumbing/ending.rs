//! Sees a pipeline to its end, whether it runs out or is cut short.

use std::io;
use std::time::Duration;

use super::{OutputPipe, Plumbing, Route};
use crate::commands::Dialect;
use crate::halt::{HELD_OUTPUT_NOTE, Halt};
use crate::pipeline::{Finished, Stage};
use litrun_process::Family;

impl Plumbing<'_> {
    /// Waits for every program and for the end of its output, or ends them all after a halt.
    pub fn finish(mut self) -> Finished {
        if self.halt.is_none() {
            self.halt = self.run_out().err();
        }
        if self.halt.is_some() {
            self.cut_short();
        }
        let has_timed_out = self.halt == Some(Halt::TimedOut);
        let refusals: Vec<_> = self.stages.iter().filter_map(Stage::take_refusal).collect();
        let last_output = self.stages.last_mut().map(|it| &mut it.logs[0]);
        let captured = last_output.and_then(|log| log.whole.take());
        let finish = |stage: Stage<'_>| stage.finish(self.dialect, has_timed_out);
        Finished {
            stages: self.stages.into_iter().map(finish).collect(),
            halt: self.halt.or(refusals.into_iter().next()),
            unstartable: None,
            strays: self.strays,
            held_outputs: self.held_outputs,
            notes: self.notes,
            captured: captured.unwrap_or_default(),
        }
    }

    fn run_out(&mut self) -> Result<(), Halt> {
        while self.stages.iter().any(|it| it.child.is_some()) {
            self.pump(None)?;
        }
        let limit = self.deadline.end_of_patience();
        while self.outputs.iter().any(|it| self.waits_for(it))
            || self.stages.iter().any(|it| it.not_stderr.is_some())
        {
            if limit.is_some_and(|limit| self.now() >= limit) {
                self.notes.push(HELD_OUTPUT_NOTE.into());
                break;
            }
            self.pump(limit)?;
        }
        if !self.outputs.is_empty() {
            self.take_what_is_there();
        }
        self.abandon_outputs()
    }

    /// A pipe to a later stage is always seen to its end.
    fn waits_for(&self, output: &OutputPipe) -> bool {
        let Route::Log(stream) = output.route else {
            return true;
        };
        (self.dialect).waits_for_holder(stream == 1, output.stage + 1 == self.stages.len())
    }

    /// Bounded, since a leaked child may be writing still.
    fn take_what_is_there(&mut self) {
        for _ in 0..32 {
            if self.step(Some(Duration::ZERO)) != Ok(true) {
                break;
            }
        }
    }

    /// Stops waiting for the children that hold our pipes. A later line may need them, so their
    /// output is read and dropped until they end, with the test at the latest.
    fn abandon_outputs(&mut self) -> Result<(), Halt> {
        for OutputPipe { mut pipe, .. } in self.outputs.drain(..) {
            self.strays.add_holders_of(&pipe);
            let (ended, until_ended) = io::pipe()?;
            std::thread::Builder::new().spawn(move || {
                let _ = io::copy(&mut pipe, &mut io::sink());
                drop(until_ended);
            })?;
            (self.held_outputs).extend((self.dialect == Dialect::Bash).then_some(ended));
        }
        Ok(())
    }

    fn cut_short(&mut self) {
        let mut running = Family::default();
        for it in &mut self.stages {
            it.was_cut_short |= it.ended.is_none();
            it.not_stderr = None;
            if let Some(child) = &it.child {
                running.add_running(child.pid());
            }
        }
        (self.outputs.iter()).for_each(|output| running.add_holders_of(&output.pipe));
        running.end();
        for stage in 0..self.stages.len() {
            // The halt already says why there is no status.
            let _ = self.reap(stage);
        }
        self.take_what_is_there();
        // What no tool got to read is the output so far.
        for stage in 1..self.stages.len() {
            let mut inbox = std::mem::take(&mut self.stages[stage].inbox);
            self.stages[stage - 1].logs[0].push(inbox.make_contiguous());
        }
    }
}
