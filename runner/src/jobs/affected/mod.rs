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
mod recipe;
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
use disk::{Disk, Memo, Version};
pub(crate) use hook::Affected;
use linkage::{Linkage, Shares};
use store::{BuildName, ProgramUse, Store};

/// Chooses and records the tests of one run.
pub(crate) struct Tracker {
    root: PathBuf,
    audit_library: &'static str,
    disk: Arc<Disk>,
    coverage: Coverage,
    saved_builds: Memo<(Store, BuildName), ()>,
    /// By a digest of the files, and of how they were used.
    linkages: Memo<u64, Arc<Linkage>>,
    shares: Memo<(u64, Store, BuildName), Option<Arc<Shares>>>,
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
        // Beside the records, since it is large and is of no use on another machine.
        let disk =
            Disk::new(root.with_file_name("objects")).context("cannot read litrun itself")?;
        Ok(Self {
            root,
            audit_library,
            disk: Arc::new(disk),
            coverage: Coverage::default(),
            saved_builds: Memo::default(),
            linkages: Memo::default(),
            shares: Memo::default(),
            choice: Default::default(),
            trouble: Mutex::default(),
        })
    }

    fn store(&self, test: &Test) -> Store {
        Store::of(&self.root, test)
    }

    /// What a test that made these `uses` of earlier files, or of the same, takes by name from these
    /// `versions` of them. `None` if a build is no longer kept.
    fn linkage(
        &self,
        store: &Store,
        uses: &[ProgramUse],
        versions: &[Arc<Version>],
        any_name: bool,
    ) -> Option<u64> {
        let files = versions
            .iter()
            .zip(uses.iter().map(|it| it.whole_because.is_none()));
        let key = files
            .clone()
            .map(|(it, is_marked)| (it.contents, is_marked));
        let key = digest::digest_of((Vec::from_iter(key), any_name));
        let linkage = self.linkages.get(key, || {
            let programs = files.map(|(it, is_marked)| (&it.program, is_marked));
            Arc::new(Linkage::of(&Vec::from_iter(programs), any_name))
        });
        let mut entered = Vec::new();
        for used in uses
            .iter()
            .filter(|it| it.has_marks() && linkage.has_rivals())
        {
            let shares = self.shares.get((key, store.clone(), used.build()), || {
                Some(Arc::new(
                    linkage.shares(&store.build(used.build(), self.disk.litrun)?),
                ))
            })?;
            entered.extend(used.entered().filter_map(|mark| shares.get(&mark)));
        }
        Some(linkage.digest(entered.into_iter()))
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
        // A new build tree lacks them, and yet the test would find it as before.
        if !executor.make_folders(test) {
            return Some(Err(Reason::File(test.working_dir())));
        }
        let answer = checker.check(test, &recipe::of(executor, test, &ready), &record);
        self.coverage.add_earlier(&store, &record.programs);
        if answer.is_ok() {
            self.coverage.add_entered(&store, &record.programs);
        }
        Some(answer)
    }

    /// What the summary is to say.
    pub fn remarks(&self) -> Vec<String> {
        let (left_out, reasons) = &self.choice;
        let trouble = lock(&self.trouble).take();
        let trouble = trouble.map(|error| format!("Some tests could not be recorded: {error}"));
        std::iter::once(summary::of_choice(*left_out, reasons))
            .chain(trouble)
            .collect()
    }
}
