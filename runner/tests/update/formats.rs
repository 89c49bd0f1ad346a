//! The bytes of each format.
//!
//! The checks of each file in `fixtures/` were written by the script that its header names: LLVM 19's,
//! or for llvm-mc LLVM 22's.

use std::fs;
use std::path::Path;

use super::*;

pub fn fixtures() -> &'static Path {
    Path::new(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/update/fixtures"
    ))
}

fn fixture(name: &str) -> String {
    fs::read_to_string(fixtures().join(name)).unwrap()
}

fn without(text: &str, unwanted: impl Fn(&str) -> bool) -> String {
    text.split_inclusive('\n')
        .filter(|line| !unwanted(line))
        .collect()
}

/// Drops the bodies of the checks, and makes the first label or encoding impossible.
pub fn damaged(text: &str) -> String {
    let is_body = |line: &str| {
        ["-NEXT:", "-EMPTY:", "-SAME:"]
            .iter()
            .any(|s| line.contains(s))
    };
    let first = if text.contains("-LABEL: ") {
        "-LABEL: "
    } else {
        "encoding: "
    };
    without(text, is_body).replacen(first, &format!("{first}damaged "), 1)
}

#[test]
fn damaged_checks_are_restored_to_the_scripts_bytes() {
    let entries: Vec<_> = fs::read_dir(fixtures()).unwrap().collect();
    assert!(!entries.is_empty());
    for entry in entries {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let original = fixture(&name);
        assert_eq!(litrun(UPDATE, &name, damaged(&original)).fixed(), original);
    }
}

#[test]
fn a_new_test_gets_the_format_that_its_run_lines_call_for() {
    for name in [
        "nvptx.ll",
        "blocks.mir",
        "ir-version-5.ll",
        "analysis.ll",
        "functions.cpp",
    ] {
        let original = fixture(name);
        let bare = without(&original, |line| {
            ["; CHECK", "// CHECK", "; BOTH", "NOTE:"]
                .iter()
                .any(|mark| line.contains(mark))
                || matches!(line, ";\n" | ";.\n" | "//\n" | "//.\n")
        });
        assert_eq!(litrun(GENERATE, name, bare).fixed(), original);
    }
}

#[test]
fn crlf_and_a_missing_final_line_break_are_kept() {
    let original = fixture("amdgpu.ll").replace('\n', "\r\n");
    let updated = litrun(UPDATE, "é a.ll", damaged(&original).trim_end());
    assert_eq!(updated.fixed(), original.trim_end());
}

#[test]
fn old_names_survive_a_new_instruction() {
    let test = fixture("ir-version-5.ll")
        .replace(
            "  %1 = add i32 %old, %step.size",
            "  %1 = mul i32 %old, 3\n  %2 = add i32 %old, %step.size",
        )
        .replace("[ %1, %0 ]", "[ %2, %0 ]");
    let updated = litrun(UPDATE, "a.ll", test).fixed();
    assert!(updated.contains("[[TMP2:%.*]] = mul i32"), "{updated}");
    assert!(updated.contains("[[TMP1:%.*]] = add i32"), "{updated}");
}

#[test]
fn checks_of_metadata_are_replaced_even_without_their_fences() {
    let original = fixture("ir-globals.ll");
    let (functions, last) = original.split_at(original.find("!0 = ").unwrap());
    let test = functions.to_owned() + &last.replace(";.\n", "").replace("cold }", "hot }");
    assert_eq!(litrun(UPDATE, "a.ll", test).fixed(), original);
}

#[test]
fn options_shape_the_checks() {
    for (name, options, present, absent) in [
        (
            "x86.ll",
            "--no_x86_scrub_sp",
            "movl 4(%esp), %eax",
            "{{[0-9]+}}(%esp)",
        ),
        (
            "x86.ll",
            "--x86_scrub_rip",
            "andps {{.*}}(%rip)",
            "]+}}(%rip)",
        ),
        (
            "amdgpu.ll",
            "--filter-out-after v_add",
            "GFX9-NEXT:    v_add",
            "s_setpc",
        ),
        (
            "ir-globals.ll",
            "-p",
            "-NEXT:    ret i32 %result",
            "[[RESULT",
        ),
        (
            "ir-globals.ll",
            "--global-value-regex count.*",
            "CHECK: @counter",
            "CHECK: @spare",
        ),
    ] {
        let text = damaged(&fixture(name));
        let (header, rest) = text.split_once('\n').unwrap();
        let key = if header.contains("UTC_ARGS:") {
            ""
        } else {
            " UTC_ARGS:"
        };
        let updated = litrun(UPDATE, name, format!("{header}{key} {options}\n{rest}")).fixed();
        assert!(
            updated.contains(present) && !updated.contains(absent),
            "{options}: {updated}"
        );
    }
}

