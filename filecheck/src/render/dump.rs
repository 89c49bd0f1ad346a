//! The input dump: the input's lines, each with the searches and matches that touch it.

use std::collections::HashMap;
use std::ops::Range;

use super::{BOLD, CYAN, GREEN, GREY, MAGENTA, ON_CYAN, Printer, RED, RESET};
use crate::options::{DumpFilter, DumpWhen, Options, Verbosity};
use crate::source::Source;

const DEFAULT_CONTEXT: u32 = 5;
/// An ellipsis takes this many rows, so it never replaces fewer.
const ELLIPSIS_ROWS: usize = 3;

/// What `--dump-input=help` prints.
pub(crate) const HELP: &str = "\
The following description was requested by -dump-input=help to
explain the input dump printed by FileCheck.

These flags, also read from FILECHECK_OPTS, control the dump:

  -dump-input=always|fail|never
  -dump-input-filter=all|annotation-full|annotation|error
  -dump-input-context=LINES
  -v, -vv, -color

The dump lists the input with line numbers. A space stands for each newline,
and three rows of dots for the lines that are left out. Under a line is one
row for each search or match that touches it:

  - next:12   the directive's kind, and its line in the check file
  - not:imp2  the second -implicit-check-not
  - dag:12'3  one of several rows for a directive, counted from 0
  - ^~~       a wanted match; shown with -v
  - !~~       a match that is excluded, on the wrong line, or (with -vv)
              discarded because it overlaps that of an earlier CHECK-DAG
  - X~~       text that was searched in vain: an error, or (with -vv) a
              CHECK-NOT that holds
  - ?         the text that is most like a pattern that was not found
  - colors    green is good, red an error, magenta a guess, cyan left over
";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Marker {
    Expected,
    Excluded,
    WrongLine,
    Discarded,
    /// A NOT directive holds.
    Absent,
    Missing,
    Invalid,
    NearMiss,
}

impl Marker {
    /// Its first character, colour and caption.
    fn look(self) -> (u8, &'static str, &'static str) {
        match self {
            Self::Expected => (b'^', GREEN, ""),
            Self::Excluded => (b'!', RED, "error: no match expected"),
            Self::WrongLine => (b'!', RED, "error: match on wrong line"),
            Self::Discarded => (b'!', CYAN, "discard: overlaps earlier match"),
            Self::Absent => (b'X', GREEN, ""),
            Self::Missing => (b'X', RED, "error: no match found"),
            Self::Invalid => (b'X', RED, "error: match failed for invalid pattern"),
            Self::NearMiss => (b'?', MAGENTA, "possible intended match"),
        }
    }

    fn is_error(self) -> bool {
        !matches!(self, Self::Expected | Self::Discarded | Self::Absent)
    }
}

/// Something to show under a part of the input.
pub(crate) struct Mark {
    /// Tells one directive from another.
    pub owner: (usize, usize),
    pub label: String,
    pub marker: Marker,
    pub span: Range<usize>,
    /// Replaces the marker's caption.
    pub note: Option<String>,
}

/// A mark with its full label and its lines.
struct Placed<'a> {
    mark: &'a Mark,
    label: String,
    first_line: usize,
    last_line: usize,
}

fn place<'a>(marks: &'a [Mark], input: &Source) -> Vec<Placed<'a>> {
    // For each directive: how many marks it has, and how many have been labelled.
    let mut counts: HashMap<(usize, usize), (usize, usize)> = HashMap::new();
    marks
        .iter()
        .for_each(|mark| counts.entry(mark.owner).or_default().0 += 1);
    let placed = marks.iter().map(|mark| {
        let (total, done) = counts.entry(mark.owner).or_default();
        let label = if *total > 1 {
            format!("{}'{done}", mark.label)
        } else {
            mark.label.clone()
        };
        *done += 1;
        let last_byte = mark.span.end.saturating_sub(1).max(mark.span.start);
        Placed {
            mark,
            label,
            first_line: input.line_of(mark.span.start),
            last_line: input.line_of(last_byte),
        }
    });
    placed.collect()
}

/// The ranges of lines that the filter asks for, with their context, by ascending start.
fn wanted_lines(placed: &[Placed<'_>], options: &Options) -> Vec<Range<usize>> {
    let default = if options.dump == DumpWhen::Always {
        DumpFilter::All
    } else {
        DumpFilter::Error
    };
    let filter = options.dump_filter.unwrap_or(default);
    let context = options.dump_context.unwrap_or(DEFAULT_CONTEXT) as usize;
    let around = |first: usize, last: usize| {
        first.saturating_sub(context)..last.saturating_add(context).saturating_add(1)
    };
    let mut wanted: Vec<Range<usize>> = placed
        .iter()
        .filter(|placed| filter != DumpFilter::Error || placed.mark.marker.is_error())
        .map(|placed| match filter {
            DumpFilter::AnnotationFull => around(placed.first_line, placed.last_line),
            _ => around(placed.first_line, placed.first_line),
        })
        .chain((filter == DumpFilter::All).then_some(0..usize::MAX))
        .collect();
    wanted.sort_by_key(|lines| lines.start);
    wanted
}

/// A line of input, with its newline, and the marks that touch it in the order that they were made.
struct Line {
    number: usize,
    span: Range<usize>,
    marks: Vec<usize>,
}

struct Dump<'a, 'w> {
    printer: &'a mut Printer<'w>,
    text: &'a [u8],
    placed: &'a [Placed<'a>],
    label_width: usize,
    shade_unmatched: bool,
    /// The lines left out since the last one shown, for as long as they are few.
    held: Vec<Line>,
    held_rows: usize,
}

