//! Takes one test through each kind of machine, and words what goes wrong.

use std::path::{Path, PathBuf};

use litrun_checks::lint::{self, Finding, LintRule};
use litrun_shell::commands::Role;

use super::copy::{CopyRoom, CopyRun, FailedLine, Surroundings, TestCopy, VetError};
use super::desk_run::DeskRun;
use super::onlooker::StrayFile;
use super::variation::{CONFIRMING_RUNS, Comparison};
use super::{path_words, verifier};
use crate::report::findings::{Advice, FileFinding};
use crate::report::settings::Display;
use crate::report::{printable, reproduce, short_path};
use crate::run::result::TestResult;
use crate::run::{Executor, Ready};
use crate::suite::test::{Kind, Test};
use crate::support::quote;

/// How many runs the command for a rare failure makes.
const RUNS_TO_SHOW: usize = 50;

/// How much of a line of output a finding quotes.
const MAX_QUOTED_CHARS: usize = 80;

pub(super) struct Examination<'a> {
    executor: &'a Executor<'a>,
    display: &'a Display,
    room: CopyRoom<'a>,
    test: &'a Test,
    ready: Ready,
    text: Vec<u8>,
    findings: Vec<FileFinding>,
    comparison: Comparison,
    /// A real file that the test would change or remove if it ran in place.
    endangered: Option<PathBuf>,
    /// The stray files that have been reported.
    strays: Vec<PathBuf>,
}

impl<'a> Examination<'a> {
    pub fn new(
        executor: &'a Executor<'a>,
        display: &'a Display,
        test: &'a Test,
        ready: Ready,
    ) -> Result<Self, VetError> {
        Ok(Self {
            room: CopyRoom::new(executor)?,
            text: std::fs::read(test.file()).unwrap_or_default(),
            findings: Vec::new(),
            comparison: Comparison::default(),
            endangered: None,
            strays: Vec::new(),
            executor,
            display,
            test,
            ready,
        })
    }

    /// `expensive` is the test as a build with expensive checks has it. `None` if the test cannot run
    /// without changing a real file, and a marker allows that.
    pub fn carry_out(mut self, expensive: &Test) -> Result<Option<Vec<FileFinding>>, VetError> {
        let Some((first, second)) = self.run_twice()? else {
            return Ok(Some(Vec::new()));
        };
        let was_refused = first.strays.iter().any(|it| it.is_refused);
        match first.failure {
            Some(_) if was_refused => {
                self.report_strays(first.strays, false);
                return Ok(Some(self.into_findings()).filter(|it| !it.is_empty()));
            }
            Some(failure) => {
                self.note_danger(&first.strays);
                self.explain_first_failure(&failure)?;
            }
            None => {
                self.report_strays(first.strays, false);
                self.comparison = Comparison::with(first.texts);
                let failure = self.failure_in(second, true);
                self.confirm_second_run(failure)?;
                self.try_expensive_checks(expensive)?;
                self.try_other_paths()?;
                self.compare_runs()?;
            }
        }
        Ok(Some(self.into_findings()))
    }

    fn into_findings(mut self) -> Vec<FileFinding> {
        if let Some(file) = &self.endangered {
            for advice in self.findings.iter_mut().flat_map(|it| &mut it.advice) {
                // As a comment, it does nothing when it is pasted.
                let warning = format!("# this would change {}: {}", file.display(), advice.command);
                advice.command = warning.replace('\n', "\n# ");
            }
        }
        self.findings
    }

    fn note_danger(&mut self, strays: &[StrayFile]) {
        let is_real = |it: &&StrayFile| it.is_refused || it.path.symlink_metadata().is_ok();
        let found = strays.iter().find(is_real).map(|it| it.path.clone());
        self.endangered = self.endangered.take().or(found);
    }

    /// A run in a clean copy, and a second one over it if that has passed.
    fn run_twice(&self) -> Result<Option<(CopyRun, Option<CopyRun>)>, VetError> {
        loop {
            let mut may_be_mirrors_fault = false;
            let runs = self
                .room
                .with_copy(self.test, Surroundings::default(), |copy| {
                    let first = copy.run()?;
                    may_be_mirrors_fault = self.room.keep_walked(copy) && first.failure.is_some();
                    let second = first.failure.is_none().then(|| copy.run()).transpose()?;
                    Ok((first, second))
                })?;
            if !may_be_mirrors_fault {
                return Ok(runs);
            }
        }
    }

