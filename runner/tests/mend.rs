//! `--mend`, on tests whose tool prints a text that stands beside them.

use std::io::Write;
use std::process::Stdio;

use crate::sandbox::{Ran, Sandbox};

const RUN: &str = "RUN: cat %s.out | FileCheck %s";

/// A suite in which three tests each need the same few rules.
fn suite() -> Sandbox {
    let suite = Sandbox::suite(&[]);
    for name in ["x1", "x2", "x3"] {
        let checks = "CHECK: ld.global.u32 %f{{[0-9]+}}, [p+0];\nCHECK: gep inbounds i8\nCHECK: call old_name(";
        let output =
            "ld.global.b32 %r1, [p];\ncvt.u32.u16 %r2\ngep inbounds nuw i8\ncall new_name(1)";
        add(&suite, name, &format!("{RUN}\n{checks}\n"), output);
    }
    suite
}

fn add(suite: &Sandbox, name: &str, test: &str, output: &str) {
    suite.write(&format!("{name}.test"), test);
    suite.write(&format!("{name}.test.out"), format!("{output}\n"));
}

fn mend(suite: &Sandbox) -> Ran {
    suite.run("--mend=all -v --order=lexical .")
}

#[track_caller]
fn assert_result(ran: &Ran, result: &str) {
    let has_it = ran.results().iter().any(|each| each == result);
    assert!(has_it, "no {result} in:\n{}\n{}", ran.stdout, ran.stderr);
}

#[test]
fn shows_the_rules_and_takes_none_without_a_terminal() {
    let suite = suite();
    let before = suite.read("x1.test");
    suite.run("--mend --order=lexical .").exits(1).prints(
        "CHECK: --mend found 5 rules:
         CHECK-DAG: drop `+0`: 3 checks in 3 tests, such as x1.test:2
         CHECK-DAG: `.u32` to `.b32` in `ld`: 3 checks in 3 tests
         CHECK-DAG: `%f` to `%r`: 3 checks
         CHECK-DAG: `inbounds` to `inbounds nuw`
         CHECK-DAG: `old_name` to `new_name`
         CHECK-DAG: + ld.global.b32 %r1, [p];
         CHECK: None was taken",
    );
    assert_eq!(suite.read("x1.test"), before);
}

#[test]
fn changes_only_the_words() {
    // The checks before and after, and the output.
    #[rustfmt::skip]
    let table = [
        ("CHECK:\tld.u32   [[R:%r[0-9]+]], [p+0] \r\nCHECK-NEXT: cvt.u32.u16 [[R]]\r\n; ld.u32 \u{e9}",
         "CHECK:\tld.b32   [[R:%r[0-9]+]], [p] \r\nCHECK-NEXT: cvt.u32.u16 [[R]]\r\n; ld.u32 \u{e9}",
         "ld.b32 %r4, [p]\ncvt.u32.u16 %r4"),
        ("CHECK-LABEL: one:\nCHECK-DAG: ld.u32 b\nCHECK-DAG: ld.u32 a\nCHECK-LABEL: two:\nCHECK-COUNT-2: ld.u32\nOTHER: ld.u32",
         "CHECK-LABEL: one:\nCHECK-DAG: ld.b32 b\nCHECK-DAG: ld.b32 a\nCHECK-LABEL: two:\nCHECK-COUNT-2: ld.b32\nOTHER: ld.u32",
         "one:\nld.b32 a\nld.b32 b\ntwo:\nld.b32\nld.b32"),
        ("CHECK: ld.u32\nCHECK-NOT: ld.local.u32 %r\nCHECK-NOT: cvt.u32.u16\nCHECK-NOT: call old_name(",
         "CHECK: ld.b32\nCHECK-NOT: ld.local.b32 %r\nCHECK-NOT: cvt.u32.u16\nCHECK-NOT: call new_name(",
         "ld.b32"),
        ("RUN: cat %s.out | FileCheck %s -implicit-check-not='ld.local.u32'\nCHECK: ld.u32",
         "RUN: cat %s.out | FileCheck %s -implicit-check-not='ld.local.b32'\nCHECK: ld.b32",
         "ld.b32"),
        ("RUN: FileCheck %s --input-file %s.out --check-prefix=B --match-full-lines --strict-whitespace\nCHECK: ld.u32\nB:  ld.u32 a",
         "RUN: FileCheck %s --input-file %s.out --check-prefix=B --match-full-lines --strict-whitespace\nCHECK: ld.b32\nB:  ld.b32 a",
         "  ld.b32 a"),
        ("RUN: split-file %s %t\nRUN: cat %s.out | FileCheck %t/part --check-prefix=P\nCHECK: ld\n#--- part\nP: ld.u32\n",
         "RUN: split-file %s %t\nRUN: cat %s.out | FileCheck %t/part --check-prefix=P\nCHECK: ld\n#--- part\nP: ld.b32\n",
         "ld.b32"),
    ];
    let suite = suite();
    for (index, (before, _, output)) in table.iter().enumerate() {
        add(
            &suite,
            &index.to_string(),
            &format!("{RUN}\n{before}"),
            output,
        );
    }
    add(
        &suite,
        "apart",
        "RUN: cat %s.out | FileCheck %S/checks",
        "ld.b32",
    );
    suite.write("checks", b"\xff\nCHECK: ld.u32\n");

    let ran = mend(&suite);
    ran.exits(0);
    for (index, (_, after, _)) in table.iter().enumerate() {
        assert_result(&ran, &format!("FIXED {index}.test"));
        assert_eq!(
            suite.read(&format!("{index}.test")),
            format!("{RUN}\n{after}")
        );
    }
    let checks = std::fs::read(suite.path("checks")).unwrap();
    assert_eq!(checks, b"\xff\nCHECK: ld.b32\n");
    suite.run(".").exits(0);
}

