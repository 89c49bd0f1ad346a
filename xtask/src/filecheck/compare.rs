//! Runs both FileChecks on seeded cases, and keeps the cases on which they differ.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use fastrand::Rng;
use litrun_filecheck::cli::{self, Invocation};

use super::reference::{Answer, Reference};

/// One case in this many is also given to an ordinary run of the reference.
const CONFIRM_EVERY: u64 = 1000;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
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
    /// Of several format conflicts in a block, or undefined variables in a `-D#`, we show the first.
    OnlyFirstError,
    /// LLVM has no place for a variable that an empty match at the end of the input captured.
    CaptureWithNoPlace,
    /// Beside a word edge, LLVM may share one match out among variables otherwise.
    CaptureByWordEdge,
    OtherDiagnostics,
    /// The deliberate difference: we allow back-references past the ninth group.
    TenBackrefs,
    ReferenceCrashed,
    ReferenceTooSlow,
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

/// Fails on any difference that docs/filecheck.md does not list.
pub fn run(args: &Args, make_case: impl Fn(&mut Rng) -> Result<Case> + Sync) -> Result<()> {
    let reference = Reference::new(&args.reference)?;
    let workers = rayon::current_num_threads();
    let shares = rayon::broadcast(|worker| {
        let folder = tempfile::tempdir()?;
        let folder = folder.path();
        let mut server = reference.serve(folder)?;
        let mut findings = Vec::new();
        for number in (worker.index() as u64..args.cases).step_by(workers) {
            let case = make_case(&mut Rng::with_seed(args.seed << 32 | number))?;
            case.write(folder)?;
            let words = case.words();
            let (ours, mut theirs) = (run_ours(&words, folder), server.run(&words)?);
            let mut finding = judge(&case, &ours, &theirs);
            // What is kept, and a sample of the rest, must not be the server's doing.
            let is_doubted = finding.is_kept() || number % CONFIRM_EVERY == 0;
            if is_doubted && finding != Finding::ReferenceTooSlow {
                let confirmed = reference.run(&words, folder)?;
                ensure!(
                    confirmed.status == theirs.status,
                    "the reference's server and an ordinary run differ on case {number}"
                );
                theirs = confirmed;
                finding = judge(&case, &ours, &theirs);
            }
            if finding.is_kept() {
                let name = format!("{finding:?}-{}-{number}", args.seed);
                case.keep(&args.keep.join(name), &ours, &theirs)?;
            }
            findings.push(finding);
        }
        anyhow::Ok(findings)
    });
    let mut totals = BTreeMap::new();
    for share in shares {
        for finding in share? {
            *totals.entry(finding).or_insert(0) += 1;
        }
    }
    for (finding, total) in &totals {
        println!("{total:>7}  {finding:?}");
    }
    ensure!(
        !totals.contains_key(&Finding::OtherStatus)
            && !totals.contains_key(&Finding::OtherDiagnostics),
        "see the cases in {}",
        args.keep.display()
    );
    println!("No unlisted difference in {} cases.", args.cases);
    Ok(())
}

fn run_ours(args: &[OsString], folder: &Path) -> Answer {
    let mut diagnostics = Vec::new();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        cli::run(Invocation {
            args,
            env_opts: None,
            working_dir: folder,
            stdin: &mut io::empty(),
            stdout: &mut io::sink(),
            stderr: &mut diagnostics,
            color: false,
            cancelled: &|| false,
        })
    }));
    Answer {
        status: outcome.ok().map(|outcome| outcome.exit_code.into()),
        diagnostics,
    }
}

fn judge(case: &Case, ours: &Answer, theirs: &Answer) -> Finding {
    let has_lone_cr = || case.input.replace("\r\n", "").contains(&b'\r');
    let before_dump = |answer: &Answer| {
        answer
            .diagnostics
            .split_str("<<<<<<")
            .next()
            .map(<[u8]>::to_vec)
    };
    let has_word_edge = case.check.contains_str("[[:>:]]") || case.check.contains_str("[[:<:]]");
    // The messages, but for those on what a variable captured.
    let but_captures = |answer: &Answer| {
        let is_message =
            |line: &&[u8]| line.contains_str(": ") && !line.contains_str("captured var");
        Vec::from_iter(
            answer
                .diagnostics
                .lines()
                .filter(is_message)
                .map(<[u8]>::to_vec),
        )
    };
    let said = &theirs.diagnostics;
    let is_only_first = || {
        let rest = said.strip_prefix(ours.diagnostics.as_slice());
        let next = rest
            .and_then(|rest| rest.lines().next())
            .unwrap_or_default();
        next.contains_str("implicit format conflict") || next.contains_str("undefined variable")
    };
    match (ours.status, theirs.status) {
        (Some(_), None) if said.contains_str("submit a bug report") => Finding::ReferenceCrashed,
        (Some(_), None) => Finding::ReferenceTooSlow,
        (Some(_), _) if said.contains_str("back-reference more than 9") => Finding::TenBackrefs,
        (Some(_), _) if said.contains_str("you found a bug") => Finding::ReferenceCrashed,
        (Some(code), _) if ours == theirs => Finding::Identical(code),
        (Some(code), Some(other)) if code == other => {
            if has_lone_cr() && before_dump(ours) == before_dump(theirs) {
                Finding::MarksAfterLoneCr
            } else if code == 2 && is_only_first() {
                Finding::OnlyFirstError
            } else if said.contains_str("<unknown>:0: ")
                && but_captures(ours) == but_captures(theirs)
            {
                Finding::CaptureWithNoPlace
            } else if has_word_edge && but_captures(ours) == but_captures(theirs) {
                Finding::CaptureByWordEdge
            } else {
                Finding::OtherDiagnostics
            }
        }
        _ => Finding::OtherStatus,
    }
}

impl Finding {
    fn is_kept(&self) -> bool {
        matches!(
            self,
            Self::OtherStatus
                | Self::OtherDiagnostics
                | Self::ReferenceCrashed
                | Self::ReferenceTooSlow
        )
    }
}

impl Case {
    fn words(&self) -> Vec<OsString> {
        let fixed = ["FileCheck", "check", "--input-file=input"].map(OsString::from);
        (fixed.into_iter().chain(self.flags.iter().map(Into::into))).collect()
    }

    fn write(&self, folder: &Path) -> Result<()> {
        fs::write(folder.join("check"), &self.check)?;
        Ok(fs::write(folder.join("input"), &self.input)?)
    }

    fn keep(&self, folder: &Path, ours: &Answer, theirs: &Answer) -> Result<()> {
        fs::create_dir_all(folder)?;
        self.write(folder)?;
        let flags = shlex::try_join(self.flags.iter().map(String::as_str))?;
        fs::write(folder.join("flags"), flags)?;
        for (name, answer) in [("ours", ours), ("theirs", theirs)] {
            let status = format!("status: {:?}\n", answer.status);
            fs::write(
                folder.join(name),
                [&answer.diagnostics, status.as_bytes()].concat(),
            )?;
        }
        Ok(())
    }
}
