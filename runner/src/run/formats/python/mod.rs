//! Test formats written in Python, which list and run their tests in the Python that loaded them.

mod outcome;
mod worker;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use litrun_config::{PythonTest, Suite, SuiteConfig, TestMarks, TestRequest};
use litrun_process as process;

use crate::run::executor::{Executor, Turn};
use crate::run::result::{Skip, TestResult};
use crate::suite::test::{Kind, Test};
use crate::support::console::Diagnostics;

const NOT_FROM_PYTHON: &str = "the test format is Python's, but no Python loaded it";

/// The tests that the format finds in a folder, but not below it, or in a file.
pub(crate) fn list(
    suite: &Arc<Suite>,
    config: &Arc<SuiteConfig>,
    path: &Path,
    diagnostics: &Diagnostics,
) -> Result<Vec<Test>> {
    let python = config.python.as_ref().context(NOT_FROM_PYTHON)?;
    let mut messages = Vec::new();
    let listed = python.list(path, &mut messages);
    messages.iter().for_each(|it| diagnostics.relay(it));

    let mut by_group = BTreeMap::from([(config.parallelism_group.clone(), Arc::clone(config))]);
    let to_test = |listed: PythonTest| {
        let config = by_group
            .entry(listed.parallelism_group)
            .or_insert_with_key(|group| {
                Arc::new(SuiteConfig {
                    parallelism_group: group.clone(),
                    ..SuiteConfig::clone(config)
                })
            });
        let kind = Kind::Python {
            id: listed.number,
            file: listed.file,
        };
        Test::new(suite, config, listed.path, kind)
    };
    Ok(listed?.into_iter().map(to_test).collect())
}

/// Runs a test, once no other run is using its `%t`. `on_wait` is called if that takes long.
/// `None` when the run was stopped before the test had a verdict.
pub(crate) fn execute(
    executor: &Executor<'_>,
    test: &Test,
    on_wait: &dyn Fn(),
) -> Option<TestResult> {
    let (execution, expectations) = (
        &executor.settings.execution,
        &executor.settings.expectations,
    );
    if expectations.marks_unsupported(test) {
        return Some(TestResult::skipped(Skip::ByCommandLine));
    }
    let Some(python) = &test.config.python else {
        return Some(TestResult::unresolved(None, NOT_FROM_PYTHON));
    };
    // The lock needs the folder. A name that the format made up gets neither.
    if test.suite.source_root.join(&test.path).is_file() {
        let _ = std::fs::create_dir_all(test.working_dir());
    }
    let turn = executor.wait_for_turn(test, on_wait);
    if matches!(turn, Turn::Cancelled) {
        return None;
    }

    // lit's shell can only start programs, so FileCheck and its like stand by as links to litrun.
    let tools = Vec::from_iter(executor.every_tool.iter().map(String::as_str));
    let has_fallback = !execution.external_tools && test.config.real_tools.is_empty();
    let fallback_tools = has_fallback.then(|| process::alias_folder(&tools).ok());
    let limit = test.config.timeout.filter(|limit| !limit.is_zero());
    // Python has the config's own variables, and needs only those that the run adds.
    let mut variables = executor.environment(test);
    variables.retain(|name, value| test.config.environment.get(name) != Some(value));
    let request = TestRequest {
        number: match test.kind {
            Kind::Python { id, .. } => Some(id),
            _ => None,
        },
        path: test.name_in_suite(),
        variables,
        fallback_tools: fallback_tools.as_ref().and_then(Option::as_deref),
        valgrind: &execution.wrapper,
        timeout: limit.map(|limit| limit.as_secs_f64()),
        marks: TestMarks {
            xfail: expectations.xfail.names(test),
            xfail_not: expectations.xfail_not.names(test),
            exclude_xfail: expectations.exclude_xfail,
            unsupported_not: expectations.unsupported_not.names(test),
        },
    };
    let followed = python
        .start_test(&request)
        .and_then(|call| worker::follow(call, test, limit, &executor.control));
    followed.unwrap_or_else(|why| {
        let message = format!("the Python that runs this test's format has gone: {why}");
        (!executor.control.is_cancelled()).then(|| TestResult::unresolved(None, message))
    })
}
