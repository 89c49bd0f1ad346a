//! One test's directives while they are being reworded, and the edits that they come to.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use litrun_checks::ownership::Ownership;
use litrun_checks::skipped::SkippedCall;
use litrun_filecheck::cli::SavedCall;
use litrun_filecheck::outline::Kind;
use litrun_filecheck::wording::{Change, Wording};

use super::Edit;
use super::rule::{Rule, reworded};
use crate::jobs::update::directive;
use crate::suite::script::keyword_lines;

/// A failed test, as one run of all its RUN lines saw it.
pub(super) struct Subject {
    pub file: PathBuf,
    pub source: Vec<u8>,
    pub calls: Vec<SavedCall>,
    /// The other check files that belong to the suite. The rest were written by the test.
    pub other_sources: Vec<PathBuf>,
}

/// A directive. Its place is the first call that read its check file, and its line there.
pub(super) type Place = (usize, usize);

pub(super) struct Site {
    pub kind: Kind,
    /// The pattern as it was written, and where.
    pub written: Vec<u8>,
    span: Range<usize>,
    /// The pattern as it is now.
    pub wording: Wording,
    /// The calls in whose prefixes it is.
    pub callers: Vec<usize>,
    /// What has been applied to it.
    pub rules: Vec<Rule>,
}

impl Site {
    pub fn apply(&mut self, changes: &[Change<'_>], rules: impl IntoIterator<Item = Rule>) {
        self.wording = self.wording.with_text(&reworded(&self.wording, changes));
        self.rules.extend(rules);
    }
}

pub(super) struct Draft<'a> {
    pub subject: &'a Subject,
    /// For each call, the first one with the same check file.
    pub sheets: Vec<usize>,
    pub sites: BTreeMap<Place, Site>,
    /// New text for parts of the test's RUN lines.
    pub run_line_changes: Vec<(Range<usize>, Vec<u8>)>,
}

impl<'a> Draft<'a> {
    pub fn new(subject: &'a Subject) -> Self {
        let calls = &subject.calls;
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
                    .or_insert_with(|| Site {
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
            subject,
            sheets,
            sites,
            run_line_changes: Vec::new(),
        }
    }

    /// A call's check file as it now stands.
    pub fn check_text(&self, call: usize) -> Vec<u8> {
        let changes = self.changes(self.sheets[call]);
        spliced(&self.subject.calls[call].check_text, changes)
    }

    /// Such as `a.ll:12`.
    pub fn locate(&self, (sheet, line): Place) -> String {
        let name = self.subject.calls[sheet].check_file.file_name();
        format!("{}:{line}", name.unwrap_or_default().display())
    }

    /// The new contents of each file that the changes are in.
    pub fn edits(
        &self,
        accepted: &BTreeSet<Rule>,
        skipped: &[SkippedCall],
    ) -> Result<Vec<Edit>, String> {
        let subject = self.subject;
        for (&place, _) in self.sites.iter().filter(|(_, site)| !site.rules.is_empty()) {
            let line = subject.calls[place.0].check_text.lines().nth(place.1 - 1);
            let line = line.unwrap_or_default().to_str_lossy();
            let uses =
                |call: &&SkippedCall| directive(&line, &Vec::from_iter(&call.prefixes)).is_some();
            if let Some(call) = skipped.iter().find(uses) {
                return Err(format!(
                    "{} is also checked by the RUN line at line {}, which is skipped here",
                    self.locate(place),
                    call.line
                ));
            }
        }
        let mut files = BTreeMap::<&Path, (&[u8], Vec<_>)>::new();
        let in_run_lines = self.run_line_changes.iter();
        let own = in_run_lines.map(|(span, text)| (span.clone(), &text[..]));
        files.insert(&subject.file, (&subject.source, own.collect()));
        for (sheet, call) in subject.calls.iter().enumerate() {
            let mut changes = self.changes(sheet).peekable();
            if changes.peek().is_none() {
                continue;
            }
            if subject.other_sources.contains(&call.check_file) {
                files.insert(&call.check_file, (&call.check_text, changes.collect()));
                continue;
            }
            // The test's own file, or a part that `split-file` cut from it, perhaps with blank lines.
            let part = call.check_text.trim_ascii_start();
            let mut places = subject.source.find_iter(part);
            let (Some(start), None) = (places.next(), places.next()) else {
                let name = call.check_file.display();
                return Err(format!("its checks are in {name}, which the test writes"));
            };
            let moved = |at: usize| start + at - (call.check_text.len() - part.len());
            let changes = changes.map(|(span, text)| (moved(span.start)..moved(span.end), text));
            files.entry(&subject.file).or_default().1.extend(changes);
        }
        let changed = files.into_iter().filter(|(_, file)| !file.1.is_empty());
        let edits = changed.map(|(file, (old, mut changes))| {
            changes.sort_by_key(|(span, _)| span.start);
            Edit {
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
            false => Err("lit would read a new word as one of its keywords".into()),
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
