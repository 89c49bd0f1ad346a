//! One timed run: of a test runner, or of bare shell scripts.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::measure::{self, Cost, Running};
use crate::common::verdicts_in;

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
