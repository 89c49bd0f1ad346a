//! Drives `--review`, and the other jobs that compare code, with real git and llc.

use std::process::Command;

use crate::sandbox::{Ran, Sandbox, check};

/// Has llc choose other registers.
const REVERSED: &str = "exec LLC -greedy-reverse-local-assignment \"$@\"";

const BLEND: &str = "; RUN: llc -mtriple=amdgcn -mcpu=gfx900 < %s | FileCheck %s

define float @blend(float %a, float %b, float %c) {
  %square = fmul float %a, %a
  %ratio = fdiv float %square, %b
  %gap = fsub float %ratio, %c
  ret float %gap
}

define float @inverse(float %a, float %b) {
  %ratio = fdiv float %b, %a
  %next = fadd float %ratio, 2.0
  ret float %next
}
";

fn llvm_19() -> String {
    std::env::var("LLVM19").unwrap_or("/usr/lib/llvm-19/bin".into())
}

/// Makes `folder` hold an llc that is this shell command, in which `LLC` is the real one.
fn compiler(sandbox: &Sandbox, folder: &str, command: &str) {
    let command = command.replace("LLC", &format!("'{}/llc'", llvm_19()));
    sandbox.write(&format!("{folder}/llc"), format!("#!/bin/sh\n{command}\n"));
}

fn git(sandbox: &Sandbox, arguments: &str) -> Ran {
    let mut git = Command::new("git");
    git.args([
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.invalid",
    ]);
    git.env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_EDITOR", "true");
    Ran::of(
        git.args(shlex::split(arguments).unwrap())
            .current_dir(sandbox.path("")),
    )
}

/// A repository whose one commit has these tests in `t`, with generated checks.
fn repository(tests: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::bare(tests);
    compiler(&sandbox, "old", "exec LLC \"$@\"");
    compiler(&sandbox, "new", REVERSED);
    sandbox.run("--llvm-bin old --generate-checks t").exits(0);
    git(&sandbox, "init -q -b main").exits(0);
    git(&sandbox, "add t").exits(0);
    git(&sandbox, "commit -qm First").exits(0);
    sandbox
}

fn edit(sandbox: &Sandbox, name: &str, from: &str, to: &str) {
    let text = sandbox.read(name);
    assert!(text.contains(from), "no `{from}` in:\n{text}");
    sandbox.write(name, text.replace(from, to));
}

#[test]
fn a_miscompile_stands_out_from_a_change_of_registers() {
    let sandbox = repository(&[("t/blend é.ll", BLEND)]);
    let swap = r"sed -E 's/(v_sub_f32_e32 v[0-9]+), (v[0-9]+), (v[0-9]+)/\1, \3, \2/'";
    compiler(&sandbox, "wrong", &format!("{REVERSED} | {swap}"));
    let review = "CHECK:      Review: 2 function(s) differ, in 1 file(s)
                  CHECK-NEXT: 1 {{registers|order}}:
                  CHECK-NEXT: 1 changed:
                  CHECK-NEXT: instructions:
                  CHECK:      t/blend é.ll:{{[0-9]+}}: blend (CHECK)
                  CHECK-NOT:  {{^[-+!]}}
                  CHECK:      - v_sub_f32_e32 v0, [[A:v[0-9]+]], [[B:v[0-9]+]]
                  CHECK-NEXT: + v_sub_f32_e32 v0, [[B]], [[A]]
                  CHECK-NOT:  {{^[-+!]}}";
    (sandbox.run("--llvm-bin wrong --update-tests t").exits(0)).prints(&format!(
        "CHECK: new checks for 2 function(s)\nCHECK: Passed After Update\n{review}"
    ));

    let mut command = sandbox.command("--review -o review.json --github");
    let ran = Ran::of(
        command
            .env("GITHUB_STEP_SUMMARY", "summary.md")
            .env("LIT_OPTS", "--llvm-bin nowhere"),
    );
    assert_eq!(ran.exits(0).prints(review).stderr, "");
    check(
        &sandbox.read("summary.md"),
        "CHECK: <pre lang=\"diff\">Review: 2 {{.*}}+ v_sub_f32",
    );
    let report: serde_json::Value = serde_json::from_str(&sandbox.read("review.json")).unwrap();
    let fields = ["file", "prefix", "function", "kind"]
        .map(|it| report["functions"][0][it].as_str().unwrap());
    assert_eq!(fields, ["t/blend é.ll", "CHECK", "blend", "changed"]);
}

