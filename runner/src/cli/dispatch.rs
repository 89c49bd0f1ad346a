//! Starts the job that the command line asks for. This is the only place that knows every job, and
//! how they combine.

use std::path::PathBuf;

use anyhow::{Context, Result};
use litrun_process::Control;

use super::CommandLine;
use crate::jobs::affected::{Affected, Tracker};
use crate::jobs::against::Comparer;
use crate::jobs::profile::Profiler;
use crate::jobs::{Exit, inspect, lint, reduce, review, test, update, vet, watch};
use crate::report;
use crate::report::findings::FindingsReport;
use crate::report::settings::ReportSettings;
use crate::run::result::Run;
use crate::run::{Hook, Preparer, Session};
use crate::suite::select::Selection;
use crate::suite::test::Test;
use crate::support::console;

/// The job to do.
#[derive(Debug)]
pub(crate) enum Mode {
    Run,
    Watch,
    Reduce,
    /// Jobs that give no verdicts. Each one that was asked for is done, in this order.
    Instead(Vec<Chore>),
}

/// A job that gives no verdicts.
#[derive(Debug)]
pub(crate) enum Chore {
    /// Print this completion script.
    Completions(String),
    Init,
    WriteLauncher(PathBuf),
    Doctor,
    MergeJunit {
        output: PathBuf,
        inputs: Vec<PathBuf>,
    },
    ShowConfig,
    ShowSuites,
    ShowTests,
    ShowUsedFeatures,
    Lint {
        then_vet: bool,
    },
    /// Compare the tests with those of git's revisions.
    Review(String),
    /// List the tests that enter a matching function.
    Covering(regex::Regex),
    PrintCommands,
}

pub(crate) fn run(asked: &CommandLine, control: &Control) -> Result<Exit> {
    if asked.reporting.reports.github {
        console::expect_github_to_read();
    }
    let display = &asked.reporting.display;
    let diagnostics = display.verbosity.diagnostics;
    let mut session = Session::new(&asked.settings, diagnostics, control.clone());
    for sentence in &asked.idle_flags {
        session.diagnostics.alert(sentence);
    }
    match &asked.mode {
        Mode::Run => {
            let tests = session.discover()?;
            let selection = session.select(tests)?;
            let run = |selection| run_tests(asked, &session, selection);
            let run = match asked.rewriting.generate {
                true => update::with_first_lines(&session, selection, run)?,
                false => run(selection)?,
            };
            Ok(test::exit_status(&session, &run))
        }
        Mode::Watch => {
            let rounds = watch::Rounds {
                run: &|session, selection| run_tests(asked, session, selection),
                rewrite_tests: asked.rewrites_tests(),
                diagnostics,
            };
            watch::watch(&asked.settings, rounds, control)
        }
        Mode::Reduce => {
            let old_bin = asked.against.as_ref().map(|flags| flags.old_bin.as_path());
            reduce::reduce_tests(&mut session, old_bin, &display.same_run)
        }
        Mode::Instead(chores) => {
            let mut runner = ChoreRunner {
                session,
                reporting: &asked.reporting,
                discovered: None,
            };
            let mut exit = Exit::Success;
            for chore in chores {
                exit = exit.max(runner.carry_out(chore)?);
            }
            Ok(match runner.session.diagnostics.errors() {
                0 => exit,
                _ => Exit::Error,
            })
        }
    }
}

/// One run of the tests, with each job that was asked to take part in it.
fn run_tests(asked: &CommandLine, session: &Session<'_>, selection: Selection) -> Result<Run> {
    let comparer =
        (asked.against.as_ref()).map(|flags| Comparer::new(session, flags, &selection.chosen));
    let comparer = comparer.transpose()?;
    for warning in update::recover(session.settings, asked.rewrites_tests()) {
        session.diagnostics.warning(warning);
    }
    // Hooks are called in this order. `--mend` is for what no update can do, and so comes after that.
    let mut hooks: Vec<Box<dyn Hook>> = vec![Box::new(Affected::new(session, asked.only_affected))];
    if asked.profiling.any() {
        hooks.push(Box::new(Profiler::new(
            &asked.profiling,
            &session.diagnostics,
        )?));
    }
    if asked.rewriting.any() {
        hooks.push(Box::new(asked.rewriting));
    }
    if let Some(mending) = asked.mending {
        hooks.push(Box::new(mending));
    }
    if let Some(comparer) = comparer {
        hooks.push(Box::new(comparer));
    }
    test::run(session, &asked.reporting, selection, &mut hooks)
}

