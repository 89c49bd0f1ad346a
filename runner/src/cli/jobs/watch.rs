//! The flag of `--watch`.

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Running tests again after each change (docs/watch.md)")]
pub(crate) struct WatchArgs {
    /// Run the tests again whenever a test, its inputs, its config or a tool changes
    #[arg(long, conflicts_with = "instead")]
    pub watch: bool,
}
