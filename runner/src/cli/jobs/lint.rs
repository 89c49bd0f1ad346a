//! The flag of `--lint`.

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Finding mistakes in tests (docs/lint.md)")]
pub(crate) struct LintArgs {
    /// Run nothing, and look for checks that check nothing, such as a directive with no colon
    #[arg(long, group = "instead")]
    pub lint: bool,
}