    fn run_under(&self, under: Option<&Path>) -> Result<Option<CopyRun>, VetError> {
        let surroundings = Surroundings {
            under,
            has_leftovers: false,
        };
        (self.room).with_copy(self.test, surroundings, |copy| copy.run())
    }

    fn failure_under(&self, under: Option<&Path>) -> Result<Option<FailedLine>, VetError> {
        Ok(self.run_under(under)?.and_then(|run| run.failure))
    }

    /// Also reports the run's stray files, and counts it among those whose output is compared.
    fn failure_in(&mut self, run: Option<CopyRun>, is_second: bool) -> Option<FailedLine> {
        let run = run?;
        self.report_strays(run.strays, is_second);
        self.comparison.add(&run.texts, run.failure.is_some());
        run.failure
    }

    /// The test has failed in a clean copy. It may do so anywhere, or only there.
    fn explain_first_failure(&mut self, failure: &FailedLine) -> Result<(), VetError> {
        if let Some(text) = &failure.excluded_in_path {
            self.report_path(failure, &[text.trim_matches('/').to_owned()]);
            return Ok(());
        }
        for _ in 0..CONFIRMING_RUNS {
            if self.failure_under(None)?.is_none() {
                self.report_rare_failure(failure);
                return Ok(());
            }
        }
        let as_here = Surroundings {
            under: None,
            has_leftovers: true,
        };
        let used = self.room.with_copy(self.test, as_here, |copy| {
            Ok(copy.run()?.failure.is_none().then(|| copy.leftovers()))
        })?;
        let reason = &failure.reason;
        let Some(used) = used.flatten() else {
            let advice = Advice {
                fails_on: "this machine, or else any that has the sources at another path",
                fix: "make the test pass, and vet it again".into(),
                command: format!("{} -v", self.usual_run(failure.index)),
            };
            let message = format!("the test fails, so it was not vetted further: {reason}");
            self.report(
                LintRule::FailingTest,
                self.line(failure.index),
                message,
                advice,
            );
            return Ok(());
        };
        let leftover = used.iter().find(|it| it.is_file()).or(used.last());
        match leftover {
            Some(file) => {
                let name = file.file_name().unwrap_or_default().display();
                let advice = Advice {
                    fails_on: "a clean machine, in another shard, or in another order",
                    fix: "make that file in this test, or keep it in Inputs".into(),
                    command: self
                        .desk_run(self.test, None, |run| run.keep_only(failure.index).once()),
                };
                let message = format!("this needs '{name}', which an earlier run left: {reason}");
                self.report(
                    LintRule::NeedsLeftovers,
                    self.line(failure.index),
                    message,
                    advice,
                );
            }
            None => self.report_rare_failure(failure),
        }
        Ok(())
    }

    fn report_strays(&mut self, mut strays: Vec<StrayFile>, is_second: bool) {
        self.note_danger(&strays);
        let runs_ptxas = self
            .ready
            .model(self.test)
            .calls()
            .any(|call| call.role == Role::Ptxas);
        strays.retain(|stray| !(runs_ptxas && stray.path.ends_with("elf.o")));
        // A file that later lines change or remove is reported where it first appears.
        let seen = &mut self.strays;
        strays.retain(|stray| {
            let is_new = !seen.iter().any(|it| stray.path.starts_with(it));
            seen.extend(is_new.then(|| stray.path.clone()));
            is_new
        });
        let working_dir = self.test.working_dir();
        for of_line in strays.chunk_by(|a, b| a.index == b.index) {
            let StrayFile {
                index,
                path,
                is_refused,
            } = &of_line[0];
            let (name, place) = match path.strip_prefix(&working_dir) {
                Ok(name) if name.starts_with("Output") => {
                    (name, ", in the folder that tests share")
                }
                Ok(name) => (name, ", in the working directory"),
                Err(_) => (short_path(path), ""),
            };
            let more = Some(of_line.len() - 1).filter(|more| *more > 0);
            let more = more
                .map(|more| format!(" and {more} more"))
                .unwrap_or_default();
            let refusal = if *is_refused {
                "; --vet refused that"
            } else {
                ""
            };
            let message = format!(
                "{} writes outside %t: '{}'{more}{place}{refusal}",
                if is_second { "a second run" } else { "this" },
                name.display()
            );
            let runs = match is_second {
                true => self.desk_run(self.test, None, |run| run.twice()),
                false => self.usual_run(*index),
            };
            let listing = quote::command(&["ls", "-ld", &path.to_string_lossy()]);
            let advice = Advice {
                fails_on: "sandboxed builds that can write only %t, or beside a test that uses the same name",
                fix: "write to %t, or begin with 'RUN: rm -rf %t && mkdir %t && cd %t'".into(),
                command: format!("{runs}; {listing}"),
            };
            self.report(LintRule::StrayFile, self.line(*index), message, advice);
        }
    }

