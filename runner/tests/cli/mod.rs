//! Tests that drive the real `litrun` program.

mod bug_reports;
mod desk;
mod discovery;
mod failures;
mod flags;
mod formats;
mod hard_cases;
mod isolation;
mod llvm;
mod reports;
mod second_attempts;
mod selection;
mod verdicts;
mod watch;