#[test]
fn revisions_and_paths_are_as_in_git_diff() {
    let sandbox = repository(&[("t/a.ll", BLEND), ("t/b.ll", BLEND)]);
    git(&sandbox, "checkout -qb topic").exits(0);
    sandbox.run("--llvm-bin new --update-tests t/a.ll").exits(0);
    git(&sandbox, "mv t/a.ll t/moved.ll").exits(0);
    git(&sandbox, "commit -qam Registers").exits(0);
    git(&sandbox, "checkout -q main").exits(0);
    edit(&sandbox, "t/b.ll", "%ratio, 2.0", "%ratio, 4.0");
    git(&sandbox, "commit -qam Constant").exits(0);

    sandbox
        .run("--review")
        .exits(0)
        .prints("CHECK: Review: no checks or tests differ");
    let folded = "CHECK: 2 function(s) differ, in 1 file(s)\nCHECK-NOT: {{changed|added|t/b.ll}}";
    sandbox.run("--review=main...topic").exits(0).prints(folded);
    let edited = "CHECK: t/b.ll:{{[0-9]+}}: changed outside the generated checks\nCHECK: - %next = fadd float %ratio, 4.0";
    sandbox
        .run("--review=..topic")
        .exits(0)
        .prints(&format!("CHECK: in 2 file(s)\n{edited}"));
    sandbox
        .run("--review=main~ t/a.ll")
        .exits(0)
        .prints("CHECK: no checks or tests differ");

    sandbox.write(
        "t/new.ll",
        sandbox
            .read("t/b.ll")
            .replace("%ratio", "%quotient")
            .replace("blend", "mix"),
    );
    std::fs::remove_file(sandbox.path("t/a.ll")).unwrap();
    sandbox.run("--review t/a.ll t/new.ll").exits(0).prints(
        "CHECK: 2 added\nCHECK: 2 removed\nCHECK: t/a.ll:1: the file is deleted\nCHECK: t/new.ll:1: a new file",
    );

    sandbox
        .run("--review=nonesuch")
        .exits(2)
        .complains("git knows no revision `nonesuch`");
    sandbox
        .run("--review=--output=x")
        .exits(2)
        .complains("git knows no revision");
    sandbox
        .run("--review t/typo.ll")
        .exits(2)
        .complains("t/typo.ll is in neither version");
    sandbox
        .run("--review HEAD")
        .exits(2)
        .complains("write `--review=HEAD`");
    Ran::of(sandbox.command("--review").env("PATH", "/nowhere"))
        .exits(2)
        .complains("--review needs git,");
    let outside = Sandbox::bare(&[]);
    let mut command = outside.command("--review");
    Ran::of(command.env("GIT_CEILING_DIRECTORIES", outside.path("..")))
        .exits(2)
        .complains("--review needs a git repository");
}

/// Two branches that each edit one function, and regenerate with a compiler of their own.
fn rebase(style: &str, edits: [(&str, &str); 2]) -> Sandbox {
    let sandbox = repository(&[("t/a.ll", BLEND)]);
    compiler(
        &sandbox,
        "other",
        "LLC \"$@\" | sed 's/v_rcp_f32_e32/v_rcp_f32_e64/'",
    );
    git(&sandbox, "branch topic").exits(0);
    for ((branch, compiler), (from, to)) in
        [("main", "other"), ("topic", "new")].into_iter().zip(edits)
    {
        git(&sandbox, &format!("checkout -q {branch}")).exits(0);
        edit(&sandbox, "t/a.ll", from, to);
        sandbox
            .run(&format!("--llvm-bin {compiler} --update-tests t"))
            .gives(&["FIXED t/a.ll"]);
        git(&sandbox, "commit -qam Edit").exits(0);
    }
    git(
        &sandbox,
        &format!("-c merge.conflictStyle={style} rebase main"),
    )
    .exits(1);
    sandbox
}

