//! A test's text: its encoding, and the few kinds of line that every format must recognise.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const BOM: &str = "\u{feff}";

/// A test as lines, and what is needed to save it as it was saved before.
pub(super) struct Source<'a> {
    /// Without trailing white space, which the scripts remove from the whole file.
    pub lines: Vec<&'a str>,
    bom: &'static str,
    line_ending: &'static str,
}

impl<'a> Source<'a> {
    pub fn decode(bytes: &'a [u8]) -> Result<Self, String> {
        let text = str::from_utf8(bytes).map_err(|error| {
            let line = memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() + 1;
            format!("line {line} is not UTF-8; save the file as UTF-8")
        })?;
        let bom = if text.starts_with(BOM) { BOM } else { "" };
        Ok(Self {
            lines: text[bom.len()..].lines().map(str::trim_end).collect(),
            bom,
            line_ending: if is_mostly_crlf(bytes) { "\r\n" } else { "\n" },
        })
    }

    pub fn first_line(&self) -> &'a str {
        self.lines.first().copied().unwrap_or_default()
    }

    pub fn encode(&self, lines: &[String]) -> Vec<u8> {
        [self.bom, &lines.join(self.line_ending), self.line_ending]
            .concat()
            .into_bytes()
    }
}

pub(super) fn is_mostly_crlf(text: &[u8]) -> bool {
    2 * memchr::memmem::find_iter(text, "\r\n").count() > memchr::memchr_iter(b'\n', text).count()
}

/// A comment line of the shape `; PREFIX-SUFFIX: pattern`.
#[derive(Clone, Copy)]
pub(super) struct Check<'a> {
    pub prefix: &'a str,
    /// Empty, or such as `-NEXT`.
    pub suffix: &'static str,
    /// The number of blanks before the pattern.
    pub padding: usize,
    pub pattern: &'a str,
}

impl<'a> Check<'a> {
    pub const SUFFIXES: [&'static str; 7] =
        ["-NEXT", "-LABEL", "-SAME", "-EMPTY", "-NOT", "-DAG", ""];

    /// Reads any comment that has a colon.
    pub fn parse(line: &'a str) -> Option<Self> {
        Self::parse_if(line, |_| true)
    }

    /// Reads a check under one of the prefixes, which may themselves end in `-DAG` or the like.
    pub fn under(line: &'a str, prefixes: &[impl AsRef<str>]) -> Option<Self> {
        Self::parse_if(line, |name| prefixes.iter().any(|it| it.as_ref() == name))
    }

    fn parse_if(line: &'a str, is_prefix: impl Fn(&str) -> bool) -> Option<Self> {
        let line = line.trim_start();
        let comment = (line.strip_prefix([';', '#'])).or_else(|| line.strip_prefix("//"))?;
        let (name, pattern) = comment.trim_start().split_once(':')?;
        let (prefix, suffix) = (Self::SUFFIXES.into_iter())
            .filter_map(|suffix| Some((name.strip_suffix(suffix)?, suffix)))
            .find(|(prefix, _)| is_prefix(prefix))?;
        Some(Self {
            prefix,
            suffix,
            padding: pattern.len() - pattern.trim_start().len(),
            pattern: pattern.trim(),
        })
    }
}

/// The function that a line of IR starts to define.
pub(super) fn defined_function(line: &str) -> Option<&str> {
    let rest = after_word(line.trim_start(), "define")?;
    called_name(rest.split_once('@')?.1)
}

/// The name in `name(` or `"any name"(`.
pub(super) fn called_name(text: &str) -> Option<&str> {
    let (name, rest) = match text.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?,
        None => split_name(text),
    };
    (!name.is_empty() && rest.trim_start().starts_with('(')).then_some(name)
}

/// What follows `word` and at least one blank.
pub(super) fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let rest = text.strip_prefix(word)?;
    rest.starts_with(is_blank).then(|| rest.trim_start())
}

pub(super) fn split_while(text: &str, wanted: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()))
}

pub(super) fn split_digits(text: &str) -> (&str, &str) {
    split_while(text, |c| c.is_ascii_digit())
}

/// Splits after the characters that an unquoted IR name may hold.
pub(super) fn split_name(text: &str) -> (&str, &str) {
    split_while(text, is_name)
}

pub(super) fn is_name(c: char) -> bool {
    is_word(c) || matches!(c, '$' | '.' | '-')
}

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub(super) fn is_blank(c: char) -> bool {
    c == ' ' || c == '\t'
}

/// Appends the words of `text` with one space between them.
pub(super) fn push_words(line: &mut String, text: &str) {
    let words = text.split(is_blank).filter(|word| !word.is_empty());
    for (index, word) in words.enumerate() {
        if index > 0 {
            line.push(' ');
        }
        line.push_str(word);
    }
}

/// A line of IR or of an analysis, with one space between words and tab stops two apart. As in the
/// scripts, a first word of one character takes away the indentation, or on a function's first line
/// all but its start.
pub(super) fn tidy(line: &str, is_first: bool) -> String {
    let (mut indentation, text) = split_while(line, is_blank);
    if text.chars().nth(1).is_some_and(is_blank) {
        indentation = &indentation[..indentation.len().min(usize::from(is_first))];
    }
    let advance = |width: usize, c| width + if c == '\t' { 2 - width % 2 } else { 1 };
    let width = if text.is_empty() {
        0
    } else {
        indentation.chars().fold(0, advance)
    };
    let mut tidied = " ".repeat(width);
    push_words(&mut tidied, text);
    tidied
}

/// Makes FileCheck take `{{` and `[[` literally. `}}` needs no help, but some scripts give it.
pub(super) fn escape(text: &str, closing_braces: bool) -> String {
    static SPECIAL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{\{+|\[\[+|\}\}+").expect("valid"));
    let escaped = |found: &Captures<'_>| match found[0].starts_with('}') && !closing_braces {
        true => found[0].to_owned(),
        false => ["{{", &regex::escape(&found[0]), "}}"].concat(),
    };
    SPECIAL.replace_all(text, escaped).into_owned()
}

/// Applies `change` to each line, and keeps a final line break.
pub(super) fn map_lines(text: &str, change: impl FnMut(&str) -> String) -> String {
    text.split('\n').map(change).collect::<Vec<_>>().join("\n")
}
