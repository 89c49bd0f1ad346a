//! Jobs that show something about suites, tests or tools, and run nothing.

mod config;
mod doctor;
mod listing;

pub(crate) use config::show_config;
pub(crate) use doctor::doctor;
pub(crate) use listing::{print_commands, show_suites, show_tests, show_used_features};
