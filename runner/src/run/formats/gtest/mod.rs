//! lit's GoogleTest format: programs that run in shards and report each case.

mod list;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use litrun_config::{SuiteConfig, TestFormat};
use litrun_shell::Ending;
use serde::Deserialize;

use super::{Executor, program, verdict_of};
use crate::run::result::{Outcome, TestResult, Timing, Verdict, describe_ending};
use crate::suite::test::{self, Kind, Test};
use crate::support::quote;
pub(crate) use list::CaseLister;

/// A longer list of cases is passed in a file, since Linux limits one argument to 128 KiB.
const MAX_FILTER_BYTES: usize = 100_000;

/// GoogleTest's JSON report.
#[derive(Deserialize)]
struct ProgramReport {
    random_seed: Option<i64>,
    testsuites: Vec<CaseGroup>,
}

#[derive(Deserialize)]
struct CaseGroup {
    name: String,
    testsuite: Vec<CaseReport>,
}

#[derive(Deserialize)]
struct CaseReport {
    name: String,
    #[serde(default)]
    result: String,
    /// Such as `0.012s`.
    #[serde(default)]
    time: String,
    #[serde(default)]
    failures: Vec<CaseFailure>,
}

#[derive(Deserialize)]
struct CaseFailure {
    failure: String,
}

pub(super) fn execute(executor: &Executor<'_>, test: &Test) -> Option<TestResult> {
    let unresolved = |error| {
        Some(TestResult::unresolved(
            None,
            format!("cannot write a temporary file: {error}"),
        ))
    };
    let folder = match tempfile::tempdir() {
        Ok(folder) => folder,
        Err(error) => return unresolved(error),
    };
    let report_file = folder.path().join("report.json");
    let shuffle = executor.settings.execution.shuffle_cases;
    let mut variables = vec![
        ("GTEST_OUTPUT", format!("json:{}", report_file.display())),
        ("GTEST_SHUFFLE", u8::from(shuffle).to_string()),
    ];
    let command = command_for(&test.config, &test.file());
    let mut shard_command = command.clone();
    match &test.kind {
        Kind::GoogleTest {
            cases,
            by_name: true,
            ..
        } => match filter_flag(cases, folder.path()) {
            Ok(flag) => shard_command.push(flag),
            Err(error) => return unresolved(error),
        },
        Kind::GoogleTest {
            shard: Some((index, count)),
            ..
        } => {
            for (name, value) in [("GTEST_TOTAL_SHARDS", count), ("GTEST_SHARD_INDEX", index)] {
                variables.push((
                    name,
                    std::env::var(name).unwrap_or_else(|_| value.to_string()),
                ));
            }
        }
        _ => {}
    }
    let mut environment = executor.environment(test);
    environment.extend(
        variables
            .iter()
            .map(|(name, value)| (name.to_string(), value.clone())),
    );
    let transcript = program::run(executor, test, &shard_command, &environment);
    let mut verdict = verdict_of(&transcript.ending)?;

    let printed = program::printed(&transcript);
    let mut details = String::new();
    let mut cases = Vec::new();
    match read_report(&report_file) {
        Ok(report) => {
            variables.extend(
                report
                    .random_seed
                    .filter(|_| shuffle)
                    .map(|seed| ("GTEST_RANDOM_SEED", seed.to_string())),
            );
            cases = outcomes(test, &command, report, &printed);
        }
        Err(why) if verdict != Verdict::Timeout => {
            verdict = verdict.max(Verdict::Fail);
            details = why.to_string();
        }
        Err(_) => {}
    }
    let mut log = String::new();
    if verdict != Verdict::Pass {
        let settings = variables
            .iter()
            .map(|(name, value)| format!("{name}={} ", quote::word(value)));
        log = format!(
            "Script(shard):\n--\n{}{}\n--\n\n",
            String::from_iter(settings),
            quote::command(&shard_command)
        );
        let attempts = cases.iter().flat_map(|case| &case.result.attempts);
        let failures: String = attempts.map(|attempt| attempt.report.as_str()).collect();
        log += &match failures.is_empty() {
            // A crash, or a sanitizer's complaint after every case had passed.
            true => format!(
                "{printed}\n--\n{}--\n{details}",
                describe_ending(&transcript.ending, test.config.timeout)
            ),
            false => failures,
        };
    }
    let mut result = TestResult {
        cases,
        notes: transcript.notes,
        ..TestResult::of_text(verdict, log)
    };
    let has_expectations = expect_failures(executor, &mut result);
    // GoogleTest exits with 1 when a case fails. Any other end is a failure of the program's own,
    // which must not be excused with the cases.
    let has_failed_case = result
        .cases
        .iter()
        .any(|case| case.result.cause().is_some());
    if has_failed_case
        && !matches!(transcript.ending, Ending::Exited(0 | 1))
        && (has_expectations || executor.settings.expectations.quarantine.is_some())
    {
        let report = printed + &describe_ending(&transcript.ending, test.config.timeout);
        result.verdict = verdict;
        result.cases.push(Outcome {
            test: test.clone(),
            result: TestResult::of_text(verdict, report),
        });
    }
    Some(result)
}

/// The flag that runs just these cases.
fn filter_flag(cases: &[test::Case], folder: &Path) -> std::io::Result<String> {
    let names = Vec::from_iter(cases.iter().map(|case| case.own_name.as_str()));
    let flag = format!("--gtest_filter={}", names.join(":"));
    if flag.len() <= MAX_FILTER_BYTES {
        return Ok(flag);
    }
    let file = folder.join("flags");
    std::fs::write(&file, flag)?;
    Ok(format!("--gtest_flagfile={}", file.display()))
}