    fn compare_runs(&mut self) -> Result<(), VetError> {
        for _ in 0..self.comparison.runs_needed() {
            let Some(run) = self.run_under(None)? else {
                break;
            };
            if run.failure.is_some() {
                // It fails by chance, so no kind of machine is to blame.
                (self.findings).retain(|it| it.finding.rule == LintRule::StrayFile);
            }
            if let Some((index, lines)) = self.comparison.difference(&run.texts) {
                let [a, b] = lines.map(|line| {
                    String::from_iter(printable(line).trim().chars().take(MAX_QUOTED_CHARS))
                });
                let advice = Advice {
                    fails_on: "any machine, now and then",
                    fix: "make the tool's output deterministic; look for a walk over a container that is keyed by pointers".into(),
                    command: self.desk_run(self.test, None, |run| run.keep_only(index).with_checksums(index).repeated(8)),
                };
                let message = format!(
                    "FileCheck's input differs between runs: one has '{a}' where another has '{b}'"
                );
                // This says more than a failure that did not come again.
                (self.findings).retain(|it| it.finding.rule != LintRule::UnstableOutput);
                self.report(LintRule::UnstableOutput, self.line(index), message, advice);
                break;
            }
            if let Some(failure) = run.failure {
                self.report_rare_failure(&failure);
                break;
            }
        }
        Ok(())
    }

    /// A failure that does not come again is not blamed on the machine that it was seen on.
    fn report_rare_failure(&mut self, failure: &FailedLine) {
        let advice = Advice {
            fails_on: "any machine, now and then",
            fix: "find what varies between runs, such as an order, a time or a race".into(),
            command: self.desk_run(self.test, None, |run| {
                run.keep_only(failure.index).repeated(RUNS_TO_SHOW)
            }),
        };
        let message = format!(
            "this failed in one run and passed in the next: {}",
            failure.reason
        );
        if !self
            .findings
            .iter()
            .any(|it| it.finding.rule == LintRule::UnstableOutput)
        {
            self.report(
                LintRule::UnstableOutput,
                self.line(failure.index),
                message,
                advice,
            );
        }
    }

    fn confirm_second_run(&mut self, failure: Option<FailedLine>) -> Result<(), VetError> {
        let Some(failure) = failure else {
            return Ok(());
        };
        let again = self.run_twice()?.and_then(|(_, second)| second?.failure);
        if again.is_none() {
            self.report_rare_failure(&failure);
            return Ok(());
        }
        let advice = Advice {
            fails_on: "bots that keep their build directory between runs",
            fix: "remove the old files first, as in 'RUN: rm -rf %t.dir && mkdir %t.dir'".into(),
            command: self.desk_run(self.test, None, |run| run.twice()),
        };
        let message = format!(
            "a second run fails on the files of the first: {}",
            failure.reason
        );
        self.report(
            LintRule::SecondRun,
            self.line(failure.index),
            message,
            advice,
        );
        Ok(())
    }