#[test]
fn opcode_numbers_become_variables() {
    let test = "; RUN: llc < %s -mtriple=x86_64 -asm-show-inst | FileCheck %s\n\
                define void @a() {\n  ret void\n}\ndefine void @b() {\n  ret void\n}\n";
    let generated = litrun(GENERATE, "a.ll", test).fixed();
    assert_eq!(generated.matches("<MCInst #[[#MCINST1:]]").count(), 1);
    assert_eq!(generated.matches("<MCInst #[[#MCINST1]]").count(), 1);
}

#[test]
fn a_test_that_cannot_be_updated_safely_is_left_untouched() {
    let test = damaged(&fixture("amdgpu.ll"));
    for (from, to, reason) in [
        (
            ".py",
            ".py UTC_ARGS: --replace-value-regex x",
            "`--replace-value-regex x` in UTC_ARGS: is not",
        ),
        (
            ".py",
            ".py UTC_ARGS: --version 99",
            "`--version 99` in UTC_ARGS: is not",
        ),
        (
            ".py",
            ".py UTC_ARGS: --filter \"(\"",
            "the regex `(` in UTC_ARGS: is not valid",
        ),
        (
            ".py",
            ".py UTC_ARGS: --sort",
            "`--sort` in UTC_ARGS: is not supported for update_llc",
        ),
        (".py", ".py UTC_ARGS: --filter \"a", "is not closed"),
        (
            "update_llc_",
            "update_mca_",
            "the format of `utils/update_mca_test_checks.py`",
        ),
        (
            "\ndefine i32",
            "\n; UTC_ARGS: --filter a\ndefine i32",
            "only on the first line",
        ),
        (
            "-mtriple=amdgcn -mcpu=tahiti",
            "-mtriple=sparc",
            "`sparc` is not supported",
        ),
        ("-mcpu=tahiti", "-no-such-option", "the RUN line at line 3"),
        (
            "-mcpu=tahiti",
            "-filetype=null",
            "line 3: found no function",
        ),
        (
            "GCN,GFX6",
            "GCN,GFX9,SPARE",
            "`apart` would be left without checks",
        ),
    ] {
        assert_refused(UPDATE, "a.ll", test.replacen(from, to, 1), reason);
    }
    let latin1 = test.replacen("\n\n", "\n; caf\0\n", 1).into_bytes();
    let latin1: Vec<u8> = latin1
        .iter()
        .map(|&byte| if byte == 0 { 0xe9 } else { byte })
        .collect();
    assert_refused(UPDATE, "a.ll", latin1, "line 5 is not UTF-8");
}

#[test]
fn checks_of_a_run_line_that_is_passed_over_are_never_lost() {
    let other = "# RUN: llc -mtriple=amdgcn -run-pass=none %s -o - | cat | FileCheck %s -check-prefix=OTHER\n---\n";
    let test = damaged(&fixture("blocks.mir"))
        .replacen("---\n", other, 1)
        .replace(
            "    S_ENDPGM 0, implicit %0",
            "    ; OTHER: S_ENDPGM\n    S_ENDPGM 0, implicit %0",
        );
    assert_holds(
        &litrun(UPDATE, "a.mir", &test).fixed(),
        &["; OTHER: S_ENDPGM"],
    );
}

#[test]
fn an_address_is_never_written_into_a_check() {
    let test = "; RUN: llc -global-isel -mtriple=amdgcn -mcpu=gfx900 -stop-after=irtranslator -o - %s \
                | FileCheck %s\n\
                define i32 @unnumbered() {\n\
                  %value = call i32 @llvm.amdgcn.reloc.constant(metadata i64 7)\n\
                  ret i32 %value\n\
                }\n";
    let reason = "would hold an address";
    assert_refused(GENERATE, "a.ll", test, reason);
    let test = format!("{NOTE}/update_mir_test_checks.py\n{test}");
    assert_refused(UPDATE, "a.ll", test, reason);
}

