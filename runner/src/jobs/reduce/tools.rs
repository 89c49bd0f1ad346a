//! Finds and starts `llvm-reduce` and `llvm-dis`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use litrun_shell::commands::Role;

use super::header::suffix_for;
use super::oracle::QUESTION;
use super::trial::CandidateRunner;
use crate::run;

pub(super) struct Reducer<'a> {
    trial: &'a CandidateRunner<'a>,
    program: PathBuf,
    /// What it must know of the target to read MIR.
    target_flags: Vec<String>,
}

impl<'a> Reducer<'a> {
    /// Under `--against` it is the old compiler's, since a new LLVM reads an old one's IR and not
    /// the reverse.
    pub fn find(trial: &'a CandidateRunner<'a>, old_folder: Option<&Path>) -> Result<Self> {
        let (test, preparer) = (&trial.new, &trial.batch.executor.preparer);
        let old = old_folder
            .map(|folder| folder.join("llvm-reduce"))
            .filter(|it| it.is_file());
        let program = old.map_or_else(|| run::llvm_tool(preparer, test, "llvm-reduce"), Ok)?;
        let mut target_flags = Vec::new();
        if suffix_for(&test.file()) == "mir"
            && let Ok(ready) = preparer.prepare(test)
            && let Some(call) = ready
                .model(test)
                .calls()
                .find(|it| it.role == Role::Compiler)
        {
            let flag = |name: &&str| Some(format!("-{name}={}", call.option(name)?));
            target_flags.extend(
                ["mtriple", "march", "mcpu", "mattr"]
                    .iter()
                    .filter_map(flag),
            );
        }
        Ok(Self {
            trial,
            program,
            target_flags,
        })
    }

    /// The file's text, which for bitcode is its disassembly.
    pub fn text_of(&self) -> Result<Vec<u8>> {
        run::text_of(self.trial.batch.executor, &self.trial.new)
    }

    /// Reduces `module`, asking at `socket`. Gives what went wrong, if it did not get to the end.
    pub fn run(&self, module: &[u8], socket: &Path, workers: usize) -> Result<Option<String>> {
        let (folder, test) = (self.trial.folder(), &self.trial.new);
        let suffix = suffix_for(&test.file());
        let (input, log) = (
            Path::new("input").with_extension(suffix),
            folder.join("log"),
        );
        fs::write(folder.join(&input), module)?;
        let flag =
            |name: &str, value: &Path| OsString::from_iter([name.as_ref(), value.as_os_str()]);
        // It hands work to its threads as bitcode, which cannot hold MIR. With one thread it copies
        // a module in a way that loses the order of uses, on which a failure may depend.
        let threads = if suffix == "mir" { 1 } else { workers.max(2) };
        let mut command = Command::new(&self.program);
        command
            .arg(flag("--test=", &std::env::current_exe()?))
            .arg(flag("--test-arg=", QUESTION.as_ref()))
            .arg(flag("--test-arg=", socket))
            .arg(flag("-o=", &Path::new("output").with_extension(suffix)))
            .arg(format!("-j={threads}"))
            .args(&self.target_flags)
            .args((suffix == "mir").then_some("-simplify-mir"))
            .arg(&input)
            .current_dir(folder)
            .env("TMPDIR", folder)
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(&log)?);
        let started = self.trial.batch.executor.control.spawn(&mut command);
        let mut helper =
            started.with_context(|| format!("cannot start {}", self.program.display()))?;
        let status = match helper.wait(None) {
            Ok(Some(status)) if status.success() => return Ok(None),
            Ok(status) => status.map(|status| status.to_string()).unwrap_or_default(),
            Err(error) if error.kind() == ErrorKind::Interrupted => "interrupted".into(),
            Err(error) => bail!(error),
        };
        let log = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        let is_complaint = |line: &&str| line.to_lowercase().contains("error:");
        let complaint = log.lines().rfind(is_complaint).unwrap_or_default();
        Ok(Some(
            format!("llvm-reduce ended early ({status}) {complaint}")
                .trim_end()
                .to_owned(),
        ))
    }
}
