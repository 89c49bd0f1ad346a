//! Quotes words so that bash and lit's internal shell both read them back unchanged.

use std::borrow::Cow;

/// The word, in single quotes if it needs them. Logs spell commands this way, as lit's do.
pub(crate) fn word(text: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
    if !text.is_empty() && text.chars().all(plain) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r#"'"'"'"#)).into()
}

/// The words as one command line.
pub(crate) fn command(words: &[impl AsRef<str>]) -> String {
    let quoted: Vec<_> = words.iter().map(|text| word(text.as_ref())).collect();
    quoted.join(" ")
}
