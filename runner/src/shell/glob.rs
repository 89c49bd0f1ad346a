//! Expands wildcards as lit does: to sorted absolute paths, or to the pattern when none match.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::syntax::Word;

pub(super) fn expand_all(words: &[Word], working_dir: &Path) -> Vec<OsString> {
    let expanded = words.iter().flat_map(|word| expand(word, working_dir));
    expanded.collect()
}

/// Never empty.
pub(super) fn expand(word: &Word, working_dir: &Path) -> Vec<OsString> {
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
        !is_hidden && matcher.is_match(name)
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
fn matcher(part: &str) -> Option<GlobMatcher> {
    if !part.contains(['*', '?', '[']) {
        return None;
    }
    // Braces and `**` mean more to globset than to lit.
    let mut pattern = String::new();
    for character in part.chars() {
        match character {
            '*' if pattern.ends_with('*') => {}
            '{' | '}' => pattern.extend(['[', character, ']']),
            _ => pattern.push(character),
        }
    }
    let mut builder = GlobBuilder::new(&pattern);
    builder.backslash_escape(false).allow_unclosed_class(true);
    Some(builder.build().ok()?.compile_matcher())
}
