//! A diff between patterns and output, by line and then by word.
//!
//! A pattern equals the text that it matches, so `r{{[0-9]+}}` and `r7` do not differ.

use std::fmt::Write;
use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use litrun_filecheck::FileCheck;
use regex::Regex;
use similar::algorithms::{Capture, Replace, myers};
use similar::{DiffOp, DiffTag};

use super::style::{ACTUAL, DIM, EXPECTED, printable};

/// A word of a pattern. A `{{regex}}` or a `[[variable]]` may hold spaces.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:\{\{.*?\}\}|\[\[.*?\]\]|\S)+").expect("the pattern is valid"));

/// A variable's use, or a numeric block.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[\[(?:#(.*?)|([$@]?\w+(?:[+-]\d+)?))\]\]").expect("the pattern is valid")
});

const MATCHES_NOTHING: &str = "CHECK: {{a^}}";

/// Longer lines are shown whole as changed, since each pair of words costs a match.
const MAX_WORDS: usize = 100;

/// A directive's pattern.
pub(super) struct Expected {
    line: usize,
    /// As written.
    text: String,
    words: Vec<PatternPart>,
    whole: PatternPart,
}

/// A line of output.
pub(super) struct Actual {
    pub number: usize,
    pub text: Vec<u8>,
}

/// A line of the diff.
pub(super) struct Row {
    sign: char,
    check_line: Option<usize>,
    output_line: Option<usize>,
    text: Vec<u8>,
    /// The parts of `text` that differ.
    marks: Vec<Range<usize>>,
}

/// Equal to the text that it matches.
#[derive(Clone)]
struct PatternPart {
    /// Where it stands in the directive's pattern.
    span: Range<usize>,
    check: Option<FileCheck>,
}

struct Text<'a>(&'a [u8]);

impl PartialEq<PatternPart> for Text<'_> {
    fn eq(&self, pattern: &PatternPart) -> bool {
        match &pattern.check {
            Some(check) => check.check([self.0, b"\n"].concat()).is_ok(),
            None => self.0.is_empty(),
        }
    }
}

impl Expected {
    /// `notes` are FileCheck's, such as `with "X" equal to "v1"`. Other variables match anything.
    pub fn new(line: usize, text: &str, is_literal: bool, notes: &[String]) -> Self {
        let value_of = |found: &regex::Captures<'_>| {
            let name = found
                .get(1)
                .or(found.get(2))
                .map_or("", |name| name.as_str());
            let prefix = format!("with \"{name}\" equal to \"");
            let value = notes
                .iter()
                .find_map(|note| note.strip_prefix(&prefix)?.strip_suffix('"'));
            value
                .filter(|value| !value.contains('\\'))
                .unwrap_or("{{.*}}")
                .to_owned()
        };
        let pattern = |span: Range<usize>, start: &str, end: &str| {
            let directive = match is_literal {
                true => format!("CHECK{{LITERAL}}: {}", &text[span.clone()]),
                false => format!(
                    "CHECK: {start}{}{end}",
                    VARIABLE.replace_all(&text[span.clone()], value_of)
                ),
            };
            PatternPart {
                check: (!span.is_empty()).then(|| FileCheck::new(directive)),
                span,
            }
        };
        Self {
            line,
            text: text.to_owned(),
            words: WORD
                .find_iter(text)
                .map(|word| pattern(word.range(), "{{^}}", "{{$}}"))
                .collect(),
            whole: pattern(0..text.len(), "", ""),
        }
    }
}

impl Row {
    pub fn context(line: Actual) -> Self {
        Self {
            sign: ' ',
            check_line: None,
            output_line: Some(line.number),
            text: line.text,
            marks: Vec::new(),
        }
    }

    pub fn unwanted(line: Actual, found: Range<usize>) -> Self {
        let end = found.end.min(line.text.len());
        Self {
            sign: '+',
            marks: Vec::from_iter(Some(found.start.min(end)..end)),
            ..Self::context(line)
        }
    }
}

/// Aligns a run of patterns, of which the first is known to have failed, with the lines in its place.
pub(super) fn lines(expected: Vec<Expected>, actual: Vec<Actual>) -> Vec<Row> {
    let texts: Vec<_> = actual.iter().map(|line| Text(&line.text)).collect();
    let mut patterns: Vec<PatternPart> = expected.iter().map(|each| each.whole.clone()).collect();
    // It may seem to match, if it failed for a variable's value or a flag such as --match-full-lines.
    if texts
        .first()
        .zip(patterns.first())
        .is_some_and(|(text, pattern)| text == pattern)
    {
        patterns[0].check = Some(FileCheck::new(MATCHES_NOTHING));
    }
    let operations = diff(&patterns, &texts);

    let (mut expected, mut actual) = (expected.into_iter(), actual.into_iter());
    let mut rows = Vec::new();
    for (tag, old, new) in operations.iter().map(DiffOp::as_tag_tuple) {
        // What follows the run is no concern of it.
        let is_last = old.end == patterns.len();
        let count = if is_last {
            new.len().min(old.len())
        } else {
            new.len()
        };
        let (old, new) = (
            expected.by_ref().take(old.len()),
            actual.by_ref().take(count),
        );
        match tag {
            DiffTag::Equal => rows.extend(old.zip(new).map(|(old, new)| Row {
                check_line: Some(old.line),
                ..Row::context(new)
            })),
            _ => rows.extend(changed(old.collect(), new.collect())),
        }
    }
    rows
}

