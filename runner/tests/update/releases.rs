//! What the scripts of later releases write.

use super::*;

fn ir_test(version: u32, rest: &str) -> String {
    format!(
        "{NOTE}/update_test_checks.py UTC_ARGS: --version {version}\n; RUN: opt -S < %s | FileCheck %s\n{rest}"
    )
}

#[test]
fn version_6_names_tbaa_tags_by_type() {
    let module = "define void @copy(ptr %p) {\n  %q = load ptr, ptr %p, !tbaa !0\n  \
                  store i64 0, ptr %q, !tbaa !3\n  ret void\n}\n\
                  !0 = !{!1, !1, i64 0}\n!1 = !{!\"p1 int\", !2, i64 0}\n!2 = !{!\"root\"}\n\
                  !3 = !{!4, !4, i64 0}\n!4 = !{!\"long long\", !2, i64 0}\n";
    assert_holds(
        &litrun_with(22, UPDATE, "a.ll", ir_test(6, module)).fixed(),
        &[
            "!tbaa [[INTPTR_TBAA0:![0-9]+]]",
            "!tbaa [[LONG_LONG_TBAA3:![0-9]+]]",
            "CHECK: [[INTPTR_TBAA0]] = ",
        ],
    );
    assert_holds(
        &litrun_with(22, UPDATE, "a.ll", ir_test(5, module)).fixed(),
        &["!tbaa [[TBAA0:"],
    );
}

#[test]
fn version_7_checks_empty_lines() {
    let module = "define void @pick(i8 %k) {\n  switch i8 %k, label %end [\n i8 3, label %end\n  ]\nend:\n  ret void\n}\n";
    assert_holds(
        &litrun_with(22, UPDATE, "a.ll", ir_test(7, module)).fixed(),
        &[
            "--version 7\n",
            "\n i8 3, label %end\n",
            "; CHECK-EMPTY:\n; CHECK-NEXT:  [[END]]:\n",
        ],
    );
    assert_holds(
        &litrun_with(22, UPDATE, "a.ll", ir_test(6, module)).fixed(),
        &["\n i8 3, label %end\n", "; CHECK:       [[END]]:\n"],
    );
}

#[test]
fn comments_on_instructions_are_checked_on_request() {
    let test = format!(
        "{NOTE}/update_test_checks.py UTC_ARGS: --check-inst-comments --version 6\n\
         ; RUN: opt -passes='print<memoryssa>' -disable-output < %s 2>&1 | FileCheck %s\n\
         define void @f(ptr %p) {{\n  store i8 0, ptr %p\n  ret void\n}}\n"
    );
    assert_holds(
        &litrun_with(22, UPDATE, "a.ll", test).fixed(),
        &["-NEXT:  ; 1 = MemoryDef(liveOnEntry)"],
    );
}

#[test]
fn a_private_function_gets_checks() {
    for triple in [
        "amdgcn-amd-amdhsa -mcpu=gfx900",
        "x86_64",
        "aarch64",
        "riscv64",
    ] {
        let test = format!(
            "; RUN: llc -mtriple={triple} < %s | FileCheck %s\n{}define ptr @address() {{\n  ret ptr @scale\n}}\n",
            SCALE.replace("define", "define private")
        );
        assert_holds(
            &litrun_with(22, GENERATE, "a.ll", test).fixed(),
            &["; CHECK-LABEL: scale:\n"],
        );
    }
}

/// Runs LLVM 22's tool under another release's name and with a spelling that it lacks.
fn with_stand_in(tool: &str, release: u32, test: &str) -> String {
    let real = llvm(22).replace("--llvm-bin ", "");
    let script = format!(
        "#!/bin/sh\n[ \"$1\" = --version ] && exec echo LLVM version {release}.1.0\n\
         exec {real}/{tool} $(echo \"$@\" | sed 's/amdgpu9.00/amdgcn -mcpu=gfx900/')\n"
    );
    let sandbox = Sandbox::suite(&[(&format!("bin/{tool}"), &script), ("a.test", test)]);
    sandbox
        .run("--path bin --update-tests a.test")
        .gives(&["FIXED a.test"]);
    sandbox.read("a.test")
}

#[test]
fn a_triple_may_name_the_gpu() {
    let test = format!(
        "{NOTE}/update_llc_test_checks.py\n; RUN: llc -mtriple=amdgpu9.00 < %s | FileCheck %s\n{SCALE}"
    );
    assert_holds(
        &with_stand_in("llc", 23, &test),
        &["-NEXT:    v_lshlrev_b32"],
    );
}

#[test]
fn from_llvm_21_names_are_kept_under_a_short_label() {
    let checks = "{\n; CHECK-LABEL: @scale(\n; CHECK-NEXT: [[OLD:%.*]] = mul i32 [[X:%.*]], 8\n; CHECK-NEXT: stale\n";
    let test = ir_test(1, &SCALE.replace("{\n", checks));
    assert_holds(&with_stand_in("opt", 21, &test), &["ret i32 [[OLD]]"]);
    assert_holds(&with_stand_in("opt", 20, &test), &["ret i32 [[Y]]"]);
}
