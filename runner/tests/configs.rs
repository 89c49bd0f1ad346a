//! What configurations, and the built-in profile, make of a run.

use std::path::PathBuf;
use std::process::Command;

use crate::sandbox::{LIT_CFG, Ran, Sandbox};

const FUNCTION: &str = "define void @nothing() {\n  ret void\n}\n";

/// A suite whose one test needs the feature `found`, and whose config ends with `code`.
fn finding(code: &str) -> Sandbox {
    let config = format!("{LIT_CFG}def found(): config.available_features.add('found')\n{code}\n");
    Sandbox::bare(&[
        ("lit.cfg", &config),
        ("a.test", "REQUIRES: found\nRUN: true\n"),
    ])
}

fn installed_ptxas() -> PathBuf {
    let named = std::env::var_os("LLVM_PTXAS_EXECUTABLE").unwrap_or("ptxas".into());
    which::which(named).expect("the tests need a ptxas")
}

#[test]
fn the_evaluator_alone_gives_what_python_gives() {
    for code in [
        "from packaging.version import Version\nif Version('12.10') > Version('12.9'): found()",
        "from packaging import version\nif version.parse('9.1rc1') < version.parse('9.1'): found()",
        "try:\n    from distutils.version import LooseVersion\n    if LooseVersion('2.36') >= LooseVersion('2.9'): found()\nexcept Exception:\n    pass",
        "import struct\nif struct.calcsize('P') in (4, 8) and struct.calcsize('<hq') == 10: found()",
        "if '-Dmode=quick' in sys.argv and '-s' not in sys.argv: found()",
        "if os.popen('exit 1').close() == 256 and os.popen('exit 0').close() is None: found()",
        "import subprocess\nif subprocess.getoutput('echo v12; echo note > /dev/stderr') == 'v12\\nnote': found()",
    ] {
        let ran = finding(code).run("--no-python -Dmode=quick .");
        ran.exits(0).gives(&["PASS a.test"]);
        assert_eq!(ran.stderr, "", "{code}");
    }
}

#[test]
fn without_home_the_users_folder_is_the_one_on_record() {
    let shell = Command::new("sh")
        .args(["-c", "eval echo ~$(id -un)"])
        .output()
        .unwrap();
    let home = String::from_utf8(shell.stdout).unwrap();
    let home = home.trim_end().trim_end_matches('/');
    let suite = finding(&format!(
        "if os.path.expanduser('~/bin') == '{home}/bin': found()"
    ));
    Ran::of(suite.command("--no-python .").env_remove("HOME")).gives(&["PASS a.test"]);
}

#[test]
fn pass_env_lets_a_variable_through_in_every_kind_of_suite() {
    let test = ("a.test", "RUN: printenv SIM_DEVICE | grep -x gfx950\n");
    for config in [
        ("lit.cfg", LIT_CFG),
        ("litrun.toml", "version = 1"),
        ("none", ""),
    ] {
        let suite = Sandbox::bare(&[config, test]);
        let run = |arguments| Ran::of(suite.command(arguments).env("SIM_DEVICE", "gfx950"));
        run("a.test").gives(&["FAIL a.test"]);
        run("--pass-env SIM_DEVICE a.test").gives(&["PASS a.test"]);
    }
}

#[test]
fn a_suites_own_updaters_are_said_not_to_run() {
    let suite = finding(
        "found()\nif lit_config.update_tests:\n    import concurrent.futures\n    lit_config.test_updaters.append(print)",
    );
    suite
        .run("--no-python --update-tests .")
        .exits(0)
        .complains("lit_config.test_updaters");
    assert_eq!(suite.run(".").stderr, "");
}

#[test]
fn a_time_limit_stays_in_its_suite_and_folder() {
    for owner in ["config", "lit_config"] {
        let limit = format!("{owner}.maxIndividualTestTime = 1\n");
        let suites = Sandbox::bare(&[
            ("strict/lit.cfg", &format!("{LIT_CFG}{limit}")),
            ("strict/below/lit.local.cfg", ""),
            ("strict/below/a.test", "RUN: sleep 600\n"),
            ("relaxed/lit.cfg", LIT_CFG),
            ("relaxed/first/lit.local.cfg", &limit),
            ("relaxed/first/b.test", "RUN: sleep 600\n"),
            ("relaxed/second/lit.local.cfg", ""),
            ("relaxed/second/c.test", "RUN: sleep 2\n"),
        ]);
        let mut results = suites
            .run("-j3 strict relaxed/first relaxed/second")
            .results();
        results.sort();
        assert_eq!(
            results,
            [
                "PASS second/c.test",
                "TIMEOUT below/a.test",
                "TIMEOUT first/b.test"
            ]
        );
    }
}

