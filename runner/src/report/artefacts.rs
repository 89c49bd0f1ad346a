//! What is kept of a failure, so that it can be understood away from the machine that it happened on.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::reproduce;
use super::settings::Display;
use crate::run::result::{Step, TestResult};
use crate::suite::test::Test;
use crate::support::atomic;

/// Keeps what FileCheck read, or else what the line printed, beside the test's temporary files.
pub(super) fn save_output(test: &Test, step: &Step) -> Option<PathBuf> {
    let mut output = step
        .mismatch()
        .map(|found| found.input.clone())
        .unwrap_or_default();
    let others = step.commands.iter().filter(|it| it.mismatch.is_none());
    output.extend(others.flat_map(|it| &it.outputs).flat_map(|it| &it.bytes));
    let file = test.temp_base().with_added_extension("actual");
    (!output.is_empty() && atomic::write(&file, &output).is_ok()).then_some(file)
}

/// Gathers the JSON report's fields about each failure.
pub(super) struct Artefacts<'a> {
    display: &'a Display,
    /// For asking tools their versions.
    options: litrun_config::Options,
    /// By the test's identity.
    outputs: HashMap<String, PathBuf>,
}

impl<'a> Artefacts<'a> {
    pub fn new(display: &'a Display, options: litrun_config::Options) -> Self {
        Self {
            display,
            options,
            outputs: HashMap::new(),
        }
    }

    /// Call as the test finishes, since most of its output is dropped after that.
    pub fn keep(&mut self, test: &Test, result: &TestResult) {
        let failed = (result.script().filter(|_| result.verdict.is_failure()))
            .and_then(|script| script.failed_steps().next());
        if let Some(file) = failed.and_then(|step| save_output(test, step)) {
            self.outputs.insert(test.identity().into_owned(), file);
        }
    }

    pub fn add_to(&self, entry: &mut Value, test: &Test, result: &TestResult) {
        entry["reproduce"] = reproduce::command(self.display, test, result).into();
        let programs = BTreeSet::from_iter(result.costs().into_iter().filter_map(|it| it.program));
        let own = json!({
            "path": std::env::current_exe().unwrap_or_default().to_string_lossy(),
            "version": concat!("litrun ", env!("CARGO_PKG_VERSION")),
        });
        let tools = (programs.iter())
            .map(|path| json!({ "path": path.to_string_lossy(), "version": self.version(path) }));
        entry["tools"] = tools.chain([own]).collect();
        if let Some(file) = self.outputs.get(&*test.identity()) {
            entry["actual_output"] = file.to_string_lossy().into();
        }
    }

    /// Only LLVM's tools and ptxas are asked. To another program, `--version` could mean anything.
    fn version(&self, program: &Path) -> Option<String> {
        litrun_process::has_llvm_name(program)
            .then(|| litrun_config::version_banner(&self.options, program))?
    }
}
