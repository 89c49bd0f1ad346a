//! Compare the default's verdicts with those of a run with no shortcut.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::bench::report::Report;
use crate::bench::workload::Corpus;

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds llc and the other tools
    #[arg(long, value_name = "DIR")]
    llvm_bin: PathBuf,
    /// Run the corpus in this folder, under its lit.cfg.py
    #[arg(long, value_name = "DIR", required_unless_present = "arguments")]
    corpus: Option<PathBuf>,
    /// More arguments for litrun, such as folders of an LLVM checkout, or -Dptxas=PATH
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

pub fn run(args: Args, litrun: PathBuf) -> Result<()> {
    let unpack = |folder| Corpus::new(folder, litrun.clone(), &args.llvm_bin);
    let corpus = args.corpus.as_deref().map(unpack).transpose()?;
    let scratch = tempfile::tempdir()?;
    let report = |flags: &[&str]| {
        let mut command = match &corpus {
            Some(corpus) => corpus.command(&litrun, corpus.folder.path()),
            None => Command::new(&litrun),
        };
        if corpus.is_none() {
            command.arg("--llvm-bin").arg(&args.llvm_bin);
        }
        // Neither run may pass on a file that the other has left.
        command.arg("--clean").args(&args.arguments).args(flags);
        Report::of(&mut command, &scratch.path().join("report.json"))
    };
    let default = report(&[])?;
    let cold = report(&["--no-warm-tools", "--no-parallel-lines"])?;

    let differences = differences(&default, &cold);
    differences.iter().for_each(|line| println!("{line}"));
    let mut counts = BTreeMap::<&str, usize>::new();
    for test in &cold.tests {
        *counts.entry(&test.code).or_default() += 1;
    }
    let share = default.warm_share();
    println!(
        "{} tests {counts:?}; {} differ.\n\
         By default, {share} of the spawned commands ran warm.",
        cold.tests.len(),
        differences.len(),
    );
    ensure!(
        share.warm > 0 && cold.warm_share().warm == 0,
        "the two runs were not one warm and one cold"
    );
    ensure!(differences.is_empty(), "a shortcut changes a verdict");
    Ok(())
}

fn differences(default: &Report, cold: &Report) -> Vec<String> {
    fn verdicts(report: &Report) -> BTreeMap<&str, &str> {
        let tests = report.tests.iter();
        tests.map(|test| (&*test.name, &*test.code)).collect()
    }
    let (default, cold) = (verdicts(default), verdicts(cold));
    let names: BTreeSet<_> = default.keys().chain(cold.keys()).collect();
    let describe = |name| {
        let [default, cold] = [&default, &cold].map(|it| it.get(name).unwrap_or(&"absent"));
        (default != cold).then(|| format!("{name}: {default} by default, {cold} cold"))
    };
    names.into_iter().filter_map(describe).collect()
}

#[test]
fn a_changed_or_missing_verdict_is_a_difference() {
    let report = |tests: &[(&str, &str)]| {
        let test = |(name, code): &(_, _)| serde_json::json!({ "name": name, "code": code });
        let tests = Vec::from_iter(tests.iter().map(test));
        serde_json::from_value(serde_json::json!({ "tests": tests })).unwrap()
    };
    let default = report(&[("a", "PASS"), ("b", "PASS")]);
    let cold = report(&[("a", "PASS"), ("b", "FAIL"), ("c", "PASS")]);
    assert_eq!(
        differences(&default, &cold),
        [
            "b: PASS by default, FAIL cold",
            "c: absent by default, PASS cold"
        ]
    );
}
