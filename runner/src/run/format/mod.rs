//! Prepares a test, and makes one attempt at it, in whichever format its suite has.
//!
//! The [`Preparer`] only reads. The [`Executor`] gives a prepared script its own `%t`, as a [`Job`]
//! that can be run any number of times. Retries, budgets, profiles and updates are built on that.

mod executable;
mod executor;
mod gate;
pub(crate) mod gtest;
mod job;
mod leftovers;
mod llvm_tools;
mod narrow;
mod prepare;
mod program;
pub(crate) mod python;
mod supplied;

pub(crate) use executor::Executor;
pub(crate) use job::Job;
pub(crate) use llvm_tools::{llvm_tool, text_of};
pub(crate) use narrow::with_needed_lines;
pub(crate) use prepare::{Preparer, Ready, unresolved};
pub(crate) use program::describe_failure;
pub(crate) use supplied::{comment_for, is_bitcode, is_mir, with_filecheck};

use crate::run::result::Verdict;
use crate::shell::Ending;

/// The verdict for how a script ended; `None` when the run was stopped.
fn verdict_of(ending: &Ending) -> Option<Verdict> {
    match ending {
        Ending::Exited(0) => Some(Verdict::Pass),
        Ending::Exited(_) => Some(Verdict::Fail),
        Ending::Refused(_) => Some(Verdict::Unresolved),
        Ending::TimedOut => Some(Verdict::Timeout),
        Ending::Stopped => None,
    }
}
