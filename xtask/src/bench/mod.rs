//! Measure time and memory beside lit.

pub mod commands;
pub mod job;
pub mod measure;
pub mod report;
mod table;
pub mod workload;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use crate::common::Product;
use workload::{Comparison, Setup, Workload};

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds the corpus's archive, its lit.cfg.py and barney.ll
    corpus: PathBuf,
    /// LLVM's lit
    #[arg(long, value_name = "PATH")]
    lit: PathBuf,
    /// The folder that holds llc, opt and FileCheck
    #[arg(long, value_name = "DIR")]
    llvm_bin: PathBuf,
    /// A folder like that, whose llc is statically linked, for `nvptx-static` and `amdgpu-static`
    #[arg(long, value_name = "DIR")]
    static_bin: Option<PathBuf>,
    /// ptxas, for `nvptx-ptxas`
    #[arg(long, value_name = "PATH")]
    ptxas: Option<PathBuf>,
    /// Measure only every Nth test of CodeGen/AMDGPU, which takes lit minutes
    #[arg(long, value_name = "N", default_value = "1")]
    amdgpu_every: std::num::NonZeroUsize,
    /// What to measure [default: all that the other arguments allow]
    #[arg(long = "workload", value_name = "NAME", value_delimiter = ',')]
    workloads: Vec<Workload>,
    /// How often each program runs each workload
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Workers for each runner [default: one for each core]
    #[arg(long, short)]
    jobs: Option<std::num::NonZeroUsize>,
    /// Do not time the llc and opt commands with no runner
    #[arg(long)]
    no_floor: bool,
    /// Do not time --no-warm-tools
    #[arg(long)]
    no_cold: bool,
    /// A build's test folder, with LLVM's lit.site.cfg.py, for `list` and `config`
    #[arg(long, value_name = "DIR")]
    build_tree: Option<PathBuf>,
    /// Tests of your own and flags for both runners, for `given`
    #[arg(last = true, value_name = "PATH")]
    given: Vec<PathBuf>,
    #[command(flatten)]
    product: Product,
}

pub fn run(args: Args) -> Result<()> {
    let mut workloads = args.workloads.clone();
    if workloads.is_empty() {
        let is_possible = |it: &&Workload| it.missing_flag(&args).is_none();
        workloads.extend(Workload::value_variants().iter().filter(is_possible));
    }
    if let Some(flag) = workloads.iter().find_map(|it| it.missing_flag(&args)) {
        bail!("one of these workloads needs {flag}");
    }
    let setup = Setup::new(&args)?;
    measure::adopt_orphans()?;

    table::print_heading(args.runs, setup.jobs);
    let mut notes = Vec::new();
    for workload in workloads {
        let mut comparison = setup.prepare(workload)?;
        compare(&mut comparison, args.runs)?;
        table::print_rows(&comparison);
        notes.extend(table::note(workload, &comparison));
    }
    for note in notes {
        println!("\n{note}");
    }
    Ok(())
}

/// Runs the contenders in turn, so that a change in the machine's load falls on all alike.
fn compare(comparison: &mut Comparison, runs: u32) -> Result<()> {
    let title = &comparison.title;
    let mut first_verdicts = BTreeMap::new();
    for _ in 0..runs {
        for contender in &mut comparison.contenders {
            let (cost, verdicts) = contender.job.run()?;
            contender.costs.push(cost);
            let Some((tests, verdicts)) = verdicts else {
                continue;
            };
            let label = contender.label;
            ensure!(!verdicts.is_empty(), "{title}: {label} reported no test");
            let (first_label, first) = &*first_verdicts
                .entry(tests)
                .or_insert_with(|| (label, verdicts.clone()));
            let differs = |name: &&String| first.get(*name) != verdicts.get(*name);
            if let Some(name) = first.keys().chain(verdicts.keys()).find(differs) {
                bail!(
                    "{title}: no figures, since {name} is {} for {first_label} and {} for {label}",
                    first.get(name).map_or("absent", String::as_str),
                    verdicts.get(name).map_or("absent", String::as_str),
                );
            }
        }
    }
    Ok(())
}
