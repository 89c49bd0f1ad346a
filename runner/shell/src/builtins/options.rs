//! Flags, paths and error messages in the manner of lit's built-ins, which tests match.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::halt::describe;

/// A command line with its flags, which may stand anywhere before `--`, taken out.
#[derive(Debug, Default)]
pub(crate) struct Options<'a> {
    /// Each flag without its dashes, and its value if it takes one.
    pub flags: Vec<(&'a str, &'a str)>,
    pub operands: Vec<&'a OsStr>,
}

/// In the words of Python's `getopt`, which lit's built-ins use.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OptionError {
    #[error("option {0} not recognized")]
    Unknown(String),
    #[error("option -{0} requires argument")]
    MissingValue(char),
}

impl<'a> Options<'a> {
    /// `short` lists the one-letter flags, with `:` after those that take a value.
    pub fn parse(
        args: &'a [OsString],
        short: &str,
        long: Option<&'a str>,
    ) -> Result<Self, OptionError> {
        let mut options = Self::default();
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            let text = arg.to_str().unwrap_or_default();
            if text == "--" {
                options
                    .operands
                    .extend(args.by_ref().map(OsString::as_os_str));
            } else if let Some(name) = text.strip_prefix("--") {
                let flag = long.filter(|long| long.starts_with(name));
                let flag = flag.ok_or_else(|| OptionError::Unknown(text.into()))?;
                options.flags.push((flag, ""));
            } else if let Some(mut letters) = text.strip_prefix('-').filter(|it| !it.is_empty()) {
                while let Some(letter) = letters.chars().next() {
                    let flag;
                    (flag, letters) = letters.split_at(letter.len_utf8());
                    let known = short.split_once(letter).filter(|_| letter != ':');
                    let (_, after) =
                        known.ok_or_else(|| OptionError::Unknown(format!("-{flag}")))?;
                    let value = match after.starts_with(':') {
                        false => "",
                        true if !letters.is_empty() => std::mem::take(&mut letters),
                        true => (args.next().and_then(|value| value.to_str()))
                            .ok_or(OptionError::MissingValue(letter))?,
                    };
                    options.flags.push((flag, value));
                }
            } else {
                options.operands.push(arg);
            }
        }
        Ok(options)
    }

    pub fn has(&self, flag: &str) -> bool {
        self.value(flag).is_some()
    }

    /// The last value given for `flag`.
    pub fn value(&self, flag: &str) -> Option<&'a str> {
        let given = self.flags.iter().rfind(|(name, _)| *name == flag);
        given.map(|&(_, value)| value)
    }
}

/// An absolute path as it is; a relative one with its links and `..` resolved as far as it exists.
pub(crate) fn resolve(working_dir: &Path, path: &Path) -> PathBuf {
    if path.is_absolute() {
        return path.to_owned();
    }
    let joined = working_dir.join(path);
    joined.canonicalize().unwrap_or_else(|_| {
        joined
            .components()
            .fold(PathBuf::new(), |mut resolved, part| {
                match part {
                    Component::ParentDir => drop(resolved.pop()),
                    _ => resolved.push(part),
                }
                resolved.canonicalize().unwrap_or(resolved)
            })
    })
}

/// Such as `[Errno 2] No such file or directory: 'name'`.
pub(crate) fn file_error(error: &io::Error, path: &Path) -> String {
    let number = error.raw_os_error().unwrap_or_default();
    format!("[Errno {number}] {}: '{}'", describe(error), path.display())
}
