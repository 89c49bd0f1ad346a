//! The workloads, and the programs that compete on each.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::Args;
use super::commands::{self, Script};
use super::job::Job;
use super::measure::Cost;
use super::report::{Report, WarmShare};
use crate::common::unpack_corpus;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Workload {
    // First, while our own peak memory is too small to hide a runner's.
    /// 2,000 tests of `echo … | FileCheck`
    Echo,
    /// The corpus's CodeGen/NVPTX, with ptxas
    NvptxPtxas,
    /// The corpus's CodeGen/NVPTX
    Nvptx,
    /// The corpus's CodeGen/NVPTX, with a statically linked llc
    NvptxStatic,
    /// The corpus's CodeGen/AMDGPU
    Amdgpu,
    /// The corpus's CodeGen/AMDGPU, with a statically linked llc
    AmdgpuStatic,
    /// The tests that are named after `--`, such as folders of a build tree
    Given,
    /// barney.ll alone, and its bare pipeline
    Barney,
    /// directive-amdgcn-target.ll alone, which has 117 RUN lines
    Directive,
    /// 2,000 and 20,000 echo tests
    Scaling,
    /// `--show-tests` on all of llvm/test
    List,
    /// One test under LLVM's own configuration, and its bare pipeline
    Config,
}

impl Workload {
    /// The flag that this workload needs, if it was not given.
    pub fn missing_flag(self, args: &Args) -> Option<&'static str> {
        let (flag, value) = match self {
            Self::List | Self::Config => ("--build-tree", &args.build_tree),
            Self::NvptxPtxas => ("--ptxas", &args.ptxas),
            Self::NvptxStatic | Self::AmdgpuStatic => ("--static-bin", &args.static_bin),
            Self::Given => ("-- PATH", &args.given.first().cloned()),
            _ => return None,
        };
        value.is_none().then_some(flag)
    }
}

pub const LITRUN: &str = "litrun";
pub const BARE: &str = "bare `sh` pipeline";

pub struct Comparison {
    pub title: String,
    /// That of litrun with no flag, where tools are run.
    pub warm_share: Option<WarmShare>,
    pub contenders: Vec<Contender>,
}

pub struct Contender {
    pub label: &'static str,
    pub job: Job,
    pub costs: Vec<Cost>,
}

/// The unpacked corpus under its lit.cfg.py, and litrun.
pub struct Corpus {
    pub folder: tempfile::TempDir,
    pub litrun: PathBuf,
    pub llvm_bin: PathBuf,
}

impl Corpus {
    pub fn new(corpus: &Path, litrun: PathBuf, llvm_bin: &Path) -> Result<Self> {
        let folder = unpack_corpus(corpus)?;
        for name in ["lit.cfg.py", "barney.ll"] {
            let content = fs::read(corpus.join(name)).with_context(|| format!("no {name}"))?;
            fs::write(folder.path().join(name), content)?;
        }
        Ok(Self {
            folder,
            litrun,
            llvm_bin: std::path::absolute(llvm_bin)?,
        })
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// lit or litrun on these tests, unaffected by the caller's own settings for lit.
    pub fn command(&self, runner: &Path, tests: &Path) -> Command {
        let mut bin = OsString::from("-Dbin=");
        bin.push(&self.llvm_bin);
        let mut command = Command::new(runner);
        command.arg(bin).arg(tests);
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"LIT") {
                command.env_remove(name);
            }
        }
        // Older LLVM configs otherwise ask for an external shell, which lit 23 refuses.
        command.env("LIT_USE_INTERNAL_SHELL", "1");
        command
    }
}

pub(super) struct Setup<'a> {
    args: &'a Args,
    corpus: Corpus,
    pub jobs: usize,
}

impl<'a> Setup<'a> {
    pub fn new(args: &'a Args) -> Result<Self> {
        let litrun = args.product.program("litrun")?;
        Ok(Self {
            args,
            corpus: Corpus::new(&args.corpus, litrun, &args.llvm_bin)?,
            jobs: args
                .jobs
                .map_or_else(std::thread::available_parallelism, Ok)?
                .get(),
        })
    }

