//! Python's regex syntax, which substitutions and `--filter` are written in.
//!
//! A pattern is rewritten into `fancy_regex`'s syntax, where the same text often means
//! something else: `{foo}`, `\<`, `\Z`, `$`, `[[` and `[a&&b]` all differ.

use std::fmt::Write;

use fancy_regex::{Captures, Regex, RegexBuilder};

/// Matching gives up with an error after this many, instead of running for ever.
const MAX_BACKTRACKS: usize = 10_000_000;

/// What is wrong with a pattern or a template, in the words of Python's `re`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    #[error("missing {0}")]
    Missing(char),
    #[error("unbalanced parenthesis")]
    Unbalanced,
    #[error("missing ), unterminated subpattern")]
    OpenGroup,
    #[error("unterminated character set")]
    OpenSet,
    #[error("missing >, unterminated name")]
    OpenName,
    #[error("nothing to repeat")]
    NothingToRepeat,
    #[error("redefinition of group name '{0}'")]
    GroupNamedTwice(String),
    #[error("invalid group reference {0}")]
    NoSuchGroup(String),
    #[error("global flags not at the start of the expression")]
    LateFlags,
    #[error("unknown extension after (?")]
    UnknownExtension,
    #[error("bad escape (end of pattern)")]
    EscapeAtEnd,
    #[error(r"bad escape \{0}")]
    BadEscape(char),
    #[error(r"incomplete escape \{0}")]
    IncompleteEscape(char),
    #[error("bad character range")]
    BadRange,
    /// The regex engine's own complaint.
    #[error("{0}")]
    Refused(String),
}

/// Compiles a pattern with the meaning that Python's `re` gives it.
pub fn compile_python_regex(pattern: &str) -> Result<Regex, PatternError> {
    build(&translate(pattern, Flags::default(), false)?)
}

/// Compiles what [`translate`] returned.
pub fn build(translated: &str) -> Result<Regex, PatternError> {
    RegexBuilder::new(translated)
        .backtrack_limit(MAX_BACKTRACKS)
        .build()
        .map_err(|error| PatternError::Refused(error.to_string()))
}

/// Python's `re.I`, `re.M`, `re.S`, `re.X` and `re.A`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Flags {
    pub ignore_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
    pub verbose: bool,
    pub ascii: bool,
}

/// With `to_end`, a match must reach the end of the text.
pub fn translate(pattern: &str, flags: Flags, to_end: bool) -> Result<String, PatternError> {
    let mut translator = Translator {
        rest: pattern,
        out: String::with_capacity(pattern.len() + 16),
        flags,
        ignores_case: flags.ignore_case,
        name_all: pattern.contains("(?P<"),
        open: Vec::new(),
        groups: Vec::new(),
        repeatable: false,
    };
    translator.translate()?;
    let case = if translator.ignores_case { "(?i)" } else { "" };
    let body = translator.out;
    Ok(if to_end {
        format!(r"{case}(?:{body})\z")
    } else {
        format!("{case}{body}")
    })
}

/// Starts the names given to plain groups, since `fancy_regex` cannot refer to a group by its
/// number once any group has a name.
pub const UNNAMED_GROUP: &str = "unnamed__";

