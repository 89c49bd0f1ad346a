//! Where the machinery that runs a pipeline differs between lit's shell and bash.

use super::lookup::Search;
use crate::commands::Dialect;

impl Dialect {
    /// lit reads whatever a stage leaves unread, so its writers never meet a closed pipe.
    pub(crate) fn drains_unread_output(self) -> bool {
        self == Self::Lit
    }

    /// Whether the next command waits for a leaked child that holds this output of a stage. Bash goes
    /// on, and lit gives a stage's standard error a file unless the stage is the last.
    pub(crate) fn waits_for_holder(self, is_standard_error: bool, is_last_stage: bool) -> bool {
        self == Self::Lit && (is_last_stage || !is_standard_error)
    }

    /// Whether `env` is a program. lit's is a prefix, which is gone before programs are looked up.
    pub(crate) fn has_env_program(self) -> bool {
        self == Self::Bash
    }

    /// Who starts a command.
    pub(crate) fn starter(self, is_under_not: bool) -> Starter {
        match self {
            _ if is_under_not => Starter::Not,
            Self::Lit => Starter::Lit,
            Self::Bash => Starter::Bash,
        }
    }
}

/// What starts a program, which decides how it is found and what happens if it cannot start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Starter {
    /// A program that cannot start ends the script.
    Lit,
    /// It runs a script with no `#!` line itself.
    Bash,
    /// LLVM's `not` program.
    Not,
}

impl Starter {
    pub fn search(self) -> Search {
        match self {
            Self::Lit => Search::Lit,
            Self::Bash | Self::Not => Search::Posix,
        }
    }
}
