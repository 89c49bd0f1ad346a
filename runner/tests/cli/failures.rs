//! Help after a failure: causes, triage, quarantine and the choice of lines.

use crate::sandbox::{Ran, Sandbox, check};

/// NVPTX has no instruction for another target's intrinsic.
const CRASH: &str = "; RUN: llc -mtriple=nvptx64 < %s | FileCheck %s
; CHECK: NAME
declare float @llvm.amdgcn.rcp.f32(float)
define float @NAME(float %x) {
  %y = call float @llvm.amdgcn.rcp.f32(float %x)
  ret float %y
}";

fn mismatch(register: &str) -> String {
    format!(
        "; RUN: echo 'ld.param.b32 {register}, [p];' | FileCheck %s\n; CHECK: ld.param.u32 {register}, [p];\n"
    )
}

fn many_failures() -> Sandbox {
    let error =
        |name: &str| format!("; RUN: opt -S < %s\ndefine i32 @f() {{\n ret i32 %{name}\n}}");
    Sandbox::bare(&[
        ("crash1.ll", &CRASH.replace("NAME", "one")),
        ("crash2.ll", &CRASH.replace("NAME", "another")),
        ("load1.ll", &mismatch("r10")),
        ("load2.ll", &mismatch("r2")),
        ("load3.ll", &mismatch("r300")),
        ("parse1.ll", &error("x")),
        ("parse2.ll", &error("other")),
        ("odd.ll", "; RUN: false"),
        ("fixed.ll", "; RUN: true\n; XFAIL: *"),
        ("good.ll", "; RUN: true"),
    ])
}

#[test]
fn triage_groups_failures_by_cause_with_crashes_first() {
    let suite = many_failures();
    let mut command = suite.command("--triage --github -o r.json .");
    let ran = Ran::of(command.env("GITHUB_STEP_SUMMARY", suite.path("summary.md")));
    ran.exits(1).prints(
        "CHECK:      Triage: 9 failure(s) with 5 cause(s)
         CHECK-NEXT: 2 crash: llc: Cannot select: intrinsic %llvm.amdgcn.rcp, in pass '{{.*}}Instruction Selection'
         CHECK-NEXT:   smallest: {{.*}}crash1.ll:1
         CHECK-NEXT: 3 mismatch: {{.*}}.u{{.*}}.b
         CHECK-NEXT:   smallest: {{.*}}load2.ll:1
         CHECK-NEXT: 2 error: opt: use of undefined value …
         CHECK-NEXT:   smallest: {{.*}}parse1.ll:1
         CHECK-NEXT: 2 like no other:
         CHECK-DAG:    odd.ll: error: false: exited with status 1
         CHECK-DAG:    fixed.ll: other: passed, but was expected to fail",
    );
    check(
        &suite.read("summary.md"),
        "CHECK: <pre>Triage: 9 failure(s)",
    );
    let report: serde_json::Value = serde_json::from_str(&suite.read("r.json")).unwrap();
    let kind = |test: &serde_json::Value| test["cause"]["kind"].as_str().unwrap_or("-").to_owned();
    let kinds = Vec::from_iter(report["tests"].as_array().unwrap().iter().map(kind));
    assert_eq!(
        kinds.join(" "),
        "crash crash other - mismatch mismatch mismatch error error error"
    );
    assert!(!suite.run(".").stdout.contains("Triage"));
}

#[test]
fn a_crash_shows_the_frames_that_led_to_it() {
    let suite = Sandbox::bare(&[("a.ll", &CRASH.replace("NAME", "f"))]);
    let ran = suite.run("--failure-view a.ll");
    ran.prints("CHECK: Cannot select\nCHECK: SelectCodeCommon\nCHECK: DoInstructionSelection");
    assert!(!ran.stdout.contains("PrintStackTrace"), "{}", ran.stdout);
}

