//! Finds the keywords in a test file.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::LazyLock;

use bstr::ByteSlice;
use litrun_checks::keywords::{KeywordLine, keyword_lines};
use regex::Regex;

use super::condition::ConditionError;
use super::{Condition, ScriptError};

/// What a test file says, before substitution.
#[derive(Debug, Default)]
pub(crate) struct Script {
    /// `RUN`, `DEFINE` and `REDEFINE`, in order.
    pub steps: Vec<ScriptStep>,
    pub requires: Vec<Clause>,
    pub unsupported: Vec<Clause>,
    pub xfail: Vec<Clause>,
    pub allow_retries: Option<u32>,
    /// The lines that have `LITRUN` before any keyword of lit's, and so may hold one of ours.
    pub own_lines: Vec<Clause>,
}

/// A directive with its continuation lines joined.
#[derive(Debug)]
pub(crate) struct ScriptStep {
    pub kind: StepKind,
    pub lines: RangeInclusive<usize>,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum StepKind {
    Run,
    Define,
    Redefine,
}

/// One item of a comma-separated list of conditions.
#[derive(Debug)]
pub(crate) struct Clause {
    pub line: usize,
    pub text: String,
}

/// Why a test's file cannot be read as a script.
#[derive(Debug, thiserror::Error)]
enum ParseError {
    #[error("cannot read the test: {0}")]
    Unreadable(std::io::Error),
    #[error("the test is UTF-16; save it as UTF-8")]
    Utf16,
    #[error("{cause}\nin {keyword} directive on test line {line}")]
    Directive {
        keyword: String,
        line: usize,
        cause: DirectiveError,
    },
    #[error("Test has unterminated '{keyword}' directive (with '\\') {place}")]
    UnterminatedStep {
        keyword: &'static str,
        place: String,
    },
    #[error("Test has an unterminated condition (with '\\')")]
    UnterminatedCondition,
}

/// What is wrong with one directive.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DirectiveError {
    #[error("the line is not UTF-8")]
    NotUtf8,
    #[error("lines end in a lone CR; save the test with LF or CRLF")]
    LoneCarriageReturn,
    #[error("the offset in %(line) is too large")]
    LineOffsetTooLarge,
    #[error("the number of retries must be a whole number, not '{0}'")]
    RetriesNotANumber(String),
    #[error("Test has more than one ALLOW_RETRIES lines")]
    RetriesRepeated,
    #[error("Substitution's continuation is empty")]
    EmptyDefinition,
    #[error("Substitution's definition does not contain '='")]
    NoEqualsSign,
    #[error(
        "Substitution name '{0}' is malformed: write '%{{', a letter or '_', \
             then letters, digits, '-', '_' or ':', and '}}'"
    )]
    MalformedName(String),
    #[error("the condition's continuation is empty")]
    EmptyCondition,
    #[error(transparent)]
    Condition(#[from] ConditionError),
}

impl Script {
    pub fn read(file: &Path) -> Result<Self, ScriptError> {
        // Reading a pipe or a device could block for ever.
        let source = std::fs::metadata(file)
            .and_then(|found| match found.is_file() {
                true => std::fs::read(file),
                false => Err(std::io::Error::other("it is not a regular file")),
            })
            .map_err(|error| ScriptError::in_file(ParseError::Unreadable(error)))?;
        Self::parse(&source)
    }

    pub fn parse(source: &[u8]) -> Result<Self, ScriptError> {
        if source.starts_with(b"\xff\xfe") || source.starts_with(b"\xfe\xff") {
            return Err(ScriptError::in_file(ParseError::Utf16));
        }
        let mut script = Self::default();
        let mut end = source.len();
        for found in keyword_lines(source) {
            let KeywordLine {
                line,
                keyword,
                rest,
                ..
            } = found;
            let fault = |cause| {
                let keyword = keyword.to_owned();
                ScriptError::at(
                    line,
                    ParseError::Directive {
                        keyword,
                        line,
                        cause,
                    },
                )
            };
            let rest = str::from_utf8(rest).map_err(|_| fault(DirectiveError::NotUtf8))?;
            if rest.trim_end().contains('\r') && !source.contains(&b'\n') {
                return Err(fault(DirectiveError::LoneCarriageReturn));
            }
            match keyword {
                "END." if rest.trim().is_empty() => {
                    end = found.offset;
                    break;
                }
                "END." => Ok(()),
                "RUN:" => script.add_step(StepKind::Run, line, rest),
                "DEFINE:" => script.add_step(StepKind::Define, line, rest),
                "REDEFINE:" => script.add_step(StepKind::Redefine, line, rest),
                "REQUIRES:" => add_clauses(&mut script.requires, line, rest),
                "UNSUPPORTED:" => add_clauses(&mut script.unsupported, line, rest),
                "XFAIL:" => add_clauses(&mut script.xfail, line, rest),
                _ => script.set_retries(rest),
            }
            .map_err(fault)?;
        }
        script.check_terminated()?;
        script.own_lines = own_lines(&source[..end]);
        Ok(script)
    }