    fn try_expensive_checks(&mut self, expensive: &Test) -> Result<(), VetError> {
        let names_feature = self
            .ready
            .script
            .steps
            .iter()
            .any(|it| it.text.contains(verifier::FEATURE));
        let attempt = |this: &Self| {
            let run = |copy: &mut TestCopy<'_>| {
                let is_on = verifier::turn_on(&mut copy.open.ready, &copy.open.test, &this.text);
                (is_on || names_feature).then(|| copy.run()).transpose()
            };
            let run = this.room.with_copy(expensive, Surroundings::default(), run);
            run.map(Option::flatten)
        };
        let Some(failure) = self.failure_in(attempt(self)?, false) else {
            return Ok(());
        };
        if attempt(self)?.is_none_or(|run| run.failure.is_none()) {
            self.report_rare_failure(&failure);
            return Ok(());
        }
        let fix = match failure.directive {
            Some(_) => {
                "let the checks pass over the verifier, or give llc '-verify-machineinstrs=0'"
            }
            None => {
                "mend the pass that makes the bad code; until then, give llc '-verify-machineinstrs=0'"
            }
        };
        let advice = Advice {
            fails_on: "builds with expensive checks",
            fix: fix.into(),
            command: self.desk_run(expensive, None, |mut run| {
                verifier::turn_on(&mut run.ready, &run.test, &self.text);
                run.keep_only(failure.index).once()
            }),
        };
        let message = format!(
            "this fails with the machine verifier on: {}",
            failure.reason
        );
        self.report(
            LintRule::ExpensiveChecks,
            self.line(failure.index),
            message,
            advice,
        );
        Ok(())
    }

    fn try_other_paths(&mut self) -> Result<(), VetError> {
        let words = path_words::of(self.test, &self.ready.model(self.test));
        let run = self.run_under(Some(&path_words::as_path(&words)))?;
        let Some(mut failure) = self.failure_in(run, false) else {
            return Ok(());
        };
        let failure_with = |words: &[String]| self.failure_under(Some(&path_words::as_path(words)));
        let mut guilty = &words[..];
        'halving: while guilty.len() > 1 {
            for half in <[_; 2]>::from(guilty.split_at(guilty.len() / 2)) {
                if let Some(found) = failure_with(half)? {
                    (guilty, failure) = (half, found);
                    continue 'halving;
                }
            }
            break;
        }
        match failure_with(guilty)? {
            Some(_) => self.report_path(&failure, guilty),
            None => self.report_rare_failure(&failure),
        }
        Ok(())
    }

    fn report_path(&mut self, failure: &FailedLine, words: &[String]) {
        let under = path_words::as_path(words);
        let advice = Advice {
            fails_on: "machines with such a path to the sources or the build",
            fix: "give the tool its input as '< %s', or begin the checks with a label that comes after the path".into(),
            command: self.desk_run(self.test, Some(&under), |run| run.keep_only(failure.index).once()),
        };
        let message = format!(
            "this fails when its path holds '{}': {}",
            under.display(),
            failure.reason
        );
        let line = failure.directive.unwrap_or(self.line(failure.index));
        self.report(LintRule::PathInOutput, line, message, advice);
    }

    /// Where the line at `index` of the script is in the file. The suite's preamble is nowhere.
    fn line(&self, index: usize) -> usize {
        self.ready
            .expansion
            .numbers
            .iter()
            .skip(index)
            .find_map(|it| *it)
            .unwrap_or(1)
    }

    /// The command for a usual run, as far as the line at `index`.
    fn usual_run(&self, index: usize) -> String {
        let mut part = self.test.clone();
        part.kind = Kind::Lines(vec![self.line(index)]);
        reproduce::command(self.display, &part, &TestResult::default())
    }

    fn desk_run(
        &self,
        test: &Test,
        under: Option<&Path>,
        write: impl FnOnce(DeskRun) -> String,
    ) -> String {
        // Only a test that has changed on disk since cannot be prepared again.
        let run = DeskRun::new(&self.executor.preparer, test, under);
        let run =
            run.filter(|it| it.ready.expansion.lines.len() == self.ready.expansion.lines.len());
        run.map_or_else(|| self.usual_run(0), write)
    }

    /// Adds a finding, unless a marker allows it.
    fn report(&mut self, rule: LintRule, line: usize, message: String, advice: Advice) {
        let message = printable(message.as_bytes());
        let finding = Finding {
            line,
            column: 1,
            rule,
            message,
        };
        let mut left = lint::not_silenced(&self.text, vec![finding]).into_iter();
        let file = self.test.file();
        self.findings
            .extend(left.find(|it| it.rule == rule).map(|finding| FileFinding {
                file: file.canonicalize().unwrap_or(file),
                finding,
                advice: Some(advice),
            }));
    }
}
