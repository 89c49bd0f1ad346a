//! Reads a test of RUN lines, and expands them or says why they are not to run.

pub(super) mod chosen_lines;
mod conditions;
pub(super) mod given_command;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use litrun_config::{SuiteConfig, TestFormat};
use litrun_shell::commands::{Dialect, Model};

use crate::run::result::{Place, Skip, TestResult, Verdict};
use crate::run::settings::Settings;
use crate::suite::script::{Expander, Expansion, Paths, Rules, Script, ScriptError};
use crate::suite::test::{Kind, Test};
use crate::support::quote;

/// A test that is to run, with its lines expanded.
pub(crate) struct Ready {
    pub script: Script,
    pub expansion: Expansion,
    pub dialect: Dialect,
    pub expects_failure: bool,
    pub notes: Vec<String>,
}

impl Ready {
    /// What the commands do, as far as their words tell.
    pub fn model(&self, test: &Test) -> Model {
        Model::of(&self.expansion.lines, self.dialect, &test.working_dir())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("Test has no 'RUN:' line")]
struct NoRunLine;

/// A configuration's substitutions.
struct Compiled {
    _config: Arc<SuiteConfig>,
    rules: Arc<Rules>,
}

/// Starts no program and writes no file.
pub(crate) struct Preparer<'a> {
    settings: &'a Settings,
    /// By the configuration's address, which keeping the configuration makes unique.
    rules: Mutex<HashMap<usize, Compiled>>,
}

impl<'a> Preparer<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            rules: Mutex::default(),
        }
    }

    /// Reads and expands the test, or gives the result that it has without running.
    pub fn prepare(&self, test: &Test) -> Result<Ready, Box<TestResult>> {
        let unresolved = |error: ScriptError| Box::new(unresolved(test, error));
        let skipped = |skip: Skip| Box::new(TestResult::skipped(skip));
        let (preamble, external_shell) = match &test.config.format {
            Some(TestFormat::ShTest {
                preamble,
                external_shell,
                ..
            }) => (preamble.as_slice(), *external_shell),
            _ => (&[][..], false),
        };
        let script = self.script(test).map_err(unresolved)?;
        if preamble.is_empty() && script.run_lines().next().is_none() {
            return Err(unresolved(ScriptError::in_file(NoRunLine)));
        }
        let expectations = &self.settings.expectations;
        let expects_failure =
            conditions::expects_failure(expectations, test, &script).map_err(unresolved)?;
        if expects_failure && expectations.exclude_xfail {
            return Err(skipped(Skip::ExpectedToFail));
        }
        if let Some(skip) = conditions::skip(expectations, test, &script).map_err(unresolved)? {
            return Err(skipped(skip));
        }
        if self.settings.execution.no_execute {
            let mut result = TestResult::bare(Verdict::Pass);
            if expects_failure {
                result.expect_failure();
            }
            return Err(Box::new(result));
        }
        let expansion = self.with_expander(test, |expander| {
            let mut expansion = expander.script(preamble, &script).map_err(unresolved)?;
            if let Some(limits) = &test.config.ptxas_limits
                && let Some(why) =
                    (expander.skip_dropped_gpus(preamble, &script, limits, &mut expansion))
                        .map_err(unresolved)?
            {
                return Err(skipped(Skip::BeyondPtxas(why)));
            }
            Ok(expansion)
        });
        let mut ready = Ready {
            expansion: expansion?,
            script,
            dialect: Dialect::of(external_shell),
            expects_failure,
            notes: Vec::new(),
        };
        let has_command = self.settings.execution.command.is_some();
        if has_command && !test.was_given_line && !self.supplies_line(test) {
            ready
                .notes
                .push("--command is not used, since the test has RUN lines".into());
        }
        if let Kind::Lines(lines) = &test.kind {
            chosen_lines::narrow(&mut ready, test, lines).map_err(unresolved)?;
        }
        if self.settings.execution.per_test_coverage || test.config.per_test_coverage {
            name_coverage_files(&mut ready.expansion, test);
        }
        Ok(ready)
    }

    /// What the test's file says, with `--command` as its first line if it has no RUN line.
    pub fn script(&self, test: &Test) -> Result<Script, ScriptError> {
        let (file, command) = (test.file(), self.settings.execution.command.as_deref());
        let mut script = match command {
            Some(_) if given_command::is_bitcode(&file) => Script::default(),
            _ => Script::read(&file)?,
        };
        if let Some(command) = command.filter(|_| script.run_lines().next().is_none()) {
            let line =
                given_command::run_line(command, &file, &std::fs::read(&file).unwrap_or_default());
            script
                .steps
                .extend(Script::parse(format!("RUN: {line}").as_bytes())?.steps);
        }
        Ok(script)
    }

    /// Whether the test's RUN line is `--command`.
    pub fn supplies_line(&self, test: &Test) -> bool {
        let has_none = |script: Script| script.run_lines().next().is_none();
        self.settings.execution.command.is_some()
            && (given_command::is_bitcode(&test.file())
                || Script::read(&test.file()).is_ok_and(has_none))
    }

    pub fn with_expander<T>(&self, test: &Test, work: impl FnOnce(&Expander<'_>) -> T) -> T {
        work(&Expander {
            rules: &self.rules(test),
            features: &test.config.features,
            recursion_limit: test.config.recursive_expansion_limit,
            paths: Paths {
                source: &test.file(),
                temp_base: &test.temp_base(),
            },
        })
    }

    fn rules(&self, test: &Test) -> Arc<Rules> {
        let mut known = self.rules.lock().unwrap_or_else(PoisonError::into_inner);
        let compiled = known
            .entry(Arc::as_ptr(&test.config).addr())
            .or_insert_with(|| {
                let extra = match &test.config.format {
                    Some(TestFormat::ShTest {
                        extra_substitutions,
                        ..
                    }) => extra_substitutions.as_slice(),
                    _ => &[],
                };
                Compiled {
                    _config: Arc::clone(&test.config),
                    rules: Arc::new(Rules::new(extra.iter().chain(&test.config.substitutions))),
                }
            });
        Arc::clone(&compiled.rules)
    }
}

fn name_coverage_files(expansion: &mut Expansion, test: &Test) {
    let stem = test.name_in_suite().replace('/', "_");
    for (index, line) in expansion.lines.iter_mut().enumerate() {
        if !line.text.is_empty() {
            let profile = format!("{stem}-%p-%m{index}.profraw");
            let profile = quote::word(&profile);
            line.text = format!("export LLVM_PROFILE_FILE={profile}; {}", line.text);
        }
    }
}

/// The result of a test whose file has a fault.
pub(super) fn unresolved(test: &Test, error: ScriptError) -> TestResult {
    let place = Place {
        file: test.file(),
        line: error.line,
    };
    TestResult::unresolved(Some(place), error.to_string())
}
