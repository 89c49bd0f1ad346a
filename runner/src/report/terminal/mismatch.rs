//! Shows a failed directive with its source, beside the output that it should have matched.

use std::ffi::OsString;
use std::fmt::Write;
use std::ops::Range;

use bstr::ByteSlice;
use litrun_checks::functions::function_around;
use litrun_filecheck::cli::{Failure, Mismatch};
use litrun_filecheck::outline::{self, Directive, Kind};

use super::align::{self, Actual, Expected, Row};
use super::style::{DIM, ERROR, printable};
use crate::report::short_path;

/// After CHECK-LABEL a file can fail many times over; the first few say enough.
const MAX_FAILURES_SHOWN: usize = 3;
const MAX_RUN_LINES: usize = 60;
const CONTEXT_LINES: usize = 3;

/// `command` is the FileCheck command, perhaps with `not` or `env` before it. The failures in the
/// functions that hold the `named` lines come first.
pub(super) fn explain(view: &mut String, mismatch: &Mismatch, command: &[String], named: &[usize]) {
    let source = std::fs::read(&mismatch.check_file).unwrap_or_default();
    let is_filecheck = |word: &&String| {
        word.rsplit('/')
            .next()
            .is_some_and(|name| name.starts_with("FileCheck"))
    };
    let words: Vec<OsString> = command
        .iter()
        .skip_while(|word| !is_filecheck(word))
        .map(Into::into)
        .collect();
    let usage = outline::usage(&words);
    let directives = usage
        .as_ref()
        .map(|usage| outline::directives(&source, &usage.check_prefixes, &usage.comment_prefixes));
    let scene = Scene {
        source: source.lines().collect(),
        directives: directives.unwrap_or_default(),
        input: &mismatch.input,
    };
    let file = printable(
        short_path(&mismatch.check_file)
            .as_os_str()
            .as_encoded_bytes(),
    );

    let around = |&line: &usize| function_around(&source, line).unwrap_or(line..line + 1);
    let functions = Vec::from_iter(named.iter().map(around));
    let mut failures = Vec::from_iter(&mismatch.failures);
    failures.sort_by_key(|it| {
        !it.line
            .is_some_and(|line| functions.iter().any(|it| it.contains(&line)))
    });
    for failure in failures.into_iter().take(MAX_FAILURES_SHOWN) {
        let _ = writeln!(
            view,
            "\n  {ERROR}{}: {}{ERROR:#}",
            printable(failure.directive.as_bytes()),
            failure.message
        );
        if let Some(line) = failure.line {
            let _ = writeln!(
                view,
                "    {DIM}{file}:{line}:{DIM:#} {}",
                printable(scene.source_line(line).trim())
            );
        }
        for note in &failure.notes {
            let _ = writeln!(view, "    {}", printable(note.as_bytes()));
        }
        view.push('\n');
        match failure.cut_by_label(scene.input) {
            Some(label) => {
                let _ = writeln!(
                    view,
                    "    The text is there, but the CHECK-LABEL at line {label} matched first and ended \
                     the search.\n    Make that label more exact, as with `define {{{{.*}}}}@name(`.\n"
                );
                let lines = scene.lines(failure.searched.end, CONTEXT_LINES - 1, 0);
                align::draw(view, &Vec::from_iter(lines.into_iter().map(Row::context)));
            }
            None => align::draw(view, &scene.rows(failure)),
        }
    }
    if let Some(more @ 1..) = mismatch.failures.len().checked_sub(MAX_FAILURES_SHOWN) {
        let _ = writeln!(view, "\n  {DIM}and {more} more; -v shows them all{DIM:#}");
    }
}

struct Scene<'a> {
    source: Vec<&'a [u8]>,
    directives: Vec<Directive<'a>>,
    input: &'a [u8],
}

