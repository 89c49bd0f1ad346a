//! Runs one test, in whichever format its suite has.

mod executable;
mod fix;
pub(crate) mod gtest;
mod log;
pub(crate) mod sh_test;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use litrun_config::TestFormat;

use crate::cli::Args;
use crate::quote;
use crate::script::Rules;
use crate::shell::{self, IdleCores, Line, Setting, Transcript};
use crate::test::{Kind, Test, TestResult, Verdict};

/// What all the tests of a run share.
pub(crate) struct Context<'a> {
    pub args: &'a Args,
    pub idle_cores: IdleCores,
    /// The run's own temporary folder, which tests get as `TMPDIR`.
    temp_dir: Option<&'a Path>,
    wrapper: Vec<String>,
    every_tool: BTreeSet<String>,
    /// Each configuration's substitutions, by its address. Tests keep those alive for the run.
    rules: Mutex<HashMap<usize, Arc<Rules>>>,
}

impl<'a> Context<'a> {
    pub fn new(args: &'a Args, temp_dir: Option<&'a Path>) -> Self {
        Self {
            args,
            idle_cores: IdleCores::default(),
            temp_dir,
            wrapper: args.execution.valgrind_command(),
            every_tool: ["FileCheck", "not", "count", "split-file"]
                .map(String::from)
                .into(),
            rules: Mutex::default(),
        }
    }

    /// Runs the test. `None` when the whole run was stopped before it had a verdict.
    pub fn execute(&self, test: &Test) -> Option<TestResult> {
        let unresolved = |message| Some(TestResult::new(Verdict::Unresolved, message));
        if test.config.unsupported {
            return Some(TestResult::new(Verdict::Unsupported, "Test is unsupported"));
        }
        if test.file().to_str().is_none() || test.suite.exec_root.to_str().is_none() {
            return unresolved("the test's path is not UTF-8; rename it");
        }
        let mut result = match (&test.config.format, &test.kind) {
            (None, _) => return unresolved("the suite's configuration sets no test format"),
            // Scripts have conditions of their own, which the command line's lists join.
            (Some(TestFormat::ShTest { .. }), _) => return sh_test::execute(self, test),
            _ if self.args.selection.marks_unsupported(test) => {
                TestResult::new(Verdict::Unsupported, MARKED_UNSUPPORTED)
            }
            (_, Kind::Unlistable(why)) => TestResult::new(Verdict::Fail, why),
            _ if self.args.execution.no_execute => TestResult::new(Verdict::Pass, ""),
            (Some(TestFormat::GoogleTest { .. }), _) => gtest::execute(self, test)?,
            (Some(TestFormat::ExecutableTest), _) => executable::execute(self, test)?,
        };
        if self.args.selection.expects_failure(test, false) {
            result.verdict = result.verdict.under_xfail();
            for case in result
                .cases
                .iter_mut()
                .filter(|case| case.result.verdict == Verdict::Fail)
            {
                case.result.verdict = Verdict::XFail;
            }
        }
        Some(result)
    }

    fn rules(&self, test: &Test) -> Arc<Rules> {
        let mut known = self.rules.lock().unwrap_or_else(PoisonError::into_inner);
        let rules = known
            .entry(Arc::as_ptr(&test.config).addr())
            .or_insert_with(|| {
                let extra = match &test.config.format {
                    Some(TestFormat::ShTest {
                        extra_substitutions,
                        ..
                    }) => extra_substitutions.as_slice(),
                    _ => &[],
                };
                Arc::new(Rules::new(extra.iter().chain(&test.config.substitutions)))
            });
        Arc::clone(rules)
    }

    fn place(&self, test: &Test) -> Place {
        let mut environment = test.config.environment.clone();
        environment.insert("LIT_CURRENT_TESTCASE".into(), test.name.clone());
        if let Some(folder) = self.temp_dir {
            for name in ["TMP", "TMPDIR", "TEMP", "TEMPDIR"] {
                environment.insert(name.into(), folder.display().to_string());
            }
        }
        Place {
            working_dir: test.working_dir(),
            temp_base: test.temp_base(),
            environment,
        }
    }

    /// The setting of one attempt, whose time limit starts now.
    fn setting<'s>(&'s self, test: &'s Test, place: &'s Place) -> Setting<'s> {
        let (config, flags) = (&test.config, &self.args.execution);
        // A group limits how many heavy commands run at once, so its tests borrow no cores.
        let may_borrow = !flags.no_parallel_lines && config.parallelism_group.is_none();
        Setting {
            working_dir: &place.working_dir,
            environment: &place.environment,
            temp_base: &place.temp_base,
            pipefail: config.pipefail,
            external_shell: matches!(
                config.format,
                Some(TestFormat::ShTest {
                    external_shell: true,
                    ..
                })
            ),
            deadline: (config.timeout.filter(|limit| !limit.is_zero()))
                .and_then(|limit| Instant::now().checked_add(limit)),
            real_tools: if flags.external_tools {
                &self.every_tool
            } else {
                &config.real_tools
            },
            wrapper: &self.wrapper,
            warm_tools: (flags.warm_tools || config.warm_tools)
                && !flags.no_warm_tools
                && self.wrapper.is_empty(),
            idle_cores: may_borrow.then_some(&self.idle_cores),
        }
    }

    /// Runs a test program from the user's own folder, as lit does, with its two outputs joined.
    fn run_program(
        &self,
        test: &Test,
        command: &[String],
        adjust: impl FnOnce(&mut BTreeMap<String, String>),
    ) -> Transcript {
        let mut place = self.place(test);
        place.working_dir =
            std::env::current_dir().unwrap_or_else(|_| test.suite.source_root.clone());
        adjust(&mut place.environment);
        let setting = Setting {
            real_tools: &self.every_tool,
            warm_tools: false,
            ..self.setting(test, &place)
        };
        let line = Line {
            label: "command line".into(),
            text: format!("{} 2>&1", quote::command(command)),
        };
        shell::run(&[line], setting).expect("quoted words are a valid command")
    }
}

const MARKED_UNSUPPORTED: &str = "Test is marked unsupported on the command line";

/// Where a test's commands run.
struct Place {
    working_dir: PathBuf,
    temp_base: PathBuf,
    environment: BTreeMap<String, String>,
}

impl Place {
    fn make_output_dir(&self) -> Result<(), String> {
        let folder = self.temp_base.parent().unwrap_or(&self.working_dir);
        // Looking first keeps workers from contending for the parent's lock.
        if folder.is_dir() {
            return Ok(());
        }
        std::fs::create_dir_all(folder)
            .map_err(|error| format!("cannot create {}: {error}", folder.display()))
    }
}

/// The verdict for how a script ended; `None` when the run was stopped.
fn verdict_of(ending: &shell::Ending) -> Option<Verdict> {
    match ending {
        shell::Ending::Exited(0) => Some(Verdict::Pass),
        shell::Ending::Exited(_) => Some(Verdict::Fail),
        shell::Ending::Refused(_) => Some(Verdict::Unresolved),
        shell::Ending::TimedOut => Some(Verdict::Timeout),
        shell::Ending::Stopped => None,
    }
}