pub(crate) fn print(
    printer: &mut Printer<'_>,
    check_file: &Source,
    input: &Source,
    marks: &[Mark],
    options: &Options,
) {
    let heading = format!(
        "\nInput file: {}\nCheck file: {}\n\n\
         -dump-input=help explains the following input dump.\n\nInput was:\n<<<<<<\n",
        input.name, check_file.name
    );
    printer.write(heading.as_bytes());
    let text = input.text.as_slice();
    let placed = place(marks, input);
    let digits = input.line_of(text.len().saturating_sub(1)).ilog10() as usize + 1;
    let mut dump = Dump {
        printer,
        text,
        placed: &placed,
        label_width: placed
            .iter()
            .map(|placed| placed.label.len())
            .fold(digits, usize::max)
            + 3,
        shade_unmatched: options.verbosity > Verbosity::Errors,
        held: Vec::new(),
        held_rows: 0,
    };

    // LLVM starts with this empty pair.
    dump.printer.styled(BOLD, "");

    let mut wanted = wanted_lines(&placed, options).into_iter().peekable();
    let mut upcoming: Vec<usize> = (0..placed.len()).collect();
    upcoming.sort_by_key(|&index| placed[index].first_line);
    let mut upcoming = upcoming.into_iter().peekable();
    let mut line = Line {
        number: 0,
        span: 0..0,
        marks: Vec::new(),
    };
    let mut shown_until = 0;
    while line.span.end < text.len() || upcoming.peek().is_some() {
        let start = line.span.end;
        line.number += 1;
        line.span =
            start..memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |at| start + at + 1);
        line.marks
            .retain(|&index| placed[index].last_line >= line.number);
        let starts_here = |&index: &usize| placed[index].first_line == line.number;
        line.marks
            .extend(std::iter::from_fn(|| upcoming.next_if(starts_here)));
        line.marks.sort_unstable();
        while let Some(lines) = wanted.next_if(|lines| lines.start <= line.number) {
            shown_until = shown_until.max(lines.end);
        }
        if line.number < shown_until {
            dump.release_held();
            dump.line(&line);
        } else {
            dump.hold(&line);
        }
    }
    dump.release_held();
    printer.write(b">>>>>>\n");
}

impl Dump<'_, '_> {
    fn hold(&mut self, line: &Line) {
        self.held_rows += 1 + line.marks.len();
        if self.held_rows <= ELLIPSIS_ROWS {
            self.held.push(Line {
                span: line.span.clone(),
                marks: line.marks.clone(),
                ..*line
            });
        }
    }

    fn release_held(&mut self) {
        let held = std::mem::take(&mut self.held);
        if std::mem::take(&mut self.held_rows) <= ELLIPSIS_ROWS {
            return held.iter().for_each(|line| self.line(line));
        }
        for _ in 0..ELLIPSIS_ROWS {
            self.printer
                .styled(GREY, format!("{:>1$}", ".", self.label_width));
            self.printer.write(b"\n");
        }
    }

    fn line(&mut self, line: &Line) {
        self.printer
            .styled(GREY, format!("{:>1$}: ", line.number, self.label_width));
        self.printer.style(BOLD);
        let mut shown = self.text[line.span.clone()].to_vec();
        if let Some(newline @ b'\n') = shown.last_mut() {
            *newline = b' ';
        }
        if self.shade_unmatched && self.printer.color {
            self.shaded(line, &shown);
        } else {
            self.printer.write(&shown);
        }
        self.printer.style(RESET);
        self.printer.write(b"\n");
        for &index in &line.marks {
            self.mark_row(line, &self.placed[index]);
        }
    }

    /// Writes a line with a background behind what no directive matched.
    fn shaded(&mut self, line: &Line, shown: &[u8]) {
        let mut matched = vec![false; shown.len()];
        let marks = line.marks.iter().map(|&index| self.placed[index].mark);
        for mark in marks.filter(|mark| mark.marker == Marker::Expected) {
            matched[columns(mark, line)].fill(true);
        }
        self.printer.style(ON_CYAN);
        let mut in_match = false;
        for (&byte, matched) in shown.iter().zip(matched) {
            if std::mem::replace(&mut in_match, matched) != matched {
                self.printer.style(if matched { RESET } else { ON_CYAN });
            }
            self.printer.write(&[byte]);
        }
    }

    fn mark_row(&mut self, line: &Line, placed: &Placed<'_>) {
        let mark = placed.mark;
        let (lead, style, caption) = mark.marker.look();
        let (lead, caption) = match &mark.note {
            _ if line.number > placed.first_line => (b'~', ""),
            Some(note) => (
                if mark.span.is_empty() { b' ' } else { lead },
                note.as_str(),
            ),
            None => (lead, caption),
        };
        let mut row = format!("{:<1$}  ", placed.label, self.label_width).into_bytes();
        let (margin, columns) = (row.len(), columns(mark, line));
        row.resize(margin + columns.start, b' ');
        row.push(lead);
        row.resize(row.len().max(margin + columns.end), b'~');
        if !caption.is_empty() {
            row.resize(row.len().max(margin + line.span.len()) + 1, b' ');
            row.extend(caption.bytes());
        }
        row.push(b'\n');
        self.printer.styled(style, row);
    }
}

/// The columns of `line` that `mark` covers, from 0. An empty mark covers the byte after it.
fn columns(mark: &Mark, line: &Line) -> Range<usize> {
    let column = |offset: usize| offset.clamp(line.span.start, line.span.end) - line.span.start;
    column(mark.span.start)..column(mark.span.end.max(mark.span.start + 1))
}
