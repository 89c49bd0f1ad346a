//! Compare each tool call's output and status, warm and cold.
//!
//! litrun repeats a failed test cold, which would hide a difference. So each test is rewritten to one
//! that cannot fail and saves the output of every call, and the rewritten tests run both ways.

use std::fmt::Write;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use regex::bytes::Regex;

use crate::bench::commands::{self, Script};
use crate::bench::report::{CommandReport, Report};
use crate::bench::workload::Corpus;

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds the corpus's archive and its lit.cfg.py
    corpus: PathBuf,
    /// The folder that holds llc and opt
    #[arg(long, value_name = "DIR")]
    llvm_bin: PathBuf,
    /// The part of the corpus to try
    #[arg(long, value_name = "PATH", default_value = "CodeGen")]
    only: String,
    /// Try every Nth test
    #[arg(long, value_name = "N", default_value = "1")]
    every: std::num::NonZeroUsize,
    /// Leave out the first N tests, to split a long comparison with --every
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: usize,
}

/// One call's pipeline, and the file that gets its standard output.
struct Capture {
    pipeline: String,
    file: PathBuf,
}

struct Outcome {
    /// Each llc and opt call, in an order that both runs share.
    calls: Vec<CommandReport>,
    /// A digest of each capture.
    outputs: Vec<u64>,
}

pub fn run(args: Args, litrun: PathBuf) -> Result<()> {
    let corpus = Corpus::new(&args.corpus, litrun, &args.llvm_bin)?;
    let scripts = commands::scripts(corpus.command(&corpus.litrun, &corpus.path(&args.only)))?;
    let folder = corpus.path("rewritten");
    fs::create_dir(&folder)?;
    let mut captures = Vec::new();
    let mut tests = 0;
    for script in scripts.iter().skip(args.skip).step_by(args.every.get()) {
        let text = rewrite(script, &folder, &mut captures)?;
        if !text.is_empty() {
            // Where its `%t` points.
            fs::create_dir_all(corpus.path(&script.test).with_file_name("Output"))?;
            fs::write(folder.join(format!("{tests}.txt")), text)?;
            tests += 1;
        }
    }
    ensure!(!captures.is_empty(), "no test calls llc or opt");

    let cold = execute(&corpus, &folder, &["--no-warm-tools"], &captures)?;
    let warm = execute(&corpus, &folder, &["--warm-tools"], &captures)?;
    let counts = [captures.len(), cold.calls.len(), warm.calls.len()];
    ensure!(
        counts[0] <= counts[1] && counts[1] == counts[2],
        "calls wanted, cold and warm: {counts:?}"
    );
    let mut problems = Vec::new();
    for (cold, warm) in cold.calls.iter().zip(&warm.calls) {
        if cold.warm || !warm.warm {
            problems.push(format!("not run both ways: {}", warm.command));
        } else if cold.exit_code != warm.exit_code {
            problems.push(format!("status differs: {}", warm.command));
        }
    }
    for (capture, (cold, warm)) in captures.iter().zip(cold.outputs.iter().zip(&warm.outputs)) {
        if cold != warm {
            problems.push(format!("output differs: {}", capture.pipeline));
        }
    }
    problems.iter().for_each(|problem| println!("{problem}"));
    let failing = cold.calls.iter().filter(|call| call.exit_code != 0).count();
    println!(
        "{tests} tests: {} outputs and {} statuses ({failing} of them not 0) compared, {} differences",
        captures.len(),
        cold.calls.len(),
        problems.len(),
    );
    ensure!(problems.is_empty(), "warm tools differ from cold ones");
    Ok(())
}

/// The RUN lines of a test that always passes. Empty if the script calls no tool.
fn rewrite(script: &Script, folder: &Path, captures: &mut Vec<Capture>) -> Result<String> {
    let before = captures.len();
    let mut text = String::new();
    for line in &script.lines {
        let mut add = |command: &str| writeln!(text, "RUN: {} || true", command.replace('%', "%%"));
        for pipeline in commands::tool_pipelines(line) {
            let file = folder.join(format!("{}.out", captures.len()));
            add(&format!(
                "{pipeline} > {}",
                shlex::try_quote(&file.to_string_lossy())?
            ))?;
            captures.push(Capture { pipeline, file });
        }
        // Later calls may read its temporary files. A comparison would make the test run cold.
        let mut words = line.split_whitespace();
        if line.contains("/Output/")
            && !words.any(|word| matches!(word, "diff" | "cmp" | "llvm-diff"))
        {
            add(line)?;
        }
    }
    Ok(if captures.len() > before {
        text
    } else {
        String::new()
    })
}

fn execute(
    corpus: &Corpus,
    folder: &Path,
    flags: &[&str],
    captures: &[Capture],
) -> Result<Outcome> {
    let mut litrun = corpus.command(&corpus.litrun, folder);
    let mut report = Report::of(litrun.args(flags), &corpus.path("report.json"))?;
    let mut tests = report.tests.iter();
    ensure!(
        tests.all(|test| test.code == "PASS"),
        "a rewritten test did not pass at once"
    );
    report.tests.sort_by(|a, b| a.name.cmp(&b.name));
    let all = report.tests.into_iter().flat_map(|test| test.commands);
    let is_tool = |call: &CommandReport| {
        call.command
            .split(' ')
            .next()
            .is_some_and(commands::names_tool)
    };

    // MIR names some metadata by its address, which differs between any two runs.
    let address = Regex::new("<0x[0-9a-f]+>")?;
    let take_digest = |capture: &Capture| {
        let bytes =
            fs::read(&capture.file).with_context(|| format!("not run: {}", capture.pipeline))?;
        fs::remove_file(&capture.file)?;
        let mut hasher = DefaultHasher::new();
        address.replace_all(&bytes, b"<address>").hash(&mut hasher);
        Ok(hasher.finish())
    };
    Ok(Outcome {
        calls: all.filter(is_tool).collect(),
        outputs: captures.iter().map(take_digest).collect::<Result<_>>()?,
    })
}
