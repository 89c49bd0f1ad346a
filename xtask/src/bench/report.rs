//! litrun's JSON report, which says how each command was started.

use std::fmt;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Report {
    pub tests: Vec<TestReport>,
}

#[derive(Deserialize)]
pub struct TestReport {
    pub name: String,
    pub code: String,
    #[serde(default)]
    pub commands: Vec<CommandReport>,
}

#[derive(Deserialize)]
pub struct CommandReport {
    pub command: String,
    /// Minus the signal, if one ended it.
    pub exit_code: i32,
    pub warm: bool,
    /// It had a process of its own, unlike the built-in FileCheck.
    pub spawned: bool,
}

/// How many of the spawned commands ran warm.
#[derive(Clone, Copy)]
pub struct WarmShare {
    pub warm: usize,
    pub spawned: usize,
}

impl Report {
    /// Runs litrun, which may fail tests, and reads its report from `file`.
    pub fn of(litrun: &mut Command, file: &Path) -> Result<Self> {
        let quiet = litrun.stdin(Stdio::null()).stdout(Stdio::null());
        let status = quiet.arg("-o").arg(file).status()?;
        ensure!(
            matches!(status.code(), Some(0 | 1)),
            "{litrun:?} ended with {status}"
        );
        let report = serde_json::from_reader(BufReader::new(File::open(file)?))?;
        // A later run that writes none must not pass on this one.
        std::fs::remove_file(file)?;
        Ok(report)
    }

    pub fn warm_share(&self) -> WarmShare {
        let commands = self.tests.iter().flat_map(|test| &test.commands);
        let spawned = commands.filter(|command| command.spawned);
        WarmShare {
            warm: spawned.clone().filter(|command| command.warm).count(),
            spawned: spawned.count(),
        }
    }
}

impl fmt::Display for WarmShare {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { warm, spawned } = *self;
        let percent = 100.0 * warm as f64 / spawned.max(1) as f64;
        write!(out, "{percent:.0}% ({warm} of {spawned})")
    }
}
