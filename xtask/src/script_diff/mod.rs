//! Draws scripts from a grammar, and compares their verdicts and written files with real lit's.
//!
//! The grammars are the `.txt` files beside this one. The scripts really run, so a grammar must
//! never draw a path outside the script's own folder, nor a script whose result is a race.

mod grammar;
mod suite;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use crate::common::Product;
use grammar::Grammar;
use suite::Outcome;

const COMMON: &str = include_str!("common.txt");
const KINDS: [(&str, &[&str]); 3] = [
    ("internal", &[COMMON, include_str!("internal.txt")]),
    ("bash", &[COMMON, include_str!("bash.txt")]),
    ("directives", &[include_str!("directives.txt")]),
];
const DOCS: &str = include_str!("../../../docs/compatibility.md");

/// The row of the docs for what no form of a grammar can be marked with.
const LIT_BREAKS_DOWN: &str = "A `TypeError` inside lit";

/// How many scripts one suite holds. After some errors, lit waits out a whole time limit as it exits.
const BATCH: usize = 5000;

#[derive(clap::Args)]
pub struct Args {
    /// The lit to compare with
    #[arg(long, default_value = "lit")]
    lit: PathBuf,
    /// A folder with LLVM's FileCheck, not, count and split-file
    #[arg(long, value_name = "DIR")]
    llvm_bin: PathBuf,
    #[command(flatten)]
    product: Product,
    /// How many scripts to draw, of each kind in turn
    #[arg(long, default_value_t = 600)]
    count: usize,
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// Draw only this kind
    #[arg(long, value_parser = KINDS.map(|(name, _)| name))]
    kind: Option<String>,
    /// Keep lit's answers in this file, and run lit only on scripts that it lacks
    #[arg(long, value_name = "FILE")]
    answers: Option<PathBuf>,
    /// Show the scripts that differ as the docs say, too
    #[arg(long)]
    show_listed: bool,
    /// Each runner's workers
    #[arg(short = 'j', long, default_value_t = 2)]
    workers: usize,
}

#[derive(Clone)]
struct Script {
    number: usize,
    kind: &'static str,
    /// Its `lit.local.cfg`.
    config: Vec<u8>,
    text: Vec<u8>,
    excuses: BTreeSet<&'static str>,
}

impl Script {
    /// Everything that lit's answer depends on.
    fn key(&self) -> String {
        format!("{:?} {:?}", self.config.as_bstr(), self.text.as_bstr())
    }
}

pub fn run(args: Args) -> Result<()> {
    let litrun = args.product.program("litrun")?;
    let scripts = draw(&args)?;
    let mut answers = Answers::load(args.answers.as_deref())?;
    let scratch = tempfile::tempdir()?;
    let root = scratch.path().canonicalize()?.join("suite");
    let llvm_bin = std::path::absolute(&args.llvm_bin)?;
    let runner = |program: &Path| {
        let mut command = Command::new(program);
        command.arg(format!("-j{}", args.workers));
        command.arg(format!("-Dllvm_bin={}", llvm_bin.display()));
        command.args(["--timeout=30", "--no-progress-bar"]);
        command.env_remove("LIT_OPTS");
        command
    };
    let mut tally = Tally::default();
    for batch in Vec::from_iter(&scripts).chunks(BATCH) {
        let mut new = batch.to_vec();
        new.retain(|script| !answers.known.contains_key(&script.key()));
        if !new.is_empty() {
            answers.add(&new, suite::run(&mut runner(&args.lit), &root, &new)?)?;
        }
        for (script, ours) in batch
            .iter()
            .zip(suite::run(&mut runner(&litrun), &root, batch)?)
        {
            let (mut script, theirs) = (Script::clone(script), &answers.known[&script.key()]);
            if *theirs != ours
                && theirs.verdict == "UNRESOLVED"
                && script.excuses.is_empty()
                && suite::log(&mut runner(&args.lit), &root, &script)?.contains("\nTypeError: ")
            {
                script.excuses.insert(LIT_BREAKS_DOWN);
            }
            tally.compare(&script, theirs, &ours, args.show_listed);
        }
        eprintln!("{} of {} compared", tally.count, scripts.len());
    }
    tally.report()
}

