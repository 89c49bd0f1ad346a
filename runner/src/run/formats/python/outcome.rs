//! Turns lit's results into litrun's.

use std::time::{Duration, SystemTime};

use litrun_config::{FinishedTest, PythonCode, PythonMetric, PythonResult};

use crate::run::result::{
    CustomCode, Metric, MicroResult, Outcome, Skip, TestResult, Timing, Verdict,
};
use crate::suite::test::Test;

const STANDARD_VERDICTS: [Verdict; 11] = [
    Verdict::Excluded,
    Verdict::Skipped,
    Verdict::Unsupported,
    Verdict::Pass,
    Verdict::FlakyPass,
    Verdict::Fixed,
    Verdict::XFail,
    Verdict::Unresolved,
    Verdict::Timeout,
    Verdict::Fail,
    Verdict::XPass,
];

pub(super) fn of_test(test: &Test, finished: FinishedTest) -> TestResult {
    let to_case = |(path, result): (_, PythonResult)| {
        let elapsed = Duration::try_from_secs_f64(result.elapsed.unwrap_or(0.0));
        let timing = Timing {
            started: SystemTime::now(),
            elapsed: elapsed.unwrap_or_default(),
            worker: 0,
        };
        Outcome {
            test: test.part(path, test.kind.clone()),
            result: TestResult {
                timing: Some(timing),
                ..convert(result)
            },
        }
    };
    let unmet = finished.unmet_requirements;
    TestResult {
        skip: (!unmet.is_empty()).then_some(Skip::Requires(unmet)),
        cases: finished.cases.into_iter().map(to_case).collect(),
        ..convert(finished.result)
    }
}

fn convert(result: PythonResult) -> TestResult {
    let (verdict, custom_code) = verdict_of(result.code);
    let to_micro_result = |(name, part): (_, PythonResult)| MicroResult {
        name,
        code: part.code.name,
        output: part.output,
        seconds: part.elapsed,
        metrics: metrics(part.metrics),
    };
    TestResult {
        custom_code,
        retries: Some(result.attempts).filter(|(made, _)| *made > 1),
        metrics: metrics(result.metrics),
        micro_results: result
            .micro_results
            .into_iter()
            .map(to_micro_result)
            .collect(),
        ..TestResult::of_text(verdict, result.output)
    }
}

/// A code of the format's own counts as a pass or a failure, as it says.
fn verdict_of(code: PythonCode) -> (Verdict, Option<CustomCode>) {
    let is_same = |it: &Verdict| it.code() == code.name && it.is_failure() == code.is_failure;
    if let Some(verdict) = STANDARD_VERDICTS.into_iter().find(is_same) {
        return (verdict, None);
    }
    let verdict = if code.is_failure {
        Verdict::Fail
    } else {
        Verdict::Pass
    };
    let custom = CustomCode {
        order: code.order,
        name: code.name,
        label: code.label,
    };
    (verdict, Some(custom))
}

fn metrics(metrics: Vec<PythonMetric>) -> Vec<Metric> {
    let convert = |PythonMetric { name, text, value }| Metric { name, text, value };
    metrics.into_iter().map(convert).collect()
}
