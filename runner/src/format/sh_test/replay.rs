//! Runs a prepared script under a probe, to measure it.

use std::time::Instant;

use super::{Ready, attempts};
use crate::format::Context;
use crate::shell::{self, Probe, Setting, SyntaxError, Transcript};
use crate::test::{CommandCost, Test};

pub(crate) struct Replay<'a> {
    pub context: &'a Context<'a>,
    pub test: &'a Test,
    pub ready: &'a Ready,
}

impl Replay<'_> {
    /// Each run has the test's whole time limit.
    pub fn run(&self, probe: &dyn Probe) -> Result<Transcript, SyntaxError> {
        let place = self.context.place(self.test);
        let setting = for_measuring(self.context.setting(self.test, &place));
        shell::run_probed(&self.ready.expansion.lines, setting, probe)
    }

    /// What the commands cost in one more run.
    pub fn costs(&self, probe: &dyn Probe) -> Vec<CommandCost> {
        let began = Instant::now();
        let costs = |transcript| attempts::costs(&transcript, self.ready, began);
        self.run(probe).map(costs).unwrap_or_default()
    }
}

/// A warm command has not paid for its start-up, and lines side by side slow each other.
pub(super) fn for_measuring(setting: Setting<'_>) -> Setting<'_> {
    Setting {
        warm_tools: false,
        idle_cores: None,
        ..setting
    }
}