#[test]
fn a_new_test_that_would_be_checked_badly_is_left_untouched() {
    const RUN: &str = "; RUN: llc < %s -mtriple=x86_64 | FileCheck %s\n";
    const FUNCTION: &str = "define void @f() {\n  ret void\n}\n";
    for (start, reason) in [
        (
            format!("{RUN}; CHECK-COUNT-1: retq\n"),
            "line 2 is a hand-written check",
        ),
        (
            format!("{RUN}declare void @g() ; CHECK-NOT: g\n"),
            "line 2 is a hand-written check",
        ),
        (format!("; NOTE: Do not autogenerate\n{RUN}"), "line 1 says"),
        (
            format!("{RUN}; RUN: opt -S < %s | FileCheck %s\n"),
            "another kind of output",
        ),
        (
            format!("{RUN}{}", RUN.replace("x86_64", "aarch64")),
            "`f` would be left without checks",
        ),
        (
            "; RUN: opt < %s | FileCheck %s\n".to_owned(),
            "does it lack -S?",
        ),
        (
            "; RUN: llc < %s > %t\n".to_owned(),
            "no RUN line pipes llc or opt",
        ),
    ] {
        assert_refused(GENERATE, "a.ll", start + FUNCTION, reason);
    }
    let handwritten = format!("{RUN}; CHECK: absent\n{FUNCTION}");
    assert_refused(UPDATE, "a.ll", &handwritten, "not autogenerated");
    let invited = format!("{NOTE}/update_llc_test_checks.py\n{RUN}{FUNCTION}");
    assert!(
        litrun(GENERATE, "a.ll", invited)
            .fixed()
            .contains("; CHECK-LABEL: f:")
    );
}

#[test]
fn a_filter_on_mir_leaves_gaps() {
    let test =
        damaged(&fixture("blocks.mir")).replacen("--version", "--filter S_ENDPGM --version", 1);
    let updated = litrun(UPDATE, "a.mir", test).fixed();
    let checks = without(&updated, |line| !line.contains("; BOTH"));
    assert_holds(
        &updated,
        &[
            "UTC_ARGS: --filter \"S_ENDPGM\"",
            "; BOTH:   S_ENDPGM 0, implicit [[S_MOV_B32_:%[0-9]+]]",
        ],
    );
    let is_expected = |line: &str| {
        ["-LABEL", "bb.", "S_ENDPGM"]
            .iter()
            .any(|it| line.contains(it))
    };
    assert!(checks.lines().all(is_expected), "{checks}");
    // `[[S_MOV_B32_]]` is only litrun's name for an operand of S_ENDPGM.
    let test = damaged(&fixture("blocks.mir")).replacen("--version", "--filter S_MOV --version", 1);
    let updated = litrun(UPDATE, "a.mir", test).fixed();
    let checks = without(&updated, |line| !line.contains("; BOTH"));
    assert!(
        checks.contains("= S_MOV_B32 2") && !checks.contains("S_ENDPGM"),
        "{checks}"
    );
}

#[test]
fn a_function_on_one_line_does_not_hide_the_next() {
    let test = format!(
        "; RUN: llc < %s -mtriple=x86_64 | FileCheck %s\ndefine void @g() {{ ret void }}\n{SCALE}"
    );
    let generated = litrun(GENERATE, "a.ll", test).fixed();
    assert_holds(&generated, &["-LABEL: g:", "-LABEL: scale:"]);
    assert_eq!(
        litrun(UPDATE, "a.ll", damaged(&generated)).fixed(),
        generated
    );
}

#[test]
fn output_that_filecheck_would_misread_is_escaped() {
    let test = "; RUN: opt -S < %s | FileCheck %s\n\
                define [1 x [1 x i8]] @nested() {\n  ret [1 x [1 x i8]] [[1 x i8] c\"a\"]\n}\n";
    assert_holds(
        &litrun(GENERATE, "a.ll", test).fixed(),
        &[r"{{\[\[}}1 x i8]"],
    );
}

#[test]
fn checks_of_c_follow_the_lines_that_they_move() {
    let test = "// RUN: %clang_cc1 -triple x86_64 -emit-llvm %s -o - | FileCheck %s\n\
                int line(void) { return __LINE__; }\n";
    let generated = litrun(GENERATE, "a.c", test).fixed();
    let line = generated.lines().count();
    assert_holds(
        &generated,
        &[&format!("// CHECK-NEXT:    ret i32 {line}\n")],
    );
}
