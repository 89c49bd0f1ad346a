//! Python regexes that are compiled only when a text could match them.
//!
//! LLVM's configuration has over a hundred substitutions, and a RUN line needs two or three.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use fancy_regex::Regex;

#[derive(Debug)]
pub(super) struct LazyRegex {
    pub source: String,
    /// Text that every match contains.
    required: String,
    /// The pattern matches `required` and nothing else.
    is_literal: bool,
    compiled: OnceLock<Result<Regex, PatternError>>,
}

/// A pattern that is no regular expression, with the regex compiler's words.
#[derive(Debug, Clone, thiserror::Error)]
#[error("invalid regular expression '{pattern}': {complaint}")]
pub(crate) struct PatternError {
    pattern: String,
    complaint: String,
}

impl LazyRegex {
    /// The one `LazyRegex` for this source, so that it is compiled at most once in a run.
    pub fn shared(source: &str) -> Arc<Self> {
        static ALL: LazyLock<Mutex<HashMap<String, Arc<LazyRegex>>>> =
            LazyLock::new(Mutex::default);
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = all.get(source) {
            return Arc::clone(known);
        }
        let (required, is_literal) = required_text(source).unwrap_or_default();
        let pattern = Arc::new(Self {
            source: source.to_owned(),
            required,
            is_literal,
            compiled: OnceLock::new(),
        });
        all.insert(source.to_owned(), Arc::clone(&pattern));
        pattern
    }

    pub fn may_match(&self, text: &str) -> bool {
        text.contains(&self.required)
    }

    pub fn as_literal(&self) -> Option<&str> {
        self.is_literal.then_some(&self.required)
    }

    pub fn regex(&self) -> Result<&Regex, PatternError> {
        let compile = || {
            litrun_config::compile_python_regex(&self.source).map_err(|error| PatternError {
                pattern: self.source.clone(),
                complaint: error.to_string(),
            })
        };
        self.compiled
            .get_or_init(compile)
            .as_ref()
            .map_err(Clone::clone)
    }
}

/// The longest run of plain characters at the pattern's top level, and whether that is all of it.
/// `None` for anything that this scan does not follow.
fn required_text(pattern: &str) -> Option<(String, bool)> {
    let mut runs = vec![String::new()];
    let mut rest = pattern;
    while let Some(c) = rest.chars().next() {
        let run = runs.last_mut()?;
        if let Some(after) = strip_repetition(rest) {
            run.pop();
            runs.push(String::new());
            rest = after;
            continue;
        }
        rest = &rest[c.len_utf8()..];
        match c {
            '|' | ')' => return None,
            '\\' => {
                let escaped = rest.chars().next()?;
                rest = &rest[escaped.len_utf8()..];
                match escaped {
                    'b' | 'B' | 'd' | 'D' | 's' | 'S' | 'w' | 'W' => runs.push(String::new()),
                    _ if escaped.is_ascii_alphanumeric() => return None,
                    _ => run.push(escaped),
                }
            }
            '(' | '[' | '.' | '^' | '$' => {
                runs.push(String::new());
                rest = match c {
                    '(' => skip_group(rest)?,
                    '[' => skip_class(rest)?,
                    _ => rest,
                };
            }
            _ => run.push(c),
        }
    }
    let is_literal = runs.len() == 1 && !pattern.is_empty();
    Some((runs.into_iter().max_by_key(String::len)?, is_literal))
}

/// In Python, a brace that does not start a count is plain text, as in `%{name}`.
fn strip_repetition(text: &str) -> Option<&str> {
    if let Some(rest) = text.strip_prefix(['*', '+', '?']) {
        return Some(rest);
    }
    let (count, rest) = text.strip_prefix('{')?.split_once('}')?;
    let digits = |part: &str| part.bytes().all(|b| b.is_ascii_digit());
    let (low, high) = count.split_once(',').unwrap_or((count, ""));
    (!count.is_empty() && digits(low) && digits(high)).then_some(rest)
}

fn skip_group(mut rest: &str) -> Option<&str> {
    let mut depth = 1;
    let mut just_opened = true;
    while depth > 0 {
        // Flags and comments change how everything else reads.
        if just_opened
            && let Some(kind) = rest.strip_prefix('?')
            && !kind.starts_with([':', '=', '!', '<', 'P'])
        {
            return None;
        }
        let mut chars = rest.chars();
        let c = chars.next()?;
        if c == '\\' {
            chars.next()?;
        }
        rest = chars.as_str();
        just_opened = c == '(';
        match c {
            '(' => depth += 1,
            ')' => depth -= 1,
            '[' => rest = skip_class(rest)?,
            _ => {}
        }
    }
    Some(rest)
}

fn skip_class(rest: &str) -> Option<&str> {
    let rest = rest.strip_prefix('^').unwrap_or(rest);
    let mut chars = rest.strip_prefix(']').unwrap_or(rest).chars();
    loop {
        match chars.next()? {
            ']' => return Some(chars.as_str()),
            '\\' => drop(chars.next()?),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn finds_the_required_text() {
        let cases = [
            ("%{fs-sep}", Some(("%{fs-sep}", true))),
            (r"%clang\+\+", Some(("%clang++", true))),
            (r"(?<!(-|\.|/))\bllc\b(?![-.)])", Some(("llc", false))),
            ("%tools?", Some(("%tool", false))),
            ("ab{2}c", Some(("c", false))),
            ("llc|opt", None),
            ("(?i)llc", None),
        ];
        for (pattern, expected) in cases {
            let found = required_text(pattern);
            let found = found.as_ref().map(|(text, whole)| (text.as_str(), *whole));
            assert_eq!(found, expected, "{pattern}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(2000))]

        #[test]
        fn the_shortcuts_agree_with_the_regex(
            source in r"([ab%]{1,2}|[ab%]{1,2}|[.*+?|^$]|\\[b.w]|\{(1|0,|a|)\}|\((\?[:=!])?[ab]\|?b?\)|\[\^?\]?[ab)]\]){1,5}",
            text in "[ab%.{}1]{0,8}",
        ) {
            let pattern = LazyRegex::shared(&source);
            let Ok(regex) = pattern.regex() else { return Ok(()) };
            let matches = regex.is_match(&text).unwrap();
            prop_assert!(pattern.may_match(&text) || !matches);
            if let Some(literal) = pattern.as_literal() {
                prop_assert_eq!(text.replace(literal, "X"), regex.replace_all(&text, "X"));
            }
        }
    }
}
