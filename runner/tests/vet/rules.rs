//! The rules that need only a test's text.

use super::findings;
use crate::sandbox::{LIT_CFG, Ran, Sandbox, check};

const HAS_TARGETS: &str = "config.available_features.add('x86-registered-target')\n";

/// A row has a test, and then its one finding as `line rule` and the words of its fix, if it has one.
fn lint(sandbox: &Sandbox, folder: &str, rows: &[(&str, Option<(&str, &str)>)]) {
    for (text, expected) in rows {
        let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for text in [*text, &from_windows] {
            sandbox.write(&format!("{folder}/a.test"), text);
            let ran = sandbox.run(&format!("--lint {folder}/a.test"));
            let wanted = expected.map(|(it, _)| format!("{folder}/a.test:{it}"));
            assert_eq!(findings(&ran), wanted.as_slice(), "{text}\n{}", ran.stderr);
            let fix = expected.map_or("", |(_, fix)| fix);
            assert!(ran.stdout.contains(fix), "{}", ran.stdout);
            ran.exits(i32::from(expected.is_some()));
        }
    }
}

#[test]
#[rustfmt::skip]
fn a_flag_of_builds_with_assertions_needs_the_feature() {
    let found = |line| Some((line, "add '; REQUIRES: asserts'"));
    let suite = Sandbox::suite(&[("guarded/lit.local.cfg", "config.unsupported = 'asserts' not in config.available_features")]);
    lint(&suite, "any", &[
        ("; RUN: llc -debug-only=isel < %s\n; RUN: opt --debug < %s", found("1 needs-asserts")),
        ("; RUN: opt -stats < %s 2>&1 | FileCheck %s\n; CHECK: 3 licm - Number of loads", found("1 needs-asserts")),
        ("; RUN: opt -stats < %s 2>&1 | FileCheck %s\n; CHECK: define", None),
        ("; RUN: cc -mllvm -debug %s", found("1 needs-asserts")),
        ("; REQUIRES: asserts || shell\n; RUN: llc -debug < %s", found("2 needs-asserts")),
        ("; RUN: %if asserts %{ true %} %else %{ llc -debug < %s %}", found("1 needs-asserts")),
        ("; litrun-allow-next-line(needs-asserts)\n; RUN: opt -debug < %s\n; RUN: llc -debug < %s", found("3 needs-asserts")),
        ("; REQUIRES: shell && asserts\n; RUN: llc -debug < %s", None),
        ("; UNSUPPORTED: !asserts\n; RUN: llc -debug < %s", None),
        ("; RUN: llc %if asserts %{ -debug %} < %s", None),
        ("; RUN: llc -debug-pass=Structure -stats < %s\n; RUN: lld-link -debug %s", None),
    ]);
    lint(&suite, "guarded", &[("; RUN: llc -debug < %s", None)]);
}

#[test]
#[rustfmt::skip]
fn a_target_needs_a_folder_or_a_condition_that_guarantees_it() {
    let amdgpu = "; RUN: llc -mtriple=amdgcn-amd-amdhsa < %s";
    let found = Some(("1 needs-target", "add '; REQUIRES: amdgpu-registered-target'"));
    let suite = Sandbox::bare(&[
        ("lit.cfg", &format!("{LIT_CFG}{HAS_TARGETS}")),
        ("gpu/lit.local.cfg", "config.unsupported = 'AMDGPU' not in ['X86']"),
    ]);
    lint(&suite, "Generic", &[
        (amdgpu, found),
        (&format!("; litrun-allow-next-line(needs-target)\n{amdgpu}\n{amdgpu} -O0"), Some(("3 needs-target", ""))),
        ("; RUN: llc -mtriple=x86_64 -march=r600 < %s", found),
        ("; RUN: llc < %s\ntarget triple = \"amdgcn--\"", found),
        ("# RUN: llvm-mc -triple thumbv7m %s", Some(("1 needs-target", "'# REQUIRES: arm-registered-target'"))),
        (&format!("{amdgpu}\n; REQUIRES: x86-registered-target"), found),
        (&format!("{amdgpu}\n; REQUIRES: amdgpu-registered-target"), None),
        ("; RUN: %if x86-registered-target %{ llc -mtriple=i686 < %s %}", None),
        ("; RUN: opt -mtriple=amdgcn < %s\n; RUN: not llc -mtriple=arm64bad < %s", None),
    ]);
    lint(&suite, "gpu/deeper", &[(amdgpu, None)]);
    lint(&suite, "AMDGPU", &[(amdgpu, found)]);
    // With no config there is only the folder's name to go by, and with no such features no remedy.
    lint(&Sandbox::bare(&[]), "AMDGPU", &[(amdgpu, None)]);
    lint(&Sandbox::suite(&[]), "Generic", &[(amdgpu, None)]);
}

#[test]
#[rustfmt::skip]
fn a_hosts_assembly_needs_a_triple() {
    let x86 = "; RUN: llc < %s | FileCheck %s\n; CHECK: leaq 1(%rdi), %rax";
    lint(&Sandbox::suite(&[]), "X86", &[
        (x86, Some(("1 no-triple", "'llc -mtriple=x86_64-unknown-linux-gnu'"))),
        ("; RUN: llc < %s | FileCheck %s\n; CHECK: add x0, x0, #1", Some(("1 no-triple", "=aarch64-"))),
        (&x86.replace("llc", "llc -mtriple=x86_64"), None),
        (&format!("{x86}\ntarget triple = \"x86_64\""), None),
        (&format!("{x86}\n; REQUIRES: target=x86_64{{{{.*}}}}"), None),
        ("; RUN: llc < %s | FileCheck %s\n; CHECK: successor:", None),
    ]);
}

