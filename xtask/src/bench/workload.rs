//! The workloads, and the programs that compete on each.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::Args;
use super::commands::{self, Script};
use super::measure::{self, Cost, Running};
use crate::common::{unpack_corpus, verdicts_in};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Workload {
    // First, while our own peak memory is too small to hide a runner's.
    /// 2,000 tests of `echo … | FileCheck`
    Echo,
    /// The corpus's CodeGen/NVPTX
    Nvptx,
    /// The corpus's CodeGen/AMDGPU
    Amdgpu,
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
    pub fn needs_build_tree(self) -> bool {
        matches!(self, Self::List | Self::Config)
    }
}

pub const LITRUN: &str = "litrun";
pub const BARE: &str = "bare `sh` pipeline";

pub struct Comparison {
    pub title: &'static str,
    pub contenders: Vec<Contender>,
}

pub struct Contender {
    pub label: &'static str,
    pub job: Job,
    pub costs: Vec<Cost>,
}

pub enum Job {
    Runner {
        command: Box<Command>,
        tests: PathBuf,
        log: PathBuf,
    },
    /// Shell scripts, taken from a queue by this many workers.
    Scripts {
        commands: Vec<Command>,
        jobs: usize,
        must_succeed: bool,
    },
}

/// The tests that a runner was given, and its verdict on each.
type Verdicts = (PathBuf, BTreeMap<String, String>);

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
        let corpus = |path| self.corpus.path(path);
        let tree = self.args.build_tree.clone().unwrap_or_default();
        let (title, tests) = match workload {
            Workload::Nvptx => ("CodeGen/NVPTX", corpus("CodeGen/NVPTX")),
            Workload::Amdgpu => ("CodeGen/AMDGPU", corpus("CodeGen/AMDGPU")),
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
        let flags: &[&str] = if workload == Workload::List {
            &["--show-tests"]
        } else {
            &[]
        };
        let litrun = &self.corpus.litrun;
        let runs_corpus = matches!(
            workload,
            Workload::Nvptx | Workload::Amdgpu | Workload::Directive
        );

        let mut jobs = Vec::new();
        if workload == Workload::Scaling {
            jobs.push(("litrun, 2,000 tests", self.runner(litrun, &tests, &[])));
            jobs.push((
                "litrun, 20,000 tests",
                self.runner(litrun, &self.echo_tests(20_000)?, &[]),
            ));
        } else {
            jobs.push(("lit", self.runner(&self.args.lit, &tests, flags)));
            jobs.push((LITRUN, self.runner(litrun, &tests, flags)));
        }
        if runs_corpus {
            jobs.push((
                "litrun --warm-tools",
                self.runner(litrun, &tests, &["--warm-tools"]),
            ));
        }
        // One untimed run fills the file cache, and records the times by which both runners order tests.
        jobs.last_mut().context("no runner")?.1.run()?;

        let scripts = || commands::scripts(self.corpus.command(litrun, &tests));
        if runs_corpus && !self.args.no_floor {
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
            contenders: jobs.into_iter().map(contender).collect(),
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

    fn runner(&self, program: &Path, tests: &Path, flags: &[&str]) -> Job {
        let mut command = self.corpus.command(program, tests);
        command.arg(format!("-j{}", self.jobs)).args(flags);
        Job::Runner {
            command: command.into(),
            tests: tests.into(),
            log: self.corpus.path("log"),
        }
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

impl Job {
    pub fn run(&mut self) -> Result<(Cost, Option<Verdicts>)> {
        match self {
            Self::Runner {
                command,
                tests,
                log,
            } => {
                let (status, mut cost) =
                    Running::start(command.stdout(File::create(&log)?))?.finish()?;
                measure::include_orphans(&mut cost);
                ensure!(
                    matches!(status.code(), Some(0 | 1)),
                    "{command:?} ended with {status}"
                );
                let output = String::from_utf8_lossy(&fs::read(log)?).into_owned();
                let mut verdicts = verdicts_in(&output);
                if let Some((_, list)) = output.split_once("-- Available Tests --") {
                    verdicts.extend(
                        list.lines()
                            .map(|test| (test.to_owned(), "listed".to_owned())),
                    );
                }
                Ok((cost, Some((tests.clone(), verdicts))))
            }
            Self::Scripts {
                commands,
                jobs,
                must_succeed,
            } => Ok((run_queue(commands, *jobs, *must_succeed)?, None)),
        }
    }
}

fn run_queue(commands: &mut [Command], jobs: usize, must_succeed: bool) -> Result<Cost> {
    let queue = Mutex::new(commands.iter_mut());
    let next = || queue.lock().expect("no worker panics").next();
    let work = || -> Result<Cost> {
        let mut total = Cost::default();
        while let Some(command) = next() {
            let (status, cost) = Running::start(command)?.finish()?;
            ensure!(
                status.success() || !must_succeed,
                "{command:?} ended with {status}"
            );
            total.include(cost);
        }
        Ok(total)
    };
    let started = Instant::now();
    let mut total = Cost::default();
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        for worker in workers {
            total.include(worker.join().expect("no worker panics")?);
        }
        total.wall = started.elapsed();
        Ok(total)
    })
}
