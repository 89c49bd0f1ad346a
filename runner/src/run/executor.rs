//! What all the tests of a run share, and how each gets its `%t` to itself.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use litrun_process::{self as process, Control, NameLock};
use litrun_shell::{IdleCores, Setting};
use tempfile::TempDir;

use super::leftovers::{CannotClear, Sweeper};
use super::{OpenTest, Preparer};
use crate::run::result::TestResult;
use crate::run::settings::Settings;
use crate::suite::test::Test;

/// How often a test whose `%t` is in use looks again, give or take half.
const RETRY_MILLIS: u64 = 20;
/// How many looks pass before the user is told of the wait.
const PATIENT_LOOKS: usize = 50;

pub(crate) struct Executor<'a> {
    pub settings: &'a Settings,
    pub preparer: Preparer<'a>,
    pub control: Control,
    pub idle_cores: IdleCores,
    /// The run's own temporary folder, which tests get as `TMPDIR`.
    temp_dir: Option<TempDir>,
    /// The tools that can run in-process.
    pub(super) every_tool: BTreeSet<String>,
    sweeper: Sweeper,
}

/// Why a test cannot have its `%t`.
#[derive(Debug, thiserror::Error)]
enum OpenError {
    #[error("cannot create {}: {cause}", folder.display())]
    NoOutputFolder { folder: PathBuf, cause: io::Error },
    #[error("cannot make a temporary folder: {0}")]
    NoTempFolder(io::Error),
    #[error(transparent)]
    Leftovers(#[from] CannotClear),
}

/// How a wait for a test's `%t` ended.
pub(super) enum Turn {
    /// With no lock where the file system has none.
    Ours(Option<NameLock>),
    /// Waiting could deadlock, since the holder may be waiting for this process.
    NeverFree,
    Cancelled,
}

impl<'a> Executor<'a> {
    pub fn new(settings: &'a Settings, control: Control) -> anyhow::Result<Self> {
        let keeps_own = std::env::var_os("LIT_PRESERVES_TMP").is_some();
        let temp_dir = (!keeps_own).then(|| TempDir::with_prefix("lit-tmp-"));
        Ok(Self {
            settings,
            preparer: Preparer::new(settings),
            control,
            idle_cores: IdleCores::default(),
            temp_dir: temp_dir
                .transpose()
                .context("cannot make a temporary folder")?,
            every_tool: ["FileCheck", "not", "count", "split-file"]
                .map(String::from)
                .into(),
            sweeper: Sweeper::default(),
        })
    }

    /// Prepares a test of RUN lines, and waits until no other run is using its `%t`. `on_wait` is
    /// called if that takes long. Otherwise gives the result that the test has without running,
    /// which is `None` if the run was stopped.
    pub fn open<'j>(
        &'j self,
        test: &'j Test,
        on_wait: &dyn Fn(),
    ) -> Result<OpenTest<'j>, Option<Box<TestResult>>> {
        let unresolved =
            |error: OpenError| Some(Box::new(TestResult::unresolved(None, error.to_string())));
        let ready = self.preparer.prepare(test)?;
        make_output_dir(test).map_err(unresolved)?;
        let lock = match self.wait_for_turn(test, on_wait) {
            Turn::Ours(lock) => lock,
            Turn::Cancelled => return Err(None),
            Turn::NeverFree => {
                let folder = TempDir::with_prefix("lit-nested-")
                    .map_err(|error| unresolved(OpenError::NoTempFolder(error)))?;
                let mut test = test.clone();
                test.private_output = Some(folder.path().join("Output"));
                make_output_dir(&test).map_err(unresolved)?;
                let ready = self.preparer.prepare(&test)?;
                return Ok(OpenTest::new(
                    self,
                    Cow::Owned(test),
                    ready,
                    Box::new(folder),
                ));
            }
        };
        let mut ready = ready;
        let in_use = match self.sweeps(test) {
            true => self
                .sweeper
                .start(test, &mut ready)
                .map_err(|error| unresolved(error.into()))?,
            false => None,
        };
        Ok(OpenTest::new(
            self,
            Cow::Borrowed(test),
            ready,
            Box::new((in_use, lock)),
        ))
    }

    /// Makes the folders that the test will find there, and says whether that could be done.
    pub fn make_folders(&self, test: &Test) -> bool {
        make_output_dir(test).is_ok()
    }

    /// Whether the test starts without its `%t` files of earlier runs.
    pub fn sweeps(&self, test: &Test) -> bool {
        self.settings.execution.clean
            || test.suite.exec_root_is_scratch
            || test.private_output.is_some()
    }

    /// The lock is on the test's working folder, which no test removes, and leaves no file there.
    pub(super) fn wait_for_turn(&self, test: &Test, on_wait: &dyn Fn()) -> Turn {
        // Under `--against`, one worker holds both the usual `%t` and the old compiler's.
        let mut name = test.path.file_name().unwrap_or_default().to_owned();
        name.push(if test.private_output.is_some() {
            "/old"
        } else {
            ""
        });
        for look in 0.. {
            match NameLock::try_take(&test.working_dir(), &name) {
                Ok(None) => {}
                taken => return Turn::Ours(taken.ok().flatten()),
            }
            if look == 0 && process::is_inside_a_test() {
                return Turn::NeverFree;
            } else if look == PATIENT_LOOKS {
                on_wait();
            }
            // Two that ask at the same moment are both refused, and must not do so again.
            let pause = fastrand::u64(RETRY_MILLIS / 2..RETRY_MILLIS * 3 / 2);
            if !self.control.sleep(Duration::from_millis(pause)) {
                break;
            }
        }
        Turn::Cancelled
    }

    pub fn temp_dir(&self) -> Option<&Path> {
        self.temp_dir.as_ref().map(TempDir::path)
    }

    pub fn environment(&self, test: &Test) -> BTreeMap<String, String> {
        let mut environment = test.config.environment.clone();
        environment.insert("LIT_CURRENT_TESTCASE".into(), test.name.clone());
        if let Some(folder) = self.temp_dir() {
            for name in ["TMP", "TMPDIR", "TEMP", "TEMPDIR"] {
                environment.insert(name.into(), folder.display().to_string());
            }
        }
        environment
    }

    /// Adds what holds for any command of the test. Tools start cold, and lines run in turn.
    pub(super) fn setting<'s>(&'s self, test: &'s Test, base: Setting<'s>) -> Setting<'s> {
        let (config, execution) = (&test.config, &self.settings.execution);
        Setting {
            pipefail: config.pipefail,
            time_limit: config.timeout.filter(|limit| !limit.is_zero()),
            real_tools: match execution.external_tools {
                true => &self.every_tool,
                false => &config.real_tools,
            },
            wrapper: &execution.wrapper,
            ..base
        }
    }
}

fn make_output_dir(test: &Test) -> Result<(), OpenError> {
    let mut folder = test.temp_base();
    folder.pop();
    // Looking first keeps workers from contending for the parent's lock.
    if folder.is_dir() {
        return Ok(());
    }
    std::fs::create_dir_all(&folder).map_err(|cause| OpenError::NoOutputFolder { folder, cause })
}
