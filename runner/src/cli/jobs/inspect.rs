//! The flags that show a suite, or set one up, and run no test.

use std::path::PathBuf;

use crate::cli::output_file;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Looking at a suite or setting one up, without running tests")]
pub(crate) struct InspectArgs {
    /// List the suites
    #[arg(long, group = "instead")]
    pub show_suites: bool,

    /// List the tests
    #[arg(long, group = "instead")]
    pub show_tests: bool,

    /// List the features in XFAIL, UNSUPPORTED and REQUIRES lines
    #[arg(long, group = "instead")]
    pub show_used_features: bool,

    /// Print the configuration of each path, and the files that it came from
    #[arg(long, group = "instead")]
    pub show_config: bool,

    /// Print each test's commands after substitution
    #[arg(long, group = "instead")]
    pub print_commands: bool,

    /// Show the tools, targets and ptxas that were found, and what is missing
    #[arg(long, group = "instead")]
    pub doctor: bool,

    /// Write a starter litrun.toml in the current folder
    #[arg(long, group = "instead")]
    pub init: bool,

    /// Write a Python script that starts this litrun, to use as LLVM_EXTERNAL_LIT or llvm-lit
    #[arg(long, value_name = "FILE", group = "instead", value_parser = output_file::launcher())]
    pub write_launcher: Option<PathBuf>,

    /// Print a completion script for a shell
    #[arg(long, value_name = "SHELL", group = "instead")]
    pub completions: Option<clap_complete::Shell>,
}
