//! Everything that is said about a run. Reporters only consume its events.

mod files;
mod github;
mod json;
mod junit;
pub(crate) mod merge;
mod progress;
mod summary;
mod terminal;
mod time_table;

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::cli::Args;
use crate::shard::Shard;
use crate::test::{Outcome, Test, TestResult};

pub(crate) enum Event<'a> {
    Started {
        tests: &'a [Test],
        discovered: usize,
        workers: usize,
    },
    Finished(&'a Test, &'a TestResult),
    Ended(&'a Run),
}

/// A run that is over, though perhaps cut short.
pub(crate) struct Run {
    /// Every discovered test, in listing order.
    pub outcomes: Vec<Outcome>,
    pub elapsed: Duration,
    pub shard: Option<Shard>,
    /// What the configurations want said with the summary.
    pub remarks: Vec<String>,
    /// Why tests were left unrun, if any were.
    pub cut_short: Option<&'static str>,
    /// `--compare-profile` found a regression. Set once the reporters have had their say.
    pub has_regressed: bool,
}

pub(crate) trait Reporter: Send {
    fn report(&mut self, event: &Event<'_>) -> Result<()>;
}

/// The reporters that the flags ask for. Fails now if a report could not be written later.
pub(crate) fn reporters(args: &Args) -> Result<Vec<Box<dyn Reporter + '_>>> {
    let mut reporters: Vec<Box<dyn Reporter>> = vec![Box::new(terminal::Terminal::new(args))];
    if let Some(limit) = args.reports.time_tests {
        reporters.push(Box::new(time_table::TimeTable { limit }));
    }
    reporters.push(Box::new(summary::Summary { args }));
    for report in files::requested(args)? {
        reporters.push(Box::new(report));
    }
    if args.reports.github {
        reporters.push(Box::new(github::GitHub::default()));
    }
    Ok(reporters)
}

/// The way to an absolute `path` from the absolute folder `base`.
fn relative_to(base: &Path, path: &Path) -> PathBuf {
    let shared = base
        .components()
        .zip(path.components())
        .take_while(|(a, b)| a == b)
        .count();
    let up = base.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
}

/// A path as the user would type it: from the current folder when it is inside that.
pub(crate) fn short_path(path: &Path) -> &Path {
    let inside = std::env::current_dir()
        .ok()
        .and_then(|here| path.strip_prefix(here).ok());
    inside.unwrap_or(path)
}
