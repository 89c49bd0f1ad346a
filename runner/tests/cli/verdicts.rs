//! From a script to a verdict, an exit status and lit's output.

use std::io::Read;
use std::process::Stdio;

use crate::sandbox::{LIT_CFG, Ran, Sandbox};

const FAILS_ONCE: &str = "RUN: sh -c 'test -e %t || { touch %t; exit 1; }'";

#[test]
fn each_script_gets_lits_verdict() {
    let cases = [
        ("RUN: true", "", "PASS", 0),
        ("RUN: false\nRUN: true", "", "FAIL", 1),
        ("RUN: false", "--ignore-fail", "FAIL", 0),
        ("RUN: false", "--no-execute", "PASS", 0),
        ("no commands", "", "UNRESOLVED", 1),
        ("RUN: echo 'a\nXFAIL: *", "", "UNRESOLVED", 1),
        ("RUN: %if a %{ true", "", "UNRESOLVED", 1),
        ("RUN: false\nXFAIL: *", "", "XFAIL", 0),
        ("RUN: true\nXFAIL: a || b", "--feature b", "XPASS", 1),
        ("RUN: false\nXFAIL: a", "", "FAIL", 1),
        ("RUN: false", "--xfail 'b.test;a.test'", "XFAIL", 0),
        (
            "RUN: true\nXFAIL: *",
            "--xfail-not 'S :: a.test'",
            "PASS",
            0,
        ),
        ("RUN: true\nXFAIL: *", "--exclude-xfail", "EXCLUDED", 0),
        ("RUN: sleep 60\nXFAIL: *", "--timeout 1", "TIMEOUT", 1),
        (
            "RUN: false\nREQUIRES: a, b",
            "--feature a",
            "UNSUPPORTED",
            0,
        ),
        (
            "RUN: false\nREQUIRES: gpu={{.*}}90",
            "--feature gpu=sm_90",
            "FAIL",
            1,
        ),
        ("RUN: true\nREQUIRES: *", "", "UNRESOLVED", 1),
        (
            "RUN: false\nUNSUPPORTED: a, b",
            "--feature b",
            "UNSUPPORTED",
            0,
        ),
        (
            "RUN: false\nUNSUPPORTED: true",
            "--unsupported-not a.test",
            "FAIL",
            1,
        ),
        ("RUN: false", "--unsupported a.test", "UNSUPPORTED", 0),
        ("RUN: %tool", "--subst %tool=true", "PASS", 0),
        (FAILS_ONCE, "--max-retries-per-test 1", "FLAKYPASS", 0),
        (
            &format!("{FAILS_ONCE}\nALLOW_RETRIES: 0"),
            "--max-retries-per-test 1",
            "FAIL",
            1,
        ),
        (
            "RUN: sh -c 'test $LLVM_PROFILE_FILE = a.test-%%p-%%m0.profraw'",
            "--per-test-coverage",
            "PASS",
            0,
        ),
        (
            "RUN: sh -c 'test \"$LIT_CURRENT_TESTCASE\" = \"S :: a.test\" && test -d $TMPDIR'",
            "",
            "PASS",
            0,
        ),
    ];
    for (script, flags, verdict, status) in cases {
        let ran = Sandbox::suite(&[("a.test", script)]).run(&format!("-v {flags} ."));
        assert_eq!(
            (ran.results(), ran.status),
            (vec![format!("{verdict} a.test")], Some(status)),
            "{script}\n{}",
            ran.stdout
        );
    }
}

#[test]
fn a_failure_shows_its_command_status_and_diagnostic() {
    let files = [
        ("a.test", "RUN: echo one | FileCheck %s\nCHECK: two\n"),
        ("b.test", "RUN: true"),
        ("c.test", ""),
    ];
    Sandbox::suite(&files).run("-j1 -v .").exits(1).prints(
        "CHECK:      -- Testing: 3 tests, 1 workers --
         CHECK-NEXT: FAIL: S :: a.test (1 of 3)
         CHECK-NEXT: ******************** TEST 'S :: a.test' FAILED ********************
         CHECK-NEXT: Exit Code: 1
         CHECK:      # RUN: at line 1
         CHECK-NEXT: echo one | FileCheck /{{.*}}/a.test
         CHECK:      # | /{{.*}}/a.test:2:8: error: CHECK: expected string not found in input
         CHECK:      # error: command failed with exit status: 1
         CHECK:      PASS: S :: b.test (2 of 3)
         CHECK:      c.test: error: Test has no 'RUN:' line
         CHECK:      Failed Tests (1):
         CHECK-NEXT:   S :: a.test
         CHECK:      Total Discovered Tests: 3
         CHECK-NEXT:   Passed    : 1 (33.33%)
         CHECK-NEXT:   Unresolved: 1 (33.33%)
         CHECK-NEXT:   Failed    : 1 (33.33%)",
    );
}

#[test]
fn an_unresolved_test_names_its_fault_without_being_asked() {
    let suite = Sandbox::suite(&[("a.test", "\nRUN: echo 'a")]);
    suite
        .run(".")
        .exits(1)
        .complains("a.test:2: error: missing closing '");
}

