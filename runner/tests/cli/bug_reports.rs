//! From a bug report to a small test and the pass to blame, with the real llc, opt and llvm-reduce.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::sandbox::{Ran, Sandbox, check, wait_until};

/// NVPTX has no instruction for another target's intrinsic.
const BAD_CALL: &str = "call float @llvm.amdgcn.rcp.f32(float %c)";

/// A module of `functions` harmless functions, with `value` computed in the middle one.
fn report(functions: usize, value: &str) -> String {
    let mut module = String::from("declare float @llvm.amdgcn.rcp.f32(float)\n");
    for index in 0..functions {
        let value = if index == functions / 2 {
            value
        } else {
            "fadd float %c, 1.0"
        };
        let _ = writeln!(
            module,
            "define float @f{index}(float %a, float %b) {{
  %c = fmul float %a, %b
  %d = {value}
  %e = fsub float %d, %a
  ret float %e
}}"
        );
    }
    module
}

fn llc() -> PathBuf {
    which::which("llc").unwrap().canonicalize().unwrap()
}

/// Makes `folder` a compiler that differs from the real one by these flags.
fn compiler(suite: &Sandbox, folder: &str, flags: &str) {
    for tool in ["llc", "opt"] {
        let real = llc().with_file_name(tool);
        let script = format!("#!/bin/sh\nexec {} {flags} \"$@\"\n", real.display());
        suite.write(&format!("{folder}/{tool}"), script);
    }
}

/// The guide's steps from a bug report to a test. The bug is a compiler that leaves out a pass.
#[test]
fn the_walk_from_a_report_to_a_committed_test() {
    let module = report(6, "fneg float %c") + SINKS;
    let suite = Sandbox::bare(&[("report.ll", &module)]);
    let release = llc().with_file_name("").display().to_string();
    let litrun = |arguments: &str| suite.run(&format!("--llvm-bin build/bin {arguments}"));
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=A", "-c", "user.email=a@example.com"]);
        git.args(shlex::split(arguments).unwrap())
            .current_dir(suite.path(""));
        Ran::of(git.env("XDG_CACHE_HOME", suite.path("cache")))
    };
    git("init -q").exits(0);
    let history = [
        "",
        "-O2",
        "broken",
        "",
        "-disable-machine-sink",
        "-O2 -disable-machine-sink",
    ];
    for (number, flags) in history.into_iter().enumerate() {
        compiler(&suite, "build/bin", flags);
        if flags == "broken" {
            std::fs::remove_file(suite.path("build/bin/llc")).unwrap();
        }
        git("add -A build").exits(0);
        git(&format!("commit -qm 'change {number}'")).exits(0);
    }

    let command = "--command 'llc -mtriple=nvptx64 -mcpu=sm_70'";
    litrun(&format!("{command} report.ll")).gives(&["PASS report.ll"]);
    let reduced = litrun(&format!("{command} --against {release} --reduce report.ll"));
    reduced.exits(0).prints("CHECK: Wrote report.reduced.ll");
    assert!(suite.read("report.reduced.ll").lines().count() < 20);
    assert_eq!(suite.read("report.ll"), module);
    let why = litrun(&format!("--against {release} --why report.reduced.ll"));
    why.exits(0)
        .prints("CHECK: first differs after pass {{.*}}(machine-sink)");

    let generated = suite.run(&format!(
        "--llvm-bin {release} --generate-checks report.reduced.ll"
    ));
    generated.gives(&["FIXED report.reduced.ll"]);
    git("bisect start HEAD HEAD~5").exits(0);
    let program = env!("CARGO_BIN_EXE_litrun");
    let found = git(&format!(
        "bisect run {program} --llvm-bin build/bin --for-bisect report.reduced.ll"
    ));
    found.prints("CHECK: is the first bad commit\nCHECK: change 4");
    git("bisect reset").exits(0);

    compiler(&suite, "unfixed", "-disable-machine-sink");
    compiler(&suite, "build/bin", "");
    let review = litrun("--against unfixed report.reduced.ll");
    review
        .exits(0)
        .prints("CHECK: Newly passing (1):\nCHECK-NEXT: report.reduced.ll");
    let guard = "; REQUIRES: nvptx-registered-target";
    litrun("--lint report.reduced.ll")
        .exits(1)
        .prints(&format!("CHECK: add '{guard}'"));
    suite.write(
        "report.reduced.ll",
        format!("{guard}\n{}", suite.read("report.reduced.ll")),
    );
    litrun("--lint report.reduced.ll").exits(0);
}

