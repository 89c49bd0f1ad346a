//! Tests that drive the real `litrun` program.

mod desk;
mod discovery;
mod formats;
mod hard_cases;
mod llvm;
mod reports;
mod sandbox;
mod selection;
mod verdicts;
mod watch;
