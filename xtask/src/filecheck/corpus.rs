//! Runs parts of the corpus under real lit, with a program of ours as `FileCheck`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::common::{Product, unpack_corpus, verdicts_in};

#[derive(clap::Args)]
struct Lit {
    /// The folder with the corpus's archive and lit.cfg.py
    #[arg(long, value_name = "DIR")]
    corpus: PathBuf,
    /// LLVM's lit
    #[arg(long, value_name = "PROGRAM", default_value = "lit")]
    lit: PathBuf,
    /// The folder with LLVM 19's tools
    #[arg(long, value_name = "DIR")]
    llvm_bin: PathBuf,
}

#[derive(clap::Args)]
pub struct RecordArgs {
    #[command(flatten)]
    lit: Lit,
    /// The folder to add the calls to
    #[arg(long, value_name = "DIR")]
    recording: PathBuf,
    /// Tests or folders of the corpus
    #[arg(default_value = "CodeGen")]
    tests: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct SuiteArgs {
    #[command(flatten)]
    lit: Lit,
    #[command(flatten)]
    product: Product,
}

impl Lit {
    /// lit's output for `tests`, with `filecheck` in place of LLVM's.
    fn run(&self, filecheck: &Path, tests: &[PathBuf]) -> Result<String> {
        let suite = unpack_corpus(&self.corpus)?;
        fs::copy(
            self.corpus.join("lit.cfg.py"),
            suite.path().join("lit.cfg.py"),
        )?;
        let front = tempfile::tempdir()?;
        symlink(filecheck, front.path().join("FileCheck"))?;
        let llvm_bin = std::path::absolute(&self.llvm_bin)?;
        let output = Command::new(&self.lit)
            .arg("-v")
            .arg(format!(
                "-Dbin={}:{}",
                front.path().display(),
                llvm_bin.display()
            ))
            .args(tests.iter().map(|test| suite.path().join(test)))
            .output()
            .with_context(|| format!("cannot start {}", self.lit.display()))?;
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        ensure!(
            !verdicts_in(&text).is_empty(),
            "lit ran no test:\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(text)
    }
}

pub fn record(args: &RecordArgs) -> Result<()> {
    let recording = std::path::absolute(&args.recording)?;
    fs::create_dir_all(&recording)?;
    // A copy, so that a build during the long run cannot replace the program.
    let folder = tempfile::tempdir()?;
    let xtask = folder.path().join("xtask");
    fs::copy(std::env::current_exe()?, &xtask)?;
    let [xtask, target] = [&xtask, &recording].map(|path| path.to_string_lossy());
    let command = shlex::try_join([&xtask, "filecheck", "save", &target, "--"])?;
    let script = folder.path().join("save");
    fs::write(&script, format!("#!/bin/sh\nexec {command} \"$@\"\n"))?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;

    let tests = verdicts_in(&args.lit.run(&script, &args.tests)?).len();
    let calls = super::recording::load(&recording)?.len();
    println!("Ran {tests} tests. The recording holds {calls} calls.");
    Ok(())
}

pub fn suite(args: &SuiteArgs) -> Result<()> {
    let ours = args.product.program("litrun-filecheck")?;
    let output = args.lit.run(&ours, &["FileCheck".into()])?;
    let verdicts = verdicts_in(&output);
    let passed = verdicts.values().filter(|code| *code == "PASS").count();
    ensure!(passed == verdicts.len(), "{output}");
    println!("{passed} of {} tests pass.", verdicts.len());
    Ok(())
}