#[test]
fn a_crash_is_reduced_from_text_and_from_bitcode_and_nothing_is_overwritten() {
    let suite = Sandbox::bare(&[
        ("crash.ll", &report(30, BAD_CALL)),
        ("crash.reduced.ll", "mine"),
    ]);
    let mut assemble = Command::new(llc().with_file_name("llvm-as"));
    assert!(
        assemble
            .arg(suite.path("crash.ll"))
            .status()
            .unwrap()
            .success()
    );
    for (input, output) in [
        ("crash.ll", "crash.reduced-2.ll"),
        ("crash.bc", "crash.reduced-3.ll"),
    ] {
        let ran = suite.run(&format!(
            "--command 'llc -mtriple=nvptx64' --reduce {input}"
        ));
        ran.exits(0).prints(&format!(
            "CHECK: keep this: crash: llc: Cannot select\nCHECK: Wrote {output}"
        ));
        let reduced = suite.read(output);
        check(
            &reduced,
            "CHECK: {{^}}; RUN: llc -mtriple=nvptx64 < %s\nCHECK: llvm.amdgcn.rcp",
        );
        assert!(reduced.lines().count() < 15, "{reduced}");
        suite
            .run(&format!("--triage {output}"))
            .exits(1)
            .prints("CHECK: crash: llc: Cannot select");
    }
    assert_eq!(suite.read("crash.reduced.ll"), "mine");
}

#[test]
fn a_rejection_by_ptxas_keeps_only_its_own_run_line() {
    let header = "; DEFINE: %{llc} = llc -mtriple=nvptx64 -mcpu=sm_70
; RUN: %{llc} < %s | FileCheck %s
; RUN: %{llc} < %s | %ptxas-verify -arch=sm_70
; CHECK: .version
";
    let module = report(
        10,
        r#"call float asm "nonsense.f32 $0, $1;", "=f,f"(float %c)"#,
    );
    let suite = Sandbox::bare(&[("a.ll", &format!("{header}{module}"))]);
    suite.run("--reduce a.ll").exits(0);
    let reduced = suite.read("a.reduced.ll");
    check(
        &reduced,
        "CHECK: DEFINE\nCHECK-NEXT: ptxas-verify\nCHECK: nonsense",
    );
    assert!(
        !reduced.contains("FileCheck") && reduced.lines().count() < 12,
        "{reduced}"
    );
}

#[test]
fn what_cannot_be_reduced_is_refused_with_the_reason() {
    let module = report(2, "fneg float %c");
    let flaky = "sh -c 'test -e %S/once && exit 3; touch %S/once; exit 4'";
    for (header, reason) in [
        ("; RUN: llc < %s", "the test passes"),
        (
            "; RUN: llc < %s | FileCheck %s\n; CHECK: absent",
            "a CHECK mismatch",
        ),
        (
            "; RUN: llc -no-such-flag < %s",
            "an empty module gives the same",
        ),
        (
            &format!("; RUN: {flaky}"),
            "does not fail the same way twice",
        ),
        ("; REQUIRES: x\n; RUN: false", "it is UNSUPPORTED"),
        ("", "no 'RUN:' line"),
    ] {
        let suite = Sandbox::bare(&[("a.ll", &format!("{header}\n{module}"))]);
        suite.run("--reduce a.ll").exits(2).complains(reason);
        assert!(!suite.path("a.reduced.ll").exists());
    }
}

