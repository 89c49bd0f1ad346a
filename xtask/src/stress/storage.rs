//! What litrun stores, when two runs write at once and when the disk is full.

use std::process::Command;

use anyhow::{Result, ensure};

use super::suite::Suite;

pub fn overlapping_runs(suite: &Suite) -> Result<String> {
    const TESTS: usize = 500;
    const ROUNDS: usize = 20;
    for number in 0..TESTS {
        suite.write(&format!("{number}.txt"), "RUN: echo\n")?;
    }
    for _ in 0..ROUNDS {
        let mut runs = [
            suite.litrun().arg(".").spawn()?,
            suite.litrun().arg(".").spawn()?,
        ];
        for run in &mut runs {
            // A third run might read the file at any moment.
            while run.try_wait()?.is_none() {
                let listed = suite.recorded_times()?;
                ensure!(
                    listed == 0 || listed == TESTS,
                    "{listed} of {TESTS} times during a run"
                );
            }
            ensure!(run.wait()?.success(), "one of two runs at once failed");
        }
        let listed = suite.recorded_times()?;
        ensure!(listed == TESTS, "{listed} of {TESTS} times after two runs");
    }
    Ok(format!(
        "the times file stayed whole through {ROUNDS} pairs of runs"
    ))
}

/// In a private mount namespace, puts a copy of the suite on a small disk at `disk`, fills that disk,
/// and runs its arguments.
const ON_A_FULL_DISK: &str = "mount -t tmpfs -o size=1m tmpfs disk && cp lit.cfg.py *.txt disk &&
    { cat /dev/zero >disk/filler 2>/dev/null; echo disk filled; \"$@\" 2>&1; }";

pub fn full_disk(suite: &Suite) -> Result<String> {
    suite.write("quiet.txt", "RUN: echo\n")?;
    suite.write("writes.txt", "RUN: echo text > %t\n")?;
    std::fs::create_dir(suite.path("disk"))?;
    // The arguments, and whether the run must fail. A lost times file is worth only a warning.
    let cases: [(&[&str], bool); 4] = [
        (&["quiet.txt", "--xunit-xml-output=disk/junit.xml"], true),
        (&["quiet.txt", "-o", "disk/results.json"], true),
        (&["-v", "disk/writes.txt"], true),
        (&["disk/quiet.txt"], false),
    ];
    for (args, must_fail) in cases {
        let litrun = suite.litrun();
        let output = Command::new("unshare")
            .args([
                "--map-root-user",
                "--mount",
                "sh",
                "-c",
                ON_A_FULL_DISK,
                "sh",
            ])
            .arg(litrun.get_program())
            .args(litrun.get_args())
            .args(args)
            .current_dir(suite.path(""))
            .output()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            text.starts_with("disk filled"),
            "cannot make a full disk: {complaint}"
        );
        let is_clear = text.contains("No space left on device") && !text.contains("panicked");
        ensure!(is_clear, "litrun {args:?} does not name the cause:\n{text}");
        ensure!(
            output.status.success() != must_fail,
            "litrun {args:?} ended with {}",
            output.status
        );
    }
    Ok(format!("the cause is named in {} cases", cases.len()))
}