impl Scene<'_> {
    fn rows(&self, failure: &Failure) -> Vec<Row> {
        let position = self
            .directives
            .iter()
            .position(|directive| Some(directive.line) == failure.line);
        let from_failure = position.map_or(&[][..], |position| &self.directives[position..]);
        match (from_failure.first(), &failure.found) {
            (Some(first), _) if matches!(first.kind, Kind::Next | Kind::Empty) => {
                self.run_of_lines(failure, from_failure)
            }
            (Some(first), None) => self.nearest(failure, self.expected(first, failure)),
            (_, Some(found)) => self.unwanted(found),
            (None, None) => self
                .lines(failure.searched.start, 0, CONTEXT_LINES)
                .into_iter()
                .map(Row::context)
                .collect(),
        }
    }

    /// The rest of a run of CHECK-NEXT lines, against the lines that follow the last match.
    fn run_of_lines(&self, failure: &Failure, directives: &[Directive<'_>]) -> Vec<Row> {
        let in_run = directives
            .iter()
            .filter(|directive| !matches!(directive.kind, Kind::Same | Kind::Comment | Kind::Not));
        let run = in_run.take_while(|directive| matches!(directive.kind, Kind::Next | Kind::Empty));
        let expected: Vec<_> = run
            .take(MAX_RUN_LINES)
            .map(|directive| self.expected(directive, failure))
            .collect();
        let mut before = self.lines(
            failure.searched.start,
            CONTEXT_LINES - 1,
            expected.len() + MAX_RUN_LINES,
        );
        let last_matched = self.line_number(failure.searched.start);
        let mut actual =
            before.split_off(before.partition_point(|line| line.number <= last_matched));
        let last_searched = self.line_number(failure.searched.end);
        actual.retain(|line| line.number <= last_searched);
        before
            .into_iter()
            .map(Row::context)
            .chain(align::lines(expected, actual))
            .collect()
    }

    /// The directive against its possible intended match, or else against where the search began.
    fn nearest(&self, failure: &Failure, expected: Expected) -> Vec<Row> {
        let offset = failure.near_miss.unwrap_or(failure.searched.start);
        let target = self.line_number(offset);
        let mut before = self.lines(offset, CONTEXT_LINES - 1, CONTEXT_LINES - 1);
        let mut after = before.split_off(before.partition_point(|line| line.number <= target));
        let changed = match failure.near_miss.and_then(|_| before.pop()) {
            Some(actual) => align::changed(vec![expected], vec![actual]),
            None => {
                after = self
                    .lines(offset, 0, 2 * CONTEXT_LINES)
                    .into_iter()
                    .skip(1)
                    .collect();
                align::changed(vec![expected], Vec::new())
            }
        };
        before
            .into_iter()
            .map(Row::context)
            .chain(changed)
            .chain(after.into_iter().map(Row::context))
            .collect()
    }

    /// Text that matched where it must not.
    fn unwanted(&self, found: &Range<usize>) -> Vec<Row> {
        let (start, target) = (self.line_start(found.start), self.line_number(found.start));
        let row = |line: Actual| match line.number == target {
            true => Row::unwanted(line, found.start - start..found.end - start),
            false => Row::context(line),
        };
        self.lines(found.start, CONTEXT_LINES - 1, CONTEXT_LINES - 1)
            .into_iter()
            .map(row)
            .collect()
    }

    fn expected(&self, directive: &Directive<'_>, failure: &Failure) -> Expected {
        let text = self
            .source_line(directive.line)
            .get(directive.column - 1..)
            .unwrap_or_default();
        let (head, pattern) = text.split_once_str(":").unwrap_or_default();
        let pattern = pattern
            .to_str_lossy()
            .split_ascii_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        Expected::new(
            directive.line,
            &pattern,
            head.ends_with(b"{LITERAL}"),
            &failure.notes,
        )
    }

    fn source_line(&self, number: usize) -> &[u8] {
        self.source
            .get(number.wrapping_sub(1))
            .copied()
            .unwrap_or_default()
    }

    /// The input's line at `offset`, with some before and after it.
    fn lines(&self, offset: usize, before: usize, after: usize) -> Vec<Actual> {
        let number = self.line_number(offset);
        let first = number.saturating_sub(before).max(1);
        let start = (first..number).fold(self.line_start(offset), |start, _| {
            self.line_start(start - 1)
        });
        let numbered = (first..=number + after).zip(self.input[start..].lines());
        numbered
            .map(|(number, text)| Actual {
                number,
                text: text.to_vec(),
            })
            .collect()
    }

    fn line_start(&self, offset: usize) -> usize {
        memchr::memrchr(b'\n', &self.input[..offset]).map_or(0, |newline| newline + 1)
    }

    fn line_number(&self, offset: usize) -> usize {
        1 + memchr::memchr_iter(b'\n', &self.input[..offset]).count()
    }
}
