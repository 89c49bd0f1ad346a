//! The reproducer must pass as it is, and fail once it is damaged.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::machine::Machine;

/// A name, the text to replace, its replacement, and the verdicts without and with ptxas.
const CASES: [(&str, &str, &str, [&str; 2]); 3] = [
    ("as it is", "", "", ["PASS", "PASS"]),
    (
        "with a wrong CHECK",
        "CHECK: ret;",
        "CHECK: retire;",
        ["FAIL", "FAIL"],
    ),
    ("with invalid PTX", "// KEEP", "levitate;", ["PASS", "FAIL"]),
];

/// Prints each outcome, and returns how many were wrong.
pub fn check(machine: &Machine, barney: &Path) -> Result<usize> {
    let text =
        fs::read_to_string(barney).with_context(|| format!("cannot read {}", barney.display()))?;
    let folder = tempfile::tempdir()?;
    let test = folder.path().join("barney.ll");
    let mut wrong = 0;
    for (name, old, new, expected) in CASES {
        fs::write(&test, text.replacen(old, new, 1))?;
        for (ptxas, expected) in [false, true].into_iter().zip(expected) {
            let verdicts = machine.verdicts(&test, ptxas, &[])?;
            let actual = verdicts.get("barney.ll").map_or("nothing", String::as_str);
            let with = if ptxas { "with" } else { "without" };
            println!("barney {name}, {with} ptxas: {actual} (expected {expected})");
            wrong += usize::from(actual != expected);
        }
    }
    wrong += machine.take_filecheck_count()?;

    // A count of zero means something only if a spawned FileCheck would be counted.
    machine.verdicts(&test, false, &["--external-tools"])?;
    let counted = machine.take_filecheck_count()?;
    ensure!(
        counted > 0,
        "FileCheck under --external-tools was not counted"
    );
    Ok(wrong)
}
