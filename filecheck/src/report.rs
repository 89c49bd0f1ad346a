//! Words what each search found: as diagnostics, as marks for the input dump, and as failures.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use bstr::ByteSlice;

use crate::cli::Failure;
use crate::cursor::{Fault, SyntaxError};
use crate::directive::{Origin, ParsedDirective};
use crate::ere::Match;
use crate::limits::Refusal;
use crate::near_miss;
use crate::options::{DumpWhen, Options, Verbosity};
use crate::pattern::{Target, Value};
use crate::render::dump::{self, Mark, Marker};
use crate::render::{Printer, Severity};
use crate::scan::Kind;
use crate::search::{Search, value_of};
use crate::source::Source;
use crate::variables::Variables;

/// Why the input was not checked, in rising order of importance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stop {
    Malformed,
    StrayBracket,
    Refused,
}

/// One search for a directive's pattern.
pub(crate) struct Attempt<'a> {
    pub directive: &'a ParsedDirective<'a>,
    pub input: &'a Source,
    pub range: Range<usize>,
    /// Which of a COUNT directive's matches is wanted, from 1.
    pub nth: u32,
}

/// How a match is on the wrong line.
pub(crate) enum Misplaced {
    SameLine,
    NotSameLine,
    TooLate { next_line: usize },
}

/// A remark about a part of the input.
struct Note {
    span: Range<usize>,
    text: String,
}

pub(crate) struct Report<'w> {
    options: &'w Options,
    printer: Printer<'w>,
    marks: Vec<Mark>,
    near_miss_allowance: usize,
    pub failures: Vec<Failure>,
}

impl<'w> Report<'w> {
    pub fn new(options: &'w Options, output: &'w mut dyn Write) -> Self {
        let printer = Printer::new(output, options.color);
        Self {
            options,
            printer,
            marks: Vec::new(),
            near_miss_allowance: near_miss::ALLOWANCE,
            failures: Vec::new(),
        }
    }

    /// Prints text that has no place in a file.
    pub fn plain(&mut self, text: &str) {
        self.printer.write(text.as_bytes());
    }

    pub fn syntax_error(&mut self, source: &Source, error: &SyntaxError) -> Stop {
        self.printer
            .diagnostic(source, error.at..error.at, Severity::Error, &error.message);
        match error.fault {
            Fault::Malformed => Stop::Malformed,
            Fault::MalformedBlock => {
                self.plain("\n");
                Stop::Malformed
            }
            Fault::StrayBracket => Stop::StrayBracket,
            Fault::Refused => Stop::Refused,
        }
    }

    pub fn refused(&mut self, directive: &ParsedDirective<'_>, refusal: Refusal) {
        let message = format!("{}: no verdict: {refusal}", directive.name());
        self.at_directive(directive, Severity::Error, &message);
    }

