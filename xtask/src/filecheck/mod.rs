//! Compare our FileCheck with LLVM's: verdicts, damaged cases and speed.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("this task is not written yet")
}
