//! Runs the sample suites of lit's self-tests under lit and under litrun.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::{Findings, differences};
use crate::common::succeed;

/// Some samples hang, or sleep for minutes, on purpose.
const TIMEOUT: &str = "--timeout=10";

/// What one runner made of one suite.
struct Report {
    verdicts: Findings,
    errors: String,
}

pub fn compare(lit: &Path, litrun: &Path, inputs: &Path, llvm_bin: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let copy = scratch.path().join("Inputs");
    let python_dir = which::which(lit)?
        .parent()
        .map(Path::to_owned)
        .unwrap_or_default();
    let system_path = std::env::var_os("PATH").unwrap_or_default();
    let first = [copy.join("fake-externals"), python_dir, llvm_bin.to_owned()];
    let path = std::env::join_paths(first.into_iter().chain(std::env::split_paths(&system_path)))?;

    let run = |program: &Path, suite: &Path, params: &[&str]| {
        // Each run starts from a fresh copy, since samples leave counters and times behind.
        let _ = std::fs::remove_dir_all(&copy);
        succeed(Command::new("cp").arg("-R").args([inputs, &copy]))?;
        let json = copy.join("report.json");
        let output = Command::new(program)
            .args(["-j1", "--order=lexical", TIMEOUT, "-o"])
            .args([&json, &copy.join(suite)])
            .args(params.iter().map(|param| format!("-D{param}")))
            .env("PATH", &path)
            .current_dir(scratch.path())
            .stdin(Stdio::null())
            .output()?;
        anyhow::Ok(Report {
            verdicts: verdicts_in_report(&json)?,
            errors: String::from_utf8_lossy(&output.stderr).into(),
        })
    };

    let (mut agreeing, mut tests, mut differing) = (0, 0, 0);
    for suite in suites_in(inputs)? {
        let name = suite.display();
        let counter = format!("counter={}", copy.join("counter").display());
        // The self-tests pass these to the samples that need them.
        let params = ["external=0", "set_timeout=0", "python=python3", &counter];
        let (theirs, ours) = (run(lit, &suite, &params)?, run(litrun, &suite, &params)?);
        let differences = differences(&theirs.verdicts, &ours.verdicts);
        if theirs.verdicts.is_empty() {
            let why = theirs
                .errors
                .lines()
                .rfind(|line| !line.is_empty())
                .unwrap_or_default();
            println!(
                "{name}: lit gives no verdicts ({why}); litrun gives {}",
                ours.verdicts.len()
            );
        } else if ours.verdicts.is_empty() && ours.errors.contains(PYTHON_FORMAT) {
            println!("{name}: left out, as it defines a test format in Python");
        } else if differences.is_empty() {
            agreeing += 1;
            tests += theirs.verdicts.len();
        } else {
            differing += 1;
            println!(
                "{name}: DIFFERS\n  {}\n{}",
                differences.join("\n  "),
                ours.errors
            );
        }
    }
    println!("{agreeing} suites with {tests} tests agree; {differing} differ");
    ensure!(agreeing > 0 && differing == 0, "litrun and lit disagree");
    Ok(())
}

/// Part of litrun's refusal of such a suite.
const PYTHON_FORMAT: &str = "test format";

/// The folders below `inputs` that hold a suite's configuration.
fn suites_in(inputs: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut suites = BTreeSet::new();
    for entry in WalkDir::new(inputs).min_depth(2) {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        if ["lit.cfg", "lit.site.cfg"].contains(&name.trim_end_matches(".py")) {
            suites.extend(
                entry
                    .path()
                    .strip_prefix(inputs)?
                    .parent()
                    .map(Path::to_owned),
            );
        }
    }
    // The rest belong to the configuration of `inputs` itself, if it has one.
    for entry in inputs.read_dir()? {
        let name = PathBuf::from(entry?.file_name());
        if inputs.join(&name).is_dir() && !suites.iter().any(|suite| suite.starts_with(&name)) {
            suites.insert(name);
        }
    }
    Ok(suites)
}

/// The JSON report, unlike the result lines, names each GoogleTest case.
fn verdicts_in_report(file: &Path) -> Result<Findings> {
    let Ok(bytes) = std::fs::read(file) else {
        return Ok(Findings::new());
    };
    let report: serde_json::Value = serde_json::from_slice(&bytes)?;
    let text =
        |test: &serde_json::Value, key: &str| test[key].as_str().unwrap_or_default().to_owned();
    let tests = report["tests"].as_array().into_iter().flatten();
    Ok(tests
        .map(|test| (text(test, "name"), text(test, "code")))
        .collect())
}
