//! What every task needs: our programs, the unpacked corpus and the recorded verdicts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Where our programs come from.
#[derive(clap::Args)]
pub struct Product {
    /// Use the programs in this folder instead of making a release build
    #[arg(long, value_name = "DIR")]
    built: Option<PathBuf>,
}

impl Product {
    /// The path of `litrun` or `litrun-filecheck`, built if need be.
    pub fn program(&self, name: &str) -> Result<PathBuf> {
        if let Some(folder) = &self.built {
            return Ok(std::path::absolute(folder.join(name))?);
        }
        succeed(
            Command::new(env!("CARGO"))
                .args([
                    "build",
                    "--release",
                    "--quiet",
                    "--package",
                    name,
                    "--target-dir",
                ])
                .arg(target_dir())
                .current_dir(workspace()),
        )?;
        Ok(target_dir().join("release").join(name))
    }
}

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is inside the workspace")
}

fn target_dir() -> PathBuf {
    workspace().join("target")
}

/// Runs a command to its end, and fails unless it succeeds.
pub fn succeed(command: &mut Command) -> Result<()> {
    let status = command
        .status()
        .with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

/// Unpacks the corpus's archive into a temporary folder, which then holds `CodeGen` and `FileCheck`.
pub fn unpack_corpus(corpus: &Path) -> Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    succeed(
        Command::new("tar")
            .args(["--strip-components=1", "-xf"])
            .arg(corpus.join("llvm19-tests.tar.xz"))
            .arg("-C")
            .arg(folder.path()),
    )?;
    Ok(folder)
}

/// Each test's result code, by its path in the suite, from the output of lit or litrun.
pub fn verdicts_in(output: &str) -> BTreeMap<String, String> {
    let line =
        regex::Regex::new(r"(?m)^([A-Z]+): .*? :: (.*) \(\d+ of \d+(, .*)?\)$").expect("valid");
    line.captures_iter(output)
        .map(|found| (found[2].to_owned(), found[1].to_owned()))
        .collect()
}
