//! The flag of `--review`.

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Reviewing regenerated checks (docs/review.md)")]
pub(crate) struct ReviewArgs {
    /// Run nothing, and compare the tests with git's REV, A..B or A...B [default: HEAD]. Functions that only changed registers or order are counted and not shown
    #[arg(long, group = "instead", value_name = "REV", num_args = 0..=1, require_equals = true, default_missing_value = "HEAD")]
    pub review: Option<String>,
}
