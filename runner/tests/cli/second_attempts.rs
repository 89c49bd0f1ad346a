//! A failure stands, unless an option asks for another attempt. A pass is then FLAKYPASS.

use serde_json::Value;

use crate::sandbox::{Ran, Sandbox, check};

/// It counts its runs in `runs`, and fails in the first.
const FAILS_ONCE: &str = "; RUN: llc --version
; RUN: sh -c 'echo run >> %S/runs; test $(wc -l < %S/runs) -gt 1'";

#[test]
fn a_test_that_would_pass_the_second_time_runs_once_and_fails() {
    for flags in ["", "--warm-tools", "--no-warm-tools"] {
        let folder = Sandbox::bare(&[("a.ll", FAILS_ONCE)]);
        let ran = folder.run(&format!("{flags} a.ll"));
        ran.exits(1).gives(&["FAIL a.ll"]);
        assert_eq!(folder.read("runs"), "run\n", "with {flags:?}");
    }
}

#[test]
fn a_pass_after_a_failure_is_flaky_in_every_report() {
    let options = ["--max-retries-per-test 1", "--affected"];
    // Where nothing can be recorded, `--affected` has no reason to try again.
    for option in &options[..if cfg!(all(
        target_os = "linux",
        target_arch = "x86_64",
        target_env = "gnu"
    )) {
        2
    } else {
        1
    }] {
        let folder = Sandbox::bare(&[("a.ll", FAILS_ONCE)]);
        let reports = "--github -o r.json --xunit-xml-output r.xml";
        let mut command = folder.command(&format!("{option} {reports} a.ll"));
        let ran = Ran::of(command.env("GITHUB_STEP_SUMMARY", folder.path("summary")));
        ran.exits(0).prints(
            "CHECK: FLAKYPASS: {{.*}} a.ll (1 of 1, 2 of 2 attempts)
             CHECK: Passed With Retry: 1
             CHECK: ::warning file=a.ll,line=2,title=FLAKYPASS",
        );
        assert_eq!(folder.read("runs"), "run\nrun\n");
        check(&folder.read("summary"), "CHECK: | Passed With Retry | 1 |");

        let json: Value = serde_json::from_str(&folder.read("r.json")).unwrap();
        assert_eq!(json["tests"][0]["code"], "FLAKYPASS");

        folder.run("--merge-junit merged.xml r.xml").exits(0);
        for report in ["r.xml", "merged.xml"] {
            check(
                &folder.read(report),
                "CHECK: <system-out>{{.*}}FLAKYPASS
                 CHECK: Attempt 1, which failed
                 CHECK: Attempt 2, which passed",
            );
        }
    }
}

#[cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
#[test]
fn an_expected_failure_that_only_recording_causes_is_an_unexpected_pass() {
    let suite = Sandbox::suite(&[("a.test", "XFAIL: *\nRUN: not printenv LD_AUDIT")]);
    suite.run("--affected .").exits(1).gives(&["XPASS a.test"]);
}
