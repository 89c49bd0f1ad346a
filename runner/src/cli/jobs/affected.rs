//! The flags of `--affected`.

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Running only the tests that a change can affect (docs/affected.md)")]
pub(crate) struct AffectedArgs {
    /// Leave out each test that has passed under this flag, unless something that it uses has changed
    #[arg(long, conflicts_with_all = ["against", "for_bisect", "generate_checks", "time_passes", "flamegraph", "save_profile", "compare_profile"])]
    pub affected: bool,

    /// List the tests that entered a matching function when they last passed under --affected
    #[arg(long, value_name = "REGEX", group = "instead")]
    pub covering: Option<regex::Regex>,
}
