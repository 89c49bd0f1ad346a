//! lit's three JSON reports: results, ResultDB and the Chrome trace.

use std::io::{self, Write};
use std::time::SystemTime;

use base64::Engine;
use serde::Serialize;
use serde_json::{Value, json};

use super::files::Contents;
use super::log;
use crate::report::LIT_VERSION;
use crate::run::result::{CommandCost, Metric, Outcome, Timing, Verdict};

pub(super) fn results(contents: &Contents<'_>, out: &mut dyn Write) -> io::Result<()> {
    let untested = contents.run.untested_functions.as_deref();
    versioned(contents, untested, out, |Outcome { test, result }, _| {
        let micro = result.micro_results.iter().map(|micro| {
            let entry = json!({
                "code": micro.code,
                "elapsed": micro.seconds,
                "name": format!("{}:{}", test.name, micro.name),
                "output": micro.output,
            });
            with_metrics(entry, &micro.metrics)
        });
        let mut entry = json!({
            "code": result.code(),
            "commands": Vec::from_iter(result.costs().iter().map(cost)),
            "elapsed": result.seconds(),
            "name": test.name,
            "output": log::of(result, contents.output_limit),
        });
        if let Some(cause) = result.cause().filter(|_| result.verdict.is_failure()) {
            entry["cause"] = json!({ "kind": cause.kind.word(), "summary": cause.summary });
        }
        if let Some(artefacts) = contents.artefacts.filter(|_| result.verdict.is_failure()) {
            artefacts.add_to(&mut entry, test, result);
        }
        if result.is_quarantined {
            entry["quarantined"] = true.into();
        }
        micro
            .chain([with_metrics(entry, &result.metrics)])
            .collect()
    })
}

fn with_metrics(mut entry: Value, metrics: &[Metric]) -> Value {
    for metric in metrics {
        entry["metrics"][&metric.name] = metric.value.clone();
    }
    entry
}

pub(super) fn resultdb(contents: &Contents<'_>, out: &mut dyn Write) -> io::Result<()> {
    versioned(contents, None, out, |Outcome { test, result }, timing| {
        let status = match result.verdict {
            Verdict::Pass | Verdict::XPass | Verdict::FlakyPass | Verdict::Fixed => "PASS",
            Verdict::Fail | Verdict::XFail => "FAIL",
            Verdict::Unsupported | Verdict::Skipped | Verdict::Excluded => "SKIP",
            Verdict::Unresolved | Verdict::Timeout => "ABORT",
        };
        let log = log::of(result, contents.output_limit);
        let log = base64::engine::general_purpose::STANDARD.encode(log);
        let started = time::OffsetDateTime::from(timing.started)
            .format(&time::format_description::well_known::Rfc3339);
        vec![json!({
            "artifacts": { "artifact-content-in-request": { "contents": log } },
            "duration": format!("{:.9}s", result.seconds()),
            "expected": !result.fails_the_run(),
            "start_time": started.ok(),
            "status": status,
            "summary_html": r#"<p><text-artifact artifact-id="artifact-content-in-request"></p>"#,
            "testId": test.name,
        })]
    })
}

/// Each worker is a process. Its tests are on thread 1, as in lit, and their commands on later ones.
pub(super) fn time_trace(contents: &Contents<'_>, out: &mut dyn Write) -> io::Result<()> {
    let outcomes = contents.outcomes;
    let origin = started(outcomes)
        .map(|(_, timing)| timing.started)
        .min()
        .unwrap_or(SystemTime::UNIX_EPOCH);
    let ran = started(outcomes).filter(|(outcome, _)| !outcome.result.verdict.is_skip());
    let events = ran.flat_map(|(Outcome { test, result }, timing)| {
        let begin = timing.started.duration_since(origin).unwrap_or_default();
        let event =
            |name: &str, thread: usize, start: std::time::Duration, length: std::time::Duration| {
                json!({
                    "dur": length.as_micros(), "name": name, "ph": "X",
                    "pid": timing.worker + 1, "tid": thread, "ts": start.as_micros(),
                })
            };
        let mut events = vec![event(&test.name, 1, begin, timing.elapsed)];
        // Commands that overlap, as in a pipeline, each need a thread of their own.
        let mut busy_until = Vec::new();
        for command in &result.costs() {
            let free = busy_until
                .iter()
                .position(|end| *end <= command.offset)
                .unwrap_or(busy_until.len());
            busy_until.resize(busy_until.len().max(free + 1), command.offset);
            busy_until[free] = command.offset + command.usage.wall;
            let mut event = event(
                &command.command,
                free + 2,
                begin + command.offset,
                command.usage.wall,
            );
            event["args"] = cost(command);
            events.push(event);
        }
        events
    });
    write(
        out,
        &std::collections::BTreeMap::from([("traceEvents", Streamed::new(events))]),
    )
}

fn cost(cost: &CommandCost) -> Value {
    json!({
        "command": cost.command,
        "cpu": cost.usage.cpu.as_secs_f64(),
        "exit_code": cost.exit_code,
        "line": cost.line,
        "peak_memory": cost.usage.peak_memory,
        "spawned": cost.program.is_some(),
        "wall": cost.usage.wall.as_secs_f64(),
        "warm": cost.warm,
    })
}

fn started<'a>(outcomes: &'a [&'a Outcome]) -> impl Iterator<Item = (&'a Outcome, Timing)> {
    outcomes
        .iter()
        .filter_map(|outcome| Some((*outcome, outcome.result.timing?)))
}

fn versioned(
    contents: &Contents<'_>,
    untested_functions: Option<&[String]>,
    out: &mut dyn Write,
    entries: impl Fn(&Outcome, Timing) -> Vec<Value>,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct JsonReport<'a, T> {
        #[serde(rename = "__version__")]
        version: [u32; 3],
        elapsed: f64,
        tests: T,
        #[serde(skip_serializing_if = "Option::is_none")]
        untested_functions: Option<&'a [String]>,
    }
    let executed = started(contents.outcomes)
        .filter(|(outcome, _)| outcome.result.verdict >= Verdict::Unsupported);
    let report = JsonReport {
        version: LIT_VERSION,
        elapsed: contents.run.elapsed.as_secs_f64(),
        tests: Streamed::new(executed.flat_map(|(outcome, timing)| entries(outcome, timing))),
        untested_functions,
    };
    write(out, &report)
}

fn write(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    out.write_all(b"\n")
}

/// An array whose items are made as they are written, so that a large run's never all exist.
struct Streamed<I>(std::cell::RefCell<I>);

impl<I> Streamed<I> {
    fn new(items: I) -> Self {
        Self(items.into())
    }
}

impl<I: Iterator<Item = Value>> Serialize for Streamed<I> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&mut *self.0.borrow_mut())
    }
}
