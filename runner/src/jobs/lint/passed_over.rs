//! Files that have RUN lines, and that lit never runs because of their suffix.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::finding::{Finding, Rule};
use super::keywords::is_other_text;
use crate::suite::script::keyword_lines;

/// Backups, documents and configurations may hold RUN lines without being meant as tests.
const OTHER_ENDINGS: &str = "~ .bak .orig .rej .diff .patch .md .rst .cfg .cfg.py .in .toml";

/// A file beyond this size is data.
const MAX_BYTES: u64 = 16 << 20;

/// The file's real path, if it is worth reading.
pub(super) fn candidate(file: &Path) -> Option<PathBuf> {
    let name = file.file_name()?.to_string_lossy();
    let is_other = name.starts_with("README")
        || OTHER_ENDINGS
            .split(' ')
            .any(|ending| name.ends_with(ending))
        || file.iter().any(|folder| folder == "Inputs");
    let is_small_file = || {
        file.metadata()
            .is_ok_and(|it| it.is_file() && it.len() <= MAX_BYTES)
    };
    (!is_other && is_small_file()).then(|| file.canonicalize().ok())?
}

pub(super) fn examine(file: &Path, text: &[u8]) -> Vec<Finding> {
    let first = keyword_lines(text).find(|found| found.keyword == "RUN:");
    let finding = first.filter(|_| !text.contains(&0)).and_then(|found| {
        let before = text[..found.offset].rsplit_str("\n").next()?;
        let suffix = file.extension().map(|it| format!("'.{}'", it.display()));
        (!is_other_text(before)).then(|| Finding {
            line: found.line,
            column: before.len() + 1,
            rule: Rule::NeverRun,
            message: format!(
                "this file has RUN lines, but {} makes no test in this folder; rename it, or add \
                 to the suite's suffixes",
                suffix.as_deref().unwrap_or("its name")
            ),
        })
    });
    Vec::from_iter(finding)
}