/// Applies `--xfail` to single cases, and so to their program. Says whether it named any.
fn expect_failures(executor: &Executor<'_>, result: &mut TestResult) -> bool {
    let expectations = &executor.settings.expectations;
    let mut is_any_named = false;
    for case in &mut result.cases {
        if expectations.expects_failure(&case.test, false) {
            case.result.expect_failure();
            is_any_named = true;
        }
    }
    let worst = result.cases.iter().map(|case| case.result.verdict).max();
    if let (true, Verdict::Pass | Verdict::Fail, Some(Verdict::XFail | Verdict::XPass)) =
        (is_any_named, result.verdict, worst)
    {
        result.verdict = worst.unwrap_or(result.verdict);
    }
    is_any_named
}

/// Puts each program's cases in its place. A program stays when its cases do not explain its failure.
pub(crate) fn unfold(outcomes: Vec<Outcome>, executed: bool) -> Vec<Outcome> {
    let mut unfolded = Vec::with_capacity(outcomes.len());
    for mut outcome in outcomes {
        let cases = std::mem::take(&mut outcome.result.cases);
        let verdict = outcome.result.verdict;
        let explained =
            !verdict.is_failure() || cases.iter().any(|case| case.result.verdict.is_failure());
        let is_program = matches!(outcome.test.kind, Kind::GoogleTest { .. }) || !cases.is_empty();
        let ran_none = verdict == Verdict::Excluded || (verdict == Verdict::Pass && executed);
        let is_replaced = is_program
            && if cases.is_empty() {
                ran_none
            } else {
                explained
            };
        unfolded.extend(cases);
        if !is_replaced {
            unfolded.push(outcome);
        }
    }
    unfolded
}

fn command_for(config: &SuiteConfig, program: &Path) -> Vec<String> {
    let mut command = match &config.format {
        Some(TestFormat::GoogleTest { run_under, .. }) => run_under.clone(),
        _ => Vec::new(),
    };
    if program
        .extension()
        .is_some_and(|extension| extension == "py")
    {
        command.push("python3".into());
    }
    command.push(program.display().to_string());
    command
}

#[derive(Debug, thiserror::Error)]
enum ReportError {
    #[error("shard JSON output does not exist: {}", .0.display())]
    Missing(PathBuf),
    #[error("shard JSON output is malformed: {0}")]
    Malformed(serde_json::Error),
}

fn read_report(file: &Path) -> Result<ProgramReport, ReportError> {
    let bytes = std::fs::read(file).map_err(|_| ReportError::Missing(file.to_owned()))?;
    serde_json::from_str(&String::from_utf8_lossy(&bytes)).map_err(ReportError::Malformed)
}

/// A case's path in its suite. As lit does, this drops the shard's index and count, or else the
/// program's folder and name.
fn case_path(shard: &Path, group: &str, name: &str) -> PathBuf {
    let shard = shard.to_string_lossy();
    let base = shard.rsplitn(3, '/').nth(2).map(|base| format!("{base}/"));
    format!("{}{group}/{name}", base.unwrap_or_default()).into()
}

fn outcomes(
    shard: &Test,
    command: &[String],
    report: ProgramReport,
    printed: &str,
) -> Vec<Outcome> {
    let kind = Kind::GoogleTest {
        program: shard.file(),
        shard: None,
        cases: Vec::new(),
        by_name: false,
    };
    let mut outcomes = Vec::new();
    for group in report.testsuites {
        for case in group
            .testsuite
            .into_iter()
            .filter(|case| case.result != "SUPPRESSED")
        {
            let name = format!("{}.{}", group.name, case.name);
            let header = || {
                format!(
                    "Script:\n--\n{} --gtest_filter={}\n--\n",
                    quote::command(command),
                    quote::word(&name)
                )
            };
            let mut result = match case.result.as_str() {
                _ if !case.failures.is_empty() => {
                    let failures: String = case
                        .failures
                        .iter()
                        .flat_map(|each| [&each.failure, "\n"])
                        .collect();
                    TestResult::of_text(
                        Verdict::Fail,
                        format!("{}{}{failures}\n", header(), output_of(printed, &name)),
                    )
                }
                "SKIPPED" => TestResult::bare(Verdict::Skipped),
                "COMPLETED" => TestResult::bare(Verdict::Pass),
                _ => {
                    TestResult::of_text(Verdict::Unresolved, header() + "unresolved test result\n")
                }
            };
            let seconds = case.time.trim_end_matches('s').parse().unwrap_or(0.0);
            result.timing = Some(Timing {
                started: SystemTime::UNIX_EPOCH,
                elapsed: Duration::try_from_secs_f32(seconds)
                    .unwrap_or_default()
                    .min(Duration::from_secs(u32::MAX.into())),
                worker: 0,
            });
            let test = shard.part(
                case_path(&shard.path, &group.name, &case.name),
                kind.clone(),
            );
            outcomes.push(Outcome { test, result });
        }
    }
    outcomes
}

/// What a failed case printed between GoogleTest's own markers.
fn output_of<'a>(printed: &'a str, name: &str) -> &'a str {
    let after = printed
        .split_once(&format!("[ RUN      ] {name}\n"))
        .map(|(_, after)| after);
    after
        .and_then(|after| after.split_once("[  FAILED  ] "))
        .map_or("", |(output, _)| output)
}
