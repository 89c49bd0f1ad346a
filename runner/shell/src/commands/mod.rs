//! The commands of a RUN line, as data.
//!
//! `syntax` parses a line. [`Model`] says what the lines of a script do: which programs they call,
//! and which files those read and write. It goes by the text alone and never looks at the disk.
//! Where the text says too little, a set of files is marked as incomplete.

mod call;
pub mod echo;
mod files;
mod model;
mod programs;
mod streams;
mod subset;
pub mod syntax;
#[cfg(test)]
mod tests;

pub use call::{Call, Role};
pub use files::{Files, depends_on_process};
pub use model::{LineModel, Model, Pipeline};
pub use streams::{Input, Output};
pub use subset::parse_without_bash;

/// Opens the substitution that stands for a file's text, which is read when its command runs.
pub const READFILE: &str = "%{readfile:";

/// One RUN line after substitution.
#[derive(Debug, Clone)]
pub struct Line {
    /// Such as `RUN: at line 6`.
    pub label: String,
    /// May be blank, and may still hold `%{readfile:…}`, which is read when the line runs.
    pub text: String,
}

/// Whose meaning a RUN line has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// lit's internal shell.
    Lit,
    Bash,
}

impl Dialect {
    /// The dialect of `ShTest(external_shell)`.
    pub fn of(external_shell: bool) -> Self {
        if external_shell {
            Self::Bash
        } else {
            Self::Lit
        }
    }
}

/// A program's file name without a suffix such as `-19`.
pub fn unversioned_name(program: &str) -> &str {
    let name = program.rsplit('/').next().unwrap_or(program);
    match name.rsplit_once('-') {
        Some((stem, version)) if version.parse::<u16>().is_ok() => stem,
        _ => name,
    }
}

/// Whether `word` is one of the words of `list`.
fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
