//! The main job, on real `llc` and `ptxas`: our own suites, and a reproducer with no configuration.

use crate::sandbox::{Ran, Sandbox, source};

const KERNEL: &str = r#"; RUN: llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_70 < %s | FileCheck %s
; RUN: %if ptxas %{ llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_70 < %s | %ptxas-verify -arch=sm_70 %}
; CHECK: // marker
define void @f() {
  call void asm sideeffect "// marker", ""()
  ret void
}
"#;

#[test]
fn our_suites_pass() {
    for flags in ["", "--warm-tools"] {
        let folder = Sandbox::bare(&[]);
        let ran = Ran::of(
            folder
                .command(&format!("-v --require-feature ptxas {flags}"))
                .arg(source("../suites")),
        );
        ran.exits(0)
            .prints("CHECK-NOT: {{UNSUPPORTED|FLAKYPASS}}: \nCHECK: Passed");
    }
}

#[test]
fn a_reproducer_needs_no_configuration_and_leaves_its_folder_clean() {
    let folder = Sandbox::bare(&[
        ("good.ll", KERNEL),
        (
            "wrong-check.ll",
            &KERNEL.replace("CHECK: //", "CHECK: absent"),
        ),
        (
            "bad-ptx.ll",
            &KERNEL.replace(r#""// marker""#, r#""nonsense; // marker""#),
        ),
        ("named.txt", "RUN: true"),
        ("Inputs/data.ll", ""),
    ]);
    let ran = folder.run("-j1 --order=lexical --require-feature ptxas . named.txt");
    ran.gives(&[
        "FAIL bad-ptx.ll",
        "PASS good.ll",
        "PASS named.txt",
        "FAIL wrong-check.ll",
    ])
    .complains("using LLVM");
    assert_eq!(folder.path("").read_dir().unwrap().count(), 5);
}

#[test]
fn the_profile_says_that_it_reads_no_local_config() {
    let folder = Sandbox::bare(&[("a.ll", "; RUN: true"), ("lit.local.cfg", "")]);
    folder
        .run(".")
        .exits(0)
        .complains("lit.local.cfg is not read");
}

#[test]
fn a_missing_llvm_is_explained() {
    let folder = Sandbox::bare(&[("a.ll", KERNEL)]);
    Ran::of(folder.command("a.ll").env("PATH", "/nowhere"))
        .exits(2)
        .complains("--llvm-bin");
    folder
        .run("--doctor --llvm-bin .")
        .exits(1)
        .prints("CHECK: Missing: {{.*}}llc");
    folder
        .run("--doctor")
        .exits(0)
        .prints("CHECK: LLVM: {{[0-9]+}}.\nCHECK: Targets: {{.*}}NVPTX\nCHECK: ptxas: CUDA 12.");
}