    pub fn run_lines(&self) -> impl Iterator<Item = &ScriptStep> {
        self.steps.iter().filter(|step| step.kind == StepKind::Run)
    }

    /// The clauses of `REQUIRES`, `UNSUPPORTED` and `XFAIL`.
    pub fn clauses(&self) -> impl Iterator<Item = &Clause> {
        self.requires
            .iter()
            .chain(&self.unsupported)
            .chain(&self.xfail)
    }

    fn add_step(&mut self, kind: StepKind, line: usize, rest: &str) -> Result<(), DirectiveError> {
        let text = with_line_numbers(rest.trim_end(), line)?;
        match self.steps.last_mut() {
            Some(step) if step.kind == kind && step.text.ends_with('\\') => {
                step.lines = *step.lines.start()..=line;
                step.text.pop();
                if kind == StepKind::Run {
                    step.text += &text;
                } else if text.is_empty() {
                    return Err(DirectiveError::EmptyDefinition);
                } else {
                    step.text.truncate(step.text.trim_end().len());
                    step.text.extend([" ", text.trim_start()]);
                }
            }
            _ => self.steps.push(ScriptStep {
                kind,
                lines: line..=line,
                text,
            }),
        }
        match self.steps.last() {
            Some(step) if kind != StepKind::Run && !step.text.ends_with('\\') => {
                step.definition().map(drop)
            }
            _ => Ok(()),
        }
    }

    fn set_retries(&mut self, rest: &str) -> Result<(), DirectiveError> {
        let retries = (rest.trim().parse())
            .map_err(|_| DirectiveError::RetriesNotANumber(rest.trim().to_owned()))?;
        match self.allow_retries.replace(retries) {
            Some(_) => Err(DirectiveError::RetriesRepeated),
            None => Ok(()),
        }
    }

    fn check_terminated(&self) -> Result<(), ScriptError> {
        if let Some(step) = self.steps.iter().find(|step| step.text.ends_with('\\')) {
            let (keyword, place) = (step.kind.keyword(), step.place());
            let cause = ParseError::UnterminatedStep { keyword, place };
            return Err(ScriptError::at(*step.lines.end(), cause));
        }
        match self.clauses().find(|clause| clause.text.ends_with('\\')) {
            Some(clause) => Err(ScriptError::at(
                clause.line,
                ParseError::UnterminatedCondition,
            )),
            None => Ok(()),
        }
    }
}

impl StepKind {
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Run => "RUN:",
            Self::Define => "DEFINE:",
            Self::Redefine => "REDEFINE:",
        }
    }
}

impl ScriptStep {
    /// `at line 3`, or `from line 3 to 5`.
    pub fn place(&self) -> String {
        match (self.lines.start(), self.lines.end()) {
            (first, last) if first == last => format!("at line {first}"),
            (first, last) => format!("from line {first} to {last}"),
        }
    }

    /// The name and value of a `DEFINE` or `REDEFINE`.
    pub fn definition(&self) -> Result<(&str, &str), DirectiveError> {
        let (name, value) = self
            .text
            .split_once('=')
            .ok_or(DirectiveError::NoEqualsSign)?;
        let name = name.trim();
        let well_formed = name
            .strip_prefix("%{")
            .and_then(|name| name.strip_suffix('}'))
            .is_some_and(|inner| {
                inner.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                    && inner
                        .chars()
                        .all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
            });
        if !well_formed {
            return Err(DirectiveError::MalformedName(name.to_owned()));
        }
        Ok((name, value.trim()))
    }
}

impl Clause {
    pub fn holds(&self, features: &BTreeSet<String>) -> Result<bool, ScriptError> {
        Condition::parse(&self.text)
            .and_then(|condition| condition.holds(features))
            .map_err(|cause| ScriptError::at(self.line, cause))
    }
}

fn own_lines(source: &[u8]) -> Vec<Clause> {
    if source.find("LITRUN").is_none() {
        return Vec::new();
    }
    let lines = (1..).zip(source.lines()).filter(|(_, text)| {
        (text.find("LITRUN")).is_some_and(|at| keyword_lines(&text[..at]).next().is_none())
    });
    let clause = |(line, text)| Clause {
        line,
        text: String::from_utf8_lossy(text).into_owned(),
    };
    lines.map(clause).collect()
}