struct Translator<'a> {
    rest: &'a str,
    out: String,
    flags: Flags,
    /// Whether the whole pattern ignores case.
    ignores_case: bool,
    name_all: bool,
    /// The flags to go back to as each open group closes.
    open: Vec<Flags>,
    groups: Vec<String>,
    repeatable: bool,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn until(&mut self, end: char) -> Result<&'a str, PatternError> {
        let (text, rest) = self
            .rest
            .split_once(end)
            .ok_or(PatternError::Missing(end))?;
        self.rest = rest;
        Ok(text)
    }

    fn emit(&mut self, text: &str, repeatable: bool) {
        self.out.push_str(text);
        self.repeatable = repeatable;
    }

    fn translate(&mut self) -> Result<(), PatternError> {
        while let Some(c) = self.next() {
            match c {
                ' ' | '\t'..='\r' if self.flags.verbose => {}
                '#' if self.flags.verbose => {
                    self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
                }
                '\\' => self.escape()?,
                '[' => self.set()?,
                '(' => self.group()?,
                ')' => {
                    self.flags = self.open.pop().ok_or(PatternError::Unbalanced)?;
                    self.emit(")", true);
                }
                '|' => self.emit("|", false),
                '.' => self.emit(if self.flags.dot_all { "(?s:.)" } else { "." }, true),
                '^' => self.emit(if self.flags.multiline { "(?m:^)" } else { "^" }, false),
                '$' if self.flags.multiline => self.emit("(?m:$)", false),
                '$' => self.emit(r"(?=\n?\z)", false),
                '*' | '+' | '?' => self.repeat(&c.to_string())?,
                '{' => match self.count() {
                    Some(count) => self.repeat(&count)?,
                    None => self.literal(c),
                },
                _ => self.literal(c),
            }
        }
        if self.open.is_empty() {
            Ok(())
        } else {
            Err(PatternError::OpenGroup)
        }
    }

    fn literal(&mut self, c: char) {
        if r"\.+*?()|[]{}^$#".contains(c) {
            self.out.push('\\');
        }
        self.out.push(c);
        self.repeatable = true;
    }

    /// The count that a `{` opens. Any other brace is plain text.
    fn count(&mut self) -> Option<String> {
        let end = self.rest.find(|c: char| !c.is_ascii_digit() && c != ',')?;
        let (count, rest) = self.rest.split_at(end);
        if count.is_empty() || count.matches(',').count() > 1 {
            return None;
        }
        self.rest = rest.strip_prefix('}')?;
        Some(format!(
            "{{{}{count}}}",
            if count.starts_with(',') { "0" } else { "" }
        ))
    }

    fn repeat(&mut self, count: &str) -> Result<(), PatternError> {
        if !self.repeatable {
            return Err(PatternError::NothingToRepeat);
        }
        self.emit(count, false);
        if let Some(mode) = ["?", "+"].into_iter().find(|mode| self.eat(mode)) {
            self.out.push_str(mode);
        }
        Ok(())
    }

    fn group(&mut self) -> Result<(), PatternError> {
        let outer = self.flags;
        if !self.eat("?") {
            self.capture(format!("{UNNAMED_GROUP}{}", self.groups.len() + 1));
        } else if self.eat("P<") {
            let name = self.until('>')?;
            if self.groups.iter().any(|known| known == name) {
                return Err(PatternError::GroupNamedTwice(name.to_owned()));
            }
            self.capture(name.to_owned());
        } else if self.eat("P=") {
            let name = self.until(')')?;
            return self.back_reference(name);
        } else if self.eat("#") {
            return self.until(')').map(drop);
        } else if self.eat("(") {
            let name = self.until(')')?;
            let group = self.group_label(name)?;
            let group = if self.name_all {
                format!("<{group}>")
            } else {
                group
            };
            self.emit(&format!("(?({group})"), false);
        } else if let Some(kind) = [":", "=", "!", "<=", "<!", ">"]
            .into_iter()
            .find(|kind| self.eat(kind))
        {
            self.emit(&format!("(?{kind}"), false);
        } else if !self.inline_flags()? {
            return Ok(());
        }
        self.open.push(outer);
        Ok(())
    }

    fn capture(&mut self, name: String) {
        self.emit(
            &if self.name_all {
                format!("(?P<{name}>")
            } else {
                "(".to_owned()
            },
            false,
        );
        self.groups.push(name);
    }

    /// Reads `(?im)` or `(?i-s:`, and says whether that opened a group.
    fn inline_flags(&mut self) -> Result<bool, PatternError> {
        let mut on = true;
        loop {
            match self.next() {
                Some('i') => self.flags.ignore_case = on,
                Some('m') => self.flags.multiline = on,
                Some('s') => self.flags.dot_all = on,
                Some('x') => self.flags.verbose = on,
                Some('a') => self.flags.ascii = true,
                Some('u') => self.flags.ascii = false,
                Some('-') => on = false,
                Some(':') => {
                    self.emit(
                        if self.flags.ignore_case {
                            "(?i:"
                        } else {
                            "(?-i:"
                        },
                        false,
                    );
                    return Ok(true);
                }
                Some(')') if self.out.is_empty() => {
                    self.ignores_case = self.flags.ignore_case;
                    return Ok(false);
                }
                Some(')') => return Err(PatternError::LateFlags),
                _ => return Err(PatternError::UnknownExtension),
            }
        }
    }

    /// What the rewritten pattern calls the group with this name or number.
    fn group_label(&self, name: &str) -> Result<String, PatternError> {
        let index = match name.parse::<usize>() {
            Ok(number) => number
                .checked_sub(1)
                .filter(|index| *index < self.groups.len()),
            Err(_) => self.groups.iter().position(|known| known == name),
        };
        let index = index.ok_or(PatternError::NoSuchGroup(name.to_owned()))?;
        Ok(if self.name_all {
            self.groups[index].clone()
        } else {
            (index + 1).to_string()
        })
    }

    fn back_reference(&mut self, name: &str) -> Result<(), PatternError> {
        let group = self.group_label(name)?;
        self.emit(
            &if self.name_all {
                format!(r"\k<{group}>")
            } else {
                format!(r"(?:\{group})")
            },
            true,
        );
        Ok(())
    }

    fn escape(&mut self) -> Result<(), PatternError> {
        const WORD: &str = "[0-9A-Za-z_]";
        if let Some((number, rest)) = group_number(self.rest) {
            self.rest = rest;
            return self.back_reference(number);
        }
        if let Some(class) = self.class() {
            self.emit(class, true);
        } else if self.eat("A") {
            self.emit(r"\A", false);
        } else if self.eat("Z") || self.eat("z") {
            self.emit(r"\z", false);
        } else if let Some(kind) = ["b", "B"].into_iter().find(|kind| self.eat(kind)) {
            let edge = match (self.flags.ascii, kind) {
                (false, _) => format!(r"\{kind}"),
                (true, "b") => format!("(?:(?<!{WORD})(?={WORD})|(?<={WORD})(?!{WORD}))"),
                (true, _) => format!("(?:(?<!{WORD})(?!{WORD})|(?<={WORD})(?={WORD}))"),
            };
            self.emit(&edge, false);
        } else {
            let c = self.escaped_char()?;
            self.literal(c);
        }
        Ok(())
    }

    /// `\d` and its like, after the backslash.
    fn class(&mut self) -> Option<&'static str> {
        // The letter, then its meaning in Unicode and in ASCII.
        const CLASSES: [(&str, &str, &str); 6] = [
            ("d", r"\d", "[0-9]"),
            ("D", r"\D", "[^0-9]"),
            ("w", r"\w", "[0-9A-Za-z_]"),
            ("W", r"\W", "[^0-9A-Za-z_]"),
            ("s", r"[\s\x1c-\x1f]", "[ \t-\r]"),
            ("S", r"[^\s\x1c-\x1f]", "[^ \t-\r]"),
        ];
        let (_, unicode, ascii) = CLASSES.into_iter().find(|(letter, ..)| self.eat(letter))?;
        Some(if self.flags.ascii { ascii } else { unicode })
    }

    /// The one character that an escape stands for, after the backslash.
    fn escaped_char(&mut self) -> Result<char, PatternError> {
        if let Some((c, rest)) = control_or_octal(self.rest) {
            self.rest = rest;
            return Ok(c);
        }
        let c = self.next().ok_or(PatternError::EscapeAtEnd)?;
        let length = match c {
            'x' => 2,
            'u' => 4,
            'U' => 8,
            _ if c.is_ascii_alphanumeric() => return Err(PatternError::BadEscape(c)),
            _ => return Ok(c),
        };
        let decoded = self
            .rest
            .split_at_checked(length)
            .and_then(|(digits, rest)| {
                self.rest = rest;
                char::from_u32(u32::from_str_radix(digits, 16).ok()?)
            });
        decoded.ok_or(PatternError::IncompleteEscape(c))
    }

    fn set(&mut self) -> Result<(), PatternError> {
        let negated = self.eat("^");
        self.out.push_str(if negated { "[^" } else { "[" });
        // The first member may be `]`.
        loop {
            if let Some(low) = self.set_member()?
                && !self.rest.starts_with("-]")
                && self.eat("-")
            {
                self.out.push('-');
                self.set_member()?
                    .filter(|high| *high >= low)
                    .ok_or(PatternError::BadRange)?;
            }
            if self.eat("]") {
                self.emit("]", true);
                return Ok(());
            }
        }
    }

    /// Writes one member of a set, and returns it unless it is a class.
    fn set_member(&mut self) -> Result<Option<char>, PatternError> {
        let mut c = self.next().ok_or(PatternError::OpenSet)?;
        if c == '\\' {
            if let Some(class) = self.class() {
                self.out.push_str(class);
                return Ok(None);
            }
            c = self.escaped_char()?;
        }
        if c.is_ascii_punctuation() {
            let _ = write!(self.out, r"\x{:02X}", u32::from(c));
        } else {
            self.out.push(c);
        }
        Ok(Some(c))
    }
}

