//! A scratch suite for litrun to run, and checks on what a run leaves behind.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};

const CONFIG: &str = r#"import lit.formats
config.name = "stress"
config.test_format = lit.formats.ShTest()
config.suffixes = [".txt"]
config.environment["PATH"] = lit_config.params["bin"] + ":" + config.environment["PATH"]
"#;

pub struct Suite {
    folder: tempfile::TempDir,
    litrun: PathBuf,
    llvm_bin: PathBuf,
}

impl Suite {
    pub fn new(litrun: &Path, llvm_bin: &Path) -> Result<Self> {
        let suite = Self {
            folder: tempfile::tempdir()?,
            litrun: litrun.into(),
            llvm_bin: llvm_bin.into(),
        };
        suite.write("lit.cfg.py", CONFIG)?;
        Ok(suite)
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, relative: &str, text: &str) -> Result<()> {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().context("no folder")?)?;
        Ok(fs::write(path, text)?)
    }

    /// litrun, in the suite's folder.
    pub fn litrun(&self) -> Command {
        let mut command = Command::new(&self.litrun);
        command.arg(format!("-Dbin={}", self.llvm_bin.display()));
        command
            .current_dir(self.folder.path())
            .stdout(Stdio::null());
        command
    }

    /// How many tests the times file lists. Fails unless each line is whole and names a test.
    pub fn recorded_times(&self) -> Result<usize> {
        let Ok(text) = fs::read_to_string(self.path(".lit_test_times.txt")) else {
            return Ok(0);
        };
        for line in text.split_inclusive('\n') {
            let entry = line
                .strip_suffix('\n')
                .and_then(|line| line.split_once(' '));
            let is_whole = entry.is_some_and(|(time, test)| {
                time.parse::<f64>().is_ok() && self.path(test).is_file()
            });
            ensure!(is_whole, "the times file has the line {line:?}");
        }
        Ok(text.lines().count())
    }
}

/// The processes whose parent is `parent`, ended or not, with their names.
pub fn children_of(parent: u32) -> Vec<(Pid, String)> {
    let child = |entry: std::io::Result<fs::DirEntry>| {
        let stat = fs::read_to_string(entry.ok()?.path().join("stat")).ok()?;
        let (pid, rest) = stat.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let is_child = rest.split(' ').nth(1)?.parse() == Ok(parent);
        is_child.then_some((Pid::from_raw(pid.parse().ok()?)?, name.to_owned()))
    };
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .filter_map(child)
        .collect()
}

/// Fails if a descendant of a finished run stays alive, and then ends it. Orphans become our children.
pub fn expect_no_orphan() -> Result<()> {
    let living = || {
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
        children_of(std::process::id())
    };
    // A process that was just killed needs a moment to go.
    let deadline = Instant::now() + Duration::from_secs(2);
    while !living().is_empty() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
    let orphans = living();
    if orphans.is_empty() {
        return Ok(());
    }
    while let Some((pid, _)) = living().pop() {
        kill_process(pid, Signal::KILL)?;
    }
    let names: Vec<_> = orphans.into_iter().map(|(_, name)| name).collect();
    bail!("these outlived litrun: {}", names.join(", "))
}
