//! `--quarantine`: tests that run, but whose failures do not fail the run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::run::result::{TestResult, Verdict};
use crate::suite::test::{Kind, Test};

#[derive(Default)]
pub(super) struct Quarantine {
    file: PathBuf,
    /// Each with its line in the file.
    names: BTreeMap<String, usize>,
}

impl Quarantine {
    /// Reads one name from each line that is not blank or a `#` comment.
    pub fn read(file: &Path) -> Result<Self> {
        let bytes =
            std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let names = lines
            .zip(1..)
            .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        Ok(Self {
            file: file.to_owned(),
            names: names.map(|(name, line)| (name.to_owned(), line)).collect(),
        })
    }

    /// A warning for each name that none of the tests has, or that tests of several suites have.
    pub fn unknown_names<'a>(&self, tests: impl Iterator<Item = &'a Test>) -> Vec<String> {
        let mut unknown = self.names.clone();
        let mut shared = BTreeMap::new();
        for test in tests.take_while(|_| !self.names.is_empty()) {
            if let Some(line) = self
                .names
                .get(&test.name)
                .filter(|_| test.suite_label() != test.suite.name)
            {
                shared.insert(line, test.identity());
            }
            unknown.remove(&test.name);
            unknown.remove(&*test.identity());
            if let Kind::GoogleTest { cases, .. } = &test.kind {
                cases.iter().for_each(|case| _ = unknown.remove(&case.name));
            }
        }
        let file = self.file.display();
        let warning = |(name, line)| {
            format!(
                "{file}:{line}: no test is named '{name}'; give the name as the summary prints it"
            )
        };
        let shared = shared.into_iter().map(|(line, example)| {
            format!("{file}:{line}: several suites have that test; for just one, write it as '{example}'")
        });
        unknown.into_iter().map(warning).chain(shared).collect()
    }

    pub fn apply(&self, test: &Test, result: &mut TestResult) {
        if self.names.is_empty() || !result.verdict.is_failure() {
            return;
        }
        let is_named = |test: &Test| {
            self.names.contains_key(&test.name) || self.names.contains_key(&*test.identity())
        };
        for case in &mut result.cases {
            case.result.is_quarantined =
                case.result.verdict.is_failure() && (is_named(test) || is_named(&case.test));
        }
        let cases = || result.cases.iter().map(|case| &case.result);
        let is_explained = result.verdict == Verdict::Fail
            && cases().any(|case| case.is_quarantined)
            && !cases().any(TestResult::fails_the_run);
        result.is_quarantined = is_named(test) || is_explained;
    }
}
