//! `--lint`: finds checks that check nothing, without running a test.
//!
//! `calls` learns from each test's RUN lines which prefixes FileCheck looks for, and where. Each
//! file is then read once against all the calls that name it, since tests share check files.

mod calls;
mod directives;
mod features;
mod finding;
mod head;
mod keywords;
mod passed_over;
mod run_lines;
mod substitutions;
mod wording;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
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
use calls::Readers;
use finding::Finding;
use run_lines::Slip;

/// A test or a check file, and what is known of it.
#[derive(Default)]
struct Subject<'a> {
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
) -> BTreeMap<PathBuf, Subject<'a>> {
    let surveys: Vec<_> = (tests.par_iter())
        .filter(|test| matches!(test.config.format, Some(TestFormat::ShTest { .. })))
        .filter(|_| !control.is_cancelled())
        .map(|test| (test, calls::survey(preparer, test)))
        .collect();
    let mut subjects = BTreeMap::<PathBuf, Subject<'_>>::new();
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
            subjects.entry(file).or_insert(Subject {
                is_passed_over: true,
                ..Subject::default()
            });
        }
    }
    subjects
}

fn examine(file: &Path, subject: &Subject<'_>) -> Result<Vec<Finding>> {
    let saved = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let text = saved.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&saved);
    if subject.is_passed_over {
        return Ok(finding::not_silenced(
            text,
            passed_over::examine(file, text),
        ));
    }
    // Tests that were not selected may use a shared check file's other prefixes.
    let knows_all_prefixes = subject.test.is_some() && !subject.readers.is_partial;
    let mut findings = directives::examine(text, &subject.readers, knows_all_prefixes);
    if let Some(test) = subject.test {
        findings.extend(keywords::examine(text));
        findings.extend(subject.slips.iter().map(|slip| slip.place(text)));
        if let Ok(script) = Script::parse(text) {
            findings.extend(features::examine(text, &script, &test.config));
        }
    }
    Ok(finding::not_silenced(text, findings))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
            #![proptest_config(crate::seeded_cases(1000))]

            #[test]
            fn findings_point_into_any_file(
                pieces in prop::collection::vec(prop_oneof![
                    r"CHECK|CHECk|-NEXT|_NOT|-COUNT-|RUN|END\.|GCN|\{LITERAL\}|litrun-allow-file\(|[-:; é)\r\n]"
                        .prop_map(String::into_bytes),
                    prop::collection::vec(any::<u8>(), 1),
                ], 0..24),
            ) {
                let text = pieces.concat();
                let mut readers = Readers::default();
                readers.check_prefixes.insert("CHECK".into());
    readers.meant_to_pass.insert("CHECK".into());
                let mut findings = directives::examine(&text, &readers, true);
                findings.extend(keywords::examine(&text));
                for found in finding::not_silenced(&text, findings) {
                    let line = text.split(|&byte| byte == b'\n').nth(found.line - 1);
                    prop_assert!(line.is_some_and(|line| found.column <= line.len()));
                }
            }
        }
}
