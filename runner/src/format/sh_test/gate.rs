//! `REQUIRES`, `UNSUPPORTED` and `XFAIL`: whether a test runs, and what is expected of it.

use std::collections::BTreeSet;

use crate::cli::SelectionArgs;
use crate::format::MARKED_UNSUPPORTED;
use crate::script::{Clause, Script, ScriptError};
use crate::test::{Test, TestResult, Verdict};

pub(super) fn expects_failure(
    selection: &SelectionArgs,
    test: &Test,
    script: &Script,
) -> Result<bool, ScriptError> {
    let mut by_script = false;
    for clause in &script.xfail {
        by_script = by_script || clause.text == "*" || clause.holds(&test.config.features)?;
    }
    Ok(selection.expects_failure(test, by_script))
}

/// The test's result, if it is not to run here.
pub(super) fn unsupported(
    selection: &SelectionArgs,
    test: &Test,
    script: &Script,
) -> Result<Option<TestResult>, ScriptError> {
    let features = &test.config.features;
    let unsupported = |log: String| TestResult::new(Verdict::Unsupported, log);

    let unmet = those_that(false, &script.requires, features)?;
    if !unmet.is_empty() {
        let log = format!(
            "Test requires the following unavailable features: {}",
            unmet.join(", ")
        );
        return Ok(Some(TestResult {
            unmet_requirements: unmet,
            ..unsupported(log)
        }));
    }
    if selection.marks_unsupported(test) {
        return Ok(Some(unsupported(MARKED_UNSUPPORTED.into())));
    }
    if !selection.unsupported_not.names(test) {
        let met = those_that(true, &script.unsupported, features)?.join(", ");
        if !met.is_empty() {
            let log = format!("Test does not support the following features and/or targets: {met}");
            return Ok(Some(unsupported(log)));
        }
    }
    let limits = &test.config.limit_to_features;
    if !limits.is_empty() && those_that(false, &script.requires, &(features - limits))?.is_empty() {
        let limits = Vec::from_iter(limits.iter().cloned()).join(", ");
        let log = format!(
            "Test does not require any of the features specified in limit_to_features: {limits}"
        );
        return Ok(Some(unsupported(log)));
    }
    Ok(None)
}

fn those_that(
    hold: bool,
    clauses: &[Clause],
    features: &BTreeSet<String>,
) -> Result<Vec<String>, ScriptError> {
    let mut texts = Vec::new();
    for clause in clauses {
        if clause.holds(features)? == hold {
            texts.push(clause.text.clone());
        }
    }
    Ok(texts)
}
