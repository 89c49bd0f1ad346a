//! lit's own substitutions, such as `%s` and `%t`.
//!
//! lit pastes paths into commands as they are, so a space in one splits it. Here the characters
//! that a shell would act on are hidden until the line is complete, and then quoted to suit.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

/// Where a test is.
#[derive(Clone, Copy)]
pub(crate) struct Paths<'a> {
    pub source: &'a Path,
    /// `%t` without its `.tmp`.
    pub temp_base: &'a Path,
}

/// What `%%` becomes until substitution is over.
pub(super) const HIDDEN_PERCENT: &str = "\u{10ff25}";

/// ASCII is hidden by moving it into a private-use block.
const HIDDEN_BASE: u32 = 0x10_ff00;

const SPECIAL: &str = " \t\n\r\"'\\`$&|;<>()*?[]{}%";

impl Paths<'_> {
    pub(super) fn substitute(&self, line: &str) -> String {
        let mut expanded = String::with_capacity(line.len() + 128);
        let mut rest = line;
        while let Some((before, after)) = rest.split_once('%') {
            expanded += before;
            rest = match self.lookup(after) {
                Some((value, after)) => {
                    expanded += &value;
                    after
                }
                None => {
                    expanded.push('%');
                    after
                }
            };
        }
        expanded + rest
    }

    /// Whether `name`, such as `%{pathsep}`, is a standard substitution.
    pub(super) fn defines(&self, name: &str) -> bool {
        name.strip_prefix('%')
            .and_then(|name| self.lookup(name))
            .is_some()
    }

    /// The value of the substitution at the start of `text`, which follows a `%`, and the text after it.
    fn lookup<'t>(&self, text: &'t str) -> Option<(String, &'t str)> {
        if let Some(braced) = text.strip_prefix('{') {
            let end = braced.bytes().take(32).position(|b| b == b'}')?;
            return Some((self.braced(&braced[..end])?, &braced[end + 1..]));
        }
        if let Some(rest) = text.strip_prefix("basename_t") {
            return Some((self.braced("t:stem")?, rest));
        }
        let name = ["/e", "/", ":"]
            .iter()
            .find_map(|form| text.strip_prefix(form))
            .unwrap_or(text);
        let (letter, rest) = name.split_at_checked(1)?;
        if text.starts_with("/e") && letter != "t" {
            return None;
        }
        let path = self.path(letter)?;
        let path = match text.starts_with(':') {
            true => path.strip_prefix("/").unwrap_or(&path),
            false => &path,
        };
        Some((hide(&path.to_string_lossy()), rest))
    }

    fn braced(&self, name: &str) -> Option<String> {
        let value = match name {
            "pathsep" => ":".into(),
            "fs-sep" | "fs-src-root" | "fs-tmp-root" => "/".into(),
            "s:basename" => self.source.file_name()?.to_string_lossy(),
            "s:stem" => self.source.file_stem()?.to_string_lossy(),
            "t:stem" => self.temp_base.file_name()?.to_string_lossy(),
            _ => {
                let (letter, form) = name.split_once(':')?;
                let forward = letter.strip_prefix('/');
                let path = self.path(forward.unwrap_or(letter))?;
                return match form {
                    "real" => Some(hide(&real_path(&path).to_string_lossy())),
                    // For `sed 's@…@…@'`; the backslashes are the test's own, so stay visible.
                    "regex_replacement" if forward.is_some() => {
                        let hidden = hide(&path.to_string_lossy()).replace('@', r"\@");
                        Some(hidden.replace(&hide("&"), r"\&"))
                    }
                    _ => None,
                };
            }
        };
        Some(hide(&value))
    }

    fn path(&self, letter: &str) -> Option<Cow<'_, Path>> {
        Some(match letter {
            "s" => self.source.into(),
            "S" | "p" => self.source.parent()?.into(),
            "t" => self.temp_base.with_added_extension("tmp").into(),
            "T" => self.temp_base.parent()?.into(),
            _ => return None,
        })
    }
}

