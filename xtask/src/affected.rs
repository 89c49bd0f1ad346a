//! Tries `--affected` on real builds of a compiler, each of which has one edit to a common base.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::bench::job::Job;
use crate::bench::measure;
use crate::bench::workload::{Corpus, sample};
use crate::common::{Product, succeed};

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds the corpus's archive and its lit.cfg.py
    corpus: PathBuf,
    /// The tools before any edit. Those that no edit changes may be links.
    base: PathBuf,
    /// Folders like that, one for each edit
    builds: Vec<PathBuf>,
    /// The folder of the corpus to run
    #[arg(long, default_value = "CodeGen/AMDGPU")]
    tests: String,
    /// Run only every Nth test
    #[arg(long, value_name = "N", default_value = "1")]
    every: NonZeroUsize,
    /// Measure each run beside this lit's full one, and do not run the tests that were left out
    #[arg(long, value_name = "PATH")]
    lit: Option<PathBuf>,
    #[command(flatten)]
    product: Product,
}

/// The corpus, with one folder of tools that is relinked again and again.
struct Desk {
    corpus: Corpus,
    tests: PathBuf,
    scratch: tempfile::TempDir,
}

type Verdicts = BTreeMap<String, String>;

pub fn run(args: Args) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let bin = scratch.path().join("bin");
    let corpus = Corpus::new(&args.corpus, args.product.program("litrun")?, &bin)?;
    let tests = match (corpus.path(&args.tests), args.every.get()) {
        (all, 1) => all,
        (all, every) => sample(&all, every)?,
    };
    let desk = Desk {
        corpus,
        tests,
        scratch,
    };
    measure::adopt_orphans()?;

    desk.replace("bin", &args.base)?;
    let (recording, before) = desk.litrun(&["--affected"])?;
    let kept = desk.scratch.path().join("kept");
    desk.replace("kept", &desk.scratch.path().join("cache"))?;
    let files = walkdir::WalkDir::new(&kept).into_iter().flatten();
    let bytes: u64 = files.filter_map(|it| Some(it.metadata().ok()?.len())).sum();
    println!(
        "{} tests, recorded in {recording:.1} s and {} MB",
        before.len(),
        bytes / 1_000_000
    );
    let full = args
        .lit
        .as_ref()
        .map(|lit| desk.full_runs(lit, recording, &before))
        .transpose()?;

    let (mut times, mut missed) = (Vec::new(), 0);
    for build in &args.builds {
        desk.replace("bin", build)?;
        desk.replace("cache", &kept)?;
        let (seconds, chosen) = desk.litrun(&["--affected"])?;
        let changed = differences(&before, &chosen).count();
        let name = build.file_name().unwrap_or_default().display();
        println!(
            "{name}: {} tests in {seconds:.1} s, {changed} with a new verdict",
            chosen.len()
        );
        times.push(seconds);
        let left_out = Vec::from_iter(before.keys().filter(|test| !chosen.contains_key(*test)));
        if full.is_none() && !left_out.is_empty() {
            let verdicts = desk.only(&left_out)?;
            for test in differences(&before, &verdicts) {
                println!(
                    "  MISSED {test}: {} and now {}",
                    before[test], verdicts[test]
                );
                missed += 1;
            }
        }
    }
    times.sort_by(f64::total_cmp);
    match (full, times.last()) {
        (Some(full), Some(worst)) => {
            let median = f64::midpoint(times[(times.len() - 1) / 2], times[times.len() / 2]);
            let mean = times.iter().sum::<f64>() / times.len() as f64;
            for (label, seconds) in [("median", median), ("mean", mean), ("worst", *worst)] {
                println!(
                    "{label}: {seconds:.1} s, {:.1} times as fast as lit",
                    full / seconds
                );
            }
        }
        (None, _) => println!(
            "{missed} left out with a new verdict, over {} edits",
            times.len()
        ),
        (Some(_), None) => {}
    }
    ensure!(missed == 0, "--affected missed a change");
    Ok(())
}

fn differences<'a>(before: &Verdicts, now: &'a Verdicts) -> impl Iterator<Item = &'a String> {
    now.keys()
        .filter(|test| before.get(*test) != now.get(*test))
}

impl Desk {
    fn replace(&self, name: &str, source: &Path) -> Result<()> {
        let folder = self.scratch.path().join(name);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        succeed(
            Command::new("cp")
                .arg("-a")
                .arg(source.join("."))
                .arg(folder),
        )
    }

    fn timed(&self, mut command: Command) -> Result<(f64, Verdicts)> {
        command.env("XDG_CACHE_HOME", self.scratch.path().join("cache"));
        let mut job = Job::Runner {
            command: command.into(),
            tests: self.tests.clone(),
            log: self.scratch.path().join("log"),
        };
        let (cost, verdicts) = job.run()?;
        Ok((
            cost.wall.as_secs_f64(),
            verdicts.context("a runner has verdicts")?.1,
        ))
    }

    fn litrun(&self, flags: &[&str]) -> Result<(f64, Verdicts)> {
        let mut command = self.corpus.command(&self.corpus.litrun, &self.tests);
        command.args(flags);
        self.timed(command)
    }

    fn only(&self, tests: &[&String]) -> Result<Verdicts> {
        let mut command = self
            .corpus
            .command(&self.corpus.litrun, &self.corpus.path(tests[0]));
        command.args(tests[1..].iter().map(|test| self.corpus.path(test)));
        let (_, verdicts) = self.timed(command)?;
        ensure!(
            verdicts.len() == tests.len(),
            "some tests that were left out did not run"
        );
        Ok(verdicts)
    }

    /// Runs every test under litrun with no flag and under lit, and returns lit's seconds.
    fn full_runs(&self, lit: &Path, recording: f64, recorded: &Verdicts) -> Result<f64> {
        let (plain, ours) = self.litrun(&[])?;
        let (full, theirs) = self.timed(self.corpus.command(lit, &self.tests))?;
        ensure!(
            ours == *recorded && theirs == ours,
            "the full runs have different verdicts"
        );
        println!(
            "lit takes {full:.1} s, and litrun {plain:.1} s; to record takes {:.2} times that",
            recording / plain
        );
        Ok(full)
    }
}