#[test]
fn a_reduction_keeps_the_instruction_that_the_assembler_rejects_first() {
    let function = |(name, text)| {
        format!(
            "define void @{name}() {{\ncall void asm sideeffect \"{text}\", \"\"()\nret void\n}}\n"
        )
    };
    let functions = [("a", "v_dot2_f32_f16 v0, v1, v2, v3"), ("b", "s_clause 1")];
    let suite = Sandbox::bare(&[("a.ll", &functions.map(function).concat())]);
    let command = "--command 'llc -mtriple=amdgcn -mcpu=gfx900 -filetype=obj'";
    suite.run(&format!("{command} --reduce a.ll")).exits(0);
    let reduced = suite.read("a.reduced.ll");
    assert!(
        reduced.contains("v_dot2") && !reduced.contains("s_clause"),
        "{reduced}"
    );
}

#[test]
fn a_module_that_grows_when_it_is_printed_is_still_reduced() {
    let spare = "define i8 @spare() { ret i8 0 }";
    let suite = Sandbox::bare(&[("a.ll", &format!("{spare}\n{}", report(1, BAD_CALL)))]);
    suite
        .run("--command 'llc -mtriple=nvptx64' --reduce a.ll")
        .exits(0);
    assert!(!suite.read("a.reduced.ll").contains("@spare"));
}

#[test]
fn an_interrupted_reduction_keeps_the_best_so_far() {
    let test = format!(
        "; RUN: llc -mtriple=nvptx64 < %s\n; RUN: true\n{}",
        report(60, BAD_CALL)
    );
    let suite = Sandbox::bare(&[("a.ll", &test)]);
    // From the first module that is small, this compiler hangs.
    let hangs = format!(
        "#!/bin/sh\n[ \"$1\" = --version ] && exec {llc} \"$@\"\ninput=$(cat)\nlines=$(echo \"$input\" | wc -l)
         [ $lines -lt 100 ] && [ $lines -gt 6 ] && touch {mark} && exec sleep 600
         echo \"$input\" | {llc} \"$@\"\n",
        llc = llc().display(),
        mark = suite.path("hung").display()
    );
    suite.write("bin/llc", hangs);
    let mut command = suite.command("-j1 --subst llc=%S/bin/llc --reduce a.ll");
    let mut running = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| suite.path("hung").exists());
    let pid = rustix::process::Pid::from_child(&running);
    rustix::process::kill_process(pid, rustix::process::Signal::INT).unwrap();
    assert_eq!(running.wait().unwrap().code(), Some(130));
    let lines = suite.read("a.reduced.ll").lines().count();
    assert!(
        (100..test.lines().count()).contains(&lines),
        "{lines} lines"
    );
}

#[test]
fn a_supplied_command_is_written_with_the_first_checks() {
    let module = report(1, "fneg float %c");
    let suite = Sandbox::bare(&[("a.ll", &module), ("broken.ll", "nonsense\n")]);
    let generate = "--command 'llc -mtriple=nvptx64' --generate-checks";
    let generated = suite.run(&format!("{generate} a.ll"));
    generated.gives(&["FIXED a.ll"]);
    assert!(!generated.stderr.contains("--command is not used"));
    check(
        &suite.read("a.ll"),
        "CHECK: RUN: llc -mtriple=nvptx64 < %s | FileCheck %s\nCHECK: neg.f32",
    );
    suite.run("a.ll").gives(&["PASS a.ll"]);
    suite
        .run("--command false a.ll")
        .exits(0)
        .complains("--command is not used");

    suite.run(&format!("{generate} broken.ll")).exits(1);
    assert_eq!(suite.read("broken.ll"), "nonsense\n");
}

const SINKS: &str = "define i32 @f(i32 %a, i32 %b, i1 %c) {
  %x = mul i32 %a, %b
  br i1 %c, label %yes, label %no
yes:
  store volatile i32 %x, ptr null
  br label %no
no:
  ret i32 %a
}
";