/// The path with links resolved as far as it exists.
fn real_path(path: &Path) -> PathBuf {
    path.canonicalize()
        .unwrap_or_else(|_| match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => real_path(parent).join(name),
            _ => path.to_owned(),
        })
}

fn hide(text: &str) -> String {
    let is_special = |c: char| !c.is_ascii_alphanumeric() && c != '/' && SPECIAL.contains(c);
    text.chars()
        .map(|c| match is_special(c) {
            true => char::from_u32(HIDDEN_BASE + c as u32).unwrap_or(c),
            false => c,
        })
        .collect()
}

fn unhide(c: char) -> Option<char> {
    let code = (c as u32).checked_sub(HIDDEN_BASE)?;
    char::from_u32(code).filter(|c| SPECIAL.contains(*c))
}

/// Brings back the hidden characters, each quoted for the place where it stands.
pub(super) fn reveal(line: &str) -> String {
    if line.is_ascii() {
        return line.to_owned();
    }
    let mut revealed = String::with_capacity(line.len());
    let mut quote = None;
    let mut escaped = false;
    let mut in_readfile = false;
    for c in line.chars() {
        let c = match (unhide(c), quote) {
            (None, _) => c,
            (Some('%'), _) => '%',
            (Some(hidden), quote) => {
                match (hidden, quote) {
                    // The shell takes that file's name as it stands.
                    _ if in_readfile => revealed.push(hidden),
                    ('\'', Some('\'')) => revealed += r#"'"'"'"#,
                    ('"' | '\\', Some('"')) => revealed.extend(['\\', hidden]),
                    ('$' | '`', Some('"')) => revealed.extend(['"', '\'', hidden, '\'', '"']),
                    (_, Some(_)) => revealed.push(hidden),
                    // lit's shell reads a backslash at the start of a word as itself.
                    ('\'', None) => revealed += "\"'\"",
                    (_, None) => revealed.extend(['\'', hidden, '\'']),
                }
                continue;
            }
        };
        revealed.push(c);
        in_readfile =
            (in_readfile && c != '}') || revealed.ends_with(litrun_shell::commands::READFILE);
        match (c, quote) {
            _ if escaped => escaped = false,
            ('\\', None | Some('"')) => escaped = true,
            ('\'' | '"', None) => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            _ => {}
        }
    }
    revealed
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn expand(source: &str, line: &str) -> String {
        let paths = Paths {
            source: Path::new(source),
            temp_base: Path::new("/nowhere/Output/a.b.ll"),
        };
        reveal(&paths.substitute(line))
    }

    #[test]
    fn expands_every_form() {
        let cases = [
            ("%s %/s %:s", "/s@c/a.b.ll /s@c/a.b.ll s@c/a.b.ll"),
            ("%S %p %ptx", "/s@c /s@c /s@ctx"),
            ("%t.o %T", "/nowhere/Output/a.b.ll.tmp.o /nowhere/Output"),
            (
                "%/et %{t:real}",
                "/nowhere/Output/a.b.ll.tmp /nowhere/Output/a.b.ll.tmp",
            ),
            (
                "%basename_t %{t:stem} %{s:stem} %{s:basename}",
                "a.b.ll a.b.ll a.b a.b.ll",
            ),
            ("%{pathsep}%{fs-sep}%{fs-src-root}", "://"),
            ("%{/S:regex_replacement}", r"/s\@c"),
            ("%x %{x} %/es %é %", "%x %{x} %/es %é %"),
        ];
        for (line, expected) in cases {
            assert_eq!(expand("/s@c/a.b.ll", line), expected);
        }
    }

    #[test]
    fn leaves_a_readfile_name_unquoted() {
        assert_eq!(
            expand("/a b", "%{readfile:%s} %s"),
            "%{readfile:/a b} /a' 'b"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(500))]

        #[test]
        fn a_path_stays_one_word_in_any_quotes(source in r#"/[a é"'\\$`;|&*%#\n]{1,8}"#) {
            let words = shlex::split(&expand(&source, r#"%s '%s' "%s" "\""%s"#));
            let expected = vec![source.clone(), source.clone(), source.clone(), format!("\"{source}")];
            prop_assert_eq!(words, Some(expected));
        }
    }
}
