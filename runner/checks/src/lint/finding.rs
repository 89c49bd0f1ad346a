//! The rules' names, a finding, and the comments that silence one.

use std::collections::HashSet;
use std::fmt;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

macro_rules! rules {
    ($($rule:ident = $name:literal,)*) => {
        /// A kind of finding.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum LintRule {
            $(#[doc = $name] $rule,)*
        }

        impl LintRule {
            /// Each rule with its name.
            pub const ALL: &[(Self, &str)] = &[$((Self::$rule, $name),)*];
        }
    };
}

// Users' files hold these names, so none may change.
rules! {
    MissingColon = "missing-colon",
    SpaceBeforeColon = "space-before-colon",
    UnderscoreSuffix = "underscore-suffix",
    UnknownSuffix = "unknown-suffix",
    MisspeltPrefix = "misspelt-prefix",
    UnusedPrefix = "unused-prefix",
    NoFileCheck = "no-filecheck",
    KeywordInText = "keyword-in-text",
    MisspeltFeature = "misspelt-feature",
    DuplicateRun = "duplicate-run",
    UnknownSubstitution = "unknown-substitution",
    MissingPipe = "missing-pipe",
    NeverRun = "never-run",
    BadMarker = "unknown-rule",
    ConflictMarker = "conflict-marker",
    NeedsAsserts = "needs-asserts",
    NeedsTarget = "needs-target",
    NoTriple = "no-triple",
    WeakPtxasGuard = "weak-ptxas-guard",
    MissingArch = "missing-arch",
    WritesBesideSource = "writes-beside-source",
    // Only `--vet` finds these, by running the test.
    FailingTest = "failing-test",
    NeedsLeftovers = "needs-leftovers",
    SecondRun = "second-run",
    ExpensiveChecks = "expensive-checks",
    PathInOutput = "path-in-output",
    UnstableOutput = "unstable-output",
    StrayFile = "stray-file",
}

impl LintRule {
    /// As findings and markers spell it.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// One mistake in a file.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// From 1.
    pub line: usize,
    /// In bytes, from 1.
    pub column: usize,
    /// The rule that found it.
    pub rule: LintRule,
    /// What is wrong, and then the fix.
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.rule.name();
        let (line, column, message) = (self.line, self.column, &self.message);
        write!(out, "{line}:{column}: warning[{name}]: {message}")
    }
}

/// A marker has no colon, so that neither lit nor FileCheck can take it for a directive.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"litrun-allow-(file|next-line)\(([-_, A-Za-z0-9]*)\)").expect("it is valid")
});

/// The findings that no marker in `text` allows, in order, with one for each mistaken marker.
pub fn not_silenced(text: &[u8], mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut allowed = HashSet::new();
    let searched = if MARKER.is_match(text) { text } else { &[] };
    for (line, content) in (1..).zip(searched.lines()) {
        for marker in MARKER.captures_iter(content) {
            let scope = (&marker[1] != b"file").then_some(line + 1);
            for name in marker[2].to_str_lossy().split(',').map(str::trim) {
                if let Some((rule, _)) = LintRule::ALL.iter().find(|(_, known)| *known == name) {
                    allowed.insert((*rule, scope));
                    continue;
                }
                let known = Vec::from_iter(LintRule::ALL.iter().map(|(_, name)| *name)).join(", ");
                findings.push(Finding {
                    line,
                    column: marker.get(2).map_or(0, |names| names.start()) + 1,
                    rule: LintRule::BadMarker,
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
