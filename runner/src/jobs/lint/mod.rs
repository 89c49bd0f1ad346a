//! `--lint`: finds checks that check nothing and lines that would fail elsewhere, without running a test.
//!
//! `calls` learns from each test's RUN lines which prefixes FileCheck looks for, and where. Each
//! file is then read once against all the calls that name it, since tests share check files.
//! The rules themselves are in [`litrun_checks::lint`].

mod branching;
mod calls;
mod passed_over;
mod portability;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use litrun_checks::lint::run_lines::Slip;
use litrun_checks::lint::{self, Finding, Readers};
use litrun_config::TestFormat;
use litrun_process::Control;
use rayon::prelude::*;

use crate::report::findings::FileFinding;
use crate::run::Preparer;
use crate::run::settings::Settings;
use crate::suite::script::Script;
use crate::suite::test::Test;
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

/// The findings in `tests`, and in the files beside them that discovery `passed_over`.
pub(crate) fn find(
    tests: &[Test],
    passed_over: &[PathBuf],
    settings: &Settings,
    diagnostics: &Diagnostics,
    control: &Control,
) -> Result<Vec<FileFinding>> {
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

    let mut all = Vec::new();
    for (file, report) in reports {
        match report {
            Ok(findings) => all.extend(findings.into_iter().map(|finding| FileFinding {
                file: file.clone(),
                finding,
                advice: None,
            })),
            Err(error) => diagnostics.error(format_args!("{error:#}")),
        }
    }
    Ok(all)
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