/// A compiled program, since a script's answers are never stored.
const UNRELIABLE_PTXAS: &str = r#"
#include <string.h>
#include <unistd.h>
int main(int argc, char **argv) {
  if (access(BUSY, F_OK) == 0 && strcmp(argv[1], "--version") != 0) return 1;
  return execv(REAL, argv);
}
"#;

#[test]
fn a_probe_that_failed_is_reported_and_asked_again() {
    let suite = Sandbox::bare(&[
        ("ptxas.c", UNRELIABLE_PTXAS),
        ("busy", ""),
        (
            "a.ll",
            "; RUN: %if ptxas-isa-7.0 && ptxas-sm_80 %{ false %}\n",
        ),
    ]);
    let mut compile = Command::new("cc");
    compile
        .current_dir(suite.path(""))
        .args(["ptxas.c", "-o", "ptxas"]);
    compile
        .arg(format!("-DBUSY={:?}", suite.path("busy")))
        .arg(format!("-DREAL={:?}", installed_ptxas()));
    assert!(compile.status().unwrap().success());

    suite
        .run("-q --ptxas ./ptxas a.ll")
        .complains("ptxas-sm_NN")
        .complains("ptxas-isa-X.Y");
    std::fs::remove_file(suite.path("busy")).unwrap();
    suite.run("--ptxas ./ptxas a.ll").gives(&["FAIL a.ll"]);
}

#[test]
fn a_tool_named_with_d_replaces_the_profiles() {
    let test = format!(
        "; RUN: %llc_dwarf -mtriple=nvptx64 < %s | FileCheck %s\n; CHECK: .target sm_90\n{FUNCTION}"
    );
    for config in [
        ("none", ""),
        ("litrun.toml", "version = 1\nextends = 'llvm'"),
    ] {
        let suite = Sandbox::bare(&[config, ("a.ll", &test), ("FileCheck", "#!/bin/sh\ncat\n")]);
        suite.run("a.ll").gives(&["FAIL a.ll"]);
        suite
            .run("'-Dllc=llc -mcpu=sm_90' a.ll")
            .gives(&["PASS a.ll"]);
        suite
            .run(&format!(
                "-DFileCheck={} a.ll",
                suite.path("FileCheck").display()
            ))
            .gives(&["PASS a.ll"]);
        suite
            .run("-Dlcc=llc a.ll")
            .complains("-D lcc has no effect");
    }
}

#[test]
fn the_profile_obeys_the_switches_of_llvms_config() {
    let verified = format!(
        "; RUN: llc -mtriple=nvptx64 -debug-pass=Structure < %s 2>&1 | grep 'Verify generated machine code'\n{FUNCTION}"
    );
    let suite = Sandbox::bare(&[
        ("verified.ll", &verified),
        ("long.ll", "; REQUIRES: long_tests\n; RUN: true\n"),
        ("shell.ll", "; REQUIRES: shell\n; RUN: test $(echo a) = a\n"),
    ]);
    let run = |arguments, name, value| Ran::of(suite.command(arguments).env(name, value));
    run("verified.ll", "LLVM_ENABLE_MACHINE_VERIFIER", "0").gives(&["FAIL verified.ll"]);
    run("verified.ll", "LLVM_ENABLE_MACHINE_VERIFIER", "1").gives(&["PASS verified.ll"]);
    run("shell.ll", "LIT_USE_INTERNAL_SHELL", "1").gives(&["UNSUPPORTED shell.ll"]);
    run("shell.ll", "LIT_USE_INTERNAL_SHELL", "0").gives(&["PASS shell.ll"]);
    suite.run("long.ll").gives(&["UNSUPPORTED long.ll"]);
    suite
        .run("-Drun_long_tests=on long.ll")
        .gives(&["PASS long.ll"]);
    suite
        .run("-Drun_long_tests=maybe long.ll")
        .exits(2)
        .complains("run_long_tests");
}