#[test]
fn stray_quotes_cannot_hide_lines_from_bash() {
    let config = LIT_CFG.replace("ShTest()", "ShTest(True)");
    let suite = Sandbox::suite(&[
        ("lit.cfg", &config),
        ("a.test", "RUN: echo it's\nRUN: false\nRUN: echo it's"),
        ("b.test", "RUN: exit 0\nRUN: false"),
        ("c.test", "RUN: echo \"a\nRUN: false\"\nRUN: ls .; exit 0"),
        ("d.test", "RUN: ls .\nRUN: echo \"a\nRUN: false\""),
    ]);
    suite
        .run("-j1 -v .")
        .gives(&["FAIL a.test", "PASS b.test", "FAIL c.test", "FAIL d.test"])
        .prints("CHECK: unclosed quote");
}

#[test]
fn output_flags_apply_in_order_and_lit_opts_comes_last() {
    let suite = Sandbox::suite(&[("a.test", "RUN: false"), ("b.test", "RUN: true")]);
    let cases = [
        ("", "", 2, 0),
        ("-sv", "", 1, 1),
        ("-vv", "", 2, 1),
        ("-a -s", "", 1, 1),
        ("-s -a", "", 2, 2),
        ("-v", "-q", 1, 0),
        ("--print-result-after=off", "", 0, 0),
    ];
    for (flags, lit_opts, lines, logs) in cases {
        let ran = Ran::of(
            suite
                .command(&format!("{flags} ."))
                .env("LIT_OPTS", lit_opts),
        );
        assert_eq!(
            (ran.results().len(), ran.stdout.matches("Exit Code").count()),
            (lines, logs),
            "{flags}"
        );
    }
}

#[test]
fn a_long_output_keeps_its_head_and_tail() {
    Sandbox::suite(&[("a.test", "RUN: seq 100000")]).run("-a -Doutput_limit=40 .").prints(
        "CHECK: # | 1{{$}}\nCHECK: # | ...\nCHECK: # | 100000\nCHECK-NEXT: data was truncated (40/",
    );
}

#[test]
fn says_what_a_green_run_left_out() {
    let files = [
        (
            "a.test",
            "RUN: %if gpu %{ false %}\nRUN: %if gpu && big %{ false %}",
        ),
        ("b.test", "REQUIRES: gpu\nRUN: true"),
    ];
    let suite = Sandbox::suite(&files);
    suite
        .run(".")
        .exits(0)
        .prints("CHECK: Skipped %if branches: 2 (2 for 'gpu')");
    suite
        .run("b.test")
        .exits(0)
        .complains("every selected test was unsupported");
    suite
        .run("--require-feature gpu .")
        .exits(2)
        .complains("'gpu' is not available")
        .gives(&[]);
    suite
        .run("--require-feature gpu --feature gpu b.test")
        .exits(0);

    suite.write("has/lit.local.cfg", "config.available_features.add('gpu')");
    suite.write("has/c.test", "RUN: true");
    suite
        .run("--require-feature gpu .")
        .exits(2)
        .complains("2 test(s) were skipped in whole or part");
}

#[test]
fn a_parallelism_group_limits_its_tests() {
    let config = format!(
        "{LIT_CFG}lit_config.parallelism_groups['one'] = 1\nconfig.parallelism_group = 'one'"
    );
    let alone = "RUN: mkdir %S/lock && sleep 0.1 && rm -r %S/lock";
    let suite = Sandbox::suite(&[
        ("lit.cfg", &config),
        ("a.test", alone),
        ("b.test", alone),
        ("c.test", alone),
    ]);
    suite.run("-j3 -v .").exits(0).prints("CHECK: Passed: 3");
}

#[test]
fn a_path_with_shell_characters_stays_one_word() {
    let script = "RUN: cat %s > %t\nRUN: FileCheck \"%s\" < '%t'\nRUN: sh -c 'test -f \"$0\"' %s\nCHECK: cat";
    for shell in ["ShTest()", "ShTest(True)"] {
        let config = LIT_CFG.replace("ShTest()", shell);
        let suite = Sandbox::suite(&[("lit.cfg", &config), ("d é/it's $(a); %t*.test", script)]);
        suite.run("-v .").exits(0).prints("CHECK: Passed: 1");
    }
}

#[test]
fn an_interrupt_still_writes_the_reports() {
    let suite = Sandbox::suite(&[
        ("a.test", "RUN: true"),
        ("b.test", "RUN: sh -c 'kill -TERM $PPID; sleep 60'"),
    ]);
    suite
        .run("-j1 --xunit-xml-output r.xml .")
        .exits(143)
        .prints("CHECK: Skipped: 1\nCHECK: Passed : 1");
    crate::sandbox::check(
        &suite.read("r.xml"),
        "CHECK: name=\"a.test\"\nCHECK: name=\"b.test\"{{.*}}<skipped",
    );
}

#[test]
fn a_closed_pipe_ends_the_run_quietly_and_not_as_a_success() {
    let suite = Sandbox::suite(&[("a.test", "RUN: sleep 60")]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut child = suite
        .command(".")
        .stdout(writer)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut errors = String::new();
    child
        .stderr
        .take()
        .unwrap()
        .read_to_string(&mut errors)
        .unwrap();
    assert_eq!(
        (child.wait().unwrap().code(), errors.as_str()),
        (Some(141), "")
    );
}

#[test]
fn valgrind_wraps_each_command() {
    let valgrind = "#!/bin/sh\necho \"wrapped: $*\"\n";
    let suite = Sandbox::suite(&[
        ("bin/valgrind", valgrind),
        ("a.test", "REQUIRES: vg_leak\nRUN: ls"),
    ]);
    let ran = suite.run("-a --path bin --vg --vg-leak --vg-arg --extra .");
    ran.exits(0)
        .prints("CHECK: # | wrapped: -q {{.*}} --leak-check=full --extra {{.*}}ls");
}
