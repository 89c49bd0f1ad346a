//! Looks for tests that `--affected` wrongly leaves out, by editing generated programs at random.
//!
//! After each edit and build, every test's command is also run directly. A test that was left out
//! must still give the output and the status that it gave when it last ran.

mod program;
mod text;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use rayon::prelude::*;

use crate::common::{Product, verdicts_in};
use program::Program;

#[derive(clap::Args)]
pub struct Args {
    /// The first program's seed. Each further program has the next.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many programs to draw. Eight have each compiler with each linker.
    #[arg(long, value_name = "N", default_value_t = 8)]
    programs: u64,
    /// How many edits each program gets, one after another
    #[arg(long, value_name = "N", default_value_t = 50)]
    edits: usize,
    #[command(flatten)]
    product: Product,
}

/// Counts of edits, and of tests after an edit.
#[derive(Default, Clone, Copy)]
struct Tally {
    edits: usize,
    tests: usize,
    /// Their output or status changed.
    changed: usize,
    left_out: usize,
}

/// By the kind of edit.
type Tallies = BTreeMap<&'static str, Tally>;

impl Tally {
    fn add(&mut self, other: Self) {
        self.edits += other.edits;
        self.tests += other.tests;
        self.changed += other.changed;
        self.left_out += other.left_out;
    }
}

pub fn run(args: Args) -> Result<()> {
    let litrun = args.product.program("litrun")?;
    let lld = which::which("ld.lld-19")
        .context("there is no ld.lld-19")?
        .canonicalize()?;
    let lld = lld
        .parent()
        .context("a file has a folder")?
        .to_string_lossy();
    let seeds = (args.seed..args.seed + args.programs).into_par_iter();
    let results = seeds.map(|seed| try_program(&litrun, &lld, seed, args.edits));
    let (mut by_kind, mut all) = (Tallies::new(), Tally::default());
    for (kind, tally) in results.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        by_kind.entry(kind).or_default().add(tally);
        all.add(tally);
    }
    println!(
        "| Kind of edit | Edits | Tests | With other output | Left out |\n|---|--:|--:|--:|--:|"
    );
    for (kind, it) in by_kind.into_iter().chain([("all", all)]) {
        println!(
            "| {kind} | {} | {} | {} | {} |",
            it.edits, it.tests, it.changed, it.left_out
        );
    }
    ensure!(
        all.changed > 0 && all.left_out > 0,
        "these edits show nothing"
    );
    println!("No test that was left out had other output.");
    Ok(())
}

fn try_program(litrun: &Path, lld: &str, seed: u64, edits: usize) -> Result<Tallies> {
    let random = &mut Rng::with_seed(seed);
    let mut program = Program::draw(seed, lld, random);
    let folder = tempfile::tempdir()?;
    let mut project = Project {
        litrun,
        folder: folder.path().into(),
        files: BTreeMap::new(),
        answers: Program::tests(random)
            .into_iter()
            .map(|it| (it, None))
            .collect(),
    };
    let mut tallies = Tallies::new();
    let result = project
        .write_tests()
        .and_then(|()| project.try_out(&program));
    let result = (1..=edits).fold(result, |so_far, number| {
        so_far?;
        let kind = program.edit(random);
        let tally = project
            .try_out(&program)
            .with_context(|| format!("at edit {number}, to {kind}"))?;
        tallies.entry(kind).or_default().add(tally);
        Ok(tally)
    });
    let title = format!("seed {seed} ({})", program.title);
    result.with_context(|| format!("{title}, kept in {}", folder.keep().display()))?;
    Ok(tallies)
}

struct Project<'a> {
    litrun: &'a Path,
    folder: PathBuf,
    /// As they were last written.
    files: BTreeMap<String, String>,
    /// What each test's command last gave, by its argument.
    answers: BTreeMap<String, Option<Output>>,
}

impl Project<'_> {
    fn write(&self, file: &str, text: &str) -> Result<()> {
        let path = self.folder.join(file);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        Ok(fs::write(path, text)?)
    }

    fn write_tests(&self) -> Result<()> {
        self.write("tests/litrun.toml", "version = 1\n")?;
        self.answers.keys().try_for_each(|test| {
            let line = format!(
                "RUN: {}/program {test} > %S/{test}.out\n",
                self.folder.display()
            );
            self.write(&format!("tests/{test}.test"), &line)
        })
    }

    fn output_of(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Result<Output> {
        let mut command = Command::new(program.as_ref());
        let command = command.args(arguments).current_dir(&self.folder);
        let output = command
            .env("XDG_CACHE_HOME", self.folder.join("cache"))
            .output();
        output.with_context(|| format!("cannot start {command:?}"))
    }

    /// Builds the program as it now is, and runs what that affects.
    fn try_out(&mut self, program: &Program) -> Result<Tally> {
        let files = program.files();
        for (file, text) in files
            .iter()
            .filter(|(file, text)| self.files.get(*file) != Some(text))
        {
            self.write(file, text)?;
        }
        self.files = files;
        let build = self.output_of("ninja", &["-j1"])?;
        ensure!(
            build.status.success(),
            "{}",
            String::from_utf8_lossy(&build.stdout)
        );
        let run = self.output_of(self.litrun, &["--affected", "-j1", "tests"])?;
        let log = String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned();
        ensure!(
            log.contains("--affected left out"),
            "litrun did not choose:\n{log}"
        );
        // That is safe, but would hide a fault in reading some linker's work.
        let mut wholes = log
            .lines()
            .filter(|line| line.contains("counts as a whole"));
        ensure!(
            wholes.all(|it| it.contains("linked from has changed")),
            "a file is not explained:\n{log}"
        );

        let verdicts = verdicts_in(&log);
        let mut tally = Tally {
            edits: 1,
            ..Tally::default()
        };
        for test in Vec::from_iter(self.answers.keys().cloned()) {
            let answer = self.output_of(self.folder.join("program"), &[&test])?;
            let has_changed = self.answers[&test].as_ref() != Some(&answer);
            match verdicts.get(&format!("{test}.test")) {
                None => {
                    ensure!(
                        !has_changed,
                        "{test}.test was left out, and has other output:\n{log}"
                    );
                    tally.left_out += 1;
                }
                Some(verdict) => {
                    let probed = fs::read(self.folder.join(format!("tests/{test}.out")))?;
                    let expected = if answer.status.success() {
                        "PASS"
                    } else {
                        "FAIL"
                    };
                    ensure!(
                        verdict == expected && probed == answer.stdout,
                        "probes have changed {test}.test:\n{log}"
                    );
                }
            }
            tally.tests += 1;
            tally.changed += usize::from(has_changed);
            self.answers.insert(test, Some(answer));
        }
        Ok(tally)
    }
}