/// Does chores, which share one discovery of the tests.
struct ChoreRunner<'a> {
    session: Session<'a>,
    reporting: &'a ReportSettings,
    discovered: Option<Vec<Test>>,
}

impl ChoreRunner<'_> {
    fn carry_out(&mut self, chore: &Chore) -> Result<Exit> {
        let settings = self.session.settings;
        match chore {
            Chore::Completions(script) => console::print(script),
            Chore::Init => inspect::init()?,
            Chore::WriteLauncher(file) => super::launcher::write_launcher(file)?,
            Chore::Doctor => return Ok(inspect::doctor(&self.session.config_options())),
            Chore::MergeJunit { output, inputs } => {
                for complaint in report::merge::merge(output, inputs)? {
                    self.session.diagnostics.error(complaint);
                }
            }
            Chore::ShowConfig => {
                let options = self.session.config_options();
                inspect::show_config(&settings.paths, options, &self.session.diagnostics)?;
            }
            Chore::ShowSuites => inspect::show_suites(&in_listing_order(self.discovered()?)),
            Chore::ShowTests => inspect::show_tests(&in_listing_order(self.discovered()?)),
            Chore::ShowUsedFeatures => {
                inspect::show_used_features(&self.discovered()?, &self.session.diagnostics);
            }
            Chore::Lint { then_vet } => return self.lint(*then_vet),
            Chore::Review(revisions) => {
                let (diagnostics, control) = (&self.session.diagnostics, &self.session.control);
                review::review(
                    revisions,
                    &settings.paths,
                    &self.reporting.reports,
                    diagnostics,
                    control,
                )?;
            }
            Chore::Covering(regex) => {
                let tracker = Tracker::new(settings).context("there can be no records here")?;
                tracker.list_covering(&self.selected()?, regex, &self.session.diagnostics);
            }
            Chore::PrintCommands => {
                let (tests, preparer) = (self.selected()?, Preparer::new(settings));
                inspect::print_commands(&tests, &preparer, &self.session.diagnostics);
            }
        }
        Ok(Exit::Success)
    }

    fn lint(&mut self, then_vet: bool) -> Result<Exit> {
        let report = FindingsReport::new(self.reporting)?;
        let tests = self.discovered()?;
        let session = &self.session;
        let tests = session.select(tests)?.chosen;
        let (settings, diagnostics) = (session.settings, &session.diagnostics);
        let mut findings = lint::find(
            &tests,
            &session.passed_over,
            settings,
            diagnostics,
            &session.control,
        )?;
        if then_vet {
            findings.extend(vet::find(session, &tests, &self.reporting.display)?);
        }
        let exit = if findings.is_empty() {
            Exit::Success
        } else {
            Exit::Failure
        };
        report
            .publish(findings, then_vet, diagnostics)
            .map(|()| exit)
    }

    fn discovered(&mut self) -> Result<Vec<Test>> {
        if self.discovered.is_none() {
            self.discovered = Some(self.session.discover()?);
        }
        Ok(self.discovered.clone().unwrap_or_default())
    }

    fn selected(&mut self) -> Result<Vec<Test>> {
        let tests = self.discovered()?;
        Ok(in_listing_order(self.session.select(tests)?.chosen))
    }
}

fn in_listing_order(mut tests: Vec<Test>) -> Vec<Test> {
    tests.sort_by(Test::listing_order);
    tests
}
