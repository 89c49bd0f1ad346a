//! Filters, order, limits and shards.

use crate::sandbox::{Ran, Sandbox, check};

fn four_tests() -> Sandbox {
    Sandbox::suite(&[
        ("a.test", "RUN: true"),
        ("b.test", "RUN: false"),
        ("c.test", "RUN: true"),
        ("d.test", "RUN: false"),
    ])
}

#[test]
fn flags_choose_and_order_the_tests() {
    let cases = [
        ("", "cbda"),
        ("--order=lexical", "abcd"),
        ("--shuffle --order=lexical", "abcd"),
        ("--filter '[AB]\\.'", "ba"),
        ("--filter-out ':: [ab]'", "cd"),
        ("--filter-failed", "c"),
        ("--max-tests 2", "cb"),
        ("--max-failures 1", "cb"),
        ("--num-shards 3 --run-shard 1", "da"),
        ("--num-shards 2 --run-shard 2 --shard-times shared", "bda"),
    ];
    for (flags, order) in cases {
        let suite = four_tests();
        suite.write(".lit_test_times.txt", "9 b.test\n-1 c.test\n2 d.test\n");
        suite.write("shared", "1 S :: a.test\n1 b.test\n9 c.test \r\n1 d.test\n");
        let results = suite.run(&format!("-j1 {flags} .")).results();
        assert_eq!(
            String::from_iter(results.iter().map(|result| &result[5..6])),
            order,
            "{flags}"
        );
    }
}

#[test]
fn failures_go_first_in_the_next_run() {
    let suite = four_tests();
    suite.run("-j1 --skip-test-time-recording .");
    assert!(!suite.path(".lit_test_times.txt").exists());
    suite.run("-j1 .");
    suite
        .run("-j1 .")
        .prints("CHECK: workers\nCHECK-NEXT: FAIL\nCHECK-NEXT: FAIL");
}

#[test]
fn variables_stand_in_for_flags() {
    let suite = four_tests();
    let variables = [
        ("LIT_FILTER", "[bd]\\."),
        ("LIT_XFAIL", "d.test"),
        ("LIT_NUM_SHARDS", "2"),
        ("LIT_RUN_SHARD", "2"),
    ];
    Ran::of(suite.command(".").envs(variables))
        .exits(0)
        .gives(&["XFAIL d.test"]);
}

#[test]
fn an_empty_selection_is_an_error_unless_allowed() {
    let suite = four_tests();
    suite
        .run("--filter zzz .")
        .exits(2)
        .complains("filter did not match any tests (of 4 discovered)");
    suite.run("--filter zzz --allow-empty-runs .").exits(0);
    suite
        .run("--num-shards 2 --run-shard 3 .")
        .exits(2)
        .complains("between 1 and --num-shards");
    suite.write("shared", "1 a.test\nslow b.test\n");
    suite
        .run("--num-shards 2 --run-shard 1 --shard-times shared .")
        .exits(2)
        .complains("shared:2: expected seconds");
}

#[test]
fn max_time_skips_what_has_not_finished() {
    let suite = Sandbox::suite(&[("a.test", "RUN: sleep 60"), ("b.test", "RUN: sleep 60")]);
    suite
        .run("-j1 --max-time 1 .")
        .exits(0)
        .complains("reached timeout")
        .prints("CHECK: Skipped: 2");
}

#[test]
fn merging_checks_that_each_shard_is_there_once() {
    let suite = four_tests();
    for shard in 1..=5 {
        suite.run(&format!("--num-shards 5 --run-shard {shard} --xunit-xml-output {shard}.xml --save-times {shard}.txt ."));
    }
    check(&suite.read("2.txt"), "CHECK: {{^-[0-9.e-]+}} S :: b.test");
    suite
        .run("--merge-junit all.xml 1.xml 2.xml 3.xml 4.xml 5.xml")
        .exits(0);
    assert_eq!(suite.read("all.xml").matches("<testcase ").count(), 4);

    let faulty = suite.run("--merge-junit all.xml 1.xml 2.xml 2.xml 4.xml 5.xml");
    faulty
        .exits(2)
        .complains("shard 2 of 5 is repeated")
        .complains("shard 3 of 5 is missing");
    suite
        .run("--merge-junit 1.xml 2.xml 3.xml")
        .exits(2)
        .complains("name the merged file first");

    suite.run("--num-shards 5 --run-shard 2 --filter-out a.test --xunit-xml-output 2.xml .");
    suite
        .run("--merge-junit all.xml 1.xml 2.xml 3.xml 4.xml 5.xml")
        .exits(2)
        .complains("split the tests differently");

    suite.write("torn.xml", &suite.read("1.xml")[..120]);
    suite
        .run("--merge-junit all.xml torn.xml")
        .exits(2)
        .complains("torn.xml:1: not a whole JUnit report");
}

#[test]
fn shard_times_of_other_tests_are_not_ignored_in_silence() {
    let suite = four_tests();
    suite.write("shared", "9 elsewhere.test\n");
    suite
        .run("--num-shards 2 --run-shard 1 --shard-times shared .")
        .complains("warning: shared names none of these tests");
}
