//! lit's keywords, such as `RUN:`, in a test's text.

use std::sync::LazyLock;

/// A keyword and what follows it on its line.
pub struct KeywordLine<'a> {
    /// From 1.
    pub line: usize,
    /// Where the keyword starts in the file.
    pub offset: usize,
    /// With its colon or full stop.
    pub keyword: &'a str,
    /// The rest of the line.
    pub rest: &'a [u8],
}

/// The first keyword of each line. As in lit, it counts anywhere, even inside a longer word.
pub fn keyword_lines(source: &[u8]) -> impl Iterator<Item = KeywordLine<'_>> {
    static KEYWORD: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        let keywords = r"RUN:|XFAIL:|REQUIRES:|UNSUPPORTED:|ALLOW_RETRIES:|END\.|DEFINE:|REDEFINE:";
        regex::bytes::Regex::new(keywords).expect("the pattern is valid")
    });
    let (mut position, mut line) = (0, 1);
    std::iter::from_fn(move || {
        let found = KEYWORD.find_at(source, position)?;
        line += memchr::memchr_iter(b'\n', &source[position..found.start()]).count();
        let after = &source[found.end()..];
        let rest = &after[..memchr::memchr(b'\n', after).unwrap_or(after.len())];
        position = found.end() + rest.len();
        Some(KeywordLine {
            line,
            offset: found.start(),
            keyword: str::from_utf8(found.as_bytes()).ok()?,
            rest,
        })
    })
}

/// The line with a keyword that only one of two versions of a test has.
#[derive(Debug, thiserror::Error)]
#[error("the new contents would add or remove a line of the test's script: {0}")]
pub struct ScriptChanged(String);

/// lit finds its keywords anywhere, so a tool's output could add a RUN line, or an XFAIL, to a test.
pub fn same_script(old: &[u8], new: &[u8]) -> Result<(), ScriptChanged> {
    let keywords = |source| {
        let mut found: Vec<_> = (keyword_lines(source))
            .map(|found| (found.keyword, found.rest.trim_ascii()))
            .collect();
        found.sort();
        found
    };
    let (before, after) = (keywords(old), keywords(new));
    let uses = |all: &[_], line| all.iter().filter(|other| *other == line).count();
    let mut all = before.iter().chain(&after);
    match all.find(|&line| uses(&before, line) != uses(&after, line)) {
        Some((keyword, rest)) => Err(ScriptChanged(format!(
            "{keyword} {}",
            String::from_utf8_lossy(rest)
        ))),
        None => Ok(()),
    }
}
