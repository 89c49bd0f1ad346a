//! Each job's own flags, in a file named for it, and the choice of a job.
//!
//! A flag whose job takes the place of a run is in the group `instead`.

mod affected;
mod against;
mod inspect;
mod lint;
mod mend;
mod profile;
mod reduce;
mod review;
mod update;
mod vet;
mod watch;

use std::path::PathBuf;

use clap::CommandFactory;

use super::Args;
use super::dispatch::{Chore, Mode};

/// In the order of `--help`.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct JobArgs {
    #[command(flatten)]
    pub watch: watch::WatchArgs,
    #[command(flatten)]
    pub affected: affected::AffectedArgs,
    #[command(flatten)]
    pub update: update::UpdateArgs,
    #[command(flatten)]
    pub review: review::ReviewArgs,
    #[command(flatten)]
    pub mend: mend::MendArgs,
    #[command(flatten)]
    pub lint: lint::LintArgs,
    #[command(flatten)]
    pub vet: vet::VetArgs,
    #[command(flatten)]
    pub reduce: reduce::ReduceArgs,
    #[command(flatten)]
    pub against: against::AgainstArgs,
    #[command(flatten)]
    pub profile: profile::ProfileArgs,
    #[command(flatten)]
    pub inspect: inspect::InspectArgs,
}

impl Args {
    pub(super) fn mode(&self) -> Mode {
        match self.chores() {
            chores if !chores.is_empty() => Mode::Instead(chores),
            _ if self.jobs.watch.watch => Mode::Watch,
            _ if self.jobs.reduce.reduce => Mode::Reduce,
            _ => Mode::Run,
        }
    }

    pub(super) fn chores(&self) -> Vec<Chore> {
        let (jobs, inspect) = (&self.jobs, &self.jobs.inspect);
        let merge = |(output, inputs): (&PathBuf, &[PathBuf])| Chore::MergeJunit {
            output: output.clone(),
            inputs: inputs.to_vec(),
        };
        let chores = [
            inspect.completions.map(completions).map(Chore::Completions),
            inspect.init.then_some(Chore::Init),
            inspect.write_launcher.clone().map(Chore::WriteLauncher),
            inspect.doctor.then_some(Chore::Doctor),
            self.reports.merge_junit.split_first().map(merge),
            inspect.show_config.then_some(Chore::ShowConfig),
            inspect.show_suites.then_some(Chore::ShowSuites),
            inspect.show_tests.then_some(Chore::ShowTests),
            inspect
                .show_used_features
                .then_some(Chore::ShowUsedFeatures),
            (jobs.lint.lint || jobs.vet.vet).then_some(Chore::Lint {
                then_vet: jobs.vet.vet,
            }),
            jobs.review.review.clone().map(Chore::Review),
            jobs.affected.covering.clone().map(Chore::Covering),
            inspect.print_commands.then_some(Chore::PrintCommands),
        ];
        chores.into_iter().flatten().collect()
    }
}

fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "litrun", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}
