//! Lists of discovered suites, tests, features and commands.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use litrun_config::TestFormat;

use crate::report::log;
use crate::run::Preparer;
use crate::suite::script::{Condition, Script};
use crate::suite::test::Test;
use crate::support::console::{self, Diagnostics};

/// `tests` are in listing order, here and below.
pub(crate) fn show_suites(tests: &[Test]) {
    let mut text = String::from("-- Test Suites --\n");
    for group in tests.chunk_by(|a, b| Arc::ptr_eq(&a.suite, &b.suite)) {
        let suite = &group[0].suite;
        let mut substitutions = Vec::from_iter(
            suite
                .config
                .substitutions
                .iter()
                .map(|each| (&each.pattern, &each.replacement)),
        );
        substitutions.sort();
        let substitutions = substitutions
            .iter()
            .map(|(pattern, replacement)| format!("{pattern} => {replacement}"));
        let _ = writeln!(
            text,
            "  {} - {} tests\n    Source Root: {}\n    Exec Root  : {}\n    Available Features: {}\n    Available Substitutions: {}",
            suite.name,
            group.len(),
            suite.source_root.display(),
            suite.exec_root.display(),
            Vec::from_iter(suite.config.features.iter().cloned()).join(" "),
            Vec::from_iter(substitutions).join(&format!("{:30}", "\n")),
        );
    }
    console::print(&text);
}

pub(crate) fn show_tests(tests: &[Test]) {
    let names = tests.iter().flat_map(|test| ["  ", &test.name, "\n"]);
    console::print(&format!(
        "-- Available Tests --\n{}",
        String::from_iter(names)
    ));
}

pub(crate) fn show_used_features(tests: &[Test], diagnostics: &Diagnostics) {
    let mut names = BTreeSet::new();
    for test in scripts(tests) {
        match Script::read(&test.file()) {
            Ok(script) => {
                for condition in script
                    .clauses()
                    .filter_map(|clause| Condition::parse(&clause.text).ok())
                {
                    names.extend(condition.names().into_iter().map(String::from));
                }
            }
            Err(error) => diagnostics.warning(error.located(&test.file())),
        }
    }
    console::print(&(Vec::from_iter(names).join(" ") + "\n"));
}

/// Prints `# suite :: path` and then one command on each line. A test that would not run says why.
pub(crate) fn print_commands(tests: &[Test], preparer: &Preparer<'_>, diagnostics: &Diagnostics) {
    for test in scripts(tests) {
        let mut text = format!("# {}\n", test.name);
        let prepared = match test.config.unsupported {
            true => continue,
            false => preparer.prepare(test),
        };
        match prepared {
            Ok(ready) => {
                let commands = ready
                    .expansion
                    .lines
                    .iter()
                    .filter(|line| !line.text.is_empty());
                text.extend(commands.flat_map(|line| [&line.text, "\n"]));
            }
            Err(result) if result.verdict.is_failure() => diagnostics.error(log::of(&result, 0)),
            Err(result) => {
                let _ = writeln!(
                    text,
                    "#   {}: {}",
                    result.verdict.code(),
                    log::of(&result, 0)
                );
            }
        }
        console::print(&text);
    }
}

fn scripts(tests: &[Test]) -> impl Iterator<Item = &Test> {
    tests
        .iter()
        .filter(|test| matches!(test.config.format, Some(TestFormat::ShTest { .. })))
}
