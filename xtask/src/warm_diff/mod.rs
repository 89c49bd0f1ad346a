//! Compare runs with warm tools and runs without.

mod outputs;
mod verdicts;

use anyhow::Result;

use crate::common::Product;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    product: Product,
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Compare the output and status of each llc and opt call in the corpus, warm and cold
    Outputs(outputs::Args),
    /// Compare the default's verdicts with those of --no-warm-tools, on any suites
    Verdicts(verdicts::Args),
}

pub fn run(args: Args) -> Result<()> {
    let litrun = args.product.program("litrun")?;
    match args.what {
        What::Outputs(args) => outputs::run(args, litrun),
        What::Verdicts(args) => verdicts::run(args, litrun),
    }
}
