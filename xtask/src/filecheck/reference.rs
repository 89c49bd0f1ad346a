//! Runs LLVM's FileCheck: many cases in one process for speed, or started afresh to confirm.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::common::succeed;

/// How a call ended.
#[derive(PartialEq, Eq)]
pub struct Answer {
    /// `None` after a crash.
    pub status: Option<i32>,
    pub diagnostics: Vec<u8>,
}

pub struct Reference {
    program: PathBuf,
    /// Holds the library of `preload.rs`.
    build: TempDir,
}

impl Reference {
    pub fn new(program: &Path) -> Result<Self> {
        let build = tempfile::tempdir()?;
        fs::write(build.path().join("preload.rs"), include_str!("preload.rs"))?;
        succeed(
            Command::new(Path::new(env!("CARGO")).with_file_name("rustc"))
                .args(["preload.rs", "--edition=2024", "--crate-type=cdylib", "-O"])
                .current_dir(&build),
        )?;
        let program = std::path::absolute(program)?;
        Ok(Self { program, build })
    }

    /// An ordinary run. `args` starts with the program's name.
    pub fn run(&self, args: &[OsString], folder: &Path) -> Result<Answer> {
        let mut command = self.command(folder);
        let output = command.arg0(&args[0]).args(&args[1..]).output()?;
        Ok(Answer {
            status: output.status.code(),
            diagnostics: output.stderr,
        })
    }

    pub fn serve<'a>(&'a self, folder: &'a Path) -> Result<Server<'a>> {
        let diagnostics = tempfile::tempfile()?;
        let process = self
            .command(folder)
            .env("LD_PRELOAD", self.build.path().join("libpreload.so"))
            .env("LD_BIND_NOW", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(diagnostics.try_clone()?)
            .spawn()
            .with_context(|| format!("cannot start {}", self.program.display()))?;
        Ok(Server {
            reference: self,
            folder,
            process,
            diagnostics,
        })
    }

    fn command(&self, folder: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command
            .env_remove("FILECHECK_OPTS")
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            .current_dir(folder);
        command
    }
}

pub struct Server<'a> {
    reference: &'a Reference,
    folder: &'a Path,
    process: Child,
    /// Shares its offset with the process's standard error.
    diagnostics: File,
}

impl Server<'_> {
    /// No argument may hold a line break.
    pub fn run(&mut self, args: &[OsString]) -> Result<Answer> {
        let words = args
            .iter()
            .flat_map(|word| [word.as_encoded_bytes(), b"\0"]);
        let request = Vec::from_iter(words.chain([&b"\n"[..]])).concat();
        let requests = self.process.stdin.as_mut().expect("it is piped");
        requests.write_all(&request)?;
        let mut byte = [0];
        let answers = self.process.stdout.as_mut().expect("it is piped");
        let has_ended = answers.read(&mut byte)? == 0;
        let status = match has_ended {
            true => self.process.wait()?.code(),
            false => Some(byte[0].into()),
        };

        let mut diagnostics = vec![0; self.diagnostics.stream_position()?.try_into()?];
        self.diagnostics.rewind()?;
        self.diagnostics.read_exact(&mut diagnostics)?;
        self.diagnostics.rewind()?;
        if has_ended {
            *self = self.reference.serve(self.folder)?;
        }
        Ok(Answer {
            status,
            diagnostics,
        })
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        // This closes its input first, which ends it.
        let _ = self.process.wait();
    }
}
