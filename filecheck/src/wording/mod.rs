//! A pattern seen as words, to say how it differs from a line that it does not match.
//!
//! Nothing here bears on a verdict. litrun's triage and `--mend` are built on it.

mod align;
mod failure;

use std::ops::Range;

use bstr::ByteSlice;

pub use self::align::{Change, Rewording};
use crate::cursor::is_blank;
use crate::ere::{self, Regex};
use crate::limits::Budget;

/// What a token of a pattern is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// A run of letters, digits and underscores.
    Word,
    /// A run of spaces and tabs.
    Blank,
    /// Any other byte of plain text.
    Mark,
    /// A `{{regex}}` or a `[[variable]]`.
    Block,
}

/// A piece of a pattern.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token {
    /// What it is.
    pub part: Part,
    /// Where it stands in the pattern.
    pub span: Range<usize>,
}

/// A pattern's text, in tokens. A variable whose value is unknown matches any text.
#[derive(Debug, Clone)]
pub struct Wording {
    text: Vec<u8>,
    tokens: Vec<Token>,
    /// The value of each block that has one, by the index of its token.
    values: Vec<(usize, Vec<u8>)>,
    literal: bool,
    ignore_case: bool,
    full_line: bool,
}

/// Whether `byte` can be part of a word. Letters outside ASCII are, so that none is cut in two.
pub fn is_word(byte: u8) -> bool {
    crate::cursor::is_word(byte) || !byte.is_ascii()
}

impl Wording {
    /// `literal` says that the directive has the `{LITERAL}` modifier.
    pub fn new(text: &[u8], literal: bool) -> Self {
        let mut tokens = Vec::new();
        let mut at = 0;
        while let rest @ [first, ..] = &text[at..] {
            let run =
                |wanted: fn(u8) -> bool| rest.iter().take_while(|&&byte| wanted(byte)).count();
            let (part, length) = match block_length(rest).filter(|_| !literal) {
                Some(length) => (Part::Block, length),
                None if is_word(*first) => (Part::Word, run(is_word)),
                None if is_blank(*first) => (Part::Blank, run(is_blank)),
                None => (Part::Mark, 1),
            };
            let span = at..at + length;
            at = span.end;
            tokens.push(Token { part, span });
        }
        Self {
            text: text.to_vec(),
            tokens,
            values: Vec::new(),
            literal,
            ignore_case: false,
            full_line: false,
        }
    }

    /// The same directive with another pattern, and no values.
    pub fn with_text(&self, text: &[u8]) -> Self {
        Self::new(text, self.literal).with_modes(self.ignore_case, self.full_line)
    }

    /// The whole pattern.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// The tokens, in order.
    pub fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    /// The text of a run of tokens, which is not empty.
    pub fn text_of(&self, tokens: Range<usize>) -> &[u8] {
        &self.text[self.tokens[tokens.start].span.start..self.tokens[tokens.end - 1].span.end]
    }

    /// What the token at `index` is, if there is one.
    pub fn part(&self, index: usize) -> Option<Part> {
        self.tokens.get(index).map(|token| token.part)
    }

    /// The mark that stands right before a word and so belongs to its name, as in `.u32` or `%r`.
    pub fn sigil(&self, index: usize) -> &[u8] {
        match index.checked_sub(1).map(|at| self.text_of(at..index)) {
            Some(mark @ [b'.' | b'%' | b'@' | b'$' | b'!' | b'#']) => mark,
            _ => &[],
        }
    }

    /// Makes each use of the string variable `name` match only `value`.
    pub fn define(&mut self, name: &[u8], value: &[u8]) {
        let block = [b"[[", name, b"]]"].concat();
        for index in 0..self.tokens.len() {
            if self.text_of(index..index + 1) == block {
                self.values.push((index, value.to_vec()));
            }
        }
    }

    /// Gives a value to the block that holds the byte at `offset`.
    pub(crate) fn fill(&mut self, offset: usize, value: &[u8]) {
        let index = (self.tokens).partition_point(|token| token.span.end <= offset);
        self.values.push((index, value.to_vec()));
    }

    /// Matches letters in either case, and only whole lines, as the flags of those names do.
    pub(crate) fn with_modes(self, ignore_case: bool, full_line: bool) -> Self {
        Self {
            ignore_case,
            full_line,
            ..self
        }
    }

    /// A run of the tokens, ready to be looked for.
    pub fn finder(&self, tokens: Range<usize>) -> Finder {
        self.compile(&self.regex(tokens))
    }

    /// As [`Self::finder`], but where the rest of the pattern ends a word, so must the text.
    pub fn word_finder(&self, tokens: Range<usize>) -> Finder {
        let in_word = |at| matches!(self.part(at), Some(Part::Word | Part::Block));
        let ends_word = |inner, outer: Option<usize>| {
            let outer = outer.and_then(|at| self.part(at));
            in_word(inner) && matches!(outer, Some(Part::Blank | Part::Mark))
        };
        let mut regex = self.regex(tokens.clone());
        if ends_word(tokens.start, tokens.start.checked_sub(1)) {
            regex.splice(..0, *b"(^|[^[:alnum:]_])");
        }
        if ends_word(tokens.end - 1, Some(tokens.end)) {
            regex.extend(b"($|[^[:alnum:]_])");
        }
        self.compile(&regex)
    }

    fn compile(&self, regex: &[u8]) -> Finder {
        Finder(Regex::new(regex, self.ignore_case).ok().flatten())
    }

    fn regex(&self, tokens: Range<usize>) -> Vec<u8> {
        let mut regex = Vec::new();
        for index in tokens {
            let text = self.text_of(index..index + 1);
            match (self.tokens[index].part, self.value(index)) {
                (Part::Block, None) => regex.extend([b"(", block_regex(text), b")"].concat()),
                (Part::Block, Some(value)) => ere::push_literal(&mut regex, value),
                (Part::Blank, _) => regex.extend(b"[ \t]+"),
                _ => ere::push_literal(&mut regex, text),
            }
        }
        regex
    }

    fn value(&self, index: usize) -> Option<&[u8]> {
        let known = self.values.iter().find(|(token, _)| *token == index);
        known.map(|(_, value)| value.as_slice())
    }
}

/// Looks for a part of a pattern. One that is malformed or too costly is found nowhere.
pub struct Finder(Option<Regex>);

impl Finder {
    /// The first match in `text`.
    pub fn find(&self, text: &[u8]) -> Option<Range<usize>> {
        let found = (self.0.as_ref()?).find(text, 0, &mut Budget::new(&|| false));
        Some(found.ok()??.span)
    }
}

/// The length of the block that `text` starts with, if it does.
fn block_length(text: &[u8]) -> Option<usize> {
    if text.starts_with(b"{{") {
        return text[2..].find("}}").map(|length| length + 4);
    }
    if !text.starts_with(b"[[") || text.starts_with(b"[[[") {
        return None;
    }
    let (mut at, mut depth) = (2, 0usize);
    while depth > 0 || !text.get(at..)?.starts_with(b"]]") {
        match text.get(at)? {
            b'\\' => at += 1,
            b'[' => depth += 1,
            b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
    Some(at + 2)
}

/// What a block may match when no variable's value is known.
fn block_regex(block: &[u8]) -> &[u8] {
    let inner = &block[2..block.len() - 2];
    match (block[0], inner.first()) {
        (b'{', _) => inner,
        (_, Some(b'#' | b'@')) => b"-?(0x)?[0-9a-fA-F]+",
        _ => inner.split_once_str(":").map_or(b".*", |(_, regex)| regex),
    }
}