fn draw(args: &Args) -> Result<Vec<Script>> {
    let mut grammars = Vec::new();
    for (kind, sources) in KINDS {
        let grammar = Grammar::parse(sources)?;
        for excuse in grammar.excuses().chain([LIT_BREAKS_DOWN]) {
            let is_listed = DOCS.contains(&format!("\n| {excuse} |"));
            ensure!(is_listed, "docs/compatibility.md has no row '{excuse}'");
        }
        let is_wanted = args.kind.as_ref().is_none_or(|wanted| wanted == kind);
        grammars.extend(is_wanted.then_some((kind, grammar)));
    }
    let numbered = (0..args.count).zip(grammars.iter().cycle());
    let scripts = numbered.map(|(number, (kind, grammar))| {
        let mut random = fastrand::Rng::with_seed((u64::from(args.seed) << 32) + number as u64);
        let config = grammar.draw("config", &mut random).text;
        let drawn = grammar.draw("script", &mut random);
        Script {
            number,
            kind,
            config,
            text: drawn.text,
            excuses: drawn.excuses,
        }
    });
    Ok(scripts.collect())
}

/// lit's outcomes, by each script's key. The file has one pair on each line, after a first line
/// that describes the suite, since answers for another suite would be wrong.
struct Answers {
    known: HashMap<String, Outcome>,
    file: Option<fs::File>,
}

impl Answers {
    fn load(path: Option<&Path>) -> Result<Self> {
        let (mut known, mut file) = (HashMap::new(), None);
        if let Some(path) = path {
            let heading = serde_json::to_string(&(suite::CONFIG, suite::FIXTURES))? + "\n";
            if !path.exists() {
                fs::write(path, &heading)?;
            }
            let text = fs::read_to_string(path)?;
            ensure!(text.starts_with(&heading), "{path:?} is for another suite");
            let pairs = text.lines().skip(1).map(serde_json::from_str::<(_, _)>);
            known = pairs.collect::<Result<_, _>>()?;
            file = Some(OpenOptions::new().append(true).open(path)?);
        }
        Ok(Self { known, file })
    }

    fn add(&mut self, scripts: &[&Script], outcomes: Vec<Outcome>) -> Result<()> {
        for (script, outcome) in scripts.iter().zip(outcomes) {
            if let Some(file) = &mut self.file {
                let line = serde_json::to_string(&(script.key(), &outcome))? + "\n";
                file.write_all(line.as_bytes())?;
            }
            self.known.insert(script.key(), outcome);
        }
        Ok(())
    }
}

#[derive(Default)]
struct Tally {
    count: usize,
    /// lit's verdicts, for each kind of script.
    verdicts: BTreeMap<&'static str, BTreeMap<String, usize>>,
    writers: usize,
    with_excuse: usize,
    /// The scripts that differ and have an excuse, by their first.
    listed: BTreeMap<&'static str, usize>,
    unlisted: usize,
}

impl Tally {
    fn compare(&mut self, script: &Script, theirs: &Outcome, ours: &Outcome, show_listed: bool) {
        self.count += 1;
        let verdicts = self.verdicts.entry(script.kind).or_default();
        *verdicts.entry(theirs.verdict.clone()).or_default() += 1;
        self.writers += usize::from(!theirs.files.is_empty());
        self.with_excuse += usize::from(!script.excuses.is_empty());
        if theirs == ours {
            return;
        }
        match script.excuses.first() {
            Some(excuse) => *self.listed.entry(excuse).or_default() += 1,
            None => self.unlisted += 1,
        }
        if show_listed || script.excuses.is_empty() {
            show(script, theirs, ours);
        }
    }

    fn report(&self) -> Result<()> {
        for (kind, verdicts) in &self.verdicts {
            println!("{kind} under lit: {verdicts:?}");
        }
        for (excuse, count) in &self.listed {
            println!("listed: {count:5} {excuse}");
        }
        println!(
            "{} scripts, of which {} write files and {} hold a listed case: \
             {} differ as listed, and {} otherwise",
            self.count,
            self.writers,
            self.with_excuse,
            self.listed.values().sum::<usize>(),
            self.unlisted
        );
        ensure!(self.unlisted == 0, "litrun and lit disagree");
        Ok(())
    }
}

fn show(script: &Script, theirs: &Outcome, ours: &Outcome) {
    println!("--- {} {} {:?}", script.kind, script.number, script.excuses);
    for line in script.config.lines().chain(script.text.split_str("\n")) {
        println!("    {}", line.replace("\r", "<CR>").as_bstr());
    }
    println!("  lit {}, litrun {}", theirs.verdict, ours.verdict);
    for name in BTreeSet::from_iter(theirs.files.keys().chain(ours.files.keys())) {
        let [theirs, ours] =
            [theirs, ours].map(|it| it.files.get(name).map_or("unchanged", |it| it));
        if theirs != ours {
            println!("  {name}: lit {theirs}, litrun {ours}");
        }
    }
}