#[test]
fn a_lines_first_command_is_the_tool_that_the_suite_chose() {
    let suite = Sandbox::bare(&[
        ("lacking/a.ll", "; RUN: opt --version\n"),
        ("own/litrun.toml", "version = 1\ntools = ['build/my-tool']"),
        ("own/build/my-tool", "#!/bin/sh\n"),
        ("own/b.test", "RUN: my-tool\n"),
        ("other/opt", "#!/bin/sh\n"),
        ("bin/llc", "#!/bin/sh\necho LLVM version 19.1.7\n"),
    ]);
    let path = format!(
        "{}:{}",
        suite.path("other").display(),
        std::env::var("PATH").unwrap()
    );
    Ran::of(suite.command("--llvm-bin bin lacking").env("PATH", path))
        .gives(&["FAIL lacking/a.ll"]);
    suite
        .run("--llvm-bin bin --path other lacking")
        .gives(&["PASS lacking/a.ll"]);
    suite.run("own").gives(&["PASS b.test"]);
}

#[test]
fn assembly_cuda_and_hip_tests_need_no_config() {
    let suite = Sandbox::bare(&[
        (
            "a.s",
            "# RUN: llvm-mc -triple=amdgcn -mcpu=gfx90a -show-encoding %s | FileCheck %s\n\
                 # RUN: not %llvm-objcopy %t.missing 2>&1 | grep %errc_ENOENT\n\
                 # CHECK: s_endpgm {{.*}} encoding\ns_endpgm\n",
        ),
        (
            "b.cu",
            "// RUN: %clang_cc1 -triple nvptx64 -fcuda-is-device %std_cxx17- -emit-llvm -o - %s | FileCheck %s\n\
                  // RUN: %clang_cc1 -triple %itanium_abi_triple -fsyntax-only %s\n\
                  // CHECK: define {{.*}}kernel\n#include <stddef.h>\n__attribute__((global)) void kernel(size_t);\n\
                  #ifdef __CUDA_ARCH__\nvoid __attribute__((global)) kernel(size_t) {}\n#endif\n",
        ),
        (
            "c.hip",
            "// RUN: %clang -### -nogpuinc -nogpulib --offload-arch=gfx90a -c %s 2>&1 | FileCheck %s\n\
                   // CHECK: \"-target-cpu\" \"gfx90a\"\n",
        ),
    ]);
    suite.run("-v -j1 --order lexical a.s b.cu c.hip").gives(&[
        "PASS a.s",
        "PASS b.cu",
        "PASS c.hip",
    ]);
    Ran::of(suite.command("c.hip").env("CLANG", "false")).gives(&["FAIL c.hip"]);
}

/// Stands for CUDA 13 where `LITRUN_PTXAS_13` names no real one. The installed ptxas does the work.
const NEWER_PTXAS: &str = r#"#!/bin/sh
case "$*" in
  --version) echo 'Cuda compilation tools, release 13.0, V13.0.48' ;;
  *-arch=sm_[56]* | *-arch=sm_70*) exit 255 ;;
  *) exec 'REAL' "$@" ;;
esac
"#;

#[test]
fn cuda_13_skips_only_the_lines_for_gpus_that_it_dropped() {
    let assemble =
        |gpu| format!("llc -mtriple=nvptx64 -mcpu={gpu} < %s | %ptxas-verify -arch={gpu}");
    let suite = Sandbox::bare(&[
        (
            "bad.ll",
            &format!(
                "; RUN: %if ptxas %{{ {} %}}\n; RUN: %if ptxas %{{ echo bad | %ptxas-verify %}}\n{FUNCTION}",
                assemble("sm_70")
            ),
        ),
        (
            "mixed.ll",
            &format!(
                "; RUN: %if ptxas %{{ {} %}}\n; RUN: %if ptxas %{{ {} && touch %S/assembled %}}\n{FUNCTION}",
                assemble("sm_60"),
                assemble("sm_80")
            ),
        ),
        (
            "old.ll",
            &format!(
                "; REQUIRES: ptxas\n; RUN: {}\n{FUNCTION}",
                assemble("sm_70")
            ),
        ),
    ]);
    let folder = std::env::var_os("LITRUN_PTXAS_13").map_or_else(
        || {
            suite.write(
                "bin/ptxas",
                NEWER_PTXAS.replace("REAL", installed_ptxas().to_str().unwrap()),
            );
            suite.path("bin")
        },
        |real| PathBuf::from(real).with_file_name(""),
    );
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let mut command = suite.command("-j1 --order lexical .");
    Ran::of(
        command
            .env("PATH", path)
            .env_remove("LLVM_PTXAS_EXECUTABLE"),
    )
    .gives(&["FAIL bad.ll", "PASS mixed.ll", "UNSUPPORTED old.ll"])
    .prints("CHECK: Skipped %if branches: 2");
    assert!(suite.path("assembled").exists());
}