#[test]
fn a_match_that_the_next_label_cut_short_says_so() {
    let test = "; RUN: opt -S < %s | FileCheck %s
; CHECK-LABEL: @caller(
; CHECK-NEXT: call void @callee()
define void @caller() {
  call void @callee()
  ret void
}
; CHECK-LABEL: @callee(
declare void @callee()";
    let ran = Sandbox::bare(&[("a.ll", test)]).run("--failure-view a.ll");
    ran.prints("CHECK: a.ll:3\nCHECK: CHECK-LABEL at line 8 matched first");
}

#[test]
fn all_lines_goes_on_where_that_is_safe() {
    let test = "RUN: echo a | FileCheck %s
                RUN: echo b | FileCheck %s
                RUN: false > %t
                RUN: cat %t
                RUN: echo b | FileCheck %s
                CHECK: b";
    let suite = Sandbox::suite(&[("a.test", test)]);
    suite.run("--all-lines --failure-view .").exits(1).prints(
        "CHECK:      RUN line at a.test:1
         CHECK:      RUN lines: 2 failed, 2 passed, 1 not run
         CHECK-NEXT: 1 failed echo a
         CHECK-NEXT: 2 passed echo b
         CHECK-NEXT: 3 failed false
         CHECK-NEXT: 5 passed echo b",
    );
}

#[test]
fn a_line_of_a_check_or_a_function_runs_the_lines_that_check_it() {
    let test = "; RUN: echo a | FileCheck %s --check-prefix=A
; RUN: echo no | FileCheck %s --check-prefix=B
; A: a
define void @f() {
  ret void
}
define void @g() {
; B: b
  ret void
}
@unchecked = global i8 0";
    let suite = Sandbox::bare(&[("a.ll", test)]);
    for (line, verdict) in [
        (3, "PASS"),
        (5, "PASS"),
        (8, "FAIL"),
        (9, "FAIL"),
        (11, "UNRESOLVED"),
    ] {
        let ran = suite.run(&format!("a.ll:{line}"));
        ran.gives(&[&format!("{verdict} a.ll")]);
    }
}

#[test]
fn a_quarantined_failure_is_listed_apart_and_fails_nothing() {
    let suite = Sandbox::suite(&[
        ("a.test", "RUN: echo 'the ]]> log'; false"),
        ("b.test", "RUN: true"),
        (
            "list",
            "\u{feff}# flaky\r\nS :: a.test\r\n\r\nS :: b.test\r\nS :: gone.test",
        ),
    ]);
    let flags = "-j1 --order lexical --max-failures 1 --quarantine list --xunit-xml-output r.xml";
    let ran = suite.run(&format!("{flags} ."));
    ran.exits(0).gives(&["FAIL a.test", "PASS b.test"]);
    ran.complains("list:5: no test is named 'S :: gone.test'");
    ran.prints("CHECK: Quarantined Tests (1):\nCHECK-NEXT: S :: a.test\nCHECK-NOT: Failed");
    check(
        &suite.read("r.xml"),
        "CHECK: <skipped {{.*}}Quarantined\nCHECK: the ]]\nCHECK-NOT: <failure",
    );

    suite.run(&format!("{flags} . missing.test")).exits(2);
    suite.run("--quarantine missing .").exits(2);
    suite.write("c.test", "RUN: false");
    suite.run(&format!("{flags} .")).exits(1);
}

#[test]
fn junit_gives_the_condition_that_ruled_a_test_out() {
    let suite = Sandbox::suite(&[
        ("barred.test", "UNSUPPORTED: wave32 && !x, y\nRUN: true"),
        ("needs.test", "REQUIRES: tensor-cores\nRUN: true"),
    ]);
    suite.run("--feature wave32 --xunit-xml-output r.xml .");
    check(
        &suite.read("r.xml"),
        r#"CHECK: <skipped {{.*}}UNSUPPORTED: wave32 &amp;&amp; !x"
           CHECK: <skipped {{.*}}Missing required feature(s): tensor-cores"#,
    );
}
