//! The flag of `--lint`.

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Finding mistakes in tests (docs/lint.md)")]
pub(crate) struct LintArgs {
    /// Run nothing, and look for checks that check nothing, such as a directive with no colon,
    /// and for lines that would fail on another machine
    #[arg(long, group = "instead")]
    pub lint: bool,
}
