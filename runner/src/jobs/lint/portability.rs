//! Gathers what the rules about other machines need to know of a test and its suite.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use litrun_checks::lint::portability::{self, Guard, GuardedLine, TestFacts};
use litrun_checks::lint::run_lines::Slip;
use litrun_shell::commands::{Dialect, Model};

use super::branching::Branching;
use crate::suite::script::{Clause, Condition, Script};
use crate::suite::test::Test;

pub(super) fn examine(test: &Test, script: &Script, branching: &Branching) -> Vec<Slip> {
    let (suite, file) = (&test.suite, test.file());
    let saved = std::fs::read(&file).unwrap_or_default();
    let text_of = |files: &mut dyn Iterator<Item = &PathBuf>| {
        let texts = files.filter_map(|file| std::fs::read(file).ok());
        String::from_utf8_lossy(&bstr::join("\n", texts)).into_owned()
    };
    let of_suite = &suite.config.sources;
    let mut local = (test.config.sources.iter()).filter(|file| !of_suite.contains(file));
    let output = test.working_dir().join("Output");
    let is_built_apart = !suite.source_root.starts_with(&suite.exec_root);
    let is_toml = |file: &Path| file.extension().is_some_and(|it| it == "toml");
    portability::examine(&TestFacts {
        file: &file,
        text: saved.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&saved),
        lines: &guarded_lines(test, branching),
        guards: &guards(script),
        decide: &|condition, machine| Condition::parse(condition).ok()?.decide(machine),
        is_source: &|path| {
            path.starts_with(&suite.source_root)
                && !path.starts_with(if is_built_apart {
                    &suite.exec_root
                } else {
                    &output
                })
        },
        local_configs: &text_of(&mut local),
        suite_configs: &|| text_of(&mut of_suite.iter()),
        has_target_features: (test.config.features.iter())
            .any(|it| it.ends_with("-registered-target")),
        // Under a lit config, a folder that lacks its `lit.local.cfg` runs everywhere.
        trusts_folder_names: suite.config_file.as_deref().is_none_or(is_toml),
    })
}

fn guards(script: &Script) -> Vec<Guard> {
    let guard = |clause: &Clause, must_hold| Guard {
        condition: if clause.text == "*" {
            "true"
        } else {
            &clause.text
        }
        .to_owned(),
        must_hold,
    };
    let excuses = script.unsupported.iter().chain(&script.xfail);
    (script.requires.iter().map(|it| guard(it, true)))
        .chain(excuses.map(|it| guard(it, false)))
        .collect()
}

/// Each line once for each way in which its own conditions can go.
fn guarded_lines(test: &Test, branching: &Branching) -> Vec<GuardedLine> {
    let mut seen = HashSet::new();
    let mut lines = Vec::new();
    for (outcome, expansion) in branching.expansions.iter().enumerate() {
        let model = Model::of(&expansion.lines, Dialect::Lit, &test.working_dir());
        for (commands, number) in model.lines.into_iter().zip(&expansion.numbers) {
            let Some(number) = *number else { continue };
            let branches = branching.guards(number, outcome);
            if seen.insert((number, branches.clone())) {
                lines.push(GuardedLine {
                    number,
                    commands,
                    branches,
                });
            }
        }
    }
    lines.sort_by_key(|line| line.number);
    lines
}