#[test]
fn one_update_finishes_a_rebase() {
    for style in ["merge", "diff3", "zdiff3"] {
        let sandbox = rebase(
            style,
            [("%a, %a", "%a, %c"), ("%ratio, 2.0", "%ratio, 4.0")],
        );
        (sandbox
            .run("--llvm-bin new --update-tests t")
            .gives(&["FIXED t/a.ll"]))
        .prints("CHECK: its merge conflicts held only generated checks");
        check(
            &sandbox.read("t/a.ll"),
            "CHECK: fmul float %a, %c\nCHECK: fadd float %ratio, 4.0",
        );
        sandbox.run("--llvm-bin new t").gives(&["PASS t/a.ll"]);
        git(&sandbox, "status --short t/a.ll").prints("CHECK: UU t/a.ll");
    }
}

#[test]
fn a_conflict_in_what_a_person_wrote_is_left_to_one() {
    let comment = |words| format!("; {words}\n; CHECK-LABEL: inverse:");
    let forbid = |words| format!("; CHECK-NOT: {words}\n  %ratio = fdiv float %b, %a");
    for (from, to) in [
        (
            "%ratio, 2.0",
            ["%ratio, 4.0", "%ratio, 0.5"].map(String::from),
        ),
        ("< %s", ["-O1 < %s", "-O3 < %s"].map(String::from)),
        (
            "--version 5",
            ["--version 4", "--version 3"].map(String::from),
        ),
        (
            "; CHECK-LABEL: inverse:",
            ["One remark.", "Another."].map(comment),
        ),
        (
            "  %ratio = fdiv float %b, %a",
            ["v_mad", "v_mac"].map(forbid),
        ),
    ] {
        let sandbox = rebase("merge", [(from, &to[0]), (from, &to[1])]);
        let marked = sandbox.read("t/a.ll");
        let before = &marked[..marked.find(to[0].lines().next().unwrap()).unwrap()];
        let line = before[..before.rfind("<<<<<<<").unwrap()].lines().count() + 1;
        (sandbox.run("--llvm-bin new --update-tests t").exits(1)).prints(&format!(
            "CHECK: not updated: line {line} starts a merge conflict"
        ));
        assert_eq!(sandbox.read("t/a.ll"), marked);
    }
}

#[test]
fn no_rewrite_takes_a_marker_for_code() {
    let test = "// NOTE: Assertions have been autogenerated by utils/update_mc_test_checks.py\n\
                // RUN: not llvm-mc -triple=amdgcn -mcpu=gfx900 %s 2>&1 | FileCheck --implicit-check-not=error: %s\n\
                \ns_mov_b32 s7, v9\n<<<<<<< HEAD\n// CHECK: :[[@LINE-1]]:15: error: one\n\
                =======\n// CHECK: :[[@LINE-1]]:15: error: two\n>>>>>>> topic\n";
    let half = test.replace("<<<<<<< HEAD\n", "");
    let by_hand = "RUN: echo ld.b32 x | FileCheck %s\nCHECK: ld.u32 x\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> topic\n";
    let sandbox = Sandbox::bare(&[("whole.s", test), ("half.s", &half), ("hand.test", by_hand)]);
    let run = |rest: &str| sandbox.run(&format!("--llvm-bin '{}' {rest}", llvm_19()));
    run("--update-tests whole.s").gives(&["FIXED whole.s"]);
    check(
        &sandbox.read("whole.s"),
        "CHECK: v9\nCHECK-NEXT: error: invalid operand\nCHECK-NOT: error",
    );
    run("--update-tests half.s")
        .exits(1)
        .prints("CHECK: line 8 is a marker of a merge conflict");
    for name in ["second.test", "third.test"] {
        sandbox.write(name, by_hand);
    }
    run("--mend=all hand.test second.test third.test")
        .exits(1)
        .prints("CHECK: line 3 starts a merge conflict");
    assert_eq!(
        [sandbox.read("half.s"), sandbox.read("hand.test")],
        [half, by_hand.into()]
    );
}