    pub fn prepare(&self, workload: Workload) -> Result<Comparison> {
        let (title, tests) = self.tests(workload)?;
        let flags = self.flags(workload)?;
        let litrun = &self.corpus.litrun;
        let command = |program: &Path, tests: &Path| {
            let mut command = self.corpus.command(program, tests);
            // lit wants its paths together, and `flags` may start with more of them.
            command.args(&flags).arg(format!("-j{}", self.jobs));
            command
        };
        let runner = |program: &Path, tests: &Path, flag: Option<&str>| {
            let mut command = command(program, tests);
            command.args(flag);
            Job::Runner {
                command: command.into(),
                tests: tests.into(),
                log: self.corpus.path("log"),
            }
        };
        let runs_compilers = matches!(
            workload,
            Workload::NvptxPtxas
                | Workload::Nvptx
                | Workload::NvptxStatic
                | Workload::Amdgpu
                | Workload::AmdgpuStatic
                | Workload::Given
                | Workload::Directive
        );

        let mut jobs = Vec::new();
        if workload == Workload::Scaling {
            let many = self.echo_tests(20_000)?;
            jobs.push(("litrun, 2,000 tests", runner(litrun, &tests, None)));
            jobs.push(("litrun, 20,000 tests", runner(litrun, &many, None)));
        } else {
            jobs.push(("lit", runner(&self.args.lit, &tests, None)));
            jobs.push((LITRUN, runner(litrun, &tests, None)));
        }
        // One untimed run fills the file cache, and records the times by which both runners order tests.
        let mut warm_share = None;
        if runs_compilers || workload == Workload::Barney {
            let file = self.corpus.path("report.json");
            warm_share = Some(Report::of(&mut command(litrun, &tests), &file)?.warm_share());
        } else {
            jobs.last_mut().context("no runner")?.1.run()?;
        }
        if runs_compilers && !self.args.no_cold {
            let flag = "--no-warm-tools";
            jobs.push((flag, runner(litrun, &tests, Some(flag))));
        }

        let scripts = || commands::scripts(self.corpus.command(litrun, &tests));
        if runs_compilers && workload != Workload::Given && flags.is_empty() && !self.args.no_floor
        {
            jobs.push(("llc and opt alone", self.shells(floor(scripts()?), false)?));
        } else if matches!(workload, Workload::Barney | Workload::Config) {
            let whole = scripts()?
                .into_iter()
                .map(|script| script.lines.join(" &&\n"));
            jobs.push((BARE, self.shells(whole.collect(), true)?));
        }
        let contender = |(label, job)| Contender {
            label,
            job,
            costs: Vec::new(),
        };
        Ok(Comparison {
            title,
            warm_share,
            contenders: jobs.into_iter().map(contender).collect(),
        })
    }

    /// The workload's title, and the path of its tests.
    fn tests(&self, workload: Workload) -> Result<(String, PathBuf)> {
        let corpus = |path| self.corpus.path(path);
        let nvptx = corpus("CodeGen/NVPTX");
        let tree = self.args.build_tree.clone().unwrap_or_default();
        let (title, tests) = match workload {
            Workload::NvptxPtxas => ("CodeGen/NVPTX, with ptxas", nvptx),
            Workload::Nvptx => ("CodeGen/NVPTX", nvptx),
            Workload::NvptxStatic => ("CodeGen/NVPTX, static llc", nvptx),
            Workload::Amdgpu => ("CodeGen/AMDGPU", corpus("CodeGen/AMDGPU")),
            Workload::AmdgpuStatic => ("CodeGen/AMDGPU, static llc", corpus("CodeGen/AMDGPU")),
            Workload::Given => ("The given tests", self.args.given[0].clone()),
            Workload::Echo => ("2,000 echo tests", self.echo_tests(2_000)?),
            Workload::Barney => ("barney", corpus("barney.ll")),
            Workload::Directive => (
                "directive-amdgcn-target.ll",
                corpus("CodeGen/AMDGPU/directive-amdgcn-target.ll"),
            ),
            Workload::List => ("Listing llvm/test", tree),
            Workload::Config => (
                "One test of llvm/test",
                tree.join("CodeGen/NVPTX/arithmetic-int.ll"),
            ),
            Workload::Scaling => ("Scaling", self.echo_tests(2_000)?),
        };
        let every = self.args.amdgpu_every.get();
        if !matches!(workload, Workload::Amdgpu | Workload::AmdgpuStatic) || every == 1 {
            return Ok((title.into(), tests));
        }
        Ok((
            format!("{title}, 1 test in {every}"),
            sample(&tests, every)?,
        ))
    }

