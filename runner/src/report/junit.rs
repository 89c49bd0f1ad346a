//! The JUnit report, with lit's names, and well-formed whatever a test prints.

use std::io::{self, Write};
use std::sync::Arc;

use junit_report::{Duration, Report, TestCase, TestResult as Status, TestSuite};

use super::Run;
use crate::shard::Shard;
use crate::test::{Outcome, TestResult, Verdict};

pub(super) fn write(run: &Run, outcomes: &[&Outcome], out: &mut dyn Write) -> io::Result<()> {
    let mut report = Report::new();
    for group in outcomes.chunk_by(|a, b| Arc::ptr_eq(&a.test.suite, &b.test.suite)) {
        let name = allowed_in_xml(&group[0].test.suite.name).replace('.', "-");
        let mut suite = TestSuite::new(&name);
        suite.add_testcases(group.iter().map(|outcome| case(&name, outcome)));
        report.add_testsuite(suite);
    }
    report.write_xml(&mut *out).map_err(io::Error::other)?;
    writeln!(out)?;
    match run.shard {
        Some(shard) => writeln!(out, "<!--{}-->", shard_comment(shard)),
        None => Ok(()),
    }
}

fn case(suite: &str, Outcome { test, result }: &Outcome) -> TestCase {
    let path = allowed_in_xml(test.name_in_suite());
    let (folder, name) = path.rsplit_once('/').unwrap_or((suite, &path));
    // Schemas allow three decimals at most.
    let mut case = TestCase::success(
        name,
        Duration::milliseconds((result.seconds() * 1e3).round() as i64),
    );
    case.set_classname(&format!("{suite}.{}", folder.replace('.', "_")));
    let type_ = result.verdict.code().to_owned();
    if result.verdict.is_failure() {
        let message = result.verdict.label().to_owned();
        case.result = Status::Failure {
            type_,
            message,
            cause: Some(for_cdata(&result.log)),
        };
    } else if result.verdict.is_skip() {
        let message = allowed_in_xml(&skip_reason(result));
        case.result = Status::SkippedWithCause {
            type_,
            message,
            cause: None,
        };
    } else if result.verdict == Verdict::FlakyPass {
        case.set_system_out(&for_cdata(&result.log));
    }
    case
}

fn skip_reason(result: &TestResult) -> String {
    match result.verdict {
        Verdict::Excluded => "Test not selected (--filter, --max-tests)".into(),
        Verdict::Skipped if result.timing.is_some() => "Skipped by the test itself".into(),
        Verdict::Skipped => "User interrupt".into(),
        _ if result.unmet_requirements.is_empty() => "Unsupported configuration".into(),
        _ => format!(
            "Missing required feature(s): {}",
            result.unmet_requirements.join(", ")
        ),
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
