//! Runs the sample suites of lit's self-tests under lit and under litrun.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use regex::Regex;
use serde_json::Value;
use walkdir::WalkDir;

use super::{Findings, differences};
use crate::common::succeed;

/// Some samples hang, or sleep for minutes, on purpose.
const TIMEOUT: &str = "--timeout=10";

/// What one runner made of one suite.
struct Report {
    verdicts: Findings,
    /// Tests that failed with `%T` left in a command.
    needing_capital_t: Vec<String>,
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
        let wants_shard = suite.to_string_lossy().contains("sharding-env-vars");
        let gtest_shard = [("GTEST_TOTAL_SHARDS", "1"), ("GTEST_SHARD_INDEX", "0")];
        let gtest_shard = gtest_shard.into_iter().filter(|_| wants_shard);
        // Each run starts from a fresh copy, since samples leave counters and times behind.
        let _ = std::fs::remove_dir_all(&copy);
        succeed(Command::new("cp").arg("-R").args([inputs, &copy]))?;
        if program == lit {
            allow_external_shell(&copy.join(suite))?;
        }
        let json = copy.join("report.json");
        let output = Command::new(program)
            .args(["-j1", "--order=lexical", TIMEOUT, "-o"])
            .args([&json, &copy.join(suite)])
            .args(params.iter().map(|param| format!("-D{param}")))
            .env("PATH", &path)
            .envs(gtest_shard)
            .current_dir(scratch.path())
            .stdin(Stdio::null())
            .output()?;
        Report::read(&json, &output.stderr)
    };

    let (mut agreeing, mut tests, mut refused, mut differing) = (0, 0, 0, 0);
    for suite in suites_in(inputs)? {
        let name = suite.display();
        if defines_format(&inputs.join(&suite))? {
            println!("{name}: left out, as it defines a test format in Python");
            continue;
        }
        let counter = format!("counter={}", copy.join("counter").display());
        // The self-tests pass these to the samples that need them.
        let params = [
            "external=0",
            "execute_external=False",
            "gtest_filter=QuickSubTest",
            "set_timeout=0",
            "python=python3",
            &counter,
        ];
        let (mut theirs, mut ours) = (run(lit, &suite, &params)?, run(litrun, &suite, &params)?);
        for test in &theirs.needing_capital_t {
            println!("{test}: left out, as it uses %T, which lit 23 dropped");
            theirs.verdicts.remove(test);
            ours.verdicts.remove(test);
        }
        let differences = differences(&theirs.verdicts, &ours.verdicts);
        if !differences.is_empty() {
            differing += 1;
            let differences = differences.join("\n  ");
            println!(
                "{name}: DIFFERS\n  {differences}\n{}{}",
                theirs.errors, ours.errors
            );
        } else if theirs.verdicts.is_empty() {
            refused += 1;
            println!("{name}: neither gives a verdict");
        } else {
            agreeing += 1;
            tests += theirs.verdicts.len();
        }
    }
    println!(
        "{agreeing} suites with {tests} tests agree, {refused} give no verdict under either, {differing} differ"
    );
    ensure!(agreeing > 0 && differing == 0, "litrun and lit disagree");
    Ok(())
}

/// The suite's Python files, configurations included, with their text.
fn python_in(suite: &Path) -> Result<Vec<(PathBuf, String)>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(suite) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|it| it == "py" || it == "cfg") {
            let text = std::fs::read_to_string(&path)?;
            files.push((path, text));
        }
    }
    Ok(files)
}

fn defines_format(suite: &Path) -> Result<bool> {
    let subclass = Regex::new(r"(?m)^class \w+\(lit\.formats\.")?;
    Ok(python_in(suite)?
        .iter()
        .any(|(_, text)| subclass.is_match(text)))
}

/// lit 23 runs an external shell only when it is asked in a new way.
fn allow_external_shell(suite: &Path) -> Result<()> {
    let asks = "ShTest(execute_external=True)";
    for (file, text) in python_in(suite)? {
        if text.contains(asks) {
            let forced = "ShTest(execute_external=True, force_execute_external=True)";
            std::fs::write(file, text.replace(asks, forced))?;
        }
    }
    Ok(())
}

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

impl Report {
    /// The JSON report, unlike the result lines, names each GoogleTest case.
    fn read(file: &Path, errors: &[u8]) -> Result<Self> {
        let json: Value = match std::fs::read(file) {
            Ok(bytes) => serde_json::from_slice(&bytes)?,
            Err(_) => Value::Null,
        };
        let tests = || json["tests"].as_array().into_iter().flatten();
        let text = |test: &Value, key: &str| test[key].as_str().unwrap_or_default().to_owned();
        let needs_capital_t =
            |test: &&Value| test["code"] == "FAIL" && text(test, "output").contains(" %T");
        Ok(Self {
            verdicts: tests()
                .map(|test| (text(test, "name"), text(test, "code")))
                .collect(),
            needing_capital_t: tests()
                .filter(needs_capital_t)
                .map(|test| text(test, "name"))
                .collect(),
            errors: String::from_utf8_lossy(errors).into(),
        })
    }
}
