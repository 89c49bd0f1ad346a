//! `LITRUN-MEASURE` and `LITRUN-BUDGET`.

use super::{EXAMPLES, Suite};

const LLC: &str = "RUN: llc %s -o /dev/null";

/// Runs one measured line, which is line 2, under one budget, which is line 3.
#[track_caller]
fn judge(run: &str, budget: &str, status: i32, phrases: &[&str]) {
    let budget = format!("LITRUN-BUDGET: {budget}");
    let suite = Suite::new(&["LITRUN-MEASURE: it", run, &budget]);
    suite.run(&["a.ll"]).expect(status, phrases);
}

#[test]
fn the_super_linear_example_is_stopped_in_its_pass() {
    let test = format!("{EXAMPLES}/loops-in-one-function.test");
    let phrases = ["XFAIL: ", "over budget", "stopped early, in pass \"loop"];
    Suite::new(&[]).run(&[&test]).expect(0, &phrases);
}

#[test]
fn a_broken_budget_shows_figures_and_the_costliest_pass() {
    let suite = Suite::new(&[
        "RUN: %loops -v loops=100 > %t.ll",
        "LITRUN-MEASURE: it",
        "RUN: opt -passes=loop-reduce -disable-output %t.ll",
        "LITRUN-BUDGET: pass(it, \"LoopStrengthReducePass\") <= 10%",
        "LITRUN-BUDGET: rss(it) <= 5GB",
    ]);
    let phrases = [
        "FAIL: ",
        "a.ll:4: error: over budget",
        "limit is 10.0%",
        "kept at line 5",
    ];
    let log = suite.run(&["a.ll"]).expect(1, &phrases);
    let (_, passes) = log.split_once("Costliest passes:\n").unwrap();
    assert!(
        passes
            .lines()
            .next()
            .unwrap()
            .ends_with("  LoopStrengthReducePass"),
        "{log}"
    );
}

#[test]
fn each_figure_can_break_its_budget() {
    for budget in [
        "cpu(it) <= 0.1ms",
        "wall(it) <= 0.1ms",
        "rss(it) <= 1MB",
        "cpu(it) <= 0.01 * wall(it)",
    ] {
        judge(LLC, budget, 1, &["FAIL: ", "a.ll:3: error: over budget"]);
    }
}

#[test]
fn a_line_far_over_its_budget_is_stopped() {
    let table = [
        ("RUN: not sleep 1000", "wall(it) <= 10ms"),
        (
            "RUN: sh -c 'cat /dev/zero > /dev/null; :' || true",
            "cpu(it) <= 10ms",
        ),
        (
            "RUN: sh -c 'head -c 400000000 /dev/zero | (cat; sleep 1000) | tail -n 1'",
            "rss(it) <= 10MB",
        ),
    ];
    for (run, budget) in table {
        judge(
            run,
            budget,
            1,
            &["FAIL: ", "Run 2 of 'it' was stopped early"],
        );
    }
}

#[test]
fn one_slow_run_makes_a_test_flaky() {
    for seconds in [2.5, 1000.0] {
        let run = format!("RUN: sh -c 'test -e %S/seen || {{ touch %S/seen; sleep {seconds}; }}'");
        judge(
            &run,
            "wall(it) <= 2s",
            0,
            &["FLAKYPASS: ", "a.ll:3: error: over budget", "Budget kept"],
        );
    }
}

#[test]
fn a_command_that_fails_when_it_is_measured_again_fails_the_test() {
    // A ratio that is this near its limit is always measured twice.
    let suite = Suite::new(&[
        "LITRUN-MEASURE: other",
        "RUN: sleep 1",
        "LITRUN-MEASURE: it",
        "RUN: sh -c 'sleep 1; mkdir %S/seen'",
        "LITRUN-BUDGET: wall(it) <= 1.2 * wall(other)",
    ]);
    suite.run(&["a.ll"]).expect(1, &["FAIL: ", "File exists"]);
}

#[test]
fn a_failing_command_is_reported_as_such() {
    judge(
        "RUN: llc --no-such-flag",
        "cpu(it) <= 0.1ms",
        1,
        &["FAIL: ", "Unknown command line argument"],
    );
}

#[test]
fn a_budget_that_cannot_be_measured_is_unresolved() {
    let table = [
        (LLC, "cpu(it) <= fast", "expected cpu(NAME)"),
        (LLC, "cpu(other) <= 1s", "unknown name 'other'"),
        (
            LLC,
            "pass(it, \"Module Verifer\") <= 1s",
            "nearest are \"Module Verifier\"",
        ),
        (
            "RUN: llc -time-passes %s -o /dev/null",
            "pass(it, \"P\") <= 1s",
            "no timer report",
        ),
        ("RUN: sleep 0", "pass(it, \"P\") <= 1s", "no timer report"),
        ("RUN: rm -f %t", "cpu(it) <= 1s", "starts no program"),
    ];
    for (run, budget, why) in table {
        judge(run, budget, 1, &["UNRESOLVED: ", "a.ll:3: error: ", why]);
    }
}

#[test]
fn a_budget_that_is_not_checked_says_so() {
    let note = "the budget at line 3 was not checked";
    judge(
        "RUN: %if no-such-feature %{ llc %s %}",
        "cpu(it) <= 0.1ms",
        0,
        &[note],
    );

    let suite = Suite::new(&[
        "LITRUN-MEASURE: it",
        LLC,
        "LITRUN-BUDGET: cpu(it) <= 0.1ms",
        LLC,
    ]);
    suite.run(&["a.ll:4"]).expect(0, &[note]);
    suite.run(&["a.ll:2"]).expect(1, &["over budget"]);

    let suite = Suite::new(&[
        "LITRUN-MEASURE: it",
        LLC,
        "LITRUN-BUDGET: instructions(it) <= 1K",
    ]);
    let ran = suite.run(&["a.ll"]);
    match ran.status {
        Some(0) => ran.expect(0, &[note, "instruction counters"]),
        _ => ran.expect(1, &["over budget"]),
    };
}

#[test]
fn under_bash_only_times_are_judged() {
    for (budget, phrase) in [
        ("cpu(it) <= 0.1ms", "over budget"),
        ("rss(it) <= 5GB", "needs bash"),
    ] {
        let run = "RUN: for n in 1 2; do llc %s -o /dev/null; done";
        let suite = Suite::new(&[
            "LITRUN-MEASURE: it",
            run,
            &format!("LITRUN-BUDGET: {budget}"),
        ]);
        suite.configure("shell = 'bash'");
        suite.run(&["a.ll"]).expect(1, &[phrase]);
    }
}

#[test]
fn measured_lines_run_cold() {
    let suite = Suite::new(&["LITRUN-MEASURE: it", LLC, "LITRUN-BUDGET: cpu(it) <= 1min"]);
    suite
        .run(&["--warm-tools", "-o", "out.json", "a.ll"])
        .expect(0, &[]);
    assert!(suite.read("out.json").contains("\"warm\": false"));
}
