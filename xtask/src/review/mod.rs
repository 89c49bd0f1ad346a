//! Checks `--review`: that it folds no fault, that it knows what instructions do, and how it scales.

mod faults;
mod operands;
mod plant;
mod scale;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

#[derive(clap::Subcommand)]
pub enum Task {
    /// Plant faults in functions that fold, and fail if one still does
    Faults(faults::Args),
    /// Compare what each AMDGPU instruction reads and writes with LLVM's descriptions
    Operands(operands::Args),
    /// Measure the time and memory of reviewing diffs of some sizes
    Scale(scale::Args),
}

pub fn run(task: Task) -> Result<()> {
    match task {
        Task::Faults(args) => faults::run(args),
        Task::Operands(args) => operands::run(args),
        Task::Scale(args) => scale::run(args),
    }
}

/// What a command prints, if it succeeds.
fn output(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot start {command:?}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{command:?} ended with {}: {errors}",
        output.status
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn git(tree: &Path, args: &[&str]) -> Result<String> {
    output(Command::new("git").arg("-C").arg(tree).args(args))
}

/// A test whose checks were regenerated.
struct Regenerated {
    name: String,
    old: String,
    new: String,
}

/// The tests of a git working tree that differ from its HEAD.
fn regenerated(tree: &Path) -> Result<Vec<Regenerated>> {
    let names = git(
        tree,
        &[
            "diff",
            "--name-only",
            "--relative",
            "--diff-filter=M",
            "-z",
            "HEAD",
        ],
    )?;
    let read = |name: &str| {
        Ok(Regenerated {
            name: name.to_owned(),
            old: git(tree, &["show", &format!("HEAD:./{name}")])?,
            new: std::fs::read_to_string(tree.join(name))?,
        })
    };
    names.split_terminator('\0').map(read).collect()
}
