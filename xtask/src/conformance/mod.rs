//! Compare verdicts on the corpus with the recorded ones.
//!
//! litrun gets no configuration and no Python, and runs once without ptxas and once with it.

mod barney;
mod machine;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use regex::Regex;

use self::machine::Machine;
use crate::common::{Product, unpack_corpus};

/// The part of the corpus that needs no configuration.
const CODEGEN: &str = "CodeGen";

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds the archive of tests, verdicts.txt and barney.ll
    corpus: PathBuf,
    /// The tools of the LLVM that the verdicts were recorded with [default: those of llc-19]
    #[arg(long, value_name = "DIR")]
    llvm_bin: Option<PathBuf>,
    /// A CUDA 12 ptxas [default: the one that litrun finds]
    #[arg(long, value_name = "PATH")]
    ptxas: Option<PathBuf>,
    /// Run only the tests whose names match, such as NVPTX/
    #[arg(long, value_name = "REGEX", default_value = ".")]
    filter: Regex,
    #[command(flatten)]
    product: Product,
}

pub fn run(args: Args) -> Result<()> {
    let expected = recorded_verdicts(&args.corpus, &args.filter)?;
    let machine = Machine::new(args.product.program("litrun")?, args.llvm_bin, args.ptxas)?;
    let mut problems = barney::check(&machine, &args.corpus.join("barney.ll"))?;

    let unpacked = unpack_corpus(&args.corpus)?;
    let tests = unpacked.path().join(CODEGEN);
    let files_before = files_under(&tests);
    let filter = format!("--filter={}", args.filter);
    for (ptxas, label) in [(false, "without ptxas"), (true, "with ptxas")] {
        let actual = machine.verdicts(&tests, ptxas, &[&filter])?;
        let differences = differences(&expected, &actual);
        for difference in &differences {
            println!("  {difference}");
        }
        let spawned = machine.take_filecheck_count()?;
        println!(
            "{label}: {}; {} differences; {spawned} FileCheck processes",
            tally(&actual),
            differences.len(),
        );
        problems += differences.len() + spawned;
    }
    for changed in files_under(&tests).symmetric_difference(&files_before) {
        println!(
            "added to or removed from the sources: {}",
            changed.display()
        );
        problems += 1;
    }
    ensure!(problems == 0, "{problems} problems");
    Ok(())
}

/// The verdicts of the selected tests, by their path under [`CODEGEN`].
fn recorded_verdicts(corpus: &Path, filter: &Regex) -> Result<BTreeMap<String, String>> {
    // As under lit, a filter ignores case.
    let filter = Regex::new(&format!("(?i){filter}"))?;
    let file = corpus.join("verdicts.txt");
    let text = std::fs::read_to_string(&file)
        .with_context(|| format!("cannot read {}", file.display()))?;
    let verdicts: BTreeMap<_, _> = (text.lines())
        .filter_map(|line| line.split_once(&format!(" {CODEGEN}/")))
        .filter(|(_, test)| filter.is_match(&format!("LLVM :: {test}")))
        .map(|(verdict, test)| (test.to_owned(), verdict.to_owned()))
        .collect();
    ensure!(!verdicts.is_empty(), "no recorded test matches {filter}");
    Ok(verdicts)
}

/// A line for each test whose verdict differs, or that only one side has.
fn differences(
    expected: &BTreeMap<String, String>,
    actual: &BTreeMap<String, String>,
) -> Vec<String> {
    let tests: BTreeSet<&String> = expected.keys().chain(actual.keys()).collect();
    let describe = |test: &String| {
        let [expected, actual] =
            [expected, actual].map(|side| side.get(test).map_or("no such test", String::as_str));
        (expected != actual).then(|| format!("{test}: expected {expected}, got {actual}"))
    };
    tests.into_iter().filter_map(describe).collect()
}

fn tally(verdicts: &BTreeMap<String, String>) -> String {
    let mut counts = BTreeMap::new();
    for verdict in verdicts.values() {
        *counts.entry(verdict).or_insert(0) += 1;
    }
    let parts: Vec<_> = (counts.iter())
        .map(|(verdict, count)| format!("{count} {verdict}"))
        .collect();
    format!("{} tests ({})", verdicts.len(), parts.join(", "))
}

fn files_under(folder: &Path) -> BTreeSet<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.map(walkdir::DirEntry::into_path).collect()
}

#[test]
fn changed_missing_and_extra_tests_all_differ() {
    let side = |pairs: [(&str, &str); 3]| pairs.map(|(a, b)| (a.into(), b.into())).into();
    let expected = side([("a", "PASS"), ("b", "PASS"), ("c", "PASS")]);
    let actual = side([("a", "PASS"), ("b", "FAIL"), ("d", "PASS")]);
    let lines = [
        "b: expected PASS, got FAIL",
        "c: expected PASS, got no such test",
        "d: expected no such test, got PASS",
    ];
    assert_eq!(differences(&expected, &actual), lines);
}
