//! One test's directives while they are being reworded, and the edits that they come to.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::ownership::{FileEdit, Ownership};
use crate::skipped::SkippedCall;
use bstr::ByteSlice;
use litrun_filecheck::cli::SavedCall;
use litrun_filecheck::outline::Kind;
use litrun_filecheck::wording::{Change, Wording};

use super::MendError;
use super::rule::{MendRule, reworded};
use crate::keywords::keyword_lines;
use crate::text::directive;

/// A failed test, as one run of all its RUN lines saw it.
pub struct FailedTest {
    /// Its path.
    pub file: PathBuf,
    /// Its contents.
    pub source: Vec<u8>,
    /// Its FileCheck calls, each with its input.
    pub calls: Vec<SavedCall>,
    /// Those that do not run on this machine.
    pub skipped: Vec<SkippedCall>,
    /// The other check files that belong to the suite. The rest were written by the test.
    pub other_sources: Vec<PathBuf>,
}

/// A directive. Its place is the first call that read its check file, and its line there.
pub(super) type DirectivePlace = (usize, usize);

pub(super) struct Directive {
    pub kind: Kind,
    /// The pattern as it was written, and where.
    pub written: Vec<u8>,
    span: Range<usize>,
    /// The pattern as it is now.
    pub wording: Wording,
    /// The calls in whose prefixes it is.
    pub callers: Vec<usize>,
    /// What has been applied to it.
    pub rules: Vec<MendRule>,
}

impl Directive {
    pub fn apply(&mut self, changes: &[Change<'_>], rules: impl IntoIterator<Item = MendRule>) {
        self.wording = self.wording.with_text(&reworded(&self.wording, changes));
        self.rules.extend(rules);
    }
}

pub(super) struct Draft<'a> {
    pub test: &'a FailedTest,
    /// For each call, the first one with the same check file.
    pub sheets: Vec<usize>,
    pub sites: BTreeMap<DirectivePlace, Directive>,
    /// New text for parts of the test's RUN lines.
    pub run_line_changes: Vec<(Range<usize>, Vec<u8>)>,
}

impl<'a> Draft<'a> {
    pub fn new(test: &'a FailedTest) -> Self {
        let calls = &test.calls;
        let (mut sheets, mut sites) = (Vec::new(), BTreeMap::new());
        for (index, call) in calls.iter().enumerate() {
            let is_same = |other: &SavedCall| {
                other.check_file == call.check_file && other.check_text == call.check_text
            };
            let sheet = calls.iter().position(is_same).unwrap_or(index);
            sheets.push(sheet);
            for directive in call.directives() {
                let body = &call.check_text[directive.body.clone()];
                let start = directive.body.end - body.trim_ascii_start().len();
                let written = body.trim_ascii();
                let span = start..start + written.len();
                if directive.kind == Kind::Comment {
                    continue;
                }
                let site = sites
                    .entry((sheet, directive.line))
                    .or_insert_with(|| Directive {
                        kind: directive.kind,
                        written: written.to_vec(),
                        span,
                        wording: Wording::new(written, directive.literal),
                        callers: Vec::new(),
                        rules: Vec::new(),
                    });
                site.callers.push(index);
            }
        }
        Self {
            test,
            sheets,
            sites,
            run_line_changes: Vec::new(),
        }
    }

    /// A call's check file as it now stands.
    pub fn check_text(&self, call: usize) -> Vec<u8> {
        let changes = self.changes(self.sheets[call]);
        spliced(&self.test.calls[call].check_text, changes)
    }

    /// Such as `a.ll:12`.
    pub fn locate(&self, (sheet, line): DirectivePlace) -> String {
        let name = self.test.calls[sheet].check_file.file_name();
        format!("{}:{line}", name.unwrap_or_default().display())
    }

    /// The new contents of each file that the changes are in.
    pub fn edits(&self, accepted: &BTreeSet<MendRule>) -> Result<Vec<FileEdit>, MendError> {
        let test = self.test;
        for (&place, _) in self.sites.iter().filter(|(_, site)| !site.rules.is_empty()) {
            let line = test.calls[place.0].check_text.lines().nth(place.1 - 1);
            let line = line.unwrap_or_default().to_str_lossy();
            let uses =
                |call: &&SkippedCall| directive(&line, &Vec::from_iter(&call.prefixes)).is_some();
            if let Some(call) = test.skipped.iter().find(uses) {
                return Err(MendError::SkippedLine {
                    place: self.locate(place),
                    line: call.line,
                });
            }
        }
        let mut files = BTreeMap::<&Path, (&[u8], Vec<_>)>::new();
        let in_run_lines = self.run_line_changes.iter();
        let own = in_run_lines.map(|(span, text)| (span.clone(), &text[..]));
        files.insert(&test.file, (&test.source, own.collect()));
        for (sheet, call) in test.calls.iter().enumerate() {
            let mut changes = self.changes(sheet).peekable();
            if changes.peek().is_none() {
                continue;
            }
            if test.other_sources.contains(&call.check_file) {
                files.insert(&call.check_file, (&call.check_text, changes.collect()));
                continue;
            }
            // The test's own file, or a part that `split-file` cut from it, perhaps with blank lines.
            let part = call.check_text.trim_ascii_start();
            let mut places = test.source.find_iter(part);
            let (Some(start), None) = (places.next(), places.next()) else {
                return Err(MendError::WrittenByTest(call.check_file.clone()));
            };
            let moved = |at: usize| start + at - (call.check_text.len() - part.len());
            let changes = changes.map(|(span, text)| (moved(span.start)..moved(span.end), text));
            files.entry(&test.file).or_default().1.extend(changes);
        }
        let changed = files.into_iter().filter(|(_, file)| !file.1.is_empty());
        let edits = changed.map(|(file, (old, mut changes))| {
            changes.sort_by_key(|(span, _)| span.start);
            FileEdit {
                file: file.to_owned(),
                ownership: Ownership::Words {
                    patterns: changes.iter().map(|(span, _)| span.clone()).collect(),
                    replacements: accepted
                        .iter()
                        .map(|it| (it.old.clone(), it.new.clone()))
                        .collect(),
                },
                old: old.to_vec(),
                new: spliced(old, changes),
            }
        });
        let edits = Vec::from_iter(edits);
        let keywords = |text| Vec::from_iter(keyword_lines(text).map(|it| (it.line, it.keyword)));
        match (edits.iter()).all(|edit| keywords(&edit.old) == keywords(&edit.new)) {
            true => Ok(edits),
            false => Err(MendError::NewKeyword),
        }
    }

    fn changes(&self, sheet: usize) -> impl Iterator<Item = (Range<usize>, &[u8])> {
        let sites = self.sites.range((sheet, 0)..(sheet + 1, 0));
        let changed = sites.filter(|(_, site)| !site.rules.is_empty());
        changed.map(|(_, site)| (site.span.clone(), site.wording.text()))
    }
}

/// `text` with new text for some spans, which are in order. Of two that overlap, the first wins.
fn spliced<'t>(
    text: &[u8],
    changes: impl IntoIterator<Item = (Range<usize>, &'t [u8])>,
) -> Vec<u8> {
    let (mut spliced, mut copied) = (Vec::with_capacity(text.len()), 0);
    for (span, new) in changes {
        if span.start >= copied {
            spliced.extend_from_slice(&text[copied..span.start]);
            spliced.extend_from_slice(new);
            copied = span.end;
        }
    }
    spliced.extend_from_slice(&text[copied..]);
    spliced
}
