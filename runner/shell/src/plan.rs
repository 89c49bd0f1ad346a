//! A parsed script, and what its text suggests about each line.
//!
//! These are hints at where a shortcut is worth trying. Whether it holds is decided as the line runs.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::Line;
use super::interpreter::Shell;
use super::shared_run::SharedRuns;
use crate::commands::syntax::List;
use crate::commands::{Dialect, LineModel, Model};

pub(crate) struct Plan<'a> {
    pub script: &'a [List],
    lines: &'a [Line],
    dialect: Dialect,
    working_dir: PathBuf,
    /// These are worked out when first asked for, which a script that starts no program never does.
    model: OnceLock<Model>,
    may_compare: OnceLock<bool>,
    shared_runs: OnceLock<Option<SharedRuns>>,
}

impl<'a> Plan<'a> {
    pub fn new(shell: &Shell<'_>, lines: &'a [Line], script: &'a [List]) -> Self {
        Self {
            script,
            lines,
            dialect: shell.setting.dialect,
            working_dir: shell.state.working_dir.to_path_buf(),
            model: OnceLock::new(),
            may_compare: OnceLock::new(),
            shared_runs: OnceLock::new(),
        }
    }

    pub fn label(&self, index: usize) -> &str {
        &self.lines[index].label
    }

    fn model(&self) -> &Model {
        (self.model).get_or_init(|| Model::of(self.lines, self.dialect, &self.working_dir))
    }

    pub fn line(&self, index: usize) -> &LineModel {
        &self.model().lines[index]
    }

    /// Whether the test can only check the output of this command, and not compare it with another's.
    pub fn is_only_checked(&self, line: usize, pipeline: usize, command: usize) -> bool {
        !*(self.may_compare).get_or_init(|| self.model().may_compare_outputs())
            && self.line(line).pipelines[pipeline].is_only_checked(command)
    }

    /// Whether the line names a file that one of the `failed` lines was to write.
    pub fn depends_on_any(&self, index: usize, failed: &[usize]) -> bool {
        !failed.is_empty()
            && (self.model().plainly_needs(index).iter()).any(|it| failed.contains(it))
    }

    /// `None` if no two lines could share a run.
    pub fn shared_runs(&self) -> Option<&SharedRuns> {
        let may_share = || self.lines.iter().any(|line| line.text.contains("ptxas"));
        let find = || may_share().then(|| SharedRuns::find(self.model()));
        self.shared_runs.get_or_init(find).as_ref()
    }
}