#[test]
fn against_sorts_the_tests_and_why_names_the_pass() {
    let test = |checks: &str| {
        format!(
            "; RUN: llc -mtriple=nvptx64 < %s > %t\n; RUN: FileCheck %s < %t\n{checks}\n{SINKS}"
        )
    };
    let suite = Sandbox::bare(&[
        ("changed.ll", &test("; CHECK: mul")),
        ("fixed.ll", &test("; CHECK: bra\n; CHECK: mul")),
        ("broken.ll", &test("; CHECK: mul\n; CHECK: bra")),
        ("wrong.ll", &test("; CHECK: absent")),
        (
            "same.ll",
            "; RUN: llc -mtriple=nvptx64 < %s | FileCheck %s\n; CHECK: .version",
        ),
    ]);
    compiler(&suite, "old", "-disable-machine-sink");
    suite.run("--against old --why .").exits(1).prints(
        "CHECK:      Old compiler: {{.*}}/old/llc
         CHECK-NEXT: New compiler: {{.*}}llc
         CHECK:      Newly failing (1):
         CHECK-NEXT:   broken.ll
         CHECK-NEXT:     RUN line 1: the MIR of function f first differs after pass '{{.*}}(machine-sink)', which only the new compiler runs here
         CHECK:          -%{{.*}} = MUL
         CHECK:          +%{{.*}} = MUL
         CHECK:      Newly passing (1):
         CHECK-NEXT:   fixed.ll
         CHECK:      Failing with both (1):
         CHECK-NEXT:   wrong.ll
         CHECK:      Passing with both, with changed output (1):
         CHECK-NEXT:   changed.ll:
         CHECK:      Unchanged: 1
         CHECK:      instructions: {{[0-9]+ -> [0-9]+}} (+0)",
    );
    let same = format!("--against {} .", llc().parent().unwrap().display());
    suite.run(&same).exits(2).complains("the same file");
    suite.run("--against missing .").exits(2);
    suite.write("unloadable/llc", "#!/bin/sh\nexit 127\n");
    suite.run("--against unloadable fixed.ll").exits(0).prints(
        "CHECK-NOT: Newly passing
         CHECK:     Not run by both (1):
         CHECK:     could not be run with the old compiler",
    );
}

#[test]
fn against_reaches_tools_that_a_config_names_in_full() {
    let test = "RUN: llc -mtriple=nvptx64 < %S/in.ll | FileCheck %s\nCHECK: bra\nCHECK: mul";
    let suite = Sandbox::suite(&[("a.test", test), ("in.ll", SINKS)]);
    let config = format!(
        "config.substitutions.append(('llc', '{}'))\n",
        llc().display()
    );
    suite.write("lit.cfg", suite.read("lit.cfg") + &config);
    compiler(&suite, "old", "-disable-machine-sink");
    suite
        .run("--against old .")
        .exits(0)
        .prints("CHECK: Newly passing (1):");
}

#[test]
fn a_bisection_skips_what_could_not_be_tested() {
    let suite = Sandbox::suite(&[
        ("good.test", "RUN: true"),
        ("bad.test", "RUN: false"),
        (
            "unbuilt.test",
            "RUN: no-such-tool | FileCheck %s\nXFAIL: *\nCHECK: a",
        ),
        ("unloadable.test", "RUN: sh -c 'exit 127'"),
        ("unresolved.test", "no line"),
        ("unsupported.test", "REQUIRES: x\nRUN: true"),
    ]);
    for (paths, status) in [
        ("good.test unsupported.test", 0),
        ("bad.test", 1),
        ("bad.test unloadable.test", 1),
        ("good.test unbuilt.test", 125),
        ("unloadable.test", 125),
        ("unresolved.test", 125),
        ("unsupported.test", 125),
        ("missing.test", 125),
        ("--no-such-flag good.test", 125),
    ] {
        suite.run(&format!("--for-bisect {paths}")).exits(status);
    }
}

#[test]
fn reduce_runs_no_command_that_would_write_over_the_report() {
    let report = "define void @f() { ret void }\n";
    let folder = Sandbox::bare(&[("a.ll", report)]);
    for command in ["opt -O2 a.ll -S -o a.ll", "llc a.ll -o a.ll"] {
        let ran = folder.run(&format!("--command '{command}' --reduce a.ll"));
        ran.exits(2).complains("would write over it");
        assert_eq!(folder.read("a.ll"), report);
    }
}

