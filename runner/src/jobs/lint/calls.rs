//! Finds the FileCheck commands that a test could run, on any machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use litrun_checks::lint::run_lines::{self, Slip};
use litrun_checks::lint::{Readers, substitutions};
use litrun_filecheck::outline::Usage;
use litrun_shell::commands::{Call, Dialect, LineModel};

use super::branching::{Branching, IF_CONDITION};
use super::portability;
use crate::run::Preparer;
use crate::suite::script::{Condition, Script};
use crate::suite::test::Test;

/// What one test's RUN lines check.
#[derive(Default)]
pub(super) struct TestCalls {
    /// The test's real path, if it is a regular file.
    pub file: Option<PathBuf>,
    pub own: Readers,
    pub others: BTreeMap<PathBuf, Readers>,
    /// What is wrong with the RUN lines themselves.
    pub slips: Vec<Slip>,
    /// The files and folders of the suite that its commands name.
    pub inputs: Vec<PathBuf>,
    /// Why the test cannot run.
    pub error: Option<String>,
}

pub(super) fn survey(preparer: &Preparer<'_>, test: &Test) -> TestCalls {
    let mut survey = TestCalls {
        file: regular_file(&test.file()),
        ..TestCalls::default()
    };
    let read = Script::read(&test.file());
    match read.map(|mut script| (Branching::of(preparer, test, &mut script), script)) {
        Ok((Some(branching), script)) => {
            let expansions = &branching.expansions;
            let lines = expansions.iter().flat_map(|expansion| &expansion.lines);
            for line in BTreeSet::from_iter(lines.map(|line| &line.text)) {
                survey.add_line(test, line);
            }
            let scripts = Vec::from_iter(expansions.iter().map(|it| &it.lines[..]));
            survey.slips = run_lines::examine(
                &test.file(),
                &test.working_dir(),
                &scripts,
                &expansions[0].numbers,
            );
            survey.slips.extend(unknown_substitutions(preparer, test));
            survey
                .slips
                .extend(portability::examine(test, &script, &branching));
        }
        Ok((None, _)) => {
            survey.own.is_partial = true;
            // A branch or a test that does not run here may lack its substitutions here.
            survey.error = (preparer.prepare(test).err())
                .filter(|result| result.verdict.is_failure() && !test.config.unsupported)
                .and_then(|result| Some(result.cause()?.located()));
        }
        Err(error) => {
            survey.own.is_partial = true;
            survey.error = Some(error.located(&test.file()));
        }
    }
    survey
}

/// Looks only at what runs on this machine, since the rest may need what another one defines.
fn unknown_substitutions(preparer: &Preparer<'_>, test: &Test) -> Vec<Slip> {
    let Ok(ready) = preparer.prepare(test) else {
        return Vec::new();
    };
    let script = Vec::from_iter(ready.script.steps.iter().map(|step| step.text.as_str()));
    let mut slips = Vec::new();
    for (expanded, number) in ready.expansion.lines.iter().zip(&ready.expansion.numbers) {
        let mut steps = ready.script.run_lines();
        if let Some(step) = steps.find(|it| Some(*it.lines.start()) == *number) {
            let (line, folder) = (*step.lines.start(), test.working_dir());
            slips.extend(substitutions::examine(
                line,
                &step.text,
                &expanded.text,
                &script,
                &folder,
            ));
        }
    }
    slips
}

/// Each feature in the script's conditions, with the line that its directive starts on.
pub(super) fn named_features(script: &Script) -> Vec<(usize, String)> {
    let clauses = script.clauses().map(|it| (it.line, it.text.as_str()));
    let branches = script.steps.iter().flat_map(|step| {
        (IF_CONDITION.captures_iter(&step.text))
            .filter_map(|found| Some((*step.lines.start(), found.get(1)?.as_str())))
    });
    let mut named = Vec::new();
    for (line, text) in clauses.chain(branches) {
        if let Ok(condition) = Condition::parse(text) {
            named.extend(
                condition
                    .names()
                    .into_iter()
                    .map(|name| (line, name.to_owned())),
            );
        }
    }
    named
}

impl TestCalls {
    fn add_line(&mut self, test: &Test, line: &str) {
        // lit's reading finds the words of most lines that are meant for bash, too.
        let line = LineModel::of(line, Dialect::Lit, &test.working_dir());
        self.own.is_partial |= !line.is_exact;
        let inherited = test.config.environment.get("FILECHECK_OPTS");
        for call in line.calls() {
            let paths = call.mentioned_paths().into_iter();
            (self.inputs).extend(paths.filter(|path| is_input(path, test)));
            let Some(checker) = call.inner_filecheck() else {
                self.own.is_partial |= may_hide_filecheck(call);
                continue;
            };
            match checker.filecheck_usage(inherited.map(String::as_str)) {
                Some(usage) => self.add_call(test, usage, checker.is_negated()),
                None => self.own.is_partial = true,
            }
        }
    }

    fn add_call(&mut self, test: &Test, usage: Usage, is_negated: bool) {
        // A check file that the test makes, with split-file or sed, is taken to be its own text.
        let scratch = test.temp_base();
        let other = (usage.check_file.map(|file| test.working_dir().join(file)))
            .filter(|file| !scratch.parent().is_some_and(|made| file.starts_with(made)))
            .and_then(|file| regular_file(&file))
            .filter(|file| Some(file) != self.file.as_ref());
        let readers = match other {
            Some(file) => self.others.entry(file).or_default(),
            None => &mut self.own,
        };
        if !is_negated {
            readers.meant_to_pass.extend(usage.check_prefixes.clone());
        }
        readers.check_prefixes.extend(usage.check_prefixes);
        readers.comment_prefixes.extend(usage.comment_prefixes);
    }
}

/// Whether a path is among the suite's sources, and is not the test or a folder that holds it.
fn is_input(path: &Path, test: &Test) -> bool {
    path.starts_with(&test.suite.source_root) && !test.file().starts_with(path) && path.exists()
}

/// A script, a substitution that this machine lacks, or a tool that reads checks by itself.
fn may_hide_filecheck(call: &Call) -> bool {
    let program = call.name();
    let is_interpreter = matches!(program, "sh" | "bash") || program.starts_with("python");
    is_interpreter
        || program.starts_with('%')
        || call.args.iter().chain([&call.program]).any(|word| {
            let name = word.rsplit('/').next().unwrap_or(word).to_ascii_lowercase();
            let is_another_filecheck =
                name.ends_with("filecheck") || name.starts_with("filecheck.");
            is_another_filecheck
                || name.ends_with(".py")
                || name.ends_with(".sh")
                || word.contains("FileCheck ")
                || word.contains("-check-prefix")
        })
}

fn regular_file(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().filter(|real| real.is_file())
}
