//! Check for leaks and torn files under load and interruption.

mod interrupt;
mod load;
mod storage;
mod suite;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::bench::measure;
use crate::common::Product;

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Check {
    /// Many trivial tests at -j64 stay under 300 MB, and leak no descriptor or process
    Load,
    /// Runs that are interrupted at random moments leave no orphan and no torn file
    Interrupt,
    /// Two runs at once in one suite leave a whole times file
    Overlap,
    /// A full disk gives a clear error. Mounts a small one with `unshare`
    FullDisk,
}

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds llc
    #[arg(long, value_name = "DIR")]
    llvm_bin: std::path::PathBuf,
    /// What to check [default: all]
    #[arg(long = "check", value_name = "NAME", value_delimiter = ',')]
    checks: Vec<Check>,
    /// How many trivial tests to run
    #[arg(long, default_value_t = 100_000)]
    tests: usize,
    /// How many runs to interrupt
    #[arg(long, default_value_t = 100)]
    interruptions: usize,
    /// Chooses the moments of interruption
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    product: Product,
}

pub fn run(args: Args) -> Result<()> {
    let litrun = args.product.program("litrun")?;
    let llvm_bin = std::path::absolute(&args.llvm_bin)?;
    measure::adopt_orphans()?;
    let checks = if args.checks.is_empty() {
        Check::value_variants()
    } else {
        &args.checks
    };
    let mut failures = 0;
    for check in checks {
        let suite = suite::Suite::new(&litrun, &llvm_bin)?;
        let result = match check {
            Check::Load => load::many_tests(&suite, args.tests),
            Check::Interrupt => interrupt::at_random(&suite, args.interruptions, args.seed),
            Check::Overlap => storage::overlapping_runs(&suite),
            Check::FullDisk => storage::full_disk(&suite),
        };
        // Whatever a failed check left must not count against the next.
        let orphans = suite::expect_no_orphan();
        match result.and_then(|summary| orphans.map(|()| summary)) {
            Ok(summary) => println!("ok     {check:?}: {summary}"),
            Err(error) => {
                println!("FAILED {check:?}: {error:#}");
                failures += 1;
            }
        }
    }
    ensure!(
        failures == 0,
        "{failures} of {} checks failed",
        checks.len()
    );
    Ok(())
}
