//! The flag of `--vet`.

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Finding what would fail on other machines (docs/vet.md)")]
pub(crate) struct VetArgs {
    /// Lint the tests, and then run copies of them as build bots would: in a clean folder, twice, with
    /// the machine verifier, and from other paths
    #[arg(long, group = "instead", conflicts_with = "no_execute")]
    pub vet: bool,
}
