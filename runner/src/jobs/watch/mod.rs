//! `--watch`: runs tests again when something that they depend on changes.
//!
//! `dependencies` says what matters, `follower` has the system report on it, and `changes` turns
//! those reports and the `keys` into reasons to run. `own_writes` sets aside what the tests did.

mod changes;
mod dependencies;
mod follower;
mod keys;
mod own_writes;

use std::collections::{HashMap, HashSet};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use anyhow::Result;
use litrun_process::Control;

use crate::jobs::Exit;
use crate::report::short_path;
use crate::run::Session;
use crate::run::result::{Run, Verdict};
use crate::run::settings::Settings;
use crate::suite::discover;
use crate::suite::select::Selection;
use crate::suite::test::Test;
use crate::support::console::{self, DiagnosticLevel};
use changes::{Changes, Reasons, Signal};
use keys::{Keys, Rerun};

/// What is done with the tests each time that something changes.
#[derive(Clone, Copy)]
pub(crate) struct Rounds<'a> {
    pub run: &'a dyn Fn(&Session<'_>, Selection) -> Result<Run>,
    /// A change cannot stop such a run, since it would stop itself.
    pub rewrite_tests: bool,
    pub diagnostics: DiagnosticLevel,
}

/// Returns only when told to, or when watching itself fails.
pub(crate) fn watch(settings: &Settings, rounds: Rounds<'_>, control: &Control) -> Result<Exit> {
    let mut roots = Vec::new();
    for input in &settings.paths {
        let path = discover::split_line_number(input).0;
        // A build tree's path need not exist, but its folder must.
        let path = std::path::absolute(path)?;
        anyhow::ensure!(
            path.parent().is_none_or(Path::exists),
            "'{}' does not exist",
            input.display()
        );
        roots.extend(follower::real_names(&path));
    }
    let mut watch = Watch {
        settings,
        rounds,
        control: control.child(),
        home: std::env::current_dir()?,
        changes: Changes::new(roots)?,
        failing: HashSet::new(),
        settled: HashSet::new(),
    };
    let keys = Keys::start(&watch.control, watch.changes.sender.clone());
    let help = keys.as_ref().map_or("Ctrl-C stops", |_| Keys::HELP);
    let mut reasons = Reasons::default();
    loop {
        match watch.round(&reasons) {
            _ if watch.control.is_cancelled() => {}
            Ok(false) => {}
            Ok(true) => {
                let failing = watch.failing.len();
                console::print(&format!(
                    "\n-- {failing} failing. Watching for changes; {help}. --\n"
                ));
            }
            Err(error) => {
                watch.settled.clear();
                console::eprint_line(format_args!("litrun: error: {error:#}"));
                console::print(&format!("\n-- Watching for changes; {help}. --\n"));
            }
        }
        match watch.changes.wait(&watch.control)? {
            Some(next) => reasons = next,
            None => return Ok(Exit::Success),
        }
    }
}

struct Watch<'a> {
    settings: &'a Settings,
    rounds: Rounds<'a>,
    control: Control,
    /// The working folder's name, which may come to belong to another folder.
    home: PathBuf,
    changes: Changes,
    /// The files of tests that failed when they last ran.
    failing: HashSet<PathBuf>,
    /// The files of tests whose last verdict still stands.
    settled: HashSet<PathBuf>,
}

impl Watch<'_> {
    /// Runs the tests that are new, affected or asked for. Says whether the user is due a prompt.
    fn round(&mut self, reasons: &Reasons) -> Result<bool> {
        let Reasons { changed, asked } = reasons;
        let dependencies = &self.changes.dependencies;
        if *asked == Some(Rerun::All) || changed.iter().any(|path| dependencies.is_config(path)) {
            self.settled.clear();
        }
        self.settled.retain(|file| {
            let is_asked_for = asked.is_some() && self.failing.contains(file);
            !is_asked_for && !dependencies.affects(file, changed)
        });
        // No test is running, so none can be misled by this.
        let _ = std::env::set_current_dir(&self.home);

        let mut session =
            Session::new(self.settings, self.rounds.diagnostics, self.control.child());
        let tests = session.discover()?;
        let mut selection = session.select(tests)?;
        let present: HashSet<PathBuf> = selection.chosen.iter().map(Test::file).collect();
        let failed = self.failing.len();
        self.failing.retain(|file| present.contains(file));
        self.settled.retain(|file| present.contains(file));
        let chosen = &mut selection.chosen;
        chosen.retain(|test| !self.settled.contains(&test.file()));
        if chosen.is_empty() {
            return Ok(asked.is_some() || self.failing.len() != failed);
        }
        chosen.sort_by_cached_key(|test| !self.failing.contains(&test.file()));
        selection.excluded.clear();

        // Following starts first, so that a change made during the run is not missed.
        let footprint = self.changes.dependencies.record(self.settings, chosen);
        self.changes.follower.follow(footprint.needs.clone())?;
        self.changes.own_writes.start_run(footprint);
        if let Some(first) = changed.first() {
            let first = short_path(first).display();
            console::print(&match changed.len() - 1 {
                0 => format!("\n-- Changed: {first} --\n"),
                more => format!("\n-- Changed: {first} and {more} more --\n"),
            });
        }
        let (run, is_outdated) = self.run_until_outdated(&session, selection)?;
        self.settle(&run);
        for path in std::mem::take(&mut self.changes.doubted) {
            session.diagnostics.note(format_args!(
                "{} changes in every run, so that is taken to be the tests' own doing",
                short_path(&path).display()
            ));
        }
        Ok(!is_outdated)
    }

    /// Also says whether the run was stopped for another.
    fn run_until_outdated(
        &mut self,
        session: &Session<'_>,
        tests: Selection,
    ) -> Result<(Run, bool)> {
        let (changes, control) = (&mut self.changes, &session.control);
        let (sender, listening) = (changes.sender.clone(), control.child());
        let (run, may_stop) = (self.rounds.run, !self.rounds.rewrite_tests);
        let (run, is_outdated) = std::thread::scope(|scope| {
            let listener = scope.spawn(|| {
                let is_outdated = may_stop && changes.outdates(&listening)?;
                if is_outdated {
                    control.cancel();
                }
                anyhow::Ok(is_outdated)
            });
            let run = panic::catch_unwind(AssertUnwindSafe(|| run(session, tests)));
            listening.cancel();
            let _ = sender.send(Signal::Wake);
            let both = run.and_then(|run| Ok((run, listener.join()?)));
            both.unwrap_or_else(|panic| panic::resume_unwind(panic))
        });
        changes.own_writes.end_run();
        Ok((run?, is_outdated?))
    }

    /// A file is settled once all its tests have a verdict.
    fn settle(&mut self, run: &Run) {
        let mut verdicts = HashMap::<PathBuf, Vec<Verdict>>::new();
        for outcome in &run.outcomes {
            let of_file = verdicts.entry(outcome.test.file()).or_default();
            of_file.push(outcome.result.verdict);
        }
        for (file, verdicts) in verdicts {
            let is_whole = !verdicts.contains(&Verdict::Skipped);
            if verdicts.iter().any(|verdict| verdict.is_failure()) {
                self.failing.insert(file.clone());
            } else if is_whole {
                self.failing.remove(&file);
            }
            if is_whole {
                self.settled.insert(file);
            }
        }
    }
}
