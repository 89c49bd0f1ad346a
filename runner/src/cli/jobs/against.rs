//! The flags that compare two compilers.

use std::path::PathBuf;

use crate::jobs::against::Against;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Comparing two compilers (docs/against.md)")]
pub(crate) struct AgainstArgs {
    /// Also run the tests with the compiler in the folder OLD_BIN, and list what differs
    #[arg(long, value_name = "OLD_BIN", conflicts_with_all = ["instead", "watch", "no_execute"])]
    against: Option<PathBuf>,

    /// With --against, name the first pass after which the code differs
    #[arg(long, requires = "against", conflicts_with = "reduce")]
    why: bool,

    /// For `git bisect run`: exit with 125, which skips the commit, if the tests could not be run
    #[arg(long, conflicts_with_all = ["instead", "watch", "ignore_fail", "no_execute"])]
    pub for_bisect: bool,
}

impl AgainstArgs {
    pub fn settings(&self) -> Option<Against> {
        let why = self.why;
        (self.against.clone()).map(|old_bin| Against { old_bin, why })
    }
}
