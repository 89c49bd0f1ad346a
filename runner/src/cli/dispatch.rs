//! Does the job that the command line asks for.

use std::io::Write;

use anyhow::{Context, Result, ensure};

use crate::jobs::affected::Tracker;
use crate::jobs::against::{self, OldCompiler};
use crate::jobs::test::Session;
use crate::jobs::test::bisect;
use crate::jobs::{generate, inspect, lint, reduce, watch};
use crate::process::Control;
use crate::run::format::Preparer;
use crate::settings::{Chore, Mode, Settings};
use crate::suite::test::Test;
use crate::support::console;
use crate::{Exit, report};

pub(crate) fn run(mode: &Mode, settings: &Settings, control: &Control) -> Result<Exit> {
    let mut session = Session::new(settings, control.clone());
    for sentence in &settings.idle_flags {
        session.diagnostics.alert(sentence);
    }
    match mode {
        Mode::Run => run_tests(&mut session),
        Mode::Reduce => reduce_tests(&mut session),
        Mode::Watch => watch::watch(settings, control),
        Mode::Instead(chores) => {
            let mut desk = Desk {
                session,
                discovered: None,
            };
            let mut exit = Exit::Success;
            for chore in chores {
                exit = exit.max(desk.carry_out(chore)?);
            }
            Ok(match desk.session.diagnostics.errors() {
                0 => exit,
                _ => Exit::Error,
            })
        }
    }
}

fn run_tests(session: &mut Session<'_>) -> Result<Exit> {
    let settings = session.settings;
    let tests = session.discover()?;
    let selection = session.select(tests)?;
    let old = old_compiler(session, &selection.chosen)?;
    let run = match settings.rewriting.generate {
        true => generate::run(session, selection)?,
        false => session.run(selection)?,
    };
    if let Some((old, flags)) = old.zip(settings.against.as_ref()) {
        session.with_batch(|batch| against::compare(batch, &old, &run, flags.why))?;
    }
    let exit = session.conclude(&run);
    Ok(match settings.expectations.for_bisect {
        true => bisect::status(&run, exit),
        false => exit,
    })
}

fn reduce_tests(session: &mut Session<'_>) -> Result<Exit> {
    for path in &session.settings.paths {
        ensure!(
            !path.is_dir(),
            "--reduce takes files, and {} is a folder",
            path.display()
        );
    }
    let tests = session.discover()?;
    let tests = in_listing_order(session.select(tests)?.chosen);
    let old = old_compiler(session, &tests)?;
    session.with_batch(|batch| {
        for test in tests.iter().take_while(|_| !session.control.is_cancelled()) {
            if let Err(error) = reduce::reduce(batch, test, old.as_ref()) {
                session.diagnostics.error(format_args!("{error:#}"));
            }
        }
        Ok(())
    })?;
    Ok(match session.diagnostics.errors() {
        0 => Exit::Success,
        _ => Exit::Error,
    })
}

fn old_compiler(session: &Session<'_>, tests: &[Test]) -> Result<Option<OldCompiler>> {
    let flags = session.settings.against.as_ref();
    flags
        .map(|flags| OldCompiler::new(session, &flags.old_bin, tests))
        .transpose()
}

/// Does chores, which share one discovery of the tests.
struct Desk<'a> {
    session: Session<'a>,
    discovered: Option<Vec<Test>>,
}

impl Desk<'_> {
    fn carry_out(&mut self, chore: &Chore) -> Result<Exit> {
        let settings = self.session.settings;
        match chore {
            Chore::Completions(script) => console::print(script),
            Chore::Init => init()?,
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
            Chore::Lint => {
                let tests = self.selected()?;
                let Session {
                    diagnostics,
                    control,
                    passed_over,
                    ..
                } = &self.session;
                return lint::report(&tests, passed_over, settings, diagnostics, control);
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

fn init() -> Result<()> {
    let write = || {
        let mut draft = crate::support::atomic::draft_beside("./litrun.toml".as_ref())?;
        draft.write_all(litrun_config::STARTER_TOML.as_bytes())?;
        draft
            .persist_noclobber("litrun.toml")
            .map_err(|failed| failed.error)
    };
    write().context("cannot create litrun.toml")?;
    console::print("Wrote litrun.toml. Run the tests in this folder with `litrun .`\n");
    Ok(())
}
