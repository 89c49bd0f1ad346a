//! `REQUIRES`, `UNSUPPORTED` and `XFAIL`: whether a test runs, and what is expected of it.

use std::collections::BTreeSet;

use crate::run::result::Skip;
use crate::run::settings::Expectations;
use crate::suite::script::{Clause, Script, ScriptError};
use crate::suite::test::Test;

pub(super) fn expects_failure(
    expectations: &Expectations,
    test: &Test,
    script: &Script,
) -> Result<bool, ScriptError> {
    let mut by_script = false;
    for clause in &script.xfail {
        by_script = by_script || clause.text == "*" || clause.holds(&test.config.features)?;
    }
    Ok(expectations.expects_failure(test, by_script))
}

/// Why the test is not to run here, if it is not.
pub(super) fn skip(
    expectations: &Expectations,
    test: &Test,
    script: &Script,
) -> Result<Option<Skip>, ScriptError> {
    let features = &test.config.features;
    let unmet = those_that(false, &script.requires, features)?;
    if !unmet.is_empty() {
        return Ok(Some(Skip::Requires(unmet)));
    }
    if expectations.marks_unsupported(test) {
        return Ok(Some(Skip::ByCommandLine));
    }
    if !expectations.unsupported_not.names(test) {
        let met = those_that(true, &script.unsupported, features)?;
        if !met.is_empty() {
            return Ok(Some(Skip::Unsupported(met)));
        }
    }
    let limits = &test.config.limit_to_features;
    if !limits.is_empty() && those_that(false, &script.requires, &(features - limits))?.is_empty() {
        return Ok(Some(Skip::OutsideLimit(limits.iter().cloned().collect())));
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
