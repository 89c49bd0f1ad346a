//! Files that have RUN lines, and that lit never runs because of their suffix.

use std::path::Path;

use bstr::ByteSlice;

use super::finding::{Finding, LintRule};
use super::keywords::is_other_text;
use crate::keywords::keyword_lines;

/// `file` is one that no suffix of its suite makes a test, and that no test names.
pub fn examine(file: &Path, text: &[u8]) -> Vec<Finding> {
    let first = keyword_lines(text).find(|found| found.keyword == "RUN:");
    let finding = first.filter(|_| !text.contains(&0)).and_then(|found| {
        let before = text[..found.offset].rsplit_str("\n").next()?;
        let suffix = file.extension().map(|it| format!("'.{}'", it.display()));
        (!is_other_text(before)).then(|| Finding {
            line: found.line,
            column: before.len() + 1,
            rule: LintRule::NeverRun,
            message: format!(
                "this file has RUN lines, but {} makes no test in this folder; rename it, or add \
                 to the suite's suffixes",
                suffix.as_deref().unwrap_or("its name")
            ),
        })
    });
    Vec::from_iter(finding)
}
