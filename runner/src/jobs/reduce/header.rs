//! The lines that make a reduced module a test: its RUN lines, and what they need.

use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;
use litrun_shell::commands::{Dialect, LineModel, Role};

use crate::run::{self, Preparer};
use crate::suite::script::StepKind;
use crate::suite::test::Test;

pub(super) struct RunLines {
    comment: &'static str,
    /// With no FileCheck, since a reduced module has no checks. So the test passes once the bug is fixed.
    lines: Vec<String>,
}

impl RunLines {
    /// Keeps the RUN lines at `lines`, or all of them with their budgets.
    pub fn new(preparer: &Preparer<'_>, test: &Test, lines: Option<&[usize]>) -> Result<Self> {
        let script = preparer.script(test)?;
        let is_kept = |line: usize| lines.is_none_or(|lines| lines.contains(&line));
        let last = lines
            .and_then(|lines| lines.last().copied())
            .unwrap_or(usize::MAX);
        let mut kept = Vec::new();
        for clause in &script.requires {
            kept.push((clause.line, format!("REQUIRES: {}", clause.text)));
        }
        for own in script.own_lines.iter().filter(|_| lines.is_none()) {
            let start = own.text.find("LITRUN").unwrap_or(0);
            kept.push((own.line, own.text[start..].trim_end().to_owned()));
        }
        for step in script
            .steps
            .iter()
            .filter(|step| *step.lines.start() <= last)
        {
            let (line, text) = (*step.lines.start(), step.text.trim());
            let keyword = match step.kind {
                StepKind::Define => "DEFINE",
                StepKind::Redefine => "REDEFINE",
                StepKind::Run if is_kept(line) => "RUN",
                StepKind::Run => continue,
            };
            kept.push((line, format!("{keyword}: {}", without_filecheck(text))));
        }
        kept.sort_by_key(|(line, ..)| *line);
        Ok(Self {
            comment: run::comment_for(&test.file()),
            lines: kept.into_iter().map(|(_, text)| text).collect(),
        })
    }

    /// The test in which a module is tried. `END.` keeps a string in it from being read as a keyword.
    pub fn bare(&self, module: &[u8]) -> Vec<u8> {
        self.join(&[&self.lines[..], &["END.".into()]].concat(), module)
    }

    /// The tests that a module could be written as, the plainer first.
    pub fn forms(&self, module: &[u8]) -> [Vec<u8>; 2] {
        [self.join(&self.lines, module), self.bare(module)]
    }

    fn join(&self, lines: &[String], module: &[u8]) -> Vec<u8> {
        let header: String = lines
            .iter()
            .map(|line| format!("{} {line}\n", self.comment))
            .collect();
        [header.as_bytes(), b"\n", module].concat()
    }
}

pub(super) fn suffix_for(input: &Path) -> &'static str {
    match run::is_mir(input) {
        true => "mir",
        false => "ll",
    }
}

/// The module without its comment lines, its file's name or runs of blank lines.
pub(super) fn module_of(text: &[u8]) -> Vec<u8> {
    let mut module = Vec::with_capacity(text.len());
    for line in text
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(text)
        .lines()
    {
        let code = line.trim();
        let is_comment = code.starts_with(b";") || line.starts_with(b"#");
        let is_spare = code.is_empty() && (module.is_empty() || module.ends_with(b"\n\n"));
        if !is_comment && !is_spare && !code.starts_with(b"source_filename") {
            module.extend([line.trim_end(), b"\n"].concat());
        }
    }
    module.truncate(module.trim_end().len() + 1);
    module
}

/// The line without the FileCheck at the end of each pipeline.
fn without_filecheck(text: &str) -> String {
    let model = LineModel::of(text, Dialect::Lit, Path::new("/"));
    let mut text = text.to_owned();
    for pipeline in model.pipelines.iter().rev() {
        if let Some((last, before)) = pipeline.calls.split_last()
            && last.role == Role::FileCheck
        {
            // The line is not expanded, so the end of a `%if` looks like an argument.
            let end = text[last.span.clone()]
                .find(" %}")
                .map_or(last.span.end, |it| last.span.start + it);
            match before.last() {
                Some(call) => text.replace_range(call.span.end..end, ""),
                None => text.replace_range(last.span.start..end, ":"),
            }
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::without_filecheck;

    #[test]
    fn only_filecheck_is_taken_from_a_line() {
        for (line, expected) in [
            ("llc < %s 2>&1 | FileCheck %s -DA='|'", "llc < %s 2>&1"),
            ("%if x %{ llc %s | FileCheck %s %}", "%if x %{ llc %s %}"),
            ("llc %s -o %t && FileCheck %s < %t", "llc %s -o %t && :"),
            ("llc < %s | %ptxas-verify", "llc < %s | %ptxas-verify"),
        ] {
            assert_eq!(without_filecheck(line), expected);
        }
    }
}
