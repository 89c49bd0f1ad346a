//! The language of test files: RUN lines, conditions and substitutions.

mod branch;
mod condition;
mod expand;
mod parse;
mod pattern;
mod standard;

pub(crate) use condition::Condition;
pub(crate) use expand::{Expander, Expansion, Rules};
pub(crate) use parse::{Clause, Script, StepKind, keyword_lines};
pub(crate) use standard::Paths;

/// A test file that cannot be run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ScriptError {
    /// `None` when the fault is the whole file's.
    pub line: Option<usize>,
    pub message: String,
}

impl ScriptError {
    pub fn at(line: usize, message: impl Into<String>) -> Self {
        Self {
            line: Some(line),
            message: message.into(),
        }
    }

    pub fn in_file(message: impl Into<String>) -> Self {
        Self {
            line: None,
            message: message.into(),
        }
    }

    /// `file:line: error: message`.
    pub fn located(&self, file: &std::path::Path) -> String {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{}{line}: error: {}", file.display(), self.message)
    }
}

/// How deep `%if`, parentheses and `!` may nest.
const MAX_NESTING: usize = 200;
