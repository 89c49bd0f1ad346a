//! When a record stands, and when it does not.

use std::fs;
use std::path::PathBuf;

use super::{RUN, chosen, expect};
use crate::sandbox::{Ran, Sandbox};

fn record_files(suite: &Sandbox) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(suite.path("../cache/litrun/affected")).into_iter();
    let files = entries
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files.map(walkdir::DirEntry::into_path).collect()
}

#[test]
fn a_failure_in_any_run_voids_the_record() {
    let suite = Sandbox::suite(&[("a.test", "RUN: grep yes %S/in"), ("in", "yes")]);
    expect(&suite, &["PASS a.test"]);
    suite.run(".").exits(0);
    expect(&suite, &[]);
    suite.write("in", "no");
    suite.run("a.test:1").exits(1);
    suite.write("in", "yes");
    expect(&suite, &["PASS a.test"]).prints("CHECK: 1 have no record of a pass");
}

#[test]
fn a_flaky_pass_leaves_none_and_an_expected_failure_does() {
    let flaky = "ALLOW_RETRIES: 3\nRUN: echo x >> %S/tries\nRUN: count 3 < %S/tries";
    let suite = Sandbox::suite(&[
        ("a.test", flaky),
        ("b.test", "XFAIL: *\nRUN: grep yes %S/in"),
        ("c.test", "UNSUPPORTED: true\nRUN: false"),
        ("in", "no"),
    ]);
    expect(
        &suite,
        &["FLAKYPASS a.test", "XFAIL b.test", "UNSUPPORTED c.test"],
    );
    fs::remove_file(suite.path("tries")).unwrap();
    expect(&suite, &["FLAKYPASS a.test", "UNSUPPORTED c.test"]);
    fs::remove_file(suite.path("a.test")).unwrap();
    let ran = expect(&suite, &["UNSUPPORTED c.test"]);
    assert!(!ran.exits(0).stderr.contains("nothing was checked"));
    suite.write("in", "yes");
    expect(&suite, &["XPASS b.test", "UNSUPPORTED c.test"]);
}

#[test]
fn recording_fails_no_test_and_passes_none() {
    let suite = Sandbox::suite(&[
        ("a.test", "RUN: not printenv LD_AUDIT"),
        // A second attempt must not pass on what the first has left.
        ("b.test", "RUN: echo x >> %t\nRUN: count 2 < %t"),
    ]);
    expect(&suite, &["FLAKYPASS a.test", "FAIL b.test"]).complains("failed while it was recorded");
    assert_eq!(record_files(&suite), [] as [PathBuf; 0]);
}

#[test]
fn a_damaged_record_is_none() {
    let suite = Sandbox::suite(&[("a.test", "RUN: true")]);
    expect(&suite, &["PASS a.test"]);
    let [file] = &record_files(&suite)[..] else {
        panic!("one test has one record");
    };
    let whole = fs::read(file).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for bytes in [&flipped, &whole[..whole.len() - 1], b""] {
        fs::write(file, bytes).unwrap();
        expect(&suite, &["PASS a.test"]);
        expect(&suite, &[]);
    }
}

#[test]
fn two_runs_at_once_leave_whole_records() {
    let suite = Sandbox::suite(&[]);
    for number in 0..30 {
        suite.write(&format!("{number}.test"), "RUN: sort %s > %t");
    }
    let run = || Ran::of(&mut suite.command(RUN)).exits(0).status;
    std::thread::scope(|scope| [scope.spawn(run), scope.spawn(run)].map(drop));
    expect(&suite, &[]).prints("CHECK: Excluded: 30");
}

/// One process cannot be under two taps.
#[test]
fn where_recording_cannot_work_everything_runs() {
    let litrun = env!("CARGO_BIN_EXE_litrun");
    let outer = format!(
        "RUN: '{litrun}' --affected %S/inner.test 2>&1 | FileCheck %s
         CHECK: --affected cannot record here, so every test runs: {{{{.*}}}} only one seccomp listener\nCHECK: Passed: 1"
    );
    let suite = Sandbox::suite(&[("outer.test", &outer), ("inner.test", "RUN: true")]);
    let ran = suite.run("--affected -v outer.test");
    assert_eq!(chosen(&ran), ["PASS outer.test"], "{}", ran.stdout);
    assert!(
        !ran.stderr.contains("while it was recorded"),
        "{}",
        ran.stderr
    );
}
