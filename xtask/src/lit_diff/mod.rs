//! Compare test lists and verdicts with lit's on any suites.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("this task is not written yet")
}
