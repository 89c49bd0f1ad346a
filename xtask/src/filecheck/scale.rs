//! Measures how time and memory grow, for each shape of check file that could make them quadratic.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::speed::{Cost, measure};
use crate::common::Product;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    product: Product,
    /// Also measure this FileCheck, on the shapes that it finishes
    #[arg(long, value_name = "PROGRAM")]
    reference: Option<PathBuf>,
}

/// The input has a block of 1,000 bytes for each check.
const CHECKS: usize = 100_000;
const BLOCK_BYTES: usize = 1000;
const FILLER: &str = "  v_add_f32 v10, v11, v12\n";

struct Shape {
    name: &'static str,
    /// Used in turn, one for each block. `#` is the block's number.
    checks: &'static [&'static str],
    flags: &'static [&'static str],
    exit_code: i32,
    /// LLVM's time is quadratic, so it is not run.
    ours_only: bool,
}

const PLAIN: Shape = Shape {
    name: "plain",
    checks: &["CHECK: block_#:"],
    flags: &[],
    exit_code: 0,
    ours_only: false,
};
const SHAPES: [Shape; 7] = [
    PLAIN,
    Shape {
        name: "regex",
        checks: &[
            "CHECK: {{.*}}block_#: [[R:r[0-9]+]]",
            "CHECK: block_{{[0-9]+}}: [[R]]",
        ],
        ..PLAIN
    },
    Shape {
        name: "mixed",
        checks: &[
            "CHECK-LABEL: block_#:",
            "CHECK-DAG: block_#:",
            "CHECK-DAG: block_#: r{{7|8}}",
            "CHECK-NOT: spill_#",
        ],
        flags: &["--enable-var-scope", "--implicit-check-not=scratch"],
        ..PLAIN
    },
    Shape {
        name: "labels",
        checks: &["CHECK-LABEL: block_#:"],
        ..PLAIN
    },
    Shape {
        name: "one DAG group",
        checks: &["CHECK-DAG: block_#:", "CHECK-DAG: block_#: r{{[0-9]}}"],
        ours_only: true,
        ..PLAIN
    },
    Shape {
        name: "one NOT group",
        checks: &["CHECK-NOT: spill_#:", "CHECK-NOT: spill_#: r{{[0-9]}}"],
        ours_only: true,
        ..PLAIN
    },
    Shape {
        name: "all failing",
        checks: &["CHECK-LABEL: block_#:", "CHECK: spill_#"],
        exit_code: 1,
        ours_only: true,
        ..PLAIN
    },
];

pub fn run(args: &Args) -> Result<()> {
    let ours = args.product.program("litrun-filecheck")?;
    let folder = tempfile::tempdir()?;
    let sizes = [CHECKS / 10, CHECKS];
    for blocks in sizes {
        let block = |number| {
            let mut text = format!(
                "block_{number}: r7\n{}",
                FILLER.repeat(BLOCK_BYTES / FILLER.len())
            );
            text.truncate(BLOCK_BYTES - 1);
            text
        };
        write_lines(
            &folder.path().join(blocks.to_string()),
            (0..blocks).map(block),
        )?;
    }
    println!(
        "{:<21} {:>8} {:>8} {:>6} {:>9}",
        "CPU seconds", "10 MB", "100 MB", "ratio", "peak MB"
    );
    for shape in &SHAPES {
        let reference = args.reference.as_ref().filter(|_| !shape.ours_only);
        for (owner, program) in [("ours", Some(&ours)), ("LLVM", reference)] {
            let Some(program) = program else { continue };
            let [small, large] = sizes.map(|blocks| cost(program, shape, blocks, folder.path()));
            let (
                small,
                Cost {
                    cpu, peak_bytes, ..
                },
            ) = (small?.cpu.as_secs_f64(), large?);
            let large = cpu.as_secs_f64();
            let (name, ratio, peak) = (shape.name, large / small, peak_bytes / 1_000_000);
            println!("{name:<15} {owner:<5} {small:>8.3} {large:>8.3} {ratio:>6.1} {peak:>9}");
        }
    }
    Ok(())
}

fn cost(program: &Path, shape: &Shape, blocks: usize, folder: &Path) -> Result<Cost> {
    let check = folder.join("check");
    let checks = shape.checks.iter().cycle().zip(0..blocks);
    write_lines(
        &check,
        checks.map(|(check, number)| check.replace('#', &number.to_string())),
    )?;
    let mut args = vec![check.into_os_string()];
    args.extend(shape.flags.iter().map(Into::into));
    let cost = measure(program, &args, &folder.join(blocks.to_string()))?;
    ensure!(
        cost.exit_code == shape.exit_code,
        "{} exited with {}",
        shape.name,
        cost.exit_code
    );
    Ok(cost)
}

/// Streams the file, since a child's peak memory starts from this process's.
fn write_lines(path: &Path, mut lines: impl Iterator<Item = String>) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    lines.try_for_each(|line| writeln!(file, "{line}"))?;
    Ok(file.flush()?)
}
