//! Compare regenerated checks with those of LLVM's scripts.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("this task is not written yet")
}
