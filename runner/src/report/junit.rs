//! The JUnit report, with lit's names, and well-formed whatever a test prints.

use std::io::{self, Write};
use std::sync::Arc;

use junit_report::{Duration, Report, TestCase, TestResult as Status, TestSuite};

use super::files::Contents;
use super::log;
use crate::run::result::{Outcome, Skip, TestResult, Verdict};
use crate::suite::shard::Shard;

pub(super) fn write(contents: &Contents<'_>, out: &mut dyn Write) -> io::Result<()> {
    write_cases(contents, out, |suite, outcome| {
        Some(case(suite, outcome, contents.output_limit))
    })
}

/// Bazel adds up the reports of a target's shards, and ends a target that hangs with a signal.
pub(super) fn write_for_bazel(contents: &Contents<'_>, out: &mut dyn Write) -> io::Result<()> {
    write_cases(contents, out, |suite, outcome| {
        let mut case = case(suite, outcome, contents.output_limit);
        if outcome.result.skip == Some(Skip::Interrupted) {
            case.result = Status::Failure {
                type_: Verdict::Timeout.code().into(),
                message: log::of(&outcome.result, 0),
                cause: None,
            };
        }
        (outcome.result.verdict != Verdict::Excluded).then_some(case)
    })
}

fn write_cases(
    contents: &Contents<'_>,
    out: &mut dyn Write,
    case: impl Fn(&str, &Outcome) -> Option<TestCase>,
) -> io::Result<()> {
    let mut report = Report::new();
    for group in (contents.outcomes).chunk_by(|a, b| Arc::ptr_eq(&a.test.suite, &b.test.suite)) {
        let name = allowed_in_xml(&group[0].test.suite_label()).replace('.', "-");
        let mut suite = TestSuite::new(&name);
        suite.add_testcases(group.iter().filter_map(|outcome| case(&name, outcome)));
        report.add_testsuite(suite);
    }
    report.write_xml(&mut *out).map_err(io::Error::other)?;
    writeln!(out)?;
    match contents.run.shard {
        Some(shard) => writeln!(out, "<!--{}-->", shard_comment(shard)),
        None => Ok(()),
    }
}

fn case(suite: &str, Outcome { test, result }: &Outcome, output_limit: usize) -> TestCase {
    let path = allowed_in_xml(test.name_in_suite());
    let (folder, name) = path.rsplit_once('/').unwrap_or((suite, &path));
    // Schemas allow three decimals at most.
    let mut case = TestCase::success(
        name,
        Duration::milliseconds((result.seconds() * 1e3).round() as i64),
    );
    case.set_classname(&format!("{suite}.{}", folder.replace('.', "_")));
    let type_ = allowed_in_xml(result.code());
    let log = || for_cdata(&log::of(result, output_limit));
    if result.is_quarantined {
        case.result = Status::SkippedWithCause {
            type_,
            message: allowed_in_xml(&format!("Quarantined: {}", result.label())),
            cause: Some(log()),
        };
    } else if result.verdict.is_failure() {
        let message = allowed_in_xml(result.label());
        case.result = Status::Failure {
            type_,
            message,
            cause: Some(log()),
        };
    } else if result.verdict.is_skip() {
        let message = allowed_in_xml(&skip_reason(result));
        case.result = Status::SkippedWithCause {
            type_,
            message,
            cause: None,
        };
    } else if result.verdict == Verdict::FlakyPass {
        // JUnit has no such verdict, so the output says it.
        case.set_system_out(&format!(
            "{type_}: {}\n{}",
            Verdict::FlakyPass.label(),
            log()
        ));
    }
    case
}

fn skip_reason(result: &TestResult) -> String {
    // Each starts with lit's words, which is all that lit says.
    let unsupported = |why: &str| format!("Unsupported configuration: {why}");
    match (result.verdict, &result.skip) {
        (_, Some(Skip::Unaffected)) => "Test not selected (--affected)".into(),
        (Verdict::Excluded, _) => "Test not selected (--filter, --max-tests)".into(),
        (Verdict::Skipped, _) if result.timing.is_some() => "Skipped by the test itself".into(),
        (Verdict::Skipped, _) => "User interrupt".into(),
        (_, Some(Skip::Requires(unmet))) => {
            format!("Missing required feature(s): {}", unmet.join(", "))
        }
        (_, Some(Skip::Unsupported(met))) => {
            unsupported(&format!("UNSUPPORTED: {}", met.join(", ")))
        }
        (_, Some(Skip::ByConfig)) => unsupported("its folder's configuration rules it out"),
        _ => match log::of(result, 0).lines().next() {
            Some(why) => unsupported(why),
            None => "Unsupported configuration".into(),
        },
    }
}

fn allowed_in_xml(text: &str) -> String {
    let is_allowed = |c: &char| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..);
    text.chars().filter(is_allowed).collect()
}

/// `junit-report` puts text in a CDATA section as it is. Removing characters can form a `]]>`, so that comes first.
fn for_cdata(text: &str) -> String {
    allowed_in_xml(text).replace("]]>", "]]]]><![CDATA[>")
}

/// A shard's report ends with this comment, since schemas have no place for it.
fn shard_comment(shard: Shard) -> String {
    format!(
        " litrun shard {} of {} split {:016x} ",
        shard.index, shard.count, shard.digest
    )
}

pub(super) fn shard_in_comment(comment: &str) -> Option<Shard> {
    let words: Vec<&str> = comment.split_whitespace().collect();
    let ["litrun", "shard", index, "of", count, "split", digest] = words[..] else {
        return None;
    };
    Some(Shard {
        index: index.parse().ok()?,
        count: count.parse().ok()?,
        digest: u64::from_str_radix(digest, 16).ok()?,
    })
}
