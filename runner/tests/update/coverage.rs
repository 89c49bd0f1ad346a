//! No function loses its checks, or is left without any, unless litrun names it.

use super::*;

const STALE: &str = "define i32 @kept(i32 %a, i32 %b) {\n\
                     ; CHECK-LABEL: @kept(\n; CHECK-NEXT:    stale\n  %r = xor i32 %a, %b\n  ret i32 %r\n}\n";

fn ir_test(passes: &str, options: &str, functions: &str) -> String {
    format!(
        "{NOTE}/update_test_checks.py UTC_ARGS: {options} --version 5\n\
         ; RUN: opt -S -passes={passes} < %s | FileCheck %s\n{functions}"
    )
}

#[test]
fn a_function_on_which_run_lines_disagree_is_named() {
    let test = format!(
        "{NOTE}/update_llc_test_checks.py\n\
         ; RUN: llc -mtriple=amdgcn -mcpu=gfx803 < %s | FileCheck %s\n\
         ; RUN: llc -mtriple=amdgcn -mcpu=gfx900 < %s | FileCheck %s\n\
         {STALE}{}",
        "define i32 @added(i32 %a, i32 %b) {\n  %r = add i32 %a, %b\n  ret i32 %r\n}\n"
    );
    let note = "note: no checks for `added` under the RUN lines at lines 2, 3";
    let updated = litrun(UPDATE, "a.ll", test).says(note).fixed();
    assert_refused(GENERATE, "a.ll", updated, note);
}

#[test]
fn a_function_added_to_a_passing_test_is_named() {
    let generated = litrun(GENERATE, "a.ll", ir_test("instcombine", "", SCALE)).fixed();
    assert!(
        !litrun(UPDATE, "a.ll", &generated)
            .says("Passed: 1")
            .log
            .contains("no checks")
    );
    let test = generated + &SCALE.replace("scale", "added");
    assert_refused(UPDATE, "a.ll", &test, "no checks for `added`");
    assert_holds(
        &litrun(GENERATE, "a.ll", test).fixed(),
        &["-LABEL: define i32 @added("],
    );
}

#[test]
fn a_function_that_is_no_longer_printed_is_named() {
    let dead = "define internal void @dead() {\n; CHECK-LABEL: @dead(\n  ret void\n}\n\
                define internal void @unused() {\n  ret void\n}\n";
    litrun(
        UPDATE,
        "a.ll",
        ir_test("globaldce", "", &format!("{SCALE}{dead}")),
    )
    .says("note: removed the checks of `dead`: no longer printed by the RUN line at line 2")
    .says("note: no checks for `unused`: printed by no RUN line")
    .fixed();
}

#[test]
fn a_function_of_which_a_filter_leaves_only_the_label_is_named() {
    let test = ir_test("verify", "--filter load", STALE);
    litrun(UPDATE, "a.ll", test)
        .says("note: only the label of `kept`")
        .fixed();
}

#[test]
fn a_function_with_a_quoted_name_keeps_its_checks() {
    for name in ["\"a b\"", "\"a$b\""] {
        let function = SCALE
            .replace("scale", name)
            .replace("{\n", "{\n; CHECK-NEXT:    stale\n");
        let updated =
            litrun_with(22, UPDATE, "a.ll", ir_test("instcombine", "", &function)).fixed();
        assert_holds(
            &updated,
            &[
                &format!("-LABEL: define i32 @{name}("),
                "= shl i32 [[X]], 3",
            ],
        );
    }
}

#[test]
fn a_function_that_a_macro_defines_is_refused_by_name() {
    let test = "// RUN: %clang_cc1 -triple x86_64 -emit-llvm %s -o - | FileCheck %s\n\
                #define MAKE(name) void name(void) {}\nvoid plain(void) {}\nMAKE(hidden)\n";
    assert_refused(
        GENERATE,
        "a.c",
        test,
        "`hidden` would be left without checks. Clang gives no line for its definition",
    );
}