#[test]
fn a_failure_that_comes_and_goes_is_called_that() {
    // The second run, the run without comments, and llvm-reduce's first question.
    for lucky_run in 2..=4 {
        let moody = format!(
            "#!/bin/sh\ngrep -q fneg || exit 0\necho >> $0.runs
             [ $(wc -l < $0.runs) = {lucky_run} ] && exit 0\necho 'error: wrong' >&2; exit 1\n"
        );
        let module = report(2, "fneg float %c");
        let suite = Sandbox::bare(&[("a.ll", &module), ("bin/moody", &moody)]);
        let ran = suite.run("--path bin --command 'opt -S | moody' --reduce a.ll");
        ran.exits(2).complains("the failure comes and goes");
    }
}

#[test]
fn one_worker_reduces_a_failure_that_depends_on_the_order_of_uses() {
    let fork = "define void @fork(i1 %c, ptr %p) {
  br i1 %c, label %left, label %right
left:
  store i32 1, ptr %p
  br label %join
right:
  store i32 2, ptr %p
  br label %join
join:
  ret void
  uselistorder label %join, { 1, 0 }
}
";
    let picky = "#!/bin/sh\n! grep -q '^join:.*preds = %left, %right'\n";
    let module = report(3, "fneg float %c") + fork;
    let suite = Sandbox::bare(&[("a.ll", &module), ("bin/picky", picky)]);
    let ran = suite.run("-j1 --path bin --command 'opt -S | picky' --reduce a.ll");
    ran.exits(0);
    check(&suite.read("a.reduced.ll"), "CHECK-NOT: fmul\nCHECK: @fork");
}

#[test]
fn why_says_that_a_compiler_crashed_and_not_that_it_lacks_passes() {
    let test = format!(
        "; RUN: llc -mtriple=nvptx64 -mcpu=sm_70 < %s\n{}",
        report(1, "call float @llvm.sin.f32(float %c)")
    );
    let suite = Sandbox::bare(&[("a.ll", &test)]);
    compiler(&suite, "old", "-enable-unsafe-fp-math");
    suite.run("--against old --why a.ll").exits(1).prints(
        "CHECK:     Newly failing (1):
         CHECK:     the new compiler crashed in pass 'NVPTX DAG{{.*}}': LLVM ERROR: Cannot select
         CHECK-NOT: only the old",
    );
}

#[test]
fn why_can_blame_a_region_pass() {
    let test = "; RUN: llc -mtriple=amdgcn -mcpu=gfx900 < %s
define amdgpu_kernel void @pick(ptr addrspace(1) %out, i32 %n) {
  %big = icmp sgt i32 %n, 9
  br i1 %big, label %left, label %right
left:
  store volatile i32 1, ptr addrspace(1) %out
  br label %done
right:
  store volatile i16 2, ptr addrspace(1) %out
  br label %done
done:
  ret void
}";
    let suite = Sandbox::bare(&[("a.ll", test)]);
    compiler(&suite, "old", "-structurizecfg-skip-uniform-regions");
    let ran = suite.run("--against old --why a.ll");
    ran.prints("CHECK: function pick first differs after pass '{{.*}}(structurizecfg)'");
}

#[test]
fn the_old_folder_may_hold_only_some_of_the_compilers() {
    let header =
        "; RUN: opt -S %s | llc -mtriple=nvptx64 | FileCheck %s\n; CHECK: bra\n; CHECK: mul";
    let suite = Sandbox::bare(&[("a.ll", &format!("{header}\n{SINKS}")), ("empty/file", "")]);
    compiler(&suite, "old", "-disable-machine-sink");
    std::fs::remove_file(suite.path("old/opt")).unwrap();
    let ran = suite.run("--against old a.ll");
    ran.exits(0)
        .prints("CHECK: Old compiler: {{.*}}/old/llc\nCHECK: Newly passing (1):");
    suite
        .run("--against empty a.ll")
        .exits(2)
        .complains("has no opt");
}
