//! The language of test files: RUN lines, conditions and substitutions.

mod branch;
mod condition;
mod expand;
mod parse;
mod pattern;
mod standard;

use std::error::Error;

pub(crate) use condition::Condition;
pub(crate) use expand::{Expander, Expansion, Rules};
pub(crate) use parse::{Clause, Script, StepKind};
pub(crate) use standard::Paths;

/// A fault in a test's file, which keeps the test from being run.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub(crate) struct ScriptError {
    /// `None` when the fault is the whole file's.
    pub line: Option<usize>,
    cause: Box<dyn Error + Send + Sync>,
}

impl ScriptError {
    pub fn at(line: impl Into<Option<usize>>, cause: impl Error + Send + Sync + 'static) -> Self {
        Self {
            line: line.into(),
            cause: Box::new(cause),
        }
    }

    pub fn in_file(cause: impl Error + Send + Sync + 'static) -> Self {
        Self::at(None, cause)
    }

    /// `file:line: error: message`.
    pub fn located(&self, file: &std::path::Path) -> String {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{}{line}: error: {self}", file.display())
    }
}

/// How deep `%if`, parentheses and `!` may nest.
const MAX_NESTING: usize = 200;