    #[inline]
    pub fn searched<'a>(
        &mut self,
        attempt: &Attempt<'a>,
        search: &Search,
        variables: &Variables<'a>,
    ) {
        let excluded = attempt.directive.kind == Kind::Not;
        let (failed, shown_from) = match search {
            Search::Found(_) if attempt.directive.is_end() => (false, Verbosity::Everything),
            Search::Found(_) => (excluded, Verbosity::Matches),
            Search::Missing => (!excluded, Verbosity::Everything),
            Search::Invalid(_) => (true, Verbosity::Errors),
        };
        if failed || self.options.verbosity >= shown_from {
            match search {
                Search::Found(found) => self.found(attempt, found, failed, variables),
                Search::Missing => self.missing(attempt, &[], failed, variables),
                Search::Invalid(errors) => self.missing(attempt, errors, failed, variables),
            }
        }
    }

    fn found<'a>(
        &mut self,
        attempt: &Attempt<'a>,
        found: &Match,
        failed: bool,
        variables: &Variables<'a>,
    ) {
        let mut notes = substitution_notes(attempt.directive, found.span.start, variables);
        notes.extend(capture_notes(attempt.directive, found, variables));
        let marker = if failed {
            Marker::Excluded
        } else {
            Marker::Expected
        };
        self.mark(attempt, marker, found.span.clone(), &notes);
        if failed || !self.dumps() {
            let message = self.headline(attempt, "found", failed);
            self.printer.diagnostic(
                attempt.input,
                found.span.clone(),
                Severity::Note,
                "found here",
            );
            self.print_notes(attempt, &notes);
            if failed {
                self.fail(attempt, message, notes, variables).found = Some(found.span.clone());
            }
        }
    }

    fn missing<'a>(
        &mut self,
        attempt: &Attempt<'a>,
        errors: &[SyntaxError],
        failed: bool,
        variables: &Variables<'a>,
    ) {
        let Attempt {
            directive,
            input,
            range,
            ..
        } = attempt;
        let start = range.start;
        let messages = errors
            .iter()
            .map(|error| Note::at(start, error.message.clone()));
        let mut notes: Vec<Note> = messages.collect();
        notes.extend(substitution_notes(directive, start, variables));
        let marker = match (errors, failed) {
            ([], false) => Marker::Absent,
            ([], true) => Marker::Missing,
            _ => Marker::Invalid,
        };
        self.mark(attempt, marker, range.clone(), &notes);
        if !failed && self.dumps() {
            return;
        }
        for error in errors {
            self.syntax_error(directive.source, error);
        }
        let message = errors
            .first()
            .map(|error| error.message.clone())
            .unwrap_or_else(|| {
                let message = self.headline(attempt, "not found", failed);
                self.print_notes(attempt, &[Note::at(start, "scanning from here")]);
                message
            });
        self.print_notes(attempt, &notes[errors.len()..]);
        if !failed {
            return;
        }
        let mut near = None;
        if directive.kind != Kind::Not && !self.options.skip_near_misses {
            let (example, text) = (directive.pattern.example(), &input.text[range.clone()]);
            near = near_miss::find(example, text, &mut self.near_miss_allowance);
        }
        let near = near.map(|offset| start + offset);
        if let Some(at) = near {
            self.mark(attempt, Marker::NearMiss, at..at, &[]);
            self.print_notes(attempt, &[Note::at(at, "possible intended match here")]);
        }
        // The first error is the message.
        notes.drain(..errors.len().min(1));
        self.fail(attempt, message, notes, variables).near_miss = near;
    }

    pub fn misplaced<'a>(
        &mut self,
        attempt: &Attempt<'a>,
        found: Range<usize>,
        how: Misplaced,
        variables: &Variables<'a>,
    ) {
        let mut notes = vec![
            Note::at(found.start, "'next' match was here"),
            Note::at(attempt.range.start, "previous match ended here"),
        ];
        let message = match how {
            Misplaced::SameLine => "is on the same line as previous match",
            Misplaced::NotSameLine => "is not on the same line as the previous match",
            Misplaced::TooLate { next_line } => {
                notes.push(Note::at(
                    next_line,
                    "non-matching line after previous match is here",
                ));
                "is not on the line after the previous match"
            }
        };
        let directive = attempt.directive;
        self.at_directive(
            directive,
            Severity::Error,
            &format!("{}: {message}", directive.name()),
        );
        self.print_notes(attempt, &notes);
        if self.options.verbosity == Verbosity::Errors {
            self.mark(attempt, Marker::WrongLine, found.clone(), &[]);
        } else {
            self.change_last_marks(Marker::WrongLine);
        }
        let notes = substitution_notes(directive, found.start, variables);
        self.fail(attempt, message.to_owned(), notes, variables)
            .found = Some(found);
    }

    /// The DAG match that was just reported overlaps `earlier`, and does not count.
    pub fn discarded(&mut self, attempt: &Attempt<'_>, earlier: Range<usize>) {
        if self.dumps() {
            self.change_last_marks(Marker::Discarded);
        } else {
            let message = "match discarded, overlaps earlier DAG match here";
            self.printer
                .diagnostic(attempt.input, earlier, Severity::Note, message);
        }
    }

    /// Prints the annotated input, if the options ask for it.
    pub fn dump(&mut self, check_file: &Source, input: &Source, passed: bool) {
        if self.options.dump == DumpWhen::Always || (self.dumps() && !passed) {
            dump::print(
                &mut self.printer,
                check_file,
                input,
                &self.marks,
                self.options,
            );
        }
    }

    /// With a dump, successes are shown only there.
    fn dumps(&self) -> bool {
        self.options.dump != DumpWhen::Never
    }

    fn at_directive(&mut self, directive: &ParsedDirective<'_>, severity: Severity, message: &str) {
        self.printer.diagnostic(
            directive.source,
            directive.at..directive.at,
            severity,
            message,
        );
    }

    /// Prints a search's result at its directive, and returns it without the directive's name.
    fn headline(&mut self, attempt: &Attempt<'_>, result: &str, failed: bool) -> String {
        let directive = attempt.directive;
        let wanted = if directive.kind == Kind::Not {
            "excluded"
        } else {
            "expected"
        };
        let mut message = format!("{wanted} string {result} in input");
        if let Kind::Count(count) = directive.kind {
            message += &format!(" ({} out of {count})", attempt.nth);
        }
        let modifier = if directive.literal { "{LITERAL}" } else { "" };
        let severity = if failed {
            Severity::Error
        } else {
            Severity::Remark
        };
        self.at_directive(
            directive,
            severity,
            &format!("{}{modifier}: {message}", directive.name()),
        );
        message
    }

    fn print_notes(&mut self, attempt: &Attempt<'_>, notes: &[Note]) {
        for note in notes {
            self.printer
                .diagnostic(attempt.input, note.span.clone(), Severity::Note, &note.text);
        }
    }

    fn mark(&mut self, attempt: &Attempt<'_>, marker: Marker, span: Range<usize>, notes: &[Note]) {
        if !self.dumps() {
            return;
        }
        let directive = attempt.directive;
        let kind = if directive.is_end() {
            "EOF"
        } else {
            directive.kind.suffix().unwrap_or("CHECK")
        };
        let (label, owner) = match directive.origin {
            Origin::Line(line) => (format!("{kind}:{line}"), (0, directive.at)),
            Origin::Flag(nth) => (format!("{kind}:imp{nth}"), (nth, 0)),
        };
        let label = label.to_ascii_lowercase();
        let notes = notes
            .iter()
            .map(|note| (note.span.clone(), Some(note.text.clone())));
        for (span, note) in std::iter::once((span, None)).chain(notes) {
            self.marks.push(Mark {
                owner,
                label: label.clone(),
                marker,
                span,
                note,
            });
        }
    }

    /// Changes the marks that the latest directive has made.
    fn change_last_marks(&mut self, marker: Marker) {
        let owner = self.marks.last().map(|mark| mark.owner);
        let changes = |mark: &&mut Mark| Some(mark.owner) == owner && mark.marker != marker;
        self.marks
            .iter_mut()
            .rev()
            .take_while(changes)
            .for_each(|mark| mark.marker = marker);
    }

    /// Notes that `label` ended the search of the failures from index `first` on.
    pub fn ended_by(&mut self, label: &ParsedDirective<'_>, first: usize) {
        for failure in &mut self.failures[first..] {
            failure.next_label = label.line().map(|line| (line, label.wording(self.options)));
        }
    }

    fn fail<'a>(
        &mut self,
        attempt: &Attempt<'a>,
        message: String,
        notes: Vec<Note>,
        variables: &Variables<'a>,
    ) -> &mut Failure {
        let directive = attempt.directive;
        let mut wording = directive.wording(self.options);
        for substitution in directive.pattern.substitutions() {
            if let Ok(Some(value)) = value_of(substitution, variables, &mut Vec::new()) {
                wording.fill(substitution.text.at - directive.at, &value);
            }
        }
        self.failures.push_mut(Failure {
            directive: directive.name(),
            line: directive.line(),
            message,
            searched: attempt.range.clone(),
            found: None,
            near_miss: None,
            notes: notes.into_iter().map(|note| note.text).collect(),
            kind: directive.kind,
            wording,
            next_label: None,
        })
    }
}

