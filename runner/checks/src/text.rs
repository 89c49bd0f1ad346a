//! The few kinds of line, and the pieces of them, that every format must recognise.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A comment line of the shape `; PREFIX-SUFFIX: pattern`.
#[derive(Clone, Copy)]
pub(crate) struct Check<'a> {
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
        Self::parse_if(line, Self::SUFFIXES, |_| true)
    }

    /// Reads a check under one of the prefixes, which may themselves end in `-DAG` or the like.
    pub fn under(line: &'a str, prefixes: &[impl AsRef<str>]) -> Option<Self> {
        // As in FileCheck, the longest prefix wins.
        let suffixes = Self::SUFFIXES.into_iter().rev();
        Self::parse_if(line, suffixes, |name| {
            prefixes.iter().any(|it| it.as_ref() == name)
        })
    }

    fn parse_if(
        line: &'a str,
        suffixes: impl IntoIterator<Item = &'static str>,
        is_prefix: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        let line = line.trim_start();
        let comment = (line.strip_prefix([';', '#'])).or_else(|| line.strip_prefix("//"))?;
        let (name, pattern) = comment.trim_start().split_once(':')?;
        let (prefix, suffix) = (suffixes.into_iter())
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

/// The prefix of the line's directive, if it has one under these. FileCheck finds them anywhere.
pub(crate) fn directive<'a>(line: &'a str, prefixes: &[impl AsRef<str>]) -> Option<&'a str> {
    let is_comment = || Check::under(line, &["RUN", "COM"]).is_some();
    let (heads, _) = line.rsplit_once(':').filter(|_| !is_comment())?;
    heads.split(':').find_map(|head| {
        let head = head.trim_end_matches("{LITERAL}");
        let name = head.rsplit(|c| !is_word(c) && c != '-').next()?;
        let suffixes = prefixes
            .iter()
            .filter_map(|it| name.strip_prefix(it.as_ref()));
        let suffix = suffixes
            .filter(|suffix| Check::SUFFIXES.contains(suffix) || suffix.starts_with("-COUNT-"))
            .min_by_key(|suffix| suffix.len())?;
        name.strip_suffix(suffix)
    })
}

/// What follows `word` and at least one blank.
pub(crate) fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let rest = text.strip_prefix(word)?;
    rest.starts_with(is_blank).then(|| rest.trim_start())
}

pub(crate) fn split_while(text: &str, wanted: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()))
}

pub(crate) fn split_digits(text: &str) -> (&str, &str) {
    split_while(text, |c| c.is_ascii_digit())
}

/// Splits after the characters that an unquoted IR name may hold.
pub(crate) fn split_name(text: &str) -> (&str, &str) {
    split_while(text, is_name)
}

pub(crate) fn is_name(c: char) -> bool {
    is_word(c) || matches!(c, '$' | '.' | '-')
}

pub(crate) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub(crate) fn is_blank(c: char) -> bool {
    c == ' ' || c == '\t'
}

/// Appends the words of `text` with one space between them.
pub(crate) fn push_words(line: &mut String, text: &str) {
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
pub(crate) fn tidy(line: &str, is_first: bool) -> String {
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
pub(crate) fn escape(text: &str, closing_braces: bool) -> String {
    static SPECIAL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{\{+|\[\[+|\}\}+").expect("valid"));
    let escaped = |found: &Captures<'_>| match found[0].starts_with('}') && !closing_braces {
        true => found[0].to_owned(),
        false => ["{{", &regex::escape(&found[0]), "}}"].concat(),
    };
    SPECIAL.replace_all(text, escaped).into_owned()
}

/// Applies `change` to each line, and keeps a final line break.
pub(crate) fn map_lines(text: &str, change: impl FnMut(&str) -> String) -> String {
    text.split('\n').map(change).collect::<Vec<_>>().join("\n")
}