/// Patterns that did not match, then the lines in their place, with the words that differ marked.
pub(super) fn changed(expected: Vec<Expected>, actual: Vec<Actual>) -> Vec<Row> {
    let mut added: Vec<Row> = actual
        .into_iter()
        .map(|line| Row {
            sign: '+',
            ..Row::context(line)
        })
        .collect();
    let mut rows = Vec::new();
    let (mut unpaired, mut spare) = (0, added.len().saturating_sub(expected.len()));
    for each in expected {
        // Where lines were also added, the likest of them is the one that changed.
        let likeness =
            |index: &usize| strsim::sorensen_dice(&each.text, &added[*index].text.to_str_lossy());
        let candidates = (unpaired..added.len()).take(spare + 1).rev();
        let mut marks = Vec::new();
        if let Some(index) = candidates.max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            (marks, added[index].marks) = differing_words(&each.words, &added[index].text);
            spare -= index - unpaired;
            unpaired = index + 1;
        }
        rows.push(Row {
            sign: '-',
            check_line: Some(each.line),
            output_line: None,
            text: each.text.into_bytes(),
            marks,
        });
    }
    rows.extend(added);
    rows
}

fn differing_words(
    patterns: &[PatternPart],
    line: &[u8],
) -> (Vec<Range<usize>>, Vec<Range<usize>>) {
    let words: Vec<_> = line
        .fields_with(|c| c.is_ascii_whitespace())
        .map(Text)
        .collect();
    let span = |word: &Text<'_>| {
        let start = word.0.as_ptr().addr() - line.as_ptr().addr();
        start..start + word.0.len()
    };
    let (mut in_pattern, mut in_line) = (Vec::new(), Vec::new());
    if patterns.len().max(words.len()) <= MAX_WORDS {
        for (_, old, new) in diff(patterns, &words)
            .iter()
            .map(DiffOp::as_tag_tuple)
            .filter(|(tag, ..)| *tag != DiffTag::Equal)
        {
            in_pattern.extend(patterns[old].iter().map(|pattern| pattern.span.clone()));
            in_line.extend(words[new].iter().map(span));
        }
    }
    (in_pattern, in_line)
}

fn diff(patterns: &[PatternPart], texts: &[Text<'_>]) -> Vec<DiffOp> {
    let mut hook = Replace::new(Capture::new());
    let Ok(()) = myers::diff(
        &mut hook,
        patterns,
        0..patterns.len(),
        texts,
        0..texts.len(),
    );
    hook.into_inner().into_ops()
}

/// Draws the rows, leaving out matching ones that are far from a difference.
pub(super) fn draw(view: &mut String, rows: &[Row]) {
    let _ = writeln!(view, "    {DIM}check output{DIM:#}");
    let is_near_change = |index: usize| {
        rows[index.saturating_sub(3)..]
            .iter()
            .take(7)
            .any(|row| row.sign != ' ')
    };
    let mut was_shown = true;
    for (index, row) in rows.iter().enumerate() {
        let is_shown = row.check_line.is_none() || is_near_change(index);
        if is_shown {
            draw_row(view, row);
        } else if was_shown {
            let _ = writeln!(view, "    {DIM}{:>12}{DIM:#}", "…");
        }
        was_shown = is_shown;
    }
}

fn draw_row(view: &mut String, row: &Row) {
    let style = match row.sign {
        '-' => EXPECTED,
        '+' => ACTUAL,
        _ => anstyle::Style::new(),
    };
    let marked = style.bold().underline();
    let number = |line: Option<usize>| line.map(|line| line.to_string()).unwrap_or_default();
    let (check, output) = (number(row.check_line), number(row.output_line));
    let _ = write!(
        view,
        "    {DIM}{check:>5} {output:>6}{DIM:#} {style}{} ",
        row.sign
    );

    // Carets say the same as the colours, for a terminal or a log that has none.
    let mut carets = String::new();
    let mut drawn = row.text.len() - row.text.trim_ascii_start().len();
    for mark in &row.marks {
        let (start, end) = (mark.start.max(drawn), mark.end.max(drawn));
        let (plain, word) = (
            printable(&row.text[drawn..start]),
            printable(&row.text[start..end]),
        );
        let _ = write!(view, "{plain}{marked}{word}{marked:#}{style}");
        carets.extend(plain.chars().map(|_| ' ').chain(word.chars().map(|_| '^')));
        drawn = end;
    }
    let _ = writeln!(view, "{}{style:#}", printable(&row.text[drawn..]));
    if row.sign == '+' && !carets.is_empty() {
        let _ = writeln!(view, "{:19}{style}{carets}{style:#}", "");
    }
}