impl Note {
    fn at(offset: usize, text: impl Into<String>) -> Self {
        Self {
            span: offset..offset,
            text: text.into(),
        }
    }
}

fn substitution_notes<'a>(
    directive: &ParsedDirective<'a>,
    at: usize,
    variables: &Variables<'a>,
) -> Vec<Note> {
    let notes = directive
        .pattern
        .substitutions()
        .iter()
        .filter_map(|substitution| {
            let value = value_of(substitution, variables, &mut Vec::new()).ok()??;
            let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && *byte != b'"';
            let value = match substitution.value {
                Value::String(_) if !value.iter().all(is_plain) => {
                    format!("\"{}\" (escaped value)", escape(&value))
                }
                _ => format!("\"{}\"", value.as_bstr()),
            };
            Some(Note::at(
                at,
                format!(
                    "with \"{}\" equal to {value}",
                    escape(substitution.text.rest())
                ),
            ))
        });
    notes.collect()
}

/// A note for the last definition of each variable, in the order of the input.
fn capture_notes(
    directive: &ParsedDirective<'_>,
    found: &Match,
    variables: &Variables<'_>,
) -> Vec<Note> {
    // Of those that start together, LLVM lists strings first, and then goes by name.
    let mut spans = BTreeMap::new();
    for capture in directive.pattern.captures() {
        let key = match capture.target {
            Target::String(id) => (0, variables.string_name(id)),
            Target::Number(id, _) => (1, variables.number_name(id)),
        };
        spans.insert(key, found.groups[capture.group - 1].clone());
    }
    let notes = spans.into_iter().map(|((_, name), span)| Note {
        span,
        text: format!("captured var \"{}\"", name.as_bstr()),
    });
    let mut notes: Vec<Note> = notes.collect();
    notes.sort_by_key(|note| note.span.start);
    notes
}

/// Text as in a C string, with octal for what cannot be printed.
fn escape(text: &[u8]) -> String {
    let escaped = text.iter().map(|&byte| match byte {
        b'\\' | b'"' | b'\t' | b'\n' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    escaped.collect()
}
