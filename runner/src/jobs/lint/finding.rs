//! The rules' names, a finding, and the comments that silence one.

use std::collections::HashSet;
use std::fmt;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Rule {
    MissingColon,
    SpaceBeforeColon,
    UnderscoreSuffix,
    UnknownSuffix,
    MisspeltPrefix,
    UnusedPrefix,
    NoFileCheck,
    KeywordInText,
    MisspeltFeature,
    DuplicateRun,
    UnknownSubstitution,
    MissingPipe,
    NeverRun,
    BadMarker,
}

/// Users' files hold these names, so none may change.
const NAMES: [(Rule, &str); 14] = [
    (Rule::MissingColon, "missing-colon"),
    (Rule::SpaceBeforeColon, "space-before-colon"),
    (Rule::UnderscoreSuffix, "underscore-suffix"),
    (Rule::UnknownSuffix, "unknown-suffix"),
    (Rule::MisspeltPrefix, "misspelt-prefix"),
    (Rule::UnusedPrefix, "unused-prefix"),
    (Rule::NoFileCheck, "no-filecheck"),
    (Rule::KeywordInText, "keyword-in-text"),
    (Rule::MisspeltFeature, "misspelt-feature"),
    (Rule::DuplicateRun, "duplicate-run"),
    (Rule::UnknownSubstitution, "unknown-substitution"),
    (Rule::MissingPipe, "missing-pipe"),
    (Rule::NeverRun, "never-run"),
    (Rule::BadMarker, "unknown-rule"),
];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Finding {
    pub line: usize,
    /// In bytes, from 1.
    pub column: usize,
    pub rule: Rule,
    /// What is wrong, and then the fix.
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = NAMES.iter().find(|(rule, _)| *rule == self.rule);
        let name = named.map_or("", |(_, name)| name);
        let (line, column, message) = (self.line, self.column, &self.message);
        write!(out, "{line}:{column}: warning[{name}]: {message}")
    }
}

/// A marker has no colon, so that neither lit nor FileCheck can take it for a directive.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"litrun-allow-(file|next-line)\(([-_, A-Za-z0-9]*)\)").expect("it is valid")
});

/// The findings that no marker in `text` allows, in order, with one for each mistaken marker.
pub(super) fn not_silenced(text: &[u8], mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut allowed = HashSet::new();
    let searched = if MARKER.is_match(text) { text } else { &[] };
    for (line, content) in (1..).zip(searched.lines()) {
        for marker in MARKER.captures_iter(content) {
            let scope = (&marker[1] != b"file").then_some(line + 1);
            for name in marker[2].to_str_lossy().split(',').map(str::trim) {
                if let Some((rule, _)) = NAMES.iter().find(|(_, known)| *known == name) {
                    allowed.insert((*rule, scope));
                    continue;
                }
                let known = NAMES.map(|(_, name)| name).join(", ");
                findings.push(Finding {
                    line,
                    column: marker.get(2).map_or(0, |names| names.start()) + 1,
                    rule: Rule::BadMarker,
                    message: format!("there is no rule '{name}'; write one of {known}"),
                });
            }
        }
    }
    findings.retain(|found| {
        !allowed.contains(&(found.rule, None)) && !allowed.contains(&(found.rule, Some(found.line)))
    });
    findings.sort();
    findings.dedup();
    findings
}
