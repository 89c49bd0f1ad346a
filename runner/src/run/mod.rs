//! Running tests. Nothing here knows which job asked for that.
//!
//! A [`Session`] finds and selects the tests. For each one, the [`Preparer`] reads its RUN lines, the
//! [`Executor`] gives it its `%t` as an [`OpenTest`], and `attempts` runs it until it has a verdict.
//!
//! A job has three ways in. [`OpenTest::run`] runs one test as a [`Request`] says, and tells what it
//! saw. A [`Batch`] does that for many tests, on the workers. A [`Hook`] takes part in a whole run.

pub(crate) mod attempts;
mod batch;
pub(crate) mod budget;
mod executor;
pub(crate) mod formats;
mod hook;
mod leftovers;
mod llvm_tools;
mod old_compiler;
mod open_test;
pub(crate) mod outputs;
mod prepare;
mod request;
pub(crate) mod result;
pub(crate) mod schedule;
mod session;
pub(crate) mod settings;
pub(crate) mod timing;

pub(crate) use batch::Batch;
pub(crate) use executor::Executor;
pub(crate) use hook::{Finish, Hook, TestObserver};
pub(crate) use leftovers::remove_tree;
pub(crate) use llvm_tools::{llvm_tool, text_of};
pub(crate) use old_compiler::OldCompiler;
pub(crate) use open_test::OpenTest;
pub(crate) use prepare::chosen_lines::with_needed_lines;
pub(crate) use prepare::given_command::{comment_for, is_bitcode, is_mir, with_filecheck};
pub(crate) use prepare::{Preparer, Ready};
pub(crate) use request::{Inspection, Request, RunError, Shortcuts};
pub(crate) use session::Session;
