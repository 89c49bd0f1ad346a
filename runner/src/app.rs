//! Chooses the job that the command line asks for.

use std::io::Write;

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::cli::Args;
use crate::session::Session;
use crate::test::Test;
use crate::{Exit, console, inspect, lint, report};

pub(crate) fn run(args: &Args) -> Result<Exit> {
    let mut session = Session::new(args);
    let instead = &args.instead;
    if let Some(shell) = instead.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Args::command(), "litrun", &mut script);
        console::print(&String::from_utf8_lossy(&script));
    } else if instead.init {
        init()?;
    } else if instead.doctor {
        return inspect::doctor(args);
    } else if let [output, inputs @ ..] = instead.merge_junit.as_slice() {
        for complaint in report::merge::merge(output, inputs)? {
            session.diagnostics.error(complaint);
        }
    } else if args.desk.watch {
        return crate::watch::watch(args);
    } else if instead.show_config {
        inspect::show_config(&session)?;
    } else if instead.show_suites || instead.show_tests {
        let tests = in_listing_order(session.discover()?);
        if instead.show_suites {
            inspect::show_suites(&tests);
        }
        if instead.show_tests {
            inspect::show_tests(&tests);
        }
    } else {
        let tests = session.discover()?;
        if instead.show_used_features {
            inspect::show_used_features(&session, &tests);
        } else if instead.lint {
            return lint::run(&session, &in_listing_order(session.select(tests)?.chosen));
        } else if instead.print_commands {
            inspect::print_commands(&session, &in_listing_order(session.select(tests)?.chosen));
        } else {
            let run = session.run(session.select(tests)?)?;
            return Ok(session.conclude(&run));
        }
    }
    Ok(if session.diagnostics.errors() > 0 {
        Exit::Error
    } else {
        Exit::Success
    })
}

fn in_listing_order(mut tests: Vec<Test>) -> Vec<Test> {
    tests.sort_by(Test::listing_order);
    tests
}

fn init() -> Result<()> {
    let write = || {
        let mut draft = crate::atomic::draft_beside("./litrun.toml".as_ref())?;
        draft.write_all(litrun_config::STARTER_TOML.as_bytes())?;
        draft
            .persist_noclobber("litrun.toml")
            .map_err(|failed| failed.error)
    };
    write().context("cannot create litrun.toml")?;
    console::print("Wrote litrun.toml. Run the tests in this folder with `litrun .`\n");
    Ok(())
}
