//! A test's text: its encoding, and the few kinds of line that every format must recognise.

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
        let mostly_crlf = 2 * text.matches("\r\n").count() > text.matches('\n').count();
        Ok(Self {
            lines: text[bom.len()..].lines().map(str::trim_end).collect(),
            bom,
            line_ending: if mostly_crlf { "\r\n" } else { "\n" },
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

/// A comment line of the shape `; PREFIX-SUFFIX: pattern`.
pub(super) struct Check<'a> {
    pub prefix: &'a str,
    /// Empty, or such as `-NEXT`.
    pub suffix: &'static str,
    pub pattern: &'a str,
}

impl<'a> Check<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let line = line.trim_start();
        let comment = (line.strip_prefix([';', '#'])).or_else(|| line.strip_prefix("//"))?;
        let (name, pattern) = comment.trim_start().split_once(':')?;
        let (prefix, suffix) = ["-NEXT", "-LABEL", "-SAME", "-EMPTY", "-NOT", "-DAG", ""]
            .into_iter()
            .find_map(|suffix| Some((name.strip_suffix(suffix)?, suffix)))?;
        Some(Self {
            prefix,
            suffix,
            pattern: pattern.trim(),
        })
    }
}

/// The function that a line of IR starts to define.
pub(super) fn defined_function(line: &str) -> Option<&str> {
    let rest = after_word(line.trim_start(), "define")?;
    called_name(rest.split_once('@')?.1)
}

/// The name in `name(` or `"name"(`.
pub(super) fn called_name(text: &str) -> Option<&str> {
    let (name, rest) = split_name(text.strip_prefix('"').unwrap_or(text));
    let rest = rest.strip_prefix('"').unwrap_or(rest);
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

/// Applies `change` to each line, and keeps a final line break.
pub(super) fn map_lines(text: &str, change: impl FnMut(&str) -> String) -> String {
    text.split('\n').map(change).collect::<Vec<_>>().join("\n")
}
