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
fn the_profile_obeys_local_configs_from_any_folder() {
    let local = "config.unsupported = 'NVPTX' not in config.root.targets
config.suffixes = ['.test']
config.substitutions.append(('%word', 'one'))
";
    let lit_python = std::env::var("LIT_PYTHON_BIN").expect("see .ci/test") + "/python3";
    // The second needs a real Python.
    for more in ["", "import zlib\n"] {
        let folder = Sandbox::bare(&[
            ("outside.ll", "; RUN: true"),
            ("copy/lit.local.cfg", &format!("{local}{more}")),
            ("copy/ignored.ll", "; RUN: false"),
            ("copy/sub/bad.test", "RUN: echo %word | grep two"),
            (
                "copy/sub/good.test",
                "REQUIRES: nvptx-registered-target\nRUN: llc --version\nRUN: echo %word %ptxas | grep 'one /'",
            ),
            (
                "copy/off/lit.local.cfg",
                "config.unsupported = 'Z80' not in config.targets",
            ),
            ("copy/off/a.test", "RUN: false"),
        ]);
        let run = |from: &str, paths: &str| {
            let mut command = folder.command(&format!("-j1 --order=lexical {paths}"));
            crate::sandbox::Ran::of(
                command
                    .current_dir(folder.path(from))
                    .env("LITRUN_PYTHON", &lit_python),
            )
        };
        run("", ".").gives(&[
            "UNSUPPORTED copy/off/a.test",
            "FAIL copy/sub/bad.test",
            "PASS copy/sub/good.test",
            "PASS outside.ll",
        ]);
        run("copy/sub", "good.test ../ignored.ll")
            .gives(&["FAIL ignored.ll", "PASS sub/good.test"]);
    }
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
