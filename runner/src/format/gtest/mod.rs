//! lit's GoogleTest format: programs that run in shards and report each case.

mod list;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use litrun_config::{SuiteConfig, TestFormat};
use serde::Deserialize;

use super::{Context, log, verdict_of};
use crate::cli::Order;
use crate::quote;
use crate::test::{Kind, Outcome, Test, TestResult, Timing, Verdict};

pub(crate) use list::Lister;

/// GoogleTest's JSON report.
#[derive(Deserialize)]
struct Report {
    random_seed: Option<i64>,
    testsuites: Vec<CaseGroup>,
}

#[derive(Deserialize)]
struct CaseGroup {
    name: String,
    testsuite: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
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

pub(super) fn execute(context: &Context<'_>, test: &Test) -> Option<TestResult> {
    let folder = match tempfile::tempdir() {
        Ok(folder) => folder,
        Err(error) => {
            return Some(TestResult::new(
                Verdict::Unresolved,
                format!("cannot make a temporary folder: {error}"),
            ));
        }
    };
    let report_file = folder.path().join("report.json");
    let shuffle = context.args.selection.order() == Order::Random;
    let mut variables = vec![
        ("GTEST_OUTPUT", format!("json:{}", report_file.display())),
        ("GTEST_SHUFFLE", u8::from(shuffle).to_string()),
    ];
    if let Kind::GoogleTest {
        shard: Some((index, count)),
        ..
    } = test.kind
    {
        for (name, value) in [("GTEST_TOTAL_SHARDS", count), ("GTEST_SHARD_INDEX", index)] {
            variables.push((
                name,
                std::env::var(name).unwrap_or_else(|_| value.to_string()),
            ));
        }
    }
    let command = command_for(&test.config, &test.file());
    let transcript = context.run_program(test, &command, |environment| {
        environment.extend(
            variables
                .iter()
                .map(|(name, value)| (name.to_string(), value.clone())),
        );
    });
    let mut verdict = verdict_of(&transcript.ending)?;

    let printed = log::printed(&transcript);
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
            details = why;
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
            quote::command(&command)
        );
        let failures: String = cases.iter().map(|case| case.result.log.as_str()).collect();
        log += &match failures.is_empty() {
            // A crash, or a sanitizer's complaint after every case had passed.
            true => format!(
                "{printed}\n--\n{}--\n{details}",
                log::ending(&transcript.ending, test.config.timeout)
            ),
            false => failures,
        };
    }
    Some(TestResult {
        cases,
        notes: transcript.notes,
        ..TestResult::new(verdict, log)
    })
}

/// Puts each program's cases in its place. A program stays when its cases do not explain its failure.
pub(crate) fn unfold(outcomes: Vec<Outcome>, executed: bool) -> Vec<Outcome> {
    let mut unfolded = Vec::with_capacity(outcomes.len());
    for mut outcome in outcomes {
        let cases = std::mem::take(&mut outcome.result.cases);
        let verdict = outcome.result.verdict;
        let explained =
            !verdict.is_failure() || cases.iter().any(|case| case.result.verdict.is_failure());
        let is_program = matches!(outcome.test.kind, Kind::GoogleTest { .. });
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

fn read_report(file: &Path) -> Result<Report, String> {
    let bytes = std::fs::read(file)
        .map_err(|_| format!("shard JSON output does not exist: {}", file.display()))?;
    serde_json::from_str(&String::from_utf8_lossy(&bytes))
        .map_err(|error| format!("shard JSON output is malformed: {error}"))
}

fn outcomes(shard: &Test, command: &[String], report: Report, printed: &str) -> Vec<Outcome> {
    // As lit does, drop the shard's index and count, or else the program's folder and name.
    let base = shard
        .name_in_suite()
        .rsplitn(3, '/')
        .nth(2)
        .map(|base| format!("{base}/"))
        .unwrap_or_default();
    let kind = Kind::GoogleTest {
        program: shard.file(),
        shard: None,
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
                    TestResult::new(
                        Verdict::Fail,
                        format!("{}{}{failures}\n", header(), output_of(printed, &name)),
                    )
                }
                "SKIPPED" => TestResult::new(Verdict::Skipped, ""),
                "COMPLETED" => TestResult::new(Verdict::Pass, ""),
                _ => TestResult::new(Verdict::Unresolved, header() + "unresolved test result\n"),
            };
            let seconds = case.time.trim_end_matches('s').parse().unwrap_or(0.0);
            result.timing = Some(Timing {
                started: SystemTime::UNIX_EPOCH,
                elapsed: Duration::try_from_secs_f32(seconds)
                    .unwrap_or_default()
                    .min(Duration::from_secs(u32::MAX.into())),
                worker: 0,
            });
            let path = PathBuf::from(format!("{base}{}/{}", group.name, case.name));
            let test = Test::new(&shard.suite, &shard.config, path, kind.clone());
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
