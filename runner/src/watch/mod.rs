//! `--watch`: runs tests again when something that they depend on changes.

mod changes;
mod dependencies;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cli::Args;
use crate::session::Session;
use crate::test::{Test, Verdict};
use crate::{Exit, console, discover};
use changes::Changes;
use dependencies::Dependencies;

/// Returns only when interrupted, or when watching itself fails.
pub(crate) fn watch(args: &Args) -> Result<Exit> {
    let mut watch = Watch {
        args,
        changes: Changes::new()?,
        dependencies: Dependencies::default(),
        failing: HashSet::new(),
        settled: HashSet::new(),
    };
    for input in &args.paths {
        let path = discover::split_line_number(input).0;
        // A build tree's path need not exist, but its folder must.
        let path = std::path::absolute(path)?;
        anyhow::ensure!(
            path.parent().is_none_or(Path::exists),
            "'{}' does not exist",
            input.display()
        );
        watch.changes.follow(&path)?;
    }
    let mut changed = BTreeSet::new();
    loop {
        match watch.round(&changed) {
            Ok(false) => {}
            Ok(true) => {
                let failing = watch.failing.len();
                console::print(&format!(
                    "\n-- {failing} failing. Watching for changes; Ctrl-C stops. --\n"
                ));
            }
            Err(error) => {
                watch.settled.clear();
                console::eprint_line(format_args!("litrun: error: {error:#}"));
                console::print("\n-- Watching for changes; Ctrl-C stops. --\n");
            }
        }
        match watch.changes.wait(&watch.dependencies) {
            Some(paths) if console::output_error().is_none() => changed = paths,
            _ => return Ok(Exit::Success),
        }
    }
}

struct Watch<'a> {
    args: &'a Args,
    changes: Changes,
    dependencies: Dependencies,
    /// The files of tests that failed when they last ran.
    failing: HashSet<PathBuf>,
    /// The files of tests whose last verdict still stands.
    settled: HashSet<PathBuf>,
}

impl Watch<'_> {
    /// Runs the tests that are new or affected, and says whether there were any.
    fn round(&mut self, changed: &BTreeSet<PathBuf>) -> Result<bool> {
        let is_config = changed.iter().any(|path| dependencies::is_config(path));
        self.settled
            .retain(|file| !is_config && !self.dependencies.affects(file, changed));

        let mut session = Session::new(self.args);
        let tests = session.discover()?;
        let mut selection = session.select(tests)?;
        let present: HashSet<PathBuf> = selection.chosen.iter().map(Test::file).collect();
        self.failing.retain(|file| present.contains(file));
        selection
            .chosen
            .retain(|test| !self.settled.contains(&test.file()));
        if selection.chosen.is_empty() {
            return Ok(false);
        }
        selection.excluded.clear();
        selection
            .chosen
            .sort_by_cached_key(|test| !self.failing.contains(&test.file()));

        // Following starts first, so that a change made during the run is not missed.
        for path in self.dependencies.record(self.args, &selection.chosen) {
            self.changes.follow(&path)?;
        }
        if let Some(first) = changed.first() {
            console::print(&format!(
                "\n-- Changed: {} --\n",
                describe(first, changed.len())
            ));
        }
        let run = session.run(selection)?;
        let mut fails = HashMap::<PathBuf, bool>::new();
        for outcome in run
            .outcomes
            .iter()
            .filter(|outcome| outcome.result.verdict != Verdict::Skipped)
        {
            *fails.entry(outcome.test.file()).or_default() |= outcome.result.verdict.is_failure();
        }
        self.failing.retain(|file| !fails.contains_key(file));
        self.failing.extend(
            fails
                .iter()
                .filter(|(_, fails)| **fails)
                .map(|(file, _)| file.clone()),
        );
        self.settled.extend(fails.into_keys());
        Ok(true)
    }
}

fn describe(first: &Path, count: usize) -> String {
    let first = crate::report::short_path(first).display();
    match count {
        1 => first.to_string(),
        _ => format!("{first} and {} more", count - 1),
    }
}
