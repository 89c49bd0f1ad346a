//! The library's interface: check a string against directives.

use std::collections::BTreeMap;
use std::fmt;

use crate::call::{Call, Verdict};
use crate::cli::CallError;
use crate::options::Options;
use crate::report::Stop;

/// Directives, and the options to check them with. Each option is named after FileCheck's flag.
#[derive(Debug, Clone)]
#[must_use]
pub struct FileCheck {
    directives: Vec<u8>,
    name: String,
    options: Options,
}

impl FileCheck {
    /// Takes the text of a check file.
    pub fn new(directives: impl AsRef<[u8]>) -> Self {
        Self {
            directives: directives.as_ref().to_vec(),
            name: "<checks>".to_owned(),
            options: Options::default(),
        }
    }

    /// Sets the file name that diagnostics give for the directives.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Adds a check prefix. With none, it is `CHECK`.
    pub fn check_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.options.check_prefixes.push(prefix.into());
        self
    }

    /// Adds a comment prefix. With none, they are `COM` and `RUN`.
    pub fn comment_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.options.comment_prefixes.push(prefix.into());
        self
    }

    /// Defines a variable, as `-DNAME=VALUE` does. A name such as `#N` or `#%x,N` defines a number.
    pub fn define(mut self, name: &str, value: impl fmt::Display) -> Self {
        self.options
            .definitions
            .push(format!("{name}={value}").into_bytes());
        self
    }

    /// Adds a pattern that must not occur between the matches.
    pub fn implicit_check_not(mut self, pattern: impl Into<String>) -> Self {
        self.options.implicit_nots.push(pattern.into().into_bytes());
        self
    }

    /// Accepts an empty input.
    pub fn allow_empty(mut self, on: bool) -> Self {
        self.options.allow_empty = on;
        self
    }

    /// Accepts a check prefix that no directive uses.
    pub fn allow_unused_prefixes(mut self, on: bool) -> Self {
        self.options.allow_unused_prefixes = on;
        self
    }

    /// Forgets the variables without a `$` at each label.
    pub fn enable_var_scope(mut self, on: bool) -> Self {
        self.options.enable_var_scope = on;
        self
    }

    /// Matches ASCII letters in either case.
    pub fn ignore_case(mut self, on: bool) -> Self {
        self.options.ignore_case = on;
        self
    }

    /// Makes each pattern match a whole line.
    pub fn match_full_lines(mut self, on: bool) -> Self {
        self.options.match_full_lines = on;
        self
    }

    /// Tells spaces from tabs, and one from many.
    pub fn strict_whitespace(mut self, on: bool) -> Self {
        self.options.strict_whitespace = on;
        self
    }

    /// Checks `input`, and returns the variables as they stand at its end.
    ///
    /// # Errors
    ///
    /// If a directive does not hold, the directives or options are invalid, or a limit is reached.
    pub fn check(&self, input: impl AsRef<[u8]>) -> Result<Captures, Error> {
        let options = &self.options;
        options.validate().map_err(|error| Error {
            kind: ErrorKind::Invalid,
            diagnostics: format!("{error}\n"),
        })?;
        let read_input = || match input.as_ref() {
            [] if !options.allow_empty => Err(CallError::EmptyText),
            text => Ok(text.to_vec()),
        };
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (mut diagnostics, mut captures) = (Vec::new(), BTreeMap::new());
        let call = Call {
            options,
            check_name: &self.name,
            check_text: self.directives.clone(),
            input_name: "<input>",
            diagnostics: &mut diagnostics,
            cancelled: &|| false,
        };
        let verdict = call.run(read_input, |variables| {
            captures.extend(
                variables
                    .values()
                    .map(|(name, value)| (text(name), text(&value))),
            );
        });
        let kind = match verdict {
            // Here a malformed implicit pattern is an error, since nobody would see its message.
            Verdict::Passed if diagnostics.is_empty() => return Ok(Captures(captures)),
            Verdict::Failed { .. } => ErrorKind::Mismatch,
            Verdict::Stopped(Stop::Refused) => ErrorKind::Refused,
            Verdict::Passed | Verdict::Stopped(_) => ErrorKind::Invalid,
        };
        Err(Error {
            kind,
            diagnostics: text(&diagnostics),
        })
    }
}

/// The values of the variables after a check.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Captures(BTreeMap<String, String>);

impl Captures {
    /// A variable's value. A number is in decimal, and bytes that are not UTF-8 are replaced.
    #[must_use]
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}

/// Why a check did not pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A directive does not hold.
    Mismatch,
    /// The directives or options are malformed, or the input is empty.
    Invalid,
    /// A limit was reached, so there is no verdict.
    Refused,
}

/// A check that did not pass. `Display` and `Debug` both give FileCheck's diagnostics.
#[derive(Clone, thiserror::Error)]
#[error("{diagnostics}")]
pub struct Error {
    kind: ErrorKind,
    diagnostics: String,
}

impl Error {
    /// Why the check did not pass.
    #[must_use]
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

// `unwrap` and a test's `?` print this, so it must be readable.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}\n{}", self.kind, self.diagnostics)
    }
}
