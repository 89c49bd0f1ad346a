//! `--lint`: finds checks that check nothing, without running a test.
//!
//! `calls` learns from each test's RUN lines which prefixes FileCheck looks for, and where. Each
//! file is then read once against all the calls that name it, since tests share check files.
//! The rules themselves are in [`litrun_checks::lint`].

mod calls;
mod passed_over;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use litrun_checks::lint::run_lines::Slip;
use litrun_checks::lint::{self, Finding, Readers};
use litrun_config::TestFormat;
use litrun_process::Control;
use rayon::prelude::*;

use crate::jobs::Exit;
use crate::run::Preparer;
use crate::run::settings::Settings;
use crate::suite::script::Script;
use crate::suite::test::Test;
use crate::support::console;
use crate::support::console::Diagnostics;

/// A test or a check file, and what is known of it.
#[derive(Default)]
struct LintedFile<'a> {
    test: Option<&'a Test>,
    readers: Readers,
    slips: Vec<Slip>,
    /// No suffix of its suite makes it a test, and no test names it.
    is_passed_over: bool,
}

/// Prints the findings in `tests`, and in the files beside them that discovery `passed_over`.
pub(crate) fn report(
    tests: &[Test],
    passed_over: &[PathBuf],
    settings: &Settings,
    diagnostics: &Diagnostics,
    control: &Control,
) -> Result<Exit> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(settings.execution.workers.min(tests.len()).max(1))
        .stack_size(8 << 20)
        .build()?;
    let subjects = pool.install(|| {
        subjects(
            tests,
            passed_over,
            &Preparer::new(settings),
            diagnostics,
            control,
        )
    });
    let reports: Vec<_> = pool.install(|| {
        (subjects.par_iter())
            .filter(|_| !control.is_cancelled())
            .map(|(file, subject)| (file, examine(file, subject)))
            .collect()
    });

    let here = std::env::current_dir().unwrap_or_default();
    let (mut count, mut files) = (0, 0);
    for (file, report) in reports {
        match report {
            Ok(findings) if findings.is_empty() => {}
            Ok(findings) => {
                let shown = file.strip_prefix(&here).unwrap_or(file).display();
                let lines = findings.iter().map(|found| format!("{shown}:{found}\n"));
                console::print(&String::from_iter(lines));
                count += findings.len();
                files += 1;
            }
            Err(error) => diagnostics.error(format_args!("{error:#}")),
        }
    }
    if count > 0 {
        diagnostics.note(format_args!(
            "{count} finding(s) in {files} file(s). To silence one, put a comment with \
             litrun-allow-next-line(RULE) above it, or litrun-allow-file(RULE) anywhere"
        ));
    }
    Ok(match (diagnostics.errors(), count) {
        (0, 0) => Exit::Success,
        (0, _) => Exit::Failure,
        _ => Exit::Error,
    })
}

/// The tests, and the other files that they give to FileCheck.
fn subjects<'a>(
    tests: &'a [Test],
    passed_over: &[PathBuf],
    preparer: &Preparer<'_>,
    diagnostics: &Diagnostics,
    control: &Control,
) -> BTreeMap<PathBuf, LintedFile<'a>> {
    let surveys: Vec<_> = (tests.par_iter())
        .filter(|test| matches!(test.config.format, Some(TestFormat::ShTest { .. })))
        .filter(|_| !control.is_cancelled())
        .map(|test| (test, calls::survey(preparer, test)))
        .collect();
    let mut subjects = BTreeMap::<PathBuf, LintedFile<'_>>::new();
    let mut inputs = HashSet::new();
    for (test, survey) in surveys {
        inputs.extend(survey.inputs);
        if let Some(error) = survey.error {
            diagnostics.error(error);
        }
        for (file, readers) in survey.others {
            subjects.entry(file).or_default().readers.join(readers);
        }
        if let Some(file) = survey.file {
            let subject = subjects.entry(file).or_default();
            subject.test = Some(test);
            subject.readers.join(survey.own);
            subject.slips.extend(survey.slips);
        }
    }
    let is_unused = |file: &&PathBuf| !file.ancestors().any(|path| inputs.contains(path));
    for file in passed_over.iter().filter(is_unused) {
        if let Some(file) = passed_over::candidate(file) {
            subjects.entry(file).or_insert(LintedFile {
                is_passed_over: true,
                ..LintedFile::default()
            });
        }
    }
    subjects
}

fn examine(file: &Path, subject: &LintedFile<'_>) -> Result<Vec<Finding>> {
    let saved = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let text = saved.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&saved);
    if subject.is_passed_over {
        return Ok(lint::not_silenced(
            text,
            lint::passed_over::examine(file, text),
        ));
    }
    let mut findings = lint::examine(text, &subject.readers, subject.test.is_some());
    if let Some(test) = subject.test {
        findings.extend(subject.slips.iter().map(|slip| slip.place(text)));
        if let Ok(script) = Script::parse(text) {
            let (named, config) = (calls::named_features(&script), &test.config);
            let configs = || {
                Vec::from_iter(
                    config
                        .sources
                        .iter()
                        .filter_map(|it| std::fs::read(it).ok()),
                )
            };
            findings.extend(lint::features::examine(
                text,
                &named,
                &config.features,
                &configs,
            ));
        }
    }
    Ok(lint::not_silenced(text, findings))
}
