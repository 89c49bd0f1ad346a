//! The flag of `--reduce`.

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Reducing a failure (docs/reduce.md)")]
pub(crate) struct ReduceArgs {
    /// Write NAME.reduced.ll, a small test that fails for the same cause. For a file with no RUN
    /// line, add --command
    #[arg(long, conflicts_with_all = ["instead", "watch", "update_tests", "mend", "generate_checks", "no_execute", "for_bisect"])]
    pub reduce: bool,
}