#[test]
fn leaves_alone_what_a_rename_does_not_explain() {
    const NO_RULE: &str = "no rule makes";
    const LOST: &str = "might never match again";
    // The checks, the output and the reason. Each is in three tests, and so is not merely rare.
    #[rustfmt::skip]
    let table = [
        ("CHECK: mov r, 1;", "mov r, 2;", NO_RULE),
        ("CHECK: mov v1, s0", "mov v2, s0", NO_RULE),
        ("CHECK: ret i1 true", "ret i1 false", NO_RULE),
        ("CHECK: ret i32 undef", "ret i32 poison", NO_RULE),
        ("CHECK: mov r, #ff", "mov r, #ee", NO_RULE),
        ("CHECK: constant c\"hello\"", "constant c\"bye\"", NO_RULE),
        ("CHECK: st [q+4]", "st [q]", NO_RULE),
        ("CHECK: st [q]", "st [q+4]", NO_RULE),
        ("CHECK: st [q{{.*}}+0]", "st [q+4]", NO_RULE),
        ("CHECK: st [q+0", "st [q+4]", NO_RULE),
        ("CHECK: define noundef i32", "define i32", NO_RULE),
        ("CHECK: call barrier0", "call barrier", NO_RULE),
        ("CHECK: neg [[R:%f[0-9]+]]", "neg %r1", NO_RULE),
        // The new word is a piece of another instruction's name.
        ("CHECK: max.f32 a", "setp.lt.f32 a", NO_RULE),
        ("CHECK: {{.*}}max.f32 a", "setp.lt.f32 a", NO_RULE),
        ("CHECK: red.global.add", "red.global.relaxed.min", NO_RULE),
        ("RUN: %if off %{ echo ld.u32 | FileCheck %s %}\nCHECK: ld.u32", "ld.b32", "line 2, which is skipped here"),
        // The old word is still in use, so the line has gone.
        ("CHECK: mul a\nCHECK: mul b", "mul a\ndiv b", NO_RULE),
        ("RUN: echo ld.u32 | FileCheck %s\nCHECK: ld.u32", "ld.b32", NO_RULE),
        ("CHECK: ld.u32\nCHECK-NOT: ld.{{u|s}}32", "ld.b32", LOST),
        ("CHECK: ld.u32\nCHECK-NOT: {{ld\\.local\\.u32}}", "ld.b32", LOST),
        ("CHECK: ld.u32\nCHECK-NOT: .u32", "ld.b32", LOST),
        ("CHECK: ld.u32\nCHECK-NOT: ld.u", "ld.b32", LOST),
        ("CHECK: ld.u32\nCHECK-NOT: mul %f2", "ld.b32", LOST),
        ("CHECK: ld.u32\nCHECK-NOT: st.u8", "ld.b32", LOST),
        ("CHECK: ld.u32\nCHECK-NOT: LD.U32", "ld.b32", LOST),
        ("CHECK: ld.u32\nCHECK-NOT: st [q+", "ld.b32", LOST),
        ("CHECK: ld.u32\nCHECK: cvt.[[T:u32]]\nCHECK-NOT: ld.[[T]]", "ld.b32\ncvt.u32", LOST),
        ("CHECK: ld.u32\nOFF-NOT: ld.u32", "ld.b32", LOST),
        ("RUN: not grep ld.u32.bad %s.out\nCHECK: ld.u32", "ld.b32", LOST),
        ("RUN: not grep 'ld.[us]32.bad' %s.out\nCHECK: ld.u32", "ld.b32", LOST),
        ("CHECK: ld.u32\nOFF-NOT: ld.{{[us]}}32", "ld.b32", LOST),
        ("CHECK: ld.u32\nCHECK-NOT: atom.u32", "ld.b32", LOST),
        ("CHECK: ld.u32\nCHECK-NOT: gep inbounds i8", "ld.b32", LOST),
        ("RUN: cat %s.out | FileCheck %s -DT=u32 --check-prefix=N\nCHECK: ld.u32\nN-NOT: ld.[[T]]", "ld.b32", LOST),
        ("CHECK: ld.u32\nCHECK-NOT: ld.local.u32", "ld.b32\nld.local.b32", "once renamed"),
        ("RUN: sh -c 'kill -SEGV $$'\nCHECK: ld.u32", "ld.b32", "fails whatever its checks say"),
    ];
    for (checks, output, reason) in table {
        let (suite, test) = (suite(), format!("{RUN}\n{checks}\n"));
        for name in ["a", "b", "c"] {
            add(&suite, name, &test, output);
        }
        let ran = mend(&suite);
        assert_result(ran.exits(1), "FAIL a.test");
        assert!(ran.stdout.contains(reason), "{checks}\n{}", ran.stdout);
        assert_eq!(suite.read("a.test"), test);
    }
}