fn add_clauses(clauses: &mut Vec<Clause>, line: usize, rest: &str) -> Result<(), DirectiveError> {
    let mut items = rest
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty());
    let mut first_new = clauses.len();
    if let Some(open) = clauses
        .last_mut()
        .filter(|clause| clause.text.ends_with('\\'))
    {
        open.text.pop();
        open.text += items.next().ok_or(DirectiveError::EmptyCondition)?;
        first_new -= 1;
    }
    clauses.extend(items.map(|text| Clause {
        line,
        text: text.to_owned(),
    }));
    clauses[first_new..]
        .iter()
        .filter(|clause| clause.text != "*" && !clause.text.ends_with('\\'))
        .try_for_each(|clause| Condition::parse(&clause.text).map(drop))
        .map_err(DirectiveError::Condition)
}

/// Expands `%(line)`, `%(line+n)` and `%(line-n)`.
fn with_line_numbers(text: &str, line: usize) -> Result<String, DirectiveError> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"%\(line(?: *([+-]) *([0-9]+))?\)").expect("the pattern is valid")
    });
    if !text.contains("%(line") {
        return Ok(text.to_owned());
    }
    let mut too_large = false;
    let expanded = LINE.replace_all(text, |found: &regex::Captures<'_>| {
        let offset = found.get(2).map_or(Ok(0), |digits| {
            format!("{}{}", &found[1], digits.as_str()).parse::<i64>()
        });
        too_large |= offset.is_err();
        (line as i128 + i128::from(offset.unwrap_or(0))).to_string()
    });
    match too_large {
        true => Err(DirectiveError::LineOffsetTooLarge),
        false => Ok(expanded.into_owned()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn run_lines(source: &[u8]) -> Result<Vec<(usize, String)>, ScriptError> {
        let script = Script::parse(source)?;
        Ok(script
            .run_lines()
            .map(|step| (*step.lines.start(), step.text.clone()))
            .collect())
    }

    #[test]
    fn joins_continuations_and_stops_at_end() {
        let source = b"\xff\n; RUN: a \\ \n; RUN: b %(line) %(line - 4)\nxRUN:c RUN: d\nEND. no\nEND.\nRUN: e";
        let expected = [(2, " a  b 3 -1".to_owned()), (4, "c RUN: d".to_owned())];
        assert_eq!(run_lines(source).unwrap(), expected);
    }

    #[test]
    fn continues_conditions_and_definitions() {
        let source = b"REQUIRES: a, b && \\\nREQUIRES: c,\nDEFINE: %{x} = 1 \\\nDEFINE:   2\n";
        let script = Script::parse(source).unwrap();
        let requires: Vec<_> = script.requires.iter().map(|clause| &clause.text).collect();
        assert_eq!(requires, ["a", "b && c"]);
        assert_eq!(script.steps[0].definition().unwrap(), ("%{x}", "1 2"));
    }

    #[test]
    fn errors_name_the_line() {
        let cases: [(&[u8], Option<usize>, &str); 10] = [
            (b"\nRUN: a \\\n", Some(2), "unterminated 'RUN:'"),
            (
                b"RUN: a \\\nDEFINE: %{a} = b\nRUN: c",
                Some(1),
                "unterminated 'RUN:'",
            ),
            (b"XFAIL: a \\\n", Some(1), "unterminated condition"),
            (b"\n\nREQUIRES: a b", Some(3), "in expression"),
            (b"ALLOW_RETRIES: x", Some(1), "whole number"),
            (
                b"ALLOW_RETRIES: 1\nALLOW_RETRIES: 1",
                Some(2),
                "more than one",
            ),
            (b"DEFINE: %{1} = a", Some(1), "malformed"),
            (b"RUN: caf\xe9", Some(1), "not UTF-8"),
            (b"RUN: true\rRUN: false\r", Some(1), "lone CR"),
            (b"\xff\xfeR\0U\0N\0:\0", None, "UTF-16"),
        ];
        for (source, line, message) in cases {
            let error = run_lines(source).unwrap_err();
            assert_eq!(error.line, line, "{error:?}");
            assert!(error.to_string().contains(message), "{error:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(1000))]

        #[test]
        fn line_endings_and_a_bom_change_nothing(
            lines in prop::collection::vec(r"(RUN:|XFAIL:|DEFINE: %\{a\}=|END\.|;)(a|,| |\\|%\(line\)){0,4}", 0..6),
        ) {
            let clean = run_lines((lines.join("\n") + "\n").as_bytes());
            let saved = run_lines(format!("\u{feff}{}", lines.join("\r\n")).as_bytes());
            let shown = |error: ScriptError| (error.line, error.to_string());
            prop_assert_eq!(clean.map_err(shown), saved.map_err(shown));
        }
    }
}
