//! Replays the recorded calls through LLVM's FileCheck, our program and our in-process path.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use litrun_filecheck::cli::{self, Invocation};
use rustix::time::{ClockId, clock_gettime};

use super::recording;
use crate::common::Product;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    product: Product,
    /// LLVM's FileCheck 22
    #[arg(long, value_name = "PROGRAM")]
    reference: PathBuf,
    /// The folder that `record` filled
    #[arg(long, value_name = "DIR")]
    recording: PathBuf,
    /// Replay only every Nth call
    #[arg(long, value_name = "N", default_value = "1")]
    every: std::num::NonZeroUsize,
}

/// What one call cost.
pub struct Cost {
    pub exit_code: i32,
    pub cpu: Duration,
    pub peak_bytes: u64,
}

/// Runs a program on standard input from a file, and discards what it prints.
pub fn measure(program: &Path, args: &[OsString], input: &Path) -> Result<Cost> {
    let child = Command::new(program)
        .args(args)
        .env_remove("FILECHECK_OPTS")
        .stdin(File::open(input)?)
        .stderr(Stdio::null())
        .spawn()
        .with_context(|| format!("cannot start {}", program.display()))?;
    let mut status = 0;
    #[expect(unsafe_code, reason = "std does not give a child's resource usage")]
    // SAFETY: all zeros is a valid `rusage`, and both pointers outlive the call.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (
            libc::wait4(child.id().cast_signed(), &raw mut status, 0, &raw mut usage),
            usage,
        )
    };
    ensure!(
        waited > 0 && libc::WIFEXITED(status),
        "{} crashed on {args:?}",
        program.display()
    );
    let micros = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
    Ok(Cost {
        exit_code: libc::WEXITSTATUS(status),
        cpu: Duration::from_micros(micros(usage.ru_utime) + micros(usage.ru_stime)),
        peak_bytes: usage.ru_maxrss.cast_unsigned() * 1024,
    })
}

/// The exit code and CPU time of a call in this thread, reading both files included.
fn in_process(args: &[OsString], input: &Path) -> Result<(i32, Duration)> {
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime));
    let start = now()?;
    let outcome = cli::run(Invocation {
        args,
        env_opts: None,
        working_dir: Path::new(""),
        stdin: &mut File::open(input)?,
        stdout: &mut io::sink(),
        stderr: &mut io::sink(),
        color: false,
        cancelled: &|| false,
    });
    Ok((outcome.exit_code.into(), now()? - start))
}

pub fn run(args: &Args) -> Result<()> {
    ensure!(
        !cfg!(debug_assertions),
        "this needs `cargo run --release --package xtask`"
    );
    let program = args.product.program("litrun-filecheck")?;
    let mut totals = [Duration::ZERO; 3];
    let (mut calls, mut failing) = (0, 0);
    for call in recording::load(&args.recording)?
        .iter()
        .step_by(args.every.get())
    {
        let mut words = vec!["FileCheck".into(), call.check.clone().into_os_string()];
        words.extend(call.flags.iter().map(OsString::from));
        // Whichever program went first would otherwise pay for the disk.
        for path in [&call.check, &call.input] {
            io::copy(&mut File::open(path)?, &mut io::sink())?;
        }
        let theirs = measure(&args.reference, &words[1..], &call.input)?;
        let ours = measure(&program, &words[1..], &call.input)?;
        let (exit_code, cpu) = in_process(&words, &call.input)?;
        ensure!(
            [ours.exit_code, exit_code] == [theirs.exit_code; 2],
            "the exit status differs for {words:?} on {}",
            call.input.display()
        );
        for (total, cpu) in totals.iter_mut().zip([theirs.cpu, ours.cpu, cpu]) {
            *total += cpu;
        }
        calls += 1;
        failing += usize::from(exit_code != 0);
    }
    println!("{calls} calls, of which {failing} fail. Every exit status agrees.");
    for (name, total) in ["LLVM's program", "our program", "in-process"]
        .iter()
        .zip(totals)
    {
        let share = total.div_duration_f64(totals[0]);
        println!(
            "{name:<15} {:>7.2} CPU s  {:>5.1}%",
            total.as_secs_f64(),
            100.0 * share
        );
    }
    Ok(())
}