/// Splits off the number in `\1` to `\99`, after the backslash. Three octal digits are a character.
fn group_number(text: &str) -> Option<(&str, &str)> {
    let digits = text.bytes().take(2).take_while(u8::is_ascii_digit).count();
    (digits > 0 && !text.starts_with('0') && octal_digits(text) < 3).then(|| text.split_at(digits))
}

fn octal_digits(text: &str) -> usize {
    text.bytes()
        .take(3)
        .take_while(|byte| (b'0'..=b'7').contains(byte))
        .count()
}

/// The escapes that patterns and templates share, after the backslash.
fn control_or_octal(text: &str) -> Option<(char, &str)> {
    if let Some(index) = b"abtnvfr"
        .iter()
        .position(|letter| text.as_bytes().first() == Some(letter))
    {
        return Some((char::from(7 + index as u8), &text[1..]));
    }
    let (digits, rest) = text.split_at(octal_digits(text));
    Some((char::from(u8::from_str_radix(digits, 8).ok()?), rest))
}

/// Expands the replacement of Python's `re.sub`: `\1`, `\g<name>`, `\n` and the like.
pub fn expand_python_template(template: &str, captures: &Captures) -> Result<String, PatternError> {
    let group = |name: &str| match name.parse::<usize>() {
        Ok(number) if number < captures.len() => {
            Ok(captures.get(number).map_or("", |found| found.as_str()))
        }
        Ok(_) => Err(PatternError::NoSuchGroup(name.to_owned())),
        Err(_) => Ok(captures.name(name).map_or("", |found| found.as_str())),
    };
    let mut out = String::new();
    let mut rest = template;
    while let Some((plain, escape)) = rest.split_once('\\') {
        out.push_str(plain);
        let reference = match escape.strip_prefix("g<") {
            Some(named) => Some(named.split_once('>').ok_or(PatternError::OpenName)?),
            None => group_number(escape),
        };
        rest = if let Some((name, rest)) = reference {
            out.push_str(group(name)?);
            rest
        } else if let Some((c, rest)) = control_or_octal(escape) {
            out.push(c);
            rest
        } else {
            match escape.chars().next() {
                None => return Err(PatternError::EscapeAtEnd),
                Some(c) if c.is_ascii_alphabetic() => return Err(PatternError::BadEscape(c)),
                Some(_) => out.push('\\'),
            }
            escape.strip_prefix('\\').unwrap_or(escape)
        };
    }
    Ok(out + rest)
}