#[test]
fn a_rule_needs_three_tests_and_holds_only_for_its_own_instruction() {
    let suite = suite();
    let wrong = format!("{RUN}\nCHECK: ld.u32\n{}", "CHECK: add.s32 a\n".repeat(4));
    let output = format!("ld.b32\n{}", "sub.s32 a\n".repeat(4));
    add(&suite, "a", &wrong, &output);
    add(&suite, "b", &wrong, &output);
    add(&suite, "c", &format!("{RUN}\nCHECK: shr.u32"), "shr.b32");
    let ran = mend(&suite);
    ran.exits(1).prints(
        "CHECK: `add` to `sub`: 8 checks in 2 tests
         CHECK: Not taken
         CHECK-DAG: a.test:3 needs a rule that was not taken: `add` to `sub`
         CHECK-DAG: c.test:2 needs a rule that was not taken: `.u32` to `.b32` in `shr`",
    );
    assert_result(&ran, "FIXED x1.test");
    assert_eq!(suite.read("a.test"), wrong);
}

#[test]
fn an_edit_that_breaks_another_test_is_undone() {
    let suite = suite();
    add(
        &suite,
        "a",
        "RUN: cat %s.out | FileCheck %S/checks",
        "ld.b32",
    );
    add(
        &suite,
        "b",
        "RUN: cat %s.out | FileCheck %S/checks",
        "ld.u32",
    );
    suite.write("checks", "CHECK: ld.u32\n");
    let ran = mend(&suite);
    assert_result(&ran, "FAIL a.test");
    assert_result(&ran, "PASS b.test");
    assert_eq!(suite.read("checks"), "CHECK: ld.u32\n");
}

#[test]
fn asks_about_each_rule_on_a_terminal() {
    let suite = Sandbox::suite(&[]);
    add(&suite, "a", &format!("{RUN}\nCHECK: add r1\n"), "sub r1");
    add(&suite, "b", &format!("{RUN}\nCHECK: mul r1\n"), "div r1");
    let litrun = format!("'{}' --mend .", env!("CARGO_BIN_EXE_litrun"));
    let mut terminal = suite
        .on_terminal(&litrun)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut keyboard = terminal.stdin.take().unwrap();
    keyboard.write_all(b"what\ny\nn\n").unwrap();
    let shown = terminal.wait_with_output().unwrap().stdout;
    let shown = String::from_utf8_lossy(&shown);
    assert!(suite.read("a.test").contains("sub r1"), "{shown}");
    assert!(suite.read("b.test").contains("mul r1"), "{shown}");
}

#[test]
fn mends_checks_of_what_llc_prints() {
    let suite = Sandbox::bare(&[]);
    let test = |opcode: &str| {
        format!(
            "; RUN: llc -mtriple=nvptx64 -mcpu=sm_70 < %s | FileCheck %s
             ; RUN: llc -mtriple=nvptx -mcpu=sm_70 < %s | FileCheck %s
             ; CHECK-LABEL: sum(
             ; CHECK: {opcode} [[R:%r[0-9]+]], %r1, %r2;
             ; CHECK: st.param.b32 {{{{.*}}}}, [[R]];
             define i32 @sum(i32 %a, i32 %b) {{
               %c = add i32 %a, %b
               ret i32 %c
             }}\n"
        )
    };
    for name in ["a.ll", "b.ll", "c.ll"] {
        suite.write(name, test("add.u32"));
    }
    suite.write("d.ll", test("sub.s32"));
    let ran = mend(&suite);
    for result in ["FIXED a.ll", "FIXED b.ll", "FIXED c.ll", "FAIL d.ll"] {
        assert_result(&ran, result);
    }
    assert_eq!(suite.read("a.ll"), test("add.s32"));
}
