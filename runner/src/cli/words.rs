//! Gathers the words of the command line, with `LIT_OPTS` and `@file` arguments.

use std::ffi::OsString;

const MAX_FILE_NESTING: usize = 16;

#[derive(Debug, thiserror::Error)]
pub(super) enum WordsError {
    #[error("LIT_OPTS has an unclosed quote")]
    UnclosedQuote,
    #[error("@{0}: argument files nest more than {MAX_FILE_NESTING} deep")]
    TooDeep(String),
    #[error("cannot read @{0}: {1}")]
    Unreadable(String, std::io::Error),
}

pub(super) fn gather(
    mut args: impl Iterator<Item = OsString>,
    lit_opts: Option<OsString>,
) -> Result<Vec<OsString>, WordsError> {
    let lit_opts = lit_opts.unwrap_or_default();
    let lit_opts = shlex::split(&lit_opts.to_string_lossy()).ok_or(WordsError::UnclosedQuote)?;
    let mut words = Vec::from_iter(args.next());
    // Each source may have a `--` of its own, which must not make paths of the other's flags.
    let mut paths = Vec::new();
    let sources: [Vec<OsString>; 2] = [args.collect(), lit_opts.iter().map(Into::into).collect()];
    for source in sources {
        let start = words.len();
        for word in source {
            add(&mut words, word, 0)?;
        }
        if let Some(offset) = words[start..].iter().position(|word| word == "--") {
            paths.extend(words.drain(start + offset..).skip(1));
        }
    }
    if !paths.is_empty() {
        words.push("--".into());
        words.extend(paths);
    }
    Ok(words)
}

fn add(words: &mut Vec<OsString>, word: OsString, depth: usize) -> Result<(), WordsError> {
    let Some(file) = word.to_str().and_then(|word| word.strip_prefix('@')) else {
        words.push(word);
        return Ok(());
    };
    if depth == MAX_FILE_NESTING {
        return Err(WordsError::TooDeep(file.to_owned()));
    }
    let text = std::fs::read_to_string(file)
        .map_err(|error| WordsError::Unreadable(file.to_owned(), error))?;
    let mut lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .filter(|line| !line.is_empty());
    lines.try_for_each(|line| add(words, line.into(), depth + 1))
}
