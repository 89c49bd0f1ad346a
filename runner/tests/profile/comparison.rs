//! `--save-profile` and `--compare-profile`.

use super::Suite;

const VERSION_1: &str = include_str!("version-1.json");
const OPT: &str = "RUN: opt -passes=loop-reduce -disable-output %t.ll";
const COMPARE: [&str; 3] = ["a.ll", "--compare-profile", "old.json"];

#[test]
fn version_1_opens_and_the_pass_is_named() {
    let suite = Suite::new(&["RUN: %loops -v loops=150 > %t.ll", OPT]);
    suite.write("old.json", VERSION_1);
    let phrases = [
        "PASS: ",
        "a.ll:2: opt 2.0 ms -> ",
        "LoopStrengthReducePass, from 1.0 ms",
        "1 slower, 1 larger",
    ];
    suite.run(&COMPARE).expect(1, &phrases);

    let lenient = [&COMPARE[..], &["--regression-threshold=1000000%"]].concat();
    suite
        .run(&lenient)
        .expect(0, &["Slower Commands (1)", "No regression over"]);
}

#[test]
fn a_saved_command_is_found_in_another_checkout_and_at_another_line() {
    let old = Suite::new(&["RUN: %loops -v loops=1 > %t.ll", OPT]);
    old.run(&["a.ll", "--save-profile", "old.json"])
        .expect(0, &[]);
    let new = Suite::new(&["", "RUN: %loops -v loops=200 > %t.ll", OPT]);
    new.write("old.json", &old.read("old.json"));
    let phrases = [
        "a.ll:3: opt ",
        "  LoopStrengthReducePass",
        "1 only in the saved profile",
    ];
    new.run(&COMPARE).expect(1, &phrases);
}

#[test]
fn one_slow_run_is_no_regression() {
    let suite = Suite::new(&["RUN: sh %S/work.sh"]);
    suite.write("work.sh", "");
    suite
        .run(&["a.ll", "--save-profile", "old.json"])
        .expect(0, &[]);
    suite.write("work.sh", "head -c 100000000 /dev/zero | cksum; : > \"$0\"");
    suite
        .run(&COMPARE)
        .expect(0, &["Compared Commands: 1", "No regression."]);
}

#[test]
fn a_file_that_cannot_be_used_is_an_error() {
    let table = [
        (
            VERSION_1.replace("\"version\": 1", "\"version\": 2"),
            "format version 2",
        ),
        (VERSION_1[..200].into(), "it is damaged"),
        (
            VERSION_1.replace("0.003, 0.002, 0.002", ""),
            "it is damaged",
        ),
        (VERSION_1.replace("0.003", "-1"), "it is damaged"),
        ("{\"tests\": []}".into(), "not written by --save-profile"),
        (VERSION_1.into(), "nothing was compared"),
    ];
    let suite = Suite::new(&["RUN: sleep 0"]);
    suite
        .run(&COMPARE)
        .expect(2, &["cannot read the profile old.json"]);
    for (text, why) in table {
        suite.write("old.json", &text);
        suite.run(&COMPARE).expect(2, &[why]);
    }
}

#[test]
fn a_run_that_is_cut_short_leaves_the_saved_profile_alone() {
    let suite = Suite::new(&["RUN: llc --no-such-flag"]);
    suite.write("b.ll", "; RUN: sleep 1000");
    suite.write("old.json", VERSION_1);
    let args = [".", "-j2", "--max-failures=1", "--save-profile", "old.json"];
    suite.run(&args).expect(2, &["cut short"]);
    assert_eq!(suite.read("old.json"), VERSION_1);
}
