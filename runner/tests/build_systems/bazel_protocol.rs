//! `--bazel`, with Bazel's variables set by hand.

use std::fs;

use crate::sandbox::{Ran, Sandbox, check};

fn three_tests() -> Sandbox {
    Sandbox::suite(&[
        ("a.test", "RUN: touch %t"),
        ("b.test", "RUN: true"),
        ("c.test", "RUN: false"),
    ])
}

/// Runs litrun with no home folder, and with these variables besides those that Bazel always sets.
fn run(suite: &Sandbox, arguments: &str, variables: &[(&str, &str)]) -> Ran {
    fs::create_dir_all(suite.path("../tmp")).unwrap();
    let scratch = suite.path("../tmp").canonicalize().unwrap();
    Ran::of(
        suite
            .command(&format!("-j1 --order=lexical {arguments}"))
            .env_remove("HOME")
            .env_remove("XDG_CACHE_HOME")
            .env("TEST_TMPDIR", scratch)
            .env("XML_OUTPUT_FILE", "../test.xml")
            .envs(variables.iter().copied()),
    )
}

fn shard<'a>(index: &'a str, count: &'a str) -> [(&'a str, &'a str); 3] {
    [
        ("TEST_SHARD_INDEX", index),
        ("TEST_TOTAL_SHARDS", count),
        ("TEST_SHARD_STATUS_FILE", "../status"),
    ]
}

#[test]
fn each_test_runs_and_is_reported_in_one_shard() {
    let suite = three_tests();
    let shards: [(_, _, &[&str]); 4] = [
        ("0", 0, &["PASS a.test"]),
        ("1", 0, &["PASS b.test"]),
        ("2", 1, &["FAIL c.test"]),
        ("3", 0, &[]),
    ];
    for (index, status, results) in shards {
        run(&suite, "--bazel .", &shard(index, "4"))
            .exits(status)
            .gives(results);
        let report = suite.read("../test.xml");
        assert_eq!(report.matches("<testcase ").count(), results.len());
        fs::remove_file(suite.path("../test.xml")).unwrap();
        fs::remove_file(suite.path("../status")).unwrap();
    }
}

#[test]
fn the_variables_mean_nothing_without_the_flag() {
    let suite = three_tests();
    let variables = [&shard("0", "3")[..], &[("TESTBRIDGE_TEST_ONLY", "a.test")]].concat();
    run(&suite, ".", &variables).gives(&["PASS a.test", "PASS b.test", "FAIL c.test"]);
    assert!(!suite.path("../test.xml").exists() && !suite.path("../status").exists());
    assert_eq!(fs::read_dir(suite.path("../tmp")).unwrap().count(), 0);
}

#[test]
fn the_filter_narrows_the_targets_own() {
    let suite = three_tests();
    let filtered = |arguments, filter| run(&suite, arguments, &[("TESTBRIDGE_TEST_ONLY", filter)]);
    filtered("--bazel --filter '[ab].test' .", "[BC].test")
        .exits(0)
        .gives(&["PASS b.test"]);
    // One --test_filter goes to every target, so it may well match nothing in this one.
    filtered("--bazel .", "elsewhere").exits(0).gives(&[]);
    filtered("--bazel --filter mistyped .", "").exits(2);
    filtered("--bazel .", "(")
        .exits(2)
        .complains("--test_filter must be a regular expression");
}

#[test]
fn shards_that_would_lose_tests_are_refused() {
    let suite = three_tests();
    for (index, count) in [("2", "2"), ("0", "0"), ("-1", "2"), ("", "2"), ("0", "")] {
        run(&suite, "--bazel .", &shard(index, count))
            .exits(2)
            .complains("TEST_SHARD_INDEX must be a number below TEST_TOTAL_SHARDS");
    }
    let twice = "--bazel --num-shards 2 --run-shard 1 .";
    run(&suite, twice, &shard("0", "2")).exits(2);
}

#[test]
fn nothing_is_written_among_the_inputs() {
    let suite = three_tests();
    suite.write(
        "b.test",
        "RUN: echo %t | FileCheck %s\nCHECK: /tmp/litrun/suites/",
    );
    run(&suite, "--bazel a.test b.test", &[]).exits(0);
    assert_eq!(fs::read_dir(suite.path("")).unwrap().count(), 4);
}

#[test]
fn the_test_that_ran_into_the_time_limit_is_a_failure() {
    let suite = three_tests();
    suite.write("b.test", "RUN: sh -c 'kill -TERM $PPID; sleep 60'");
    run(&suite, "--bazel .", &[]).exits(143);
    check(
        &suite.read("../test.xml").replace("<testcase", "\n"),
        "CHECK: name=\"b.test\"{{.*}}<failure\nCHECK: name=\"c.test\"{{.*}}<skipped",
    );
}
