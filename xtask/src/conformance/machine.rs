//! What litrun gets to see: one LLVM and no Python. strace records each program that it starts.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use litrun_config::{Options, Toolchain};

use crate::common::verdicts_in;

/// Programs whose names begin like this are kept off `PATH`.
const HIDDEN: [&str; 3] = ["python", "pypy", "ptxas"];

pub struct Machine {
    litrun: PathBuf,
    strace: PathBuf,
    llvm_bin: PathBuf,
    ptxas: PathBuf,
    root: tempfile::TempDir,
}

impl Machine {
    pub fn new(litrun: PathBuf, llvm_bin: Option<PathBuf>, ptxas: Option<PathBuf>) -> Result<Self> {
        let llvm_bin = llvm_bin
            .or_else(|| {
                Some(
                    which::which("llc-19")
                        .ok()?
                        .canonicalize()
                        .ok()?
                        .parent()?
                        .into(),
                )
            })
            .context("cannot find llc-19; pass LLVM 19's folder as --llvm-bin DIR")?;
        let toolchain = Toolchain::find(&Options {
            environment: std::env::vars().collect(),
            working_dir: std::env::current_dir()?,
            llvm_bin: Some(llvm_bin),
            ptxas,
            ..Options::default()
        });
        let llvm = toolchain.llvm?;
        let ptxas = toolchain
            .ptxas?
            .context("pass a CUDA 12 ptxas as --ptxas PATH")?;
        let (major, minor) = ptxas.release;
        println!("LLVM {}, ptxas {major}.{minor}", llvm.version);

        let machine = Self {
            litrun,
            strace: which::which("strace").context("install strace")?,
            llvm_bin: llvm.bin_dir,
            ptxas: ptxas.path,
            root: tempfile::tempdir()?,
        };
        link_system_programs(&machine.path("bin"))?;
        Ok(machine)
    }

    /// Runs the tests at `path`, and returns their verdicts by name.
    pub fn verdicts(
        &self,
        path: &Path,
        with_ptxas: bool,
        arguments: &[&str],
    ) -> Result<BTreeMap<String, String>> {
        let mut command = Command::new(&self.strace);
        command.args(["--follow-forks", "--seccomp-bpf", "--trace=execve,execveat"]);
        command.args(["--output-append-mode", "--output"]);
        command.arg(self.path("trace")).arg(&self.litrun);
        command.env_clear().env("PATH", self.path("bin"));
        command.env("HOME", self.root.path());
        // Tests below the working folder would be named from there.
        command.current_dir(self.root.path());
        command.arg("--llvm-bin").arg(&self.llvm_bin);
        if with_ptxas {
            command.arg("--ptxas").arg(&self.ptxas);
        }
        let output = (command.args(arguments).arg(path).output())
            .with_context(|| format!("cannot start {}", self.strace.display()))?;

        let verdicts = verdicts_in(&String::from_utf8_lossy(&output.stdout));
        let failed = (verdicts.values())
            .any(|verdict| !matches!(verdict.as_str(), "PASS" | "XFAIL" | "UNSUPPORTED"));
        ensure!(
            output.status.code() == Some(i32::from(failed)),
            "litrun ended with {}, which does not fit its verdicts\n{}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(verdicts)
    }

    /// How often FileCheck was started since the last call.
    pub fn take_filecheck_count(&self) -> Result<usize> {
        let trace = self.path("trace");
        let start = regex::bytes::Regex::new(r#"execve(at)?\([^"]*"([^"]*/)?FileCheck[-0-9]*""#)?;
        let count = start.find_iter(&fs::read(&trace)?).count();
        fs::remove_file(trace)?;
        Ok(count)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }
}

/// Fills a new folder with links to the system's programs that are not hidden.
fn link_system_programs(folder: &Path) -> Result<()> {
    fs::create_dir(folder)?;
    for source in ["/usr/bin", "/bin"].map(Path::new) {
        for entry in fs::read_dir(source)? {
            let name = entry?.file_name();
            let link = folder.join(&name);
            let hidden = |start: &&str| name.to_string_lossy().starts_with(start);
            if !HIDDEN.iter().any(hidden) && !link.is_symlink() {
                symlink(source.join(&name), link)?;
            }
        }
    }
    Ok(())
}
