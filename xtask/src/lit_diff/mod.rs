//! Compares test lists and verdicts with real lit's, on any suites.

mod samples;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::common::{Product, verdicts_in};

#[derive(clap::Args)]
pub struct Args {
    /// The lit to compare with
    #[arg(long, global = true, default_value = "lit")]
    lit: PathBuf,
    #[command(flatten)]
    product: Product,
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Compare the output of --show-tests
    List(Suites),
    /// Run the tests under both, and compare each verdict
    Verdicts(Suites),
    /// Compare verdicts on each sample suite of lit's self-tests
    Samples {
        /// lit's tests/Inputs folder
        inputs: PathBuf,
        /// A folder with FileCheck and not, which the samples expect on PATH
        #[arg(long, value_name = "DIR")]
        llvm_bin: PathBuf,
    },
}

#[derive(clap::Args)]
struct Suites {
    /// Keep lit's output in this file, and use it instead of running lit again
    #[arg(long, value_name = "FILE")]
    reference: Option<PathBuf>,
    /// Give litrun these arguments instead, one for each use; for example a checkout's paths
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    ours: Vec<String>,
    /// The arguments of both, such as folders in a build tree
    #[arg(last = true, required = true)]
    arguments: Vec<String>,
}

/// A verdict, or that it was listed, by each test's name.
type Findings = BTreeMap<String, String>;

pub fn run(args: Args) -> Result<()> {
    let litrun = args.product.program("litrun")?;
    let (suites, flags, parse): (_, &[&str], fn(&str) -> Findings) = match args.what {
        What::Samples { inputs, llvm_bin } => {
            return samples::compare(&args.lit, &litrun, &inputs, &llvm_bin);
        }
        What::List(suites) => (suites, &["--show-tests"], listed),
        What::Verdicts(suites) => (suites, &[], verdicts_in),
    };
    let reference = match suites.reference.as_ref().filter(|file| file.exists()) {
        Some(file) => std::fs::read_to_string(file)?,
        None => output_of(Command::new(&args.lit).args(flags).args(&suites.arguments))?,
    };
    let theirs = parse(&reference);
    ensure!(!theirs.is_empty(), "lit found no tests");
    if let Some(file) = &suites.reference {
        std::fs::write(file, &reference)?;
    }
    let arguments = if suites.ours.is_empty() {
        &suites.arguments
    } else {
        &suites.ours
    };
    let ours = parse(&output_of(
        Command::new(litrun).args(flags).args(arguments),
    )?);

    let differences = differences(&theirs, &ours);
    differences.iter().for_each(|line| println!("{line}"));
    let mut counts = BTreeMap::<&str, usize>::new();
    theirs
        .values()
        .for_each(|finding| *counts.entry(finding).or_default() += 1);
    println!(
        "{} tests under lit {counts:?}; {} differ",
        theirs.len(),
        differences.len()
    );
    ensure!(differences.is_empty(), "litrun and lit disagree");
    Ok(())
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .output();
    Ok(String::from_utf8_lossy(
        &output
            .with_context(|| format!("cannot start {command:?}"))?
            .stdout,
    )
    .into())
}

fn listed(output: &str) -> Findings {
    let names = output.lines().filter_map(|line| line.strip_prefix("  "));
    names
        .map(|name| (name.to_owned(), "listed".to_owned()))
        .collect()
}

fn differences(theirs: &Findings, ours: &Findings) -> Vec<String> {
    let names: BTreeSet<&String> = theirs.keys().chain(ours.keys()).collect();
    let show = |findings: &Findings, name| {
        findings
            .get::<String>(name)
            .map_or("absent".into(), Clone::clone)
    };
    let differing = names
        .into_iter()
        .filter(|name| theirs.get(*name) != ours.get(*name));
    differing
        .map(|name| {
            format!(
                "{name}: lit {}, litrun {}",
                show(theirs, name),
                show(ours, name)
            )
        })
        .collect()
}
