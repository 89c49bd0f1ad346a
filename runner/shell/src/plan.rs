//! Asks the model of a script which shortcuts leave its meaning as it is.
//!
//! The model goes by names alone. Here each answer is also checked against the disk, just before
//! the line runs, since a test may put a script named `llc` on its `PATH`.

use std::path::PathBuf;
use std::sync::OnceLock;

use litrun_config::Stamp;

use super::interpreter::Shell;
use super::shared_run::{KeptOutput, Share, SharedRuns};
use super::tools::Tool;
use super::{Line, WarmMode};
use crate::commands::syntax::List;
use crate::commands::{Call, Dialect, LineModel, Model, Output, PTXAS_OBJECT, Role};
use litrun_process as process;

/// A parsed script, and what is known of it.
pub(crate) struct Plan<'a> {
    pub script: &'a [List],
    lines: &'a [Line],
    dialect: Dialect,
    working_dir: PathBuf,
    /// These are worked out when first asked for, which a cold run in turn never does.
    model: OnceLock<Model>,
    shared_runs: OnceLock<SharedRuns>,
    compares_outputs: OnceLock<bool>,
    may_read_ptxas_object: OnceLock<bool>,
}

impl<'a> Plan<'a> {
    pub fn new(shell: &Shell<'_>, lines: &'a [Line], script: &'a [List]) -> Self {
        Self {
            script,
            lines,
            dialect: shell.setting.dialect,
            working_dir: shell.state.working_dir.to_path_buf(),
            model: OnceLock::new(),
            shared_runs: OnceLock::new(),
            compares_outputs: OnceLock::new(),
            may_read_ptxas_object: OnceLock::new(),
        }
    }

    pub fn label(&self, index: usize) -> &str {
        &self.lines[index].label
    }

    fn model(&self) -> &Model {
        (self.model).get_or_init(|| Model::of(self.lines, self.dialect, &self.working_dir))
    }

    pub fn depends_on_any(&self, index: usize, earlier: &[usize]) -> bool {
        !earlier.is_empty() && (self.model().needs(index).iter()).any(|it| earlier.contains(it))
    }

    /// Whether nobody could tell if the line ran out of turn.
    pub fn may_run_ahead(&self, shell: &Shell<'_>, index: usize) -> bool {
        let line = &self.model().lines[index];
        line.has_no_effect() && is_as_modelled(shell, line)
    }

    /// Whether the line can be run twice, and changes nothing that a compiler reads.
    fn is_harmless(&self, shell: &Shell<'_>, index: usize) -> bool {
        let line = &self.model().lines[index];
        line.has_no_effect_but_ptxas_object() && is_as_modelled(shell, line)
    }

    /// Children of one warm server share an address layout, which would hide from a comparison of
    /// their outputs the nondeterminism that it is there to catch.
    pub fn warm_mode(&self, shell: &Shell<'_>, index: usize) -> WarmMode {
        let compares =
            || *(self.compares_outputs).get_or_init(|| self.model().may_compare_outputs());
        match shell.setting.warm {
            _ if !shell.setting.wrapper.is_empty() => WarmMode::Off,
            WarmMode::Wide if !compares() => WarmMode::Wide,
            WarmMode::Safe | WarmMode::Wide
                if shell.probe.is_none()
                    && self.may_name_a_tool(index)
                    && self.leaves_nothing_to_compare(index)
                    && self.is_harmless(shell, index) =>
            {
                WarmMode::Safe
            }
            _ => WarmMode::Off,
        }
    }

    /// A line with none has nothing to start warm, so the search for its programs would be wasted.
    fn may_name_a_tool(&self, index: usize) -> bool {
        const STARTS: [&str; 6] = ["clang", "llc", "llvm-", "mlir-", "opt", "ptxas"];
        (STARTS.iter()).any(|start| self.lines[index].text.contains(start))
    }

    fn leaves_nothing_to_compare(&self, index: usize) -> bool {
        let line = &self.model().lines[index];
        let has = |role| line.calls().any(|call| call.role == role);
        // Such as `clang -cc1 -verify`, which checks itself.
        let ends_in_compiler = line.pipelines.iter().all(|pipeline| {
            let last = pipeline.calls.last();
            last.is_some_and(|call| call.role == Role::Compiler && call.output == Output::Log)
        });
        (line.ends_in_check() || ends_in_compiler)
            && !has(Role::Comparison)
            && !(has(Role::Ptxas) && self.may_read_ptxas_object())
    }

    fn may_read_ptxas_object(&self) -> bool {
        *self.may_read_ptxas_object.get_or_init(|| {
            let calls = || self.model().calls();
            let writers = calls().filter(|call| call.role == Role::Ptxas);
            let objects: std::collections::BTreeSet<_> =
                writers.flat_map(|call| &call.writes.named).collect();
            // A compiler with a flag that we do not know still takes no object file.
            let mut readers = calls().filter(|it| !matches!(it.role, Role::Compiler | Role::Ptxas));
            readers.any(|call| objects.iter().any(|path| call.reads.may_include(path)))
        })
    }

    /// To be asked of every line that is about to run, since any of them may spoil a kept output.
    pub fn share_of(&self, shell: &Shell<'_>, index: usize) -> Share {
        let setting = &shell.setting;
        if setting.warm == WarmMode::Off
            || !setting.wrapper.is_empty()
            || shell.probe.is_some()
            || self.lines.len() < 2
        {
            return Share::None;
        }
        let runs = (self.shared_runs).get_or_init(|| SharedRuns::find(self.model()));
        if !runs.concerns(index) {
            Share::None
        } else if self.is_harmless(shell, index)
            && shell.strays.is_empty()
            && !self.reads_ptxas_object(index)
        {
            runs.share_of(index)
        } else {
            runs.forget_outputs();
            Share::None
        }
    }

    /// Whether the line reads, through a link, the file that ptxas writes.
    fn reads_ptxas_object(&self, index: usize) -> bool {
        self.model().lines[index].calls().any(|call| {
            let object = Stamp::of(&call.folder.join(PTXAS_OBJECT));
            object.is_some()
                && call
                    .reads
                    .named
                    .iter()
                    .any(|path| Stamp::of(path) == object)
        })
    }

    pub fn keep_for_later(&self, index: usize, output: KeptOutput) {
        self.shared_runs.get().inspect(|it| it.keep(index, output));
    }
}

/// Whether each program is what its name says, and reads only ordinary files.
fn is_as_modelled(shell: &Shell<'_>, line: &LineModel) -> bool {
    line.calls().all(|call| {
        // Reading a named pipe empties it.
        let is_special = |path: &PathBuf| {
            path.metadata()
                .is_ok_and(|it| !it.is_file() && !it.is_dir())
        };
        !call.reads.named.iter().any(is_special)
            && call.programs().all(|name| is_genuine(shell, call, name))
    })
}

fn is_genuine(shell: &Shell<'_>, call: &Call, name: &str) -> bool {
    let search = shell.setting.dialect.starter(false).search();
    let found = shell.find(name.as_ref(), &shell.state.environment, search);
    let is_compiler = name == call.program && matches!(call.role, Role::Compiler | Role::Ptxas);
    match (Tool::of_llvm(name.as_ref()), found) {
        (Some(tool), found) => found.is_none_or(|found| found.is(tool)),
        (None, Some(found)) if is_compiler => process::is_known_tool(&found.path),
        (None, Some(found)) => found.is_binary(),
        (None, None) => name == ":",
    }
}
