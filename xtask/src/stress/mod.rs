//! Check for leaks and torn files under load and interruption.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("this task is not written yet")
}