#[test]
fn against_follows_data_flow_and_sums_up_failing_tests() {
    let sandbox = repository(&[("t/a.ll", BLEND)]);
    sandbox.run("--llvm-bin new --against old t").exits(1).prints(
        "CHECK: Newly failing (1):\nCHECK-NEXT: a.ll: only registers\nCHECK: In all, 2 function(s) differ:",
    );
    let swap = r"s/(v_sub_f32_e32) v0, (v[0-9]+), (v[0-9]+)/\1 v0, \3, \2\n\tv_mov_b32_e32 v39, 0/";
    compiler(&sandbox, "wrong", &format!("LLC \"$@\" | sed -E '{swap}'"));
    (sandbox.run("--llvm-bin wrong --against old t").exits(1)).prints(
        "CHECK: a.ll: 1 function(s): 1 changed, instructions {{.*}}, VGPRs {{[0-9]+}} -> 40",
    );
}

#[test]
fn triage_groups_failures_that_differ_only_in_registers() {
    let partial = |opcode: &str, check: &str| {
        format!(
            "; RUN: llc -mtriple=nvptx64 < %s | FileCheck %s\n; CHECK: {check}\n\
             define i32 @f(i32 %a) {{\n  %r = {opcode} i32 %a, 77\n  ret i32 %r\n}}\n"
        )
    };
    let sandbox = repository(&[
        ("t/a.ll", BLEND),
        ("t/b.ll", BLEND),
        ("t/c.ll", BLEND),
        ("t/d.ll", BLEND),
        ("t/e.ll", BLEND),
    ]);
    for name in ["t/a.ll", "t/b.ll"] {
        edit(&sandbox, name, "v3", "v9");
    }
    for name in ["t/c.ll", "t/d.ll"] {
        let mut lines = Vec::from_iter(sandbox.read(name).lines().map(|it| format!("{it}\n")));
        let scales = lines
            .iter()
            .position(|it| it.contains("v_div_scale"))
            .unwrap();
        lines.swap(scales, scales + 1);
        sandbox.write(name, lines.concat());
    }
    edit(
        &sandbox,
        "t/e.ll",
        "v_sub_f32_e32 v0, v0, v2",
        "v_sub_f32_e32 v0, v2, v0",
    );
    sandbox.write("t/add.ll", partial("add", "add.s32 %r5, %r1, 77;"));
    sandbox.write("t/xor.ll", partial("xor", "xor.b32 %r7, %r{{[0-9]+}}, 77;"));
    sandbox.write("t/constant.ll", partial("add", "add.s32 %r5, %r1, 78;"));
    sandbox.run("--llvm-bin old --triage t").exits(1).prints(
        "CHECK: Triage: 8 failure(s) with 5 cause(s)
         CHECK-DAG: 2 mismatch: only registers differ
         CHECK-DAG: 2 mismatch: only registers and the order of instructions differ
         CHECK-DAG: 2 mismatch: register names differ, in partial checks",
    );
}

#[test]
fn the_function_at_a_named_line_is_shown_first() {
    let function = |n| {
        format!(
            "define i32 @f{n}() {{\n; CHECK-LABEL: f{n}(\n; CHECK: 90{n};\n  ret i32 70{n}\n}}\n"
        )
    };
    let test = String::from_iter((1..=6).map(function));
    let sandbox = Sandbox::bare(&[(
        "a.ll",
        &format!("; RUN: llc -mtriple=nvptx64 < %s | FileCheck %s\n{test}"),
    )]);
    (sandbox
        .run(&format!(
            "--llvm-bin '{}' --failure-view a.ll:30",
            llvm_19()
        ))
        .exits(1))
    .prints("CHECK: 906;\nCHECK: 901;\nCHECK: and 3 more");
}
