//! Finds the functions in IR and MIR, whether a person wrote it or a tool printed it.

use std::ops::Range;

use bstr::ByteSlice;

use crate::text::{after_word, is_word, split_name, split_while};

/// A line of IR that starts to define a function, cut at the function's name.
pub(crate) struct Signature<'a> {
    /// What stands between `define` and the `@`.
    pub result: &'a str,
    /// As it is spelled, perhaps in quotes.
    pub name: &'a str,
    /// From the name's end on.
    pub rest: &'a str,
}

impl<'a> Signature<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let (result, rest) = after_word(line.trim_start(), "define")?.split_once('@')?;
        let quotes = if rest.starts_with('"') { 2 } else { 0 };
        let (name, rest) = rest.split_at(called_name(rest)?.len() + quotes);
        Some(Self { result, name, rest })
    }
}

/// The function that a line of IR starts to define, without quotes.
pub fn defined_function(line: &str) -> Option<&str> {
    Some(Signature::parse(line)?.name.trim_matches('"'))
}

/// The name in `name(` or `"any name"(`.
pub(crate) fn called_name(text: &str) -> Option<&str> {
    let (name, rest) = match text.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?,
        None => split_name(text),
    };
    (!name.is_empty() && rest.trim_start().starts_with('(')).then_some(name)
}

/// The function that a `name:` line of MIR introduces.
pub(crate) fn mir_function(line: &str) -> Option<&str> {
    let value = line.trim_start().strip_prefix("name:")?.trim_start();
    let (name, _) = split_while(value, |c| is_word(c) || c == '.' || c == '-');
    Some(name).filter(|name| !name.is_empty())
}

/// The function that a line of IR or of MIR starts.
pub(crate) fn opened_function(line: &str) -> Option<&str> {
    defined_function(line).or_else(|| mir_function(line))
}

/// The lines of the IR function or MIR document that holds `line`, with the comments above it.
/// Lines count from 1.
pub fn function_around(source: &[u8], line: usize) -> Option<Range<usize>> {
    let lines: Vec<&[u8]> = source.lines().collect();
    let starts = |text: &&[u8]| {
        // The IR inside a .mir file is indented, and belongs to its document.
        let defines = text.starts_with(b"d") && defined_function(&text.to_str_lossy()).is_some();
        defines || text.trim_end() == b"---"
    };
    let ends = |text: &&[u8]| text.starts_with(b"}") || text.starts_with(b"...");
    let first = lines.get(..line)?.iter().rposition(starts)?;
    let length = lines[first + 1..]
        .iter()
        .position(|text| ends(text) || starts(text));
    let last = length.map_or(lines.len(), |length| first + 1 + length);
    let is_comment = |text: &&&[u8]| text.trim().first().is_none_or(|it| b";#".contains(it));
    let above = lines[..first].iter().rev().take_while(is_comment).count();
    (line <= last + 1).then_some(first - above + 1..last + 2)
}
