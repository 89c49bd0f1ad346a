//! A position in a text, for the parsers, and the error that they raise.

use std::ops::Range;

use bstr::{BStr, ByteSlice};

use crate::limits::Refusal;

/// The unread part of a text. It keeps its offsets, so that an error can point at it.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    text: &'a [u8],
    pub at: usize,
    pub end: usize,
}

pub(crate) fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// Whether `byte` can be part of a variable's name, or of a word in a regex.
pub(crate) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self::within(text, 0..text.len())
    }

    pub fn within(text: &'a [u8], span: Range<usize>) -> Self {
        Self {
            text,
            at: span.start,
            end: span.end,
        }
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.at..self.end]
    }

    /// The unread text, for a message.
    pub fn shown(&self) -> &'a BStr {
        self.rest().as_bstr()
    }

    pub fn is_empty(&self) -> bool {
        self.at == self.end
    }

    pub fn peek(&self) -> Option<u8> {
        self.peek_at(0)
    }

    pub fn peek_at(&self, offset: usize) -> Option<u8> {
        self.rest().get(offset).copied()
    }

    pub fn next(&mut self) -> Option<u8> {
        let byte = self.peek()?;
        self.at += 1;
        Some(byte)
    }

    #[inline]
    pub fn sees(&self, word: &str) -> bool {
        self.rest().starts_with(word.as_bytes())
    }

    #[inline]
    pub fn eat(&mut self, word: &str) -> bool {
        let seen = self.sees(word);
        self.at += if seen { word.len() } else { 0 };
        seen
    }

    pub fn take(&mut self, length: usize) -> Self {
        self.at += length;
        Self::within(self.text, self.at - length..self.at)
    }

    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> Self {
        self.take(self.rest().iter().take_while(|&&byte| wanted(byte)).count())
    }

    /// The text before the next `separator`, which is consumed too.
    pub fn take_through(&mut self, separator: &str) -> Option<Self> {
        let mut windows = self.rest().windows(separator.len());
        let before = self.take(windows.position(|window| window == separator.as_bytes())?);
        self.at += separator.len();
        Some(before)
    }

    /// The decimal number here, if there is one and it fits. Otherwise nothing is consumed.
    pub fn take_decimal<T: std::str::FromStr>(&mut self) -> Option<T> {
        let mut ahead = *self;
        let digits = ahead.take_while(|byte| byte.is_ascii_digit());
        let number = digits.rest().to_str().ok()?.parse().ok()?;
        *self = ahead;
        Some(number)
    }

    /// What has been read since this cursor was `earlier`.
    pub fn since(&self, earlier: Self) -> Self {
        Self::within(self.text, earlier.at..self.at)
    }

    pub fn skip_blanks(&mut self) {
        self.take_while(is_blank);
    }

    pub fn trim_end(&mut self) {
        self.end -= self
            .rest()
            .iter()
            .rev()
            .take_while(|&&byte| is_blank(byte))
            .count();
    }

    /// An error that points at the first unread byte.
    pub fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError {
            at: self.at,
            message: message.into(),
            fault: Fault::Malformed,
        }
    }

    pub fn refuse(&self, refusal: Refusal) -> SyntaxError {
        SyntaxError {
            fault: Fault::Refused,
            ..self.error(refusal.to_string())
        }
    }
}

/// Something wrong with a directive or a definition.
#[derive(Debug, Clone)]
pub(crate) struct SyntaxError {
    pub at: usize,
    pub message: String,
    pub fault: Fault,
}

impl SyntaxError {
    /// The same error, as one in a variable's name or a numeric block.
    pub fn in_block(mut self) -> Self {
        if self.fault == Fault::Malformed {
            self.fault = Fault::MalformedBlock;
        }
        self
    }
}

/// What follows from a [`SyntaxError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    Malformed,
    /// LLVM prints a blank line after these.
    MalformedBlock,
    /// The one syntax error for which LLVM exits with 1.
    StrayBracket,
    /// A limit of ours.
    Refused,
}
