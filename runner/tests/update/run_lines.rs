//! RUN lines are read as the runner reads them.

use super::*;

const OPT: &str = "opt -S -passes=instcombine";

#[test]
fn checks_are_written_for_the_command_that_really_runs() {
    for (run_lines, prefix) in [
        (
            format!(
                "; DEFINE: %{{flags}} = --check-prefix=OWN\n; RUN: {OPT} < %s | FileCheck %s %{{flags}}"
            ),
            "OWN",
        ),
        (
            format!(
                "; DEFINE: %{{p}} = A\n; REDEFINE: %{{p}} = B\n; RUN: {OPT} < %s | FileCheck %s -check-prefix %{{p}}"
            ),
            "B",
        ),
        (
            format!("; RUN: %if x86-registered-target %{{ {OPT} < %s | FileCheck %s %}}"),
            "CHECK",
        ),
        (
            format!(
                "; RUN: sed 's/a|b//' %s | env A=1 {OPT} | FileCheck '--check-prefix=Q' \"%s\""
            ),
            "Q",
        ),
        (
            format!(
                "; RUN: mkdir -p %t && cd %t && cp %s in.ll\n; RUN: {OPT} in.ll | FileCheck %s && true"
            ),
            "CHECK",
        ),
        (
            format!("; RUN: {OPT} < %s | FileCheck %s --check-prefix=SOME-DAG"),
            "SOME-DAG",
        ),
    ] {
        let generated = litrun(GENERATE, "a.ll", format!("{run_lines}\n{SCALE}")).fixed();
        assert_holds(
            &generated,
            &[&format!("; {prefix}-NEXT:    [[Y:%.*]] = shl i32")],
        );
        let blocks = generated.replace("ret i32 [[Y]]", &format!("stale\n; {prefix}:       stale"));
        assert_eq!(litrun(UPDATE, "a.ll", blocks).fixed(), generated);
    }
}

#[test]
fn a_line_that_the_test_does_not_run_is_not_run() {
    let test = format!(
        "; RUN: {OPT} < %s | FileCheck %s\n\
         ; RUN: %if absent %{{ opt -S < %s | tee %S/ran | opt -S | FileCheck %s --check-prefix=IF %}}\n\
         ; END.\n\
         ; RUN: opt -S < %s | tee %S/ran | opt -S | FileCheck %s --check-prefix=LATE\n{SCALE}"
    );
    let sandbox = Sandbox::bare(&[("a.ll", &test)]);
    let ran = sandbox.run(&format!("{} {GENERATE} a.ll", llvm(19)));
    ran.gives(&["FIXED a.ll"])
        .prints("CHECK: note: the RUN line at line 2 is skipped here");
    assert!(!sandbox.path("ran").exists());
    assert!(!sandbox.read("a.ll").contains("; LATE"));
}

#[test]
fn checks_that_are_in_another_file_are_not_written_to_the_test() {
    let test = format!("; RUN: {OPT} < %s | FileCheck %S/other.txt\n{SCALE}");
    assert_refused(GENERATE, "a.ll", test, "no RUN line pipes");
}

#[test]
fn variables_that_outlive_a_label_are_global_where_they_must_be() {
    let load = |name| {
        format!(
            "define i32 @{name}(ptr %p) {{\n  %v = load i32, ptr %p, !range !0\n  ret i32 %v\n}}\n"
        )
    };
    let test = format!(
        "; RUN: opt -S < %s | FileCheck --enable-var-scope %s\n{}{}!0 = !{{i32 0, i32 64}}\n",
        load("first"),
        load("second")
    );
    assert_holds(
        &litrun(GENERATE, "a.ll", test).fixed(),
        &["[[$RNG0:![0-9]+]]", "[[$RNG0]] = ", "[[V:%.*]]"],
    );
}

#[test]
fn a_flag_that_defeats_the_checks_is_named() {
    for flag in [
        "--strict-whitespace",
        "--match-full-lines",
        "--implicit-check-not",
    ] {
        let value = if flag.ends_with("not") { "=globl" } else { "" };
        let test = format!("; RUN: llc -mtriple=x86_64 < %s | FileCheck {flag}{value} %s\n{SCALE}");
        assert_refused(
            GENERATE,
            "a.ll",
            test,
            &format!("take no account of {flag}"),
        );
    }
}

#[test]
fn a_tools_output_never_becomes_a_line_of_the_script() {
    let test = "; RUN: sed 's/@@/:/' %s | llc -mtriple=x86_64 | FileCheck %s\n\
                define void @f() {\n  call void asm \"nop # RUN@@ true\", \"\"()\n  ret void\n}\n";
    assert_refused(
        GENERATE,
        "a.ll",
        test,
        "would add or remove a line of the test's script",
    );
}
