//! Finds the directives in a check file, without looking inside their patterns.

use std::ops::Range;

use memchr::memmem::Finder;

use crate::cursor::{Cursor, is_word};
use crate::source::count_newlines;

/// What follows a prefix.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// `CHECK:`
    Plain,
    /// `CHECK-COUNT-n:`, where n is over 1.
    Count(u32),
    /// `CHECK-NEXT:`
    Next,
    /// `CHECK-SAME:`
    Same,
    /// `CHECK-EMPTY:`
    Empty,
    /// `CHECK-NOT:`
    Not,
    /// `CHECK-DAG:`
    Dag,
    /// `CHECK-LABEL:`
    Label,
    /// A comment prefix, which hides the rest of its line.
    Comment,
    /// An error: `CHECK_NEXT:` and the like.
    Misspelled,
    /// An error: `CHECK-DAG-NOT:` and the like.
    BadNot,
    /// An error: `CHECK-COUNT-` with no valid count.
    BadCount,
}

const SUFFIXES: [(&str, Kind); 6] = [
    ("NEXT", Kind::Next),
    ("SAME", Kind::Same),
    ("NOT", Kind::Not),
    ("DAG", Kind::Dag),
    ("LABEL", Kind::Label),
    ("EMPTY", Kind::Empty),
];

impl Kind {
    /// The word after the prefix and its hyphen, if there is one.
    pub(crate) fn suffix(self) -> Option<&'static str> {
        match self {
            Self::Count(_) => Some("COUNT"),
            _ => SUFFIXES
                .iter()
                .find(|(_, kind)| *kind == self)
                .map(|(suffix, _)| *suffix),
        }
    }
}

pub(crate) fn is_prefix_byte(byte: u8) -> bool {
    is_word(byte) || byte == b'-'
}

/// A directive or a comment.
pub(crate) struct Sighting {
    /// An index into the check prefixes, followed by the comment prefixes.
    pub prefix: usize,
    pub kind: Kind,
    /// It has the `{LITERAL}` modifier.
    pub literal: bool,
    pub line: usize,
    /// From the prefix through the colon.
    pub head: Range<usize>,
    /// The rest of the line.
    pub body: Range<usize>,
}

struct Prefix<'a> {
    finder: Finder<'a>,
    /// Its next occurrence, which may be stale.
    next: Option<usize>,
}

pub(crate) struct Scanner<'a> {
    text: &'a [u8],
    prefixes: Vec<Prefix<'a>>,
    check_prefixes: usize,
    /// How far the scan has come.
    pub at: usize,
    /// The line of `counted`.
    line: usize,
    counted: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8], check_prefixes: &[&'a str], comment_prefixes: &[&'a str]) -> Self {
        let prefixes = check_prefixes.iter().chain(comment_prefixes).map(|prefix| {
            let finder = Finder::new(*prefix);
            Prefix {
                next: finder.find(text).filter(|_| !prefix.is_empty()),
                finder,
            }
        });
        Self {
            text,
            prefixes: prefixes.collect(),
            check_prefixes: check_prefixes.len(),
            at: 0,
            line: 1,
            counted: 0,
        }
    }

    /// The index and span of the next prefix. Of those that start together, the longest wins.
    fn next_prefix(&mut self) -> Option<(usize, Range<usize>)> {
        let mut best: Option<(usize, Range<usize>)> = None;
        for (index, prefix) in self.prefixes.iter_mut().enumerate() {
            if prefix.next.is_some_and(|next| next < self.at) {
                prefix.next = prefix
                    .finder
                    .find(&self.text[self.at..])
                    .map(|at| self.at + at);
            }
            let Some(start) = prefix.next else { continue };
            let end = start + prefix.finder.needle().len();
            if best
                .as_ref()
                .is_none_or(|(_, best)| (start, best.end) < (best.start, end))
            {
                best = Some((index, start..end));
            }
        }
        best
    }
}

impl Iterator for Scanner<'_> {
    type Item = Sighting;

    fn next(&mut self) -> Option<Sighting> {
        loop {
            let (prefix, span) = self.next_prefix()?;
            let mut after = Cursor::within(self.text, span.end..self.text.len());
            let mut rest = after;
            let suffix = if self.text[..span.start]
                .last()
                .copied()
                .is_some_and(is_prefix_byte)
            {
                None
            } else if prefix >= self.check_prefixes {
                rest.eat(":").then_some((Kind::Comment, false))
            } else {
                read_suffix(&mut rest)
            };
            let Some((kind, literal)) = suffix else {
                self.at = after.take_while(is_prefix_byte).end;
                continue;
            };
            self.line += count_newlines(&self.text[self.counted..span.start]);
            // Where the file ends at the colon, LLVM takes the suffix itself for the pattern.
            let body = if rest.is_empty() { after } else { rest };
            let length = memchr::memchr2(b'\n', b'\r', body.rest());
            self.at = length.map_or(body.end, |length| body.at + length);
            self.counted = span.start;
            let (head, body) = (span.start..rest.at, body.at..self.at);
            return Some(Sighting {
                prefix,
                kind,
                literal,
                line: self.line,
                head,
                body,
            });
        }
    }
}

/// Reads what follows a check prefix: the kind, and whether it is literal.
fn read_suffix(text: &mut Cursor<'_>) -> Option<(Kind, bool)> {
    if text.eat("-") {
        read_kind(text)
    } else if text.eat("_") {
        read_kind(text).map(|_| (Kind::Misspelled, false))
    } else {
        Some((Kind::Plain, read_modifiers(text)?))
    }
}

fn read_kind(text: &mut Cursor<'_>) -> Option<(Kind, bool)> {
    if text.eat("COUNT-") {
        let mut ahead = *text;
        let negative = ahead.eat("-");
        let count: Option<i64> = ahead.take_decimal();
        if count.is_some() {
            *text = ahead;
        }
        let valid = !negative && (text.sees(":") || text.sees("{"));
        let kind = match count.filter(|_| valid) {
            Some(1) => Kind::Plain,
            Some(count @ 2..=0x7fff_ffff) => Kind::Count(count as u32),
            _ => return Some((Kind::BadCount, false)),
        };
        return Some((kind, read_modifiers(text)?));
    }
    let start = *text;
    let kind = read_word(text)?;
    if !text.eat("-") {
        return Some((kind, read_modifiers(text)?));
    }
    let negates = |kind| matches!(kind, Kind::Dag | Kind::Next | Kind::Same | Kind::Empty);
    let combined = match (kind, read_word(text)?) {
        (Kind::Not, other) | (other, Kind::Not) => negates(other) && text.sees(":"),
        _ => false,
    };
    *text = start;
    combined.then_some((Kind::BadNot, false))
}

fn read_word(text: &mut Cursor<'_>) -> Option<Kind> {
    SUFFIXES
        .iter()
        .find(|(suffix, _)| text.eat(suffix))
        .map(|(_, kind)| *kind)
}

/// Reads through the colon, and says whether `{LITERAL}` came before it.
fn read_modifiers(text: &mut Cursor<'_>) -> Option<bool> {
    if text.eat(":") {
        return Some(false);
    }
    let is_space = |byte| matches!(byte, b' ' | b'\t'..=b'\r');
    let mut more = text.eat("{");
    more.then_some(())?;
    while more {
        text.take_while(is_space);
        text.eat("LITERAL").then_some(())?;
        text.take_while(is_space);
        more = text.eat(",");
    }
    text.eat("}:").then_some(true)
}