    /// What every runner gets for this workload.
    fn flags(&self, workload: Workload) -> Result<Vec<OsString>> {
        let parameter = |flag: &str, path: &Option<PathBuf>| -> Result<OsString> {
            let mut flag = OsString::from(flag);
            flag.push(std::path::absolute(path.clone().unwrap_or_default())?);
            Ok(flag)
        };
        Ok(match workload {
            Workload::List => vec!["--show-tests".into()],
            Workload::NvptxPtxas => vec![parameter("-Dptxas=", &self.args.ptxas)?],
            // The last value of a parameter counts.
            Workload::NvptxStatic | Workload::AmdgpuStatic => {
                vec![parameter("-Dbin=", &self.args.static_bin)?]
            }
            Workload::Given => self.args.given[1..].iter().map(Into::into).collect(),
            _ => Vec::new(),
        })
    }

    fn echo_tests(&self, count: usize) -> Result<PathBuf> {
        let folder = self.corpus.path(&format!("echo-{count}"));
        fs::create_dir_all(&folder)?;
        for number in 0..count {
            let text = format!("RUN: echo value {number} | FileCheck %s\nCHECK: value {number}\n");
            fs::write(folder.join(format!("{number}.txt")), text)?;
        }
        Ok(folder)
    }

    fn shells(&self, scripts: Vec<String>, must_succeed: bool) -> Result<Job> {
        ensure!(!scripts.is_empty(), "litrun printed no command to time");
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders = std::iter::once(self.corpus.llvm_bin.clone());
        let path = std::env::join_paths(folders.chain(std::env::split_paths(&inherited)))?;
        let shell = |script| {
            let mut shell = Command::new("/bin/sh");
            shell.arg("-c").arg(script).env("PATH", &path);
            shell.current_dir(self.corpus.folder.path());
            shell.stdout(Stdio::null()).stderr(Stdio::null());
            shell
        };
        Ok(Job::Scripts {
            commands: scripts.into_iter().map(shell).collect(),
            jobs: self.jobs,
            must_succeed,
        })
    }
}

/// A folder beside this one, with every Nth of its tests in the order of their names.
pub fn sample(folder: &Path, every: usize) -> Result<PathBuf> {
    let sample = folder.with_extension("sample");
    let mut tests = 0;
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        let relative = entry.path().strip_prefix(folder)?;
        let is_test = entry.file_type().is_file() && !relative.iter().any(|it| it == "Inputs");
        tests += usize::from(is_test);
        if entry.file_type().is_dir() {
            fs::create_dir_all(sample.join(relative))?;
        } else if !is_test || tests % every == 0 {
            fs::copy(entry.path(), sample.join(relative))?;
        }
    }
    Ok(sample)
}

/// Each test's lines as far as their last llc or opt, longest test first. A lone test is split, so
/// that it too can use every core.
fn floor(scripts: Vec<Script>) -> Vec<String> {
    let calls = |script: &Script| -> Vec<String> {
        let lines = script.lines.iter();
        lines
            .filter_map(|line| commands::tool_pipelines(line).pop())
            .collect()
    };
    let mut tests: Vec<_> = scripts
        .iter()
        .map(calls)
        .filter(|it| !it.is_empty())
        .collect();
    tests.sort_by_key(|calls| std::cmp::Reverse(calls.len()));
    match &tests[..] {
        [calls] => calls.clone(),
        _ => tests.iter().map(|calls| calls.join("\n")).collect(),
    }
}
