//! Measures `litrun --review` on diffs of given sizes, made of copies of some regenerated tests.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use super::{git, regenerated};
use crate::bench::measure::Running;
use crate::common::Product;

#[derive(clap::Args)]
pub struct Args {
    /// A git working tree with regenerated tests
    tree: PathBuf,
    /// The least number of added and removed lines in each diff
    #[arg(long, value_delimiter = ',', default_value = "200000,2000000")]
    lines: Vec<usize>,
    #[command(flatten)]
    product: Product,
}

pub fn run(args: Args) -> Result<()> {
    let litrun = args.product.program("litrun")?;
    let tests = regenerated(&args.tree)?;
    let size = |name: &str| -> Result<usize> {
        let counts = git(&args.tree, &["diff", "--numstat", "HEAD", "--", name])?;
        Ok(counts
            .split('\t')
            .take(2)
            .map(str::parse::<usize>)
            .sum::<Result<_, _>>()?)
    };
    let sizes = tests
        .iter()
        .map(|it| size(&it.name))
        .collect::<Result<Vec<_>>>()?;
    ensure!(
        sizes.iter().any(|&it| it > 0),
        "no test differs in {}",
        args.tree.display()
    );
    println!("    lines   files   wall    CPU  memory");
    for wanted in args.lines {
        let folder = tempfile::tempdir()?;
        let (mut lines, mut copies) = (0, Vec::new());
        for (index, (test, size)) in tests.iter().zip(&sizes).cycle().enumerate() {
            if lines >= wanted {
                break;
            }
            lines += size;
            copies.push((folder.path().join(format!("{index}.ll")), test));
        }
        copies
            .iter()
            .try_for_each(|(file, test)| fs::write(file, &test.old))?;
        git(folder.path(), &["init", "--quiet"])?;
        git(folder.path(), &["add", "."])?;
        let commit = [
            "-c",
            "user.name=xtask",
            "-c",
            "user.email=xtask@example.invalid",
            "commit",
            "-qm",
            "Old",
        ];
        git(folder.path(), &commit)?;
        copies
            .iter()
            .try_for_each(|(file, test)| fs::write(file, &test.new))?;

        let mut review = Command::new(&litrun);
        review
            .arg("--review")
            .current_dir(folder.path())
            .stdout(Stdio::null());
        let (status, cost) = Running::start(&mut review)?.finish()?;
        ensure!(status.success(), "the review ended with {status}");
        let (wall, cpu, megabytes) = (
            cost.wall.as_secs_f64(),
            cost.cpu.as_secs_f64(),
            cost.peak_memory / 1_000_000,
        );
        println!(
            "{lines:9} {:7} {wall:5.1} s {cpu:4.1} s {megabytes:4} MB",
            copies.len()
        );
    }
    Ok(())
}
