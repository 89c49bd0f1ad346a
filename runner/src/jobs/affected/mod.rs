//! `--affected`: leaves out the tests that nothing has changed for since they last passed.
//!
//! `recording` runs a test under a trace, whose `footprint` goes into the `store`. The next run has
//! `check` compare that with the `disk`, where a tool counts function by function, as `program`
//! divides it. Whatever is not known to be the same makes the test run.

mod check;
mod coverage;
mod digest;
mod disk;
mod footprint;
mod hook;
mod linkage;
mod program;
mod recording;
mod scope;
mod store;
mod summary;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use litrun_config::TestFormat;
use litrun_process::{lock, trace};

use crate::run::settings::Settings;
use crate::run::{Batch, Executor};
use crate::suite::test::Test;
use check::{Checker, Reason};
use coverage::Coverage;
use disk::{Disk, Memo};
pub(crate) use hook::Affected;
use store::{BuildName, Store};

/// Chooses and records the tests of one run.
pub(crate) struct Tracker {
    root: PathBuf,
    /// A digest of this program.
    litrun: u64,
    audit_library: &'static str,
    disk: Arc<Disk>,
    coverage: Coverage,
    saved_builds: Memo<(Store, BuildName), ()>,
    linkages: Memo<(Vec<u64>, bool), u64>,
    /// How many tests were left out, and how many were chosen for each reason.
    choice: (usize, BTreeMap<Reason, usize>),
    /// Why some test could not be recorded.
    trouble: Mutex<Option<io::Error>>,
}

fn root(settings: &Settings) -> Result<PathBuf> {
    Ok(litrun_config::user_folder(&settings.config)?.join("affected"))
}

/// Drops a test's record, so that it runs under `--affected` until it passes there.
fn void(settings: &Settings, test: &Test) -> io::Result<()> {
    // With no scratch folder there is no record either.
    root(settings).map_or(Ok(()), |root| Store::of(&root, test).void(test))
}

impl Tracker {
    /// Fails where recording cannot work.
    pub fn new(settings: &Settings) -> Result<Self> {
        let audit_library = trace::prepare()?;
        let root = root(settings)?;
        std::fs::create_dir_all(&root)
            .with_context(|| format!("cannot make {}", root.display()))?;
        let disk = Arc::new(Disk::new(root.clone()));
        let litrun = disk.contents("/proc/self/exe".as_ref());
        Ok(Self {
            root,
            litrun: litrun.context("cannot read litrun itself")?,
            audit_library,
            disk,
            coverage: Coverage::default(),
            saved_builds: Memo::default(),
            linkages: Memo::default(),
            choice: Default::default(),
            trouble: Mutex::default(),
        })
    }

    fn store(&self, test: &Test) -> Store {
        Store::of(&self.root, test)
    }

    /// Takes out the tests that need not run, and returns them.
    pub fn leave_out(&mut self, batch: &Batch<'_>, tests: &mut Vec<Test>) -> Result<Vec<Test>> {
        let checker = Checker::new(self);
        let check = |test: &Test| self.check(&checker, batch.executor, test);
        let mut answers = batch.map(&Vec::from_iter(&*tests), check)?.into_iter();
        let (count, reasons) = &mut self.choice;
        let is_unaffected = |_: &mut Test| match answers.next().flatten() {
            Some(Ok(())) => true,
            Some(Err(reason)) => {
                *reasons.entry(reason).or_default() += 1;
                false
            }
            None => false,
        };
        let left_out = Vec::from_iter(tests.extract_if(.., is_unaffected));
        *count = left_out.len();
        Ok(left_out)
    }

    /// `None` for a test that has its verdict without running, as an unsupported one does.
    fn check(
        &self,
        checker: &Checker<'_>,
        executor: &Executor<'_>,
        test: &Test,
    ) -> Option<Result<(), Reason>> {
        let always = |what: &str| Some(Err(Reason::Unknown(what.into())));
        if !matches!(test.config.format, Some(TestFormat::ShTest { .. })) {
            return always("are not made of RUN lines");
        }
        let ready = (!test.config.unsupported).then(|| executor.preparer.prepare(test).ok())??;
        let mut required = executor.settings.expectations.required_features.iter();
        if let Some(what) = recording::obstacle(test, &ready) {
            return always(what);
        } else if required.any(|feature| !test.config.features.contains(feature)) {
            return always("lack a required feature");
        }
        let store = self.store(test);
        let Some(record) = store.record(test) else {
            return Some(Err(Reason::NoRecord));
        };
        let answer = checker.check(test, recording::recipe(executor, test, &ready), &record);
        self.coverage.add_earlier(&store, &record.programs);
        if answer.is_ok() {
            self.coverage.add_entered(&store, &record.programs);
        }
        Some(answer)
    }

    /// What the summary is to say. Only a whole run shows that no test enters a function.
    pub fn remarks(&self, is_whole: bool) -> Vec<String> {
        let (left_out, reasons) = &self.choice;
        let untested = is_whole.then(|| summary::of_untested(&self.untested_changes()));
        let trouble = lock(&self.trouble).take();
        let trouble = trouble.map(|error| format!("Some tests could not be recorded: {error}"));
        let remarks = [
            Some(summary::of_choice(*left_out, reasons)),
            untested.flatten(),
            trouble,
        ];
        remarks.into_iter().flatten().collect()
    }
}
