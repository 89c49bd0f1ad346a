//! `--time-passes`, `--flamegraph`, and each command's cost.

use serde_json::Value;

use super::Suite;

const EVERY_FLAG: [&str; 4] = [
    "a.ll",
    "--time-passes",
    "--flamegraph=out.svg",
    "--save-profile=out.json",
];

#[test]
fn both_pass_managers_are_timed_and_drawn() {
    let suite = Suite::new(&["RUN: llc %s -o /dev/null", "RUN: opt -O2 -S %s | sort"]);
    let passes = ["Module Verifier", "InstCombinePass"];
    let table = suite.run(&EVERY_FLAG).expect(
        0,
        &["sort, measured as a whole", "Assembly Printer", passes[1]],
    );
    assert!(
        !table.contains("DAG Combining") && !table.contains(" #2"),
        "{table}"
    );
    let svg = suite.read("out.svg");
    for frame in [
        "llc",
        "opt",
        "sort",
        passes[0],
        passes[1],
        "a&lt;b&gt;&amp;;&quot;c in a.ll",
    ] {
        assert!(svg.contains(&format!("<title>{frame} (")), "{frame}");
    }
}

#[test]
fn profiling_changes_no_verdict() {
    let suite = Suite::new(&[
        "RUN: opt -O2 -disable-output %s 2>&1 | count 0",
        "RUN: llc -time-passes %s -o /dev/null 2>&1 | FileCheck %s",
        "CHECK: Pass execution timing report",
        "RUN: rm -f %t.json && llc -time-trace -time-trace-file=%t.json %s -o %t.s",
        "RUN: grep -q traceEvents %t.json",
        "RUN: not llc %s -o",
        "RUN: not --crash opt -passes=trigger-crash-module -disable-output %s",
        "RUN: opt -passes=sroa -disable-output -- %s",
    ]);
    suite
        .run(&EVERY_FLAG)
        .expect(0, &["PASS: ", "SROAPass", "llc, measured as a whole"]);

    // This would pass if the flags that are added reached the run that is judged.
    let suite = Suite::new(&[
        "RUN: not --crash opt -passes=trigger-crash-module -disable-output %s 2>&1 | grep -e -time-",
    ]);
    suite.run(&EVERY_FLAG).expect(1, &["FAIL: "]);
}

#[test]
fn each_command_has_its_cost_in_the_reports() {
    let suite = Suite::new(&["RUN: llc %s -o /dev/null"]);
    let args = [
        "a.ll",
        "--time-tests",
        "-o",
        "out.json",
        "--time-trace-output",
        "trace.json",
    ];
    suite
        .run(&args)
        .expect(0, &["Costliest Commands (1 of 1)", " MB "]);
    let json = |name| serde_json::from_str::<Value>(&suite.read(name)).unwrap();
    let cost = &json("out.json")["tests"][0]["commands"][0];
    for figure in ["cpu", "wall", "peak_memory"] {
        assert!(cost[figure].as_f64() > Some(0.0), "{cost}");
    }
    assert_eq!(&json("trace.json")["traceEvents"][1]["args"], cost);
}
