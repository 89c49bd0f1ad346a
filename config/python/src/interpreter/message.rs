//! What a running script has to tell, kept as data for the embedding program to show.

use std::fmt;

/// Text that a script, or a program that it ran, would have written to the terminal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    pub level: Level,
    /// `file:line` of the statement that was running.
    pub origin: Option<String>,
    /// The text, without a final newline.
    pub text: String,
}

/// Standard output, or how much a message on standard error matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// Standard output.
    Print,
    Debug,
    /// Whatever else goes to standard error.
    Note,
    Warning,
    Error,
}

/// A line of a script. It displays as `file:line`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub line: usize,
}

/// An import that failed here, and might not in a real Python.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MissingModule {
    pub name: String,
    pub place: Option<Place>,
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}
