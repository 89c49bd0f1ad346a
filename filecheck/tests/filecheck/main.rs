//! Tests of FileCheck through its command line, run in this process as litrun's shell runs it.

mod diagnostics;
mod hard_cases;
mod limits;
mod program;
mod verdicts;
mod wording;

use std::ffi::OsString;

use litrun_filecheck::cli::{self, Invocation, Outcome};

/// Checks `input` against a file called `check`, and returns the outcome and standard error.
fn run(check: impl AsRef<[u8]>, input: impl AsRef<[u8]>, flags: &[&str]) -> (Outcome, String) {
    run_until(check.as_ref(), input.as_ref(), flags, &|| false)
}

fn run_until(
    check: &[u8],
    mut input: &[u8],
    flags: &[&str],
    cancelled: &dyn Fn() -> bool,
) -> (Outcome, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("check"), check).unwrap();
    let args: Vec<OsString> = ["FileCheck", "check"]
        .iter()
        .chain(flags)
        .map(Into::into)
        .collect();
    let mut stderr = Vec::new();
    let outcome = cli::run(Invocation {
        args: &args,
        env_opts: None,
        working_dir: folder.path(),
        stdin: &mut input,
        stdout: &mut std::io::sink(),
        stderr: &mut stderr,
        color: false,
        cancelled,
    });
    (outcome, String::from_utf8_lossy(&stderr).into_owned())
}
