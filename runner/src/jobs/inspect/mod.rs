//! Small jobs that run no test: they show something about suites, tests or tools, or start a suite.

mod config;
mod doctor;
mod init;
mod listing;

pub(crate) use config::show_config;
pub(crate) use doctor::doctor;
pub(crate) use init::init;
pub(crate) use listing::{print_commands, show_suites, show_tests, show_used_features};
