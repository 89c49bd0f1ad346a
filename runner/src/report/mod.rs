//! Everything that is said about a run. Reporters only consume its events.

mod artefacts;
mod files;
pub(crate) mod findings;
mod github;
mod json;
mod junit;
pub(crate) mod log;
pub(crate) mod merge;
pub(crate) mod progress;
pub(crate) mod reproduce;
pub(crate) mod review;
pub(crate) mod settings;
pub(crate) mod slow_tests;
mod summary;
mod terminal;
mod time_table;
mod triage;

use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use crate::report::settings::ReportSettings;
use crate::run::result::{Phase, Run, TestResult};
use crate::run::schedule::Cutoff;
use crate::suite::test::Test;
pub(crate) use terminal::style::printable;

/// The lit whose behaviour and report formats we follow.
pub(crate) const LIT_VERSION: [u32; 3] = [23, 1, 8];

pub(crate) enum Event<'a> {
    Started {
        tests: usize,
        discovered: usize,
        workers: usize,
    },
    /// A test has started, or is being retried, or is waiting.
    Entered(&'a Test, Phase),
    Finished(&'a Test, &'a TestResult),
    /// Every test has run. What follows, such as a rewrite, may need the screen.
    AllRan,
    Ended(&'a Run),
}

impl Run {
    /// The cutoff, in lit's words.
    fn why_cut_short(&self) -> Option<&'static str> {
        self.cutoff.map(|cutoff| match cutoff {
            Cutoff::Requested => "warning: reached maximum number of test failures",
            Cutoff::OutOfTime => "warning: reached timeout",
            Cutoff::Stopped => "  interrupted by user",
        })
    }
}

pub(crate) trait Reporter: Send {
    fn report(&mut self, event: &Event<'_>) -> Result<()>;
}

/// The reporters that the flags ask for. Fails now if a report could not be written later.
pub(crate) fn reporters<'a>(
    settings: &'a ReportSettings,
    options: &litrun_config::Options,
) -> Result<Vec<Box<dyn Reporter + 'a>>> {
    let mut reporters: Vec<Box<dyn Reporter>> =
        vec![Box::new(terminal::Terminal::new(&settings.display))];
    reporters.push(Box::new(slow_tests::SlowTests::new(&settings.display)?));
    if let Some(limit) = settings.reports.slowest {
        reporters.push(Box::new(time_table::TimeTable { limit }));
    }
    reporters.push(Box::new(summary::Summary {
        display: &settings.display,
    }));
    reporters.push(Box::new(triage::Triage { settings }));
    reporters.push(Box::new(review::Regenerated));
    for report in files::requested(settings, options)? {
        reporters.push(Box::new(report));
    }
    if settings.reports.github {
        reporters.push(Box::new(github::GitHub::new(settings)));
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

/// The same, in a form that litrun cannot take for a flag or a file of arguments.
pub(crate) fn as_argument(path: &Path) -> String {
    match short_path(path).display().to_string() {
        path if path.starts_with(['-', '@']) => format!("./{path}"),
        path => path,
    }
}
