//! lit's ShTest: a file of RUN lines.

mod attempts;
mod gate;
mod one_line;
mod replay;

use std::path::Path;

use litrun_config::TestFormat;

use super::{Context, fix};
use crate::profile::budget::{self, Budget};
use crate::quote;
use crate::script::{Expander, Expansion, Paths, Script, ScriptError};
use crate::test::{Kind, Test, TestResult, Verdict};

use one_line::needs_earlier_lines;
pub(crate) use replay::Replay;

/// A test that is to run, with its lines expanded.
pub(crate) struct Ready {
    pub script: Script,
    pub expansion: Expansion,
    pub budgets: Vec<Budget>,
    pub expects_failure: bool,
    pub notes: Vec<String>,
}

pub(super) fn execute(context: &Context<'_>, test: &Test) -> Option<TestResult> {
    match prepare(context, test) {
        Err(result) => Some(*result),
        Ok(ready) if context.args.desk.generate_checks => {
            fix::generate(context, test, &ready.script)
        }
        Ok(ready) => {
            let result = attempts::run(context, test, &ready)?;
            match context.args.desk.update_tests && result.verdict == Verdict::Fail {
                true => fix::update(context, test, &ready.script, result),
                false => Some(result),
            }
        }
    }
}

/// Runs the test as its file now stands, and changes nothing.
pub(super) fn run_as_is(context: &Context<'_>, test: &Test) -> Option<TestResult> {
    match prepare(context, test) {
        Ok(ready) => attempts::run(context, test, &ready),
        Err(result) => Some(*result),
    }
}

/// Reads and expands the test, or gives the result that it has without running.
pub(crate) fn prepare(context: &Context<'_>, test: &Test) -> Result<Ready, Box<TestResult>> {
    let file = test.file();
    let unresolved = |error: ScriptError| Box::new(unresolved(&file, &error));
    let preamble = match &test.config.format {
        Some(TestFormat::ShTest { preamble, .. }) => preamble.as_slice(),
        _ => &[],
    };
    let script = Script::read(&file).map_err(unresolved)?;
    if preamble.is_empty() && script.run_lines().next().is_none() {
        return Err(unresolved(ScriptError::in_file("Test has no 'RUN:' line")));
    }
    let budgets = budget::parse(&script).map_err(unresolved)?;
    let selection = &context.args.selection;
    let expects_failure = gate::expects_failure(selection, test, &script).map_err(unresolved)?;
    if expects_failure && selection.exclude_xfail {
        return Err(Box::new(TestResult::new(
            Verdict::Excluded,
            "excluding XFAIL tests",
        )));
    }
    if let Some(result) = gate::unsupported(selection, test, &script).map_err(unresolved)? {
        return Err(Box::new(result));
    }
    if context.args.execution.no_execute {
        let verdict = if expects_failure {
            Verdict::XPass
        } else {
            Verdict::Pass
        };
        return Err(Box::new(TestResult::new(verdict, "")));
    }
    let expansion = with_expander(context, test, |expander| expander.script(preamble, &script));
    let mut ready = Ready {
        expansion: expansion.map_err(unresolved)?,
        script,
        budgets,
        expects_failure,
        notes: Vec::new(),
    };
    if let Kind::RunLine(line) = test.kind {
        one_line::narrow(&mut ready, test, line).map_err(unresolved)?;
    }
    if context.args.execution.per_test_coverage || test.config.per_test_coverage {
        let stem = test.name_in_suite().replace('/', "_");
        for (index, line) in ready.expansion.lines.iter_mut().enumerate() {
            if !line.text.is_empty() {
                let profile = format!("{stem}-%p-%m{index}.profraw");
                line.text = format!(
                    "export LLVM_PROFILE_FILE={}; {}",
                    quote::word(&profile),
                    line.text
                );
            }
        }
    }
    Ok(ready)
}

pub(crate) fn with_expander<T>(
    context: &Context<'_>,
    test: &Test,
    work: impl FnOnce(&Expander<'_>) -> T,
) -> T {
    work(&Expander {
        rules: &context.rules(test),
        features: &test.config.features,
        recursion_limit: test.config.recursive_expansion_limit,
        paths: Paths {
            source: &test.file(),
            temp_base: &test.temp_base(),
        },
    })
}

fn unresolved(file: &Path, error: &ScriptError) -> TestResult {
    TestResult {
        line: error.line,
        ..TestResult::new(Verdict::Unresolved, error.located(file))
    }
}
