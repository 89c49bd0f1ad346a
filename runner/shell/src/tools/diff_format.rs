//! Shows the differences between two files in the unified or the context format.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

/// After this long the differences shown are still right, but no longer the fewest.
const SEARCH_TIME: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy)]
pub(super) struct Style {
    pub is_unified: bool,
    /// How many unchanged lines surround a change.
    pub context: usize,
}

type Lines<'a> = [Vec<Cow<'a, [u8]>>; 2];

pub(super) fn render(paths: [&Path; 2], lines: &Lines<'_>, style: Style) -> String {
    let deadline = Some(Instant::now() + SEARCH_TIME);
    let changes =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &lines[0], &lines[1], deadline);
    let [left, right] = paths.map(Path::display);
    let mut text = match style.is_unified {
        true => format!("--- {left}\n+++ {right}\n"),
        false => format!("*** {left}\n--- {right}\n"),
    };
    for hunk in similar::group_diff_ops(changes, style.context) {
        match style.is_unified {
            true => unified_hunk(&mut text, &hunk, lines),
            false => context_hunk(&mut text, &hunk, lines),
        }
    }
    text
}

fn range_of(change: &DiffOp, side: usize) -> Range<usize> {
    if side == 0 {
        change.old_range()
    } else {
        change.new_range()
    }
}

/// The lines of one file that a hunk covers.
fn span_of(hunk: &[DiffOp], side: usize) -> Range<usize> {
    let ranges = hunk.iter().map(|change| range_of(change, side));
    let mut covered = ranges.clone().filter(|range| !range.is_empty());
    let first = covered.next().or(ranges.clone().next()).unwrap_or_default();
    first.start..covered.next_back().unwrap_or(first).end
}

fn unified_hunk(text: &mut String, hunk: &[DiffOp], lines: &Lines<'_>) {
    let [left, right] = [0, 1].map(|side| match span_of(hunk, side) {
        span if span.is_empty() => format!("{},0", span.start),
        span if span.len() == 1 => span.end.to_string(),
        span => format!("{},{}", span.start + 1, span.len()),
    });
    *text += &format!("@@ -{left} +{right} @@\n");
    for change in hunk {
        if change.tag() == DiffTag::Equal {
            push_lines(text, " ", &lines[0][change.old_range()]);
        } else {
            push_lines(text, "-", &lines[0][change.old_range()]);
            push_lines(text, "+", &lines[1][change.new_range()]);
        }
    }
}

fn context_hunk(text: &mut String, hunk: &[DiffOp], lines: &Lines<'_>) {
    *text += "***************\n";
    for (side, rule, own_tag) in [(0, "***", DiffTag::Delete), (1, "---", DiffTag::Insert)] {
        let span = match span_of(hunk, side) {
            span if span.len() <= 1 => span.end.to_string(),
            span => format!("{},{}", span.start + 1, span.end),
        };
        *text += &format!("{rule} {span} {rule}{}\n", &rule[..1]);
        if !hunk
            .iter()
            .any(|it| it.tag() == own_tag || it.tag() == DiffTag::Replace)
        {
            continue;
        }
        for change in hunk {
            let mark = match change.tag() {
                DiffTag::Equal => "  ",
                DiffTag::Delete => "- ",
                DiffTag::Insert => "+ ",
                DiffTag::Replace => "! ",
            };
            push_lines(text, mark, &lines[side][range_of(change, side)]);
        }
    }
}

/// Bytes that are not UTF-8 are shown as `\xff`.
fn push_lines(text: &mut String, mark: &str, lines: &[Cow<'_, [u8]>]) {
    for line in lines {
        *text += mark;
        for chunk in line.utf8_chunks() {
            *text += chunk.valid();
            text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
        }
    }
}
