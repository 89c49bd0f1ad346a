//! Where every job starts: it finds the tests under the user's paths, selects among them, and
//! gives out the workers that run them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use litrun_config::Loader;
use litrun_process::{self as process, ColdStarts, Control};

use super::formats::{FormatLister, gtest};
use super::schedule::Workers;
use super::settings::Settings;
use super::{Batch, Executor};
use crate::suite::discover::{self, Discovery};
use crate::suite::select::{self, Selection};
use crate::suite::test::Test;
use crate::suite::times;
use crate::support::console::{DiagnosticLevel, Diagnostics};

/// More than any script could use for its lines.
const MAX_SPARE_CORES: usize = 1024;

/// What the steps from the user's paths to the chosen tests share, and how those are then run.
pub(crate) struct Session<'a> {
    pub settings: &'a Settings,
    pub diagnostics: Diagnostics,
    /// Cancelling it stops whatever the session is doing.
    pub control: Control,
    /// The files that discovery did not take for tests, for the linter.
    pub passed_over: Vec<PathBuf>,
    groups: BTreeMap<String, usize>,
    /// What the configurations want said with the summary.
    pub remarks: Vec<String>,
}

impl<'a> Session<'a> {
    pub fn new(settings: &'a Settings, shown: DiagnosticLevel, control: Control) -> Self {
        Self {
            settings,
            diagnostics: Diagnostics::new(shown),
            control,
            passed_over: Vec::new(),
            groups: BTreeMap::new(),
            remarks: Vec::new(),
        }
    }

    /// What configurations are told, with this session to start their programs.
    pub fn config_options(&self) -> litrun_config::Options {
        litrun_config::Options {
            host: Some(Arc::new(self.control.clone())),
            ..self.settings.config.clone()
        }
    }

    /// Every test under the paths. Finding none is an error.
    pub fn discover(&mut self) -> Result<Vec<Test>> {
        let mut loader = Loader::new(self.config_options());
        let Discovery {
            tests,
            remarks,
            passed_over,
        } = discover::discover(
            &self.settings.paths,
            &mut loader,
            &mut self.lister(&self.diagnostics),
            self.settings.execution.command.is_some(),
            &self.diagnostics,
        )?;
        if tests.is_empty() {
            bail!("did not discover any tests for provided path(s)");
        }
        self.groups = loader.parallelism_groups();
        (self.remarks, self.passed_over) = (remarks, passed_over);
        Ok(tests)
    }

    /// The tests as they would be with another `--llvm-bin`, and `spare` for the tools that it lacks.
    /// Configurations have had their say.
    pub fn discover_with_llvm(&self, folder: &Path, spare: &Path) -> Result<Vec<Test>> {
        let mut loader = Loader::new(litrun_config::Options {
            llvm_bin: Some(folder.to_owned()),
            extra_path: [&self.settings.config.extra_path[..], &[spare.to_owned()]].concat(),
            ..self.config_options()
        });
        let silent = Diagnostics::silent();
        let takes_any_file = self.settings.execution.command.is_some();
        let paths = &self.settings.paths;
        Ok(discover::discover(
            paths,
            &mut loader,
            &mut self.lister(&silent),
            takes_any_file,
            &silent,
        )?
        .tests)
    }

    fn lister<'d>(&self, diagnostics: &'d Diagnostics) -> FormatLister<'d> {
        FormatLister {
            gtests: gtest::CaseLister::new(self.settings, self.control.clone()),
            diagnostics,
        }
    }

    /// Lets `work` run tests outside any run, with no reports.
    pub fn with_batch<T>(&self, work: impl FnOnce(&Batch<'_>) -> Result<T>) -> Result<T> {
        work(&Batch {
            executor: &Executor::new(self.settings, self.control.child())?,
            workers: self.workers(self.usable_cores(self.settings.execution.workers)),
        })
    }

    pub fn workers(&self, count: usize) -> Workers<'_> {
        Workers {
            count,
            groups: &self.groups,
            time_limit: None,
            idle_cores: None,
        }
    }

    /// The tests that the filters and the shard leave, in the order that they should start.
    pub fn select(&self, mut tests: Vec<Test>) -> Result<Selection> {
        let discovered = tests.len();
        times::recall(&mut tests);
        let selection = select::select(tests, &self.settings.selecting, &self.diagnostics)?;
        if selection.nothing_matched {
            let problem = format!("filter did not match any tests (of {discovered} discovered).");
            if !self.settings.selecting.allow_empty {
                bail!("{problem}  Use '--allow-empty-runs' to suppress this error.");
            }
            self.diagnostics.note(format_args!(
                "{problem}  Suppressing error because '--allow-empty-runs' was specified."
            ));
        } else if selection.nothing_asked_for {
            self.diagnostics.note("no test here matches --test_filter");
        } else if selection.chosen.is_empty() {
            self.diagnostics.warning(
                "shard does not contain any tests.  Consider decreasing the number of shards.",
            );
        }
        Ok(selection)
    }

    /// Ends the fork servers. Under `--debug`, says why each tool that ran cold did.
    pub fn end_servers(&self) {
        process::end_servers();
        let starts = process::take_cold_starts().into_iter();
        for ColdStarts {
            program,
            reason,
            count,
        } in starts.filter(|_| self.settings.config.debug)
        {
            let (program, plural) = (program.display(), if count == 1 { "" } else { "s" });
            self.diagnostics.debug(format_args!(
                "{program} ran cold {count} time{plural}, because {reason}"
            ));
        }
    }

    /// How many tests, or lines of tests, may run at once.
    pub fn usable_cores(&self, tests: usize) -> usize {
        let wanted = self.settings.execution.workers.min(tests + MAX_SPARE_CORES);
        let cores = process::make_room_for(wanted);
        if cores < wanted.min(tests) {
            self.diagnostics.note(format_args!(
                "the hard limit on open files (ulimit -Hn) allows only {cores} worker(s)"
            ));
        }
        cores
    }
}
