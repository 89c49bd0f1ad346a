//! Expands wildcards as lit does: to sorted absolute paths, or to the pattern when none match.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::commands::syntax::Word;

pub(crate) fn expand_all(words: &[Word], working_dir: &Path) -> Vec<OsString> {
    let expanded = words.iter().flat_map(|word| expand(word, working_dir));
    expanded.collect()
}

/// Never empty.
pub(crate) fn expand(word: &Word, working_dir: &Path) -> Vec<OsString> {
    let mut found = Vec::new();
    if word.is_glob {
        let root = if word.text.starts_with('/') {
            Path::new("/")
        } else {
            working_dir
        };
        let parts = word.text.trim_start_matches('/').split('/');
        let paths = parts.fold(vec![root.to_owned()], |paths, part| step(&paths, part));
        found.extend(paths.into_iter().map(OsString::from));
        found.sort();
    }
    if found.is_empty() {
        found.push(word.text.clone().into());
    }
    found
}

/// What one part of a pattern matches in each of `folders`.
fn step(folders: &[PathBuf], part: &str) -> Vec<PathBuf> {
    let Some(matcher) = matcher(part) else {
        let paths = folders.iter().map(|folder| folder.join(part));
        return paths.filter(|it| it.symlink_metadata().is_ok()).collect();
    };
    let is_match = |name: OsString| {
        let is_hidden = name.as_encoded_bytes().starts_with(b".") && !part.starts_with('.');
        !is_hidden && matcher.is_match(&name.to_string_lossy())
    };
    let entries = folders
        .iter()
        .flat_map(|it| it.read_dir())
        .flatten()
        .flatten();
    let matching = entries.filter(|entry| is_match(entry.file_name()));
    matching.map(|entry| entry.path()).collect()
}

/// `None` for a part that stands for itself.
///
/// `globset` will not do here: its `?` and `[…]` match a byte, and lit's a character.
fn matcher(part: &str) -> Option<Regex> {
    if !part.contains(['*', '?', '[']) {
        return None;
    }
    let characters: Vec<char> = part.chars().collect();
    let (mut rest, mut pattern) = (&characters[..], String::new());
    while let [first, after @ ..] = rest {
        rest = after;
        pattern += &match first {
            '*' => ".*".into(),
            '?' => ".".into(),
            '[' => take_class(&mut rest).unwrap_or_else(|| literal('[')),
            _ => literal(*first),
        };
    }
    Regex::new(&format!("(?s)^{pattern}$")).ok()
}

/// Takes what follows a `[`, if a `]` closes it. Only `!` negates, and a first `]` is a member.
fn take_class(rest: &mut &[char]) -> Option<String> {
    let start = usize::from(rest.first() == Some(&'!'));
    let end = start + 1 + rest.get(start + 1..)?.iter().position(|&it| it == ']')?;
    let (mut members, mut class) = (&rest[start..end], String::new());
    *rest = &rest[end + 1..];
    while let [low, '-', high, after @ ..] | [low @ high, after @ ..] = members {
        if low <= high {
            class += &format!("{}-{}", literal(*low), literal(*high));
        }
        members = after;
    }
    // No name holds a `/`, which keeps a class of backward ranges from being empty.
    Some(format!("[{}/{class}]", "^".repeat(start)))
}

fn literal(character: char) -> String {
    format!("\\x{{{:x}}}", u32::from(character))
}