#[test]
#[rustfmt::skip]
fn ptxas_needs_the_gpu_and_a_guard_that_is_strong_enough() {
    let line = |guard: &str, llc: &str, ptxas: &str| {
        format!("; RUN: %if {guard} %{{ llc < %s {llc} | %ptxas-verify {ptxas} %}}")
    };
    let sm_90 = |guard| line(guard, "-mcpu=sm_90 -mattr=+ptx80", "-arch=sm_90");
    let weak = |fix| Some(("1 weak-ptxas-guard", fix));
    lint(&Sandbox::suite(&[]), "t", &[
        (&sm_90("ptxas"), weak("write '%if ptxas-sm_90 && ptxas-isa-8.0 %{'")),
        (&sm_90("ptxas-sm_90 && shell"), weak("'%if ptxas-sm_90 && ptxas-isa-8.0 && shell %{'")),
        (&sm_90("ptxas-11.8"), weak("'%if ptxas-12.0 %{'")),
        (&line("ptxas && !ptxas-12.0", "-mcpu=sm_80", "-arch=sm_80"), weak("'%if ptxas-11.0 && !ptxas-12.0 %{'")),
        (&sm_90("ptxas-12.0"), None),
        (&sm_90("ptxas-isa-8.0"), None),
        (&format!("{}\n; REQUIRES: ptxas-12.1", sm_90("ptxas")), None),
        (&line("ptxas", "-mcpu=sm_60", ""), None),
        (&line("ptxas-11.0", "-mcpu=sm_80", ""), Some(("1 missing-arch", "'-arch=sm_80'"))),
        (&line("ptxas-12.0", "-mcpu=sm_90a", "-arch=sm_90"), Some(("1 missing-arch", "'-arch=sm_90a'"))),
        ("; RUN: llc < %s -mcpu=sm_70 -o %t.ptx\n; RUN: %if ptxas %{ %ptxas %t.ptx %}", Some(("2 missing-arch", ""))),
        ("; RUN: llc < %s | %ptxas-verify", None),
    ]);
    let optional = "config.available_features.add('ptxas')\nconfig.substitutions.append(('%ptxas-verify', 'ptxas -c -'))";
    lint(&Sandbox::bare(&[("lit.cfg", &format!("{LIT_CFG}{optional}"))]), "t", &[
        ("; RUN: llc < %s | %ptxas-verify", weak("has no ptxas")),
        ("; REQUIRES: ptxas\n; RUN: llc < %s | %ptxas-verify", None),
        (&line("ptxas", "", ""), None),
    ]);
}

#[test]
#[rustfmt::skip]
fn output_stays_out_of_the_sources_and_conflicts_out_of_the_test() {
    let beside = |fix| Some(("1 writes-beside-source", fix));
    lint(&Sandbox::suite(&[]), "t", &[
        ("; RUN: llc %s 2>&1 | FileCheck %s", beside("'llc -o /dev/null'")),
        ("; RUN: llvm-dis %S/Inputs/a.bc", beside("'llvm-dis -o /dev/null'")),
        ("; RUN: opt %s -o %s.bc", beside("'a.test.bc' is written")),
        ("; RUN: cp %s %S/copy", beside("'copy' is written")),
        ("; RUN: split-file %s %S/parts", beside("'parts' is written")),
        ("; RUN: llc -version %s\n; RUN: cp %s %t\n; RUN: split-file %s %t.d", None),
        ("; RUN: tool > %S/log", beside("write to '%t'")),
        ("; RUN: llc %s -o %t.s\n; RUN: llc -filetype=null %s\n; RUN: llc < %s > %t\n; RUN: llc %t.ll", None),
        ("; RUN: true\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> topic", Some(("2 conflict-marker", ""))),
        ("; RUN: true\n>>>>>>> topic", Some(("2 conflict-marker", ""))),
        ("; RUN: true\nHistory\n=======\n<<<<<<\n>>>>>>", None),
    ]);
}

#[test]
fn findings_go_into_the_json_report_and_to_github() {
    let typos = "; CHECK-NOT a\n".repeat(11);
    let suite = Sandbox::suite(&[
        ("a.test", &format!("; RUN: tool | FileCheck %s\n{typos}")),
        ("b.test", "; RUN: llc -debug < %s"),
    ]);
    let mut command = suite.command("--lint --github -o r.json a.test b.test");
    let ran = Ran::of(command.env("GITHUB_STEP_SUMMARY", "summary.md"));
    ran.exits(1).prints(
        "CHECK:      ::error file=a.test,line=2,title=missing-colon::{{.*}}%0A10 more have the same cause.
         CHECK-NEXT: ::error file=b.test,line=1,title=needs-asserts::",
    );
    assert!(!ran.stderr.contains("no effect"), "{}", ran.stderr);
    check(
        &suite.read("summary.md"),
        "CHECK: 12 finding(s)\nCHECK: add &apos;; REQUIRES",
    );
    let report: serde_json::Value = serde_json::from_str(&suite.read("r.json")).unwrap();
    let last = &report["findings"][11];
    assert_eq!([&last["file"], &last["rule"]], ["b.test", "needs-asserts"]);
}
