//! Runs both FileChecks on seeded cases, and keeps the cases on which they differ.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use fastrand::Rng;
use rayon::prelude::*;

use crate::common::Product;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    product: Product,
    /// LLVM's FileCheck 22
    #[arg(long, value_name = "PROGRAM")]
    reference: PathBuf,
    /// How many cases to try
    #[arg(long, default_value_t = 50_000)]
    cases: u64,
    /// The same seed gives the same cases
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Where to keep each case that differs
    #[arg(
        long,
        value_name = "DIR",
        default_value = "target/filecheck-differences"
    )]
    keep: PathBuf,
}

pub struct Case {
    pub check: Vec<u8>,
    pub input: Vec<u8>,
    pub flags: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    /// The same status, and the same diagnostics byte for byte.
    Identical(i32),
    /// LLVM's dump puts its marks in the wrong column after a CR with no LF.
    MarksAfterLoneCr,
    OtherDiagnostics,
    /// The deliberate difference: we allow back-references past the ninth group.
    TenBackrefs,
    ReferenceCrashed,
    OtherStatus,
}

/// Flags that change only what is printed.
const VIEWS: [&str; 8] = [
    "-v",
    "-vv",
    "--color",
    "--dump-input=never",
    "--dump-input=always",
    "--dump-input-filter=annotation",
    "--dump-input-filter=annotation-full",
    "--dump-input-context=1",
];

/// Flags that change what matches.
const MODES: [&str; 7] = [
    "--match-full-lines",
    "--strict-whitespace",
    "--ignore-case",
    "--enable-var-scope",
    "--allow-deprecated-dag-overlap",
    "--allow-unused-prefixes",
    "--allow-empty",
];

pub fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// Each optional flag, with a chance of one in `odds`.
pub fn random_flags(rng: &mut Rng, odds: u32) -> Vec<String> {
    let chosen = VIEWS.iter().chain(&MODES).filter(|_| rng.u32(..odds) == 0);
    chosen.map(ToString::to_string).collect()
}

/// Fails if any exit status differs.
pub fn run(args: &Args, make_case: impl Fn(&mut Rng) -> Result<Case> + Sync) -> Result<()> {
    let ours = args.product.program("litrun-filecheck")?;
    let reference = std::path::absolute(&args.reference)?;
    let try_case = |number: u64| {
        let case = make_case(&mut Rng::with_seed(args.seed << 32 | number))?;
        let folder = tempfile::tempdir()?;
        case.write(folder.path())?;
        let (ours, theirs) = (
            case.run(&ours, folder.path())?,
            case.run(&reference, folder.path())?,
        );
        let finding = judge(&case, &ours, &theirs);
        if matches!(
            finding,
            Finding::OtherStatus | Finding::OtherDiagnostics | Finding::ReferenceCrashed
        ) {
            let kept = args
                .keep
                .join(format!("{finding:?}-{}-{number}", args.seed));
            case.write(&kept)?;
            fs::write(
                kept.join("flags"),
                shlex::try_join(case.flags.iter().map(String::as_str))?,
            )?;
            for (name, output) in [("ours", ours), ("theirs", theirs)] {
                fs::write(
                    kept.join(name),
                    [output.stderr, output.status.to_string().into()].concat(),
                )?;
            }
        }
        Ok(finding)
    };
    let findings: Vec<Finding> = (0..args.cases)
        .into_par_iter()
        .map(try_case)
        .collect::<Result<_>>()?;
    let mut totals = BTreeMap::new();
    for finding in findings {
        *totals.entry(finding).or_insert(0) += 1;
    }
    for (finding, total) in &totals {
        println!("{total:>7}  {finding:?}");
    }
    ensure!(
        !totals.contains_key(&Finding::OtherStatus),
        "see the cases in {}",
        args.keep.display()
    );
    println!("No exit status differs in {} cases.", args.cases);
    Ok(())
}

fn judge(case: &Case, ours: &Output, theirs: &Output) -> Finding {
    let has_lone_cr = || case.input.replace("\r\n", "").contains(&b'\r');
    let before_dump =
        |output: &Output| output.stderr.split_str("<<<<<<").next().map(<[u8]>::to_vec);
    match (ours.status.code(), theirs.status.code()) {
        (Some(0..=2), None) => Finding::ReferenceCrashed,
        (Some(0..=2), _) if theirs.stderr.contains_str("back-reference more than 9") => {
            Finding::TenBackrefs
        }
        (Some(code), Some(other)) if code == other && ours.stderr == theirs.stderr => {
            Finding::Identical(code)
        }
        (Some(code), Some(other)) if code == other => {
            if has_lone_cr() && before_dump(ours) == before_dump(theirs) {
                Finding::MarksAfterLoneCr
            } else {
                Finding::OtherDiagnostics
            }
        }
        _ => Finding::OtherStatus,
    }
}

impl Case {
    fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        fs::write(folder.join("check"), &self.check)?;
        Ok(fs::write(folder.join("input"), &self.input)?)
    }

    fn run(&self, program: &Path, folder: &Path) -> Result<Output> {
        Command::new(program)
            .arg0("FileCheck")
            .args(["check", "--input-file=input"])
            .args(&self.flags)
            .env_remove("FILECHECK_OPTS")
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            .current_dir(folder)
            .output()
            .with_context(|| format!("cannot start {}", program.display()))
    }
}