/// Python's `re.escape`. lit compares patterns as text, so the exact spelling matters.
pub fn escape(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(c) {
            out.push('\\');
        }
        out.push(c);
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_python() {
        for (pattern, text, expected) in [
            ("%{foo}", "a %{foo}", Some("%{foo}")),
            ("%{a:b}{}", "%{a:b}{}", Some("%{a:b}{}")),
            ("a{,2}", "aaa", Some("aa")),
            ("a{2}b{1,}?", "aabb", Some("aab")),
            (r"\b{x}", "a{x}", Some("{x}")),
            (r"a\Z", "a\n", None),
            ("a$", "a\n", Some("a")),
            ("a$", "a\nb", None),
            ("(?m)^b$", "a\nb\nc", Some("b")),
            (r"\<a\>", "a <a>", Some("<a>")),
            (r"(?P<x>a|b)(c)(?P=x)\2", "acbc bcbc", Some("bcbc")),
            (r"(a)\1\060", "aa0", Some("aa0")),
            ("[[:alpha:]]", "a :]", Some(":]")),
            ("[]a&&b~~^-]+", "x]&~^-", Some("]&~^-")),
            (r"[+--]+", "*+,-.", Some("+,-")),
            (r"[^\W\d]+", "1éa2", Some("éa")),
            (r"(?a)\b[\w.]+", "éa.b", Some("a.b")),
            (r"(?<!(\.|\-|\<))\bllc\b(?!(\-|\.))", "-llc <llc llc.", None),
            ("(?ix) a b # c\n d", "ABD", Some("ABD")),
            ("(?i:a)b(?s:.)", "AB\nAb\n", Some("Ab\n")),
            ("(<)?a(?(1)>|;)", "<a a;", Some("a;")),
            ("a++a", "aaa", None),
        ] {
            let found = compile_python_regex(pattern).unwrap().find(text).unwrap();
            assert_eq!(found.map(|found| found.as_str()), expected, "{pattern}");
        }
    }

    #[test]
    fn patterns_that_python_refuses_are_errors() {
        for pattern in [
            "(", ")", "[a", "*a", "a**", r"\q", "\\", r"\1", "[b-a]", "a(?i)", r"\x1",
        ] {
            assert!(compile_python_regex(pattern).is_err(), "{pattern}");
        }
    }

    #[test]
    fn templates_expand_as_in_python() {
        let regex = compile_python_regex("(a)(?P<n>b)(c)?").unwrap();
        let captures = regex.captures("ab").unwrap().unwrap();
        for (template, expected) in [
            (r"\2\1\3$1", Some("ba$1")),
            (r"\g<n>\g<0>\g<1>0", Some("baba0")),
            (r"\\1\n\.\0\101", Some("\\1\n\\.\0A")),
            (r"\4", None),
            (r"\q", None),
            ("\\", None),
        ] {
            let expanded = expand_python_template(template, &captures);
            assert_eq!(expanded.ok().as_deref(), expected, "{template}");
        }
    }
}
