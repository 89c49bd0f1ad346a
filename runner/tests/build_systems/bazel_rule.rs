//! `litrun_test` under a real Bazel.

use std::fs;
use std::os::unix::fs::symlink;

use super::{LITRUN, command_in, exported};
use crate::sandbox::{LIT_CFG, Ran, Sandbox, source};

const BUILD: &str = r#"
load("@litrun//:defs.bzl", "litrun_test")
load(":tool.bzl", "tool")

litrun_test(
    name = "nvptx",
    srcs = glob(["nvptx/*.ll"]),
    litrun = "bin/litrun",
    shard_count = 3,
    tools = ["@llvm//:llc"],
)

litrun_test(
    name = "configured",
    srcs = ["configured/it's here.test"],
    data = ["configured/lit.cfg", "configured/input"],
    env = {"GREETING": "hello"},
    litrun = "bin/litrun",
    tags = ["cpu:2"],
    tools = [":greet"],
)

tool(name = "greet", script = "greet.sh", data = ["name"])

litrun_test(
    name = "python",
    srcs = ["python/a.test"],
    data = ["python/lit.cfg"],
    litrun = "bin/litrun",
    tools = ["bin/python3"],
)

litrun_test(
    name = "undeclared_python",
    srcs = ["python/a.test"],
    data = ["python/lit.cfg"],
    litrun = "bin/litrun",
)

litrun_test(
    name = "undeclared_tool",
    srcs = ["opt.ll"],
    litrun = "bin/litrun",
    tools = ["@llvm//:llc"],
)
"#;

/// A built program with runfiles of its own. Bazel's `sh_binary` would download other rules.
const TOOL_RULE: &str = r#"
def _tool(ctx):
    program = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = program, target_file = ctx.file.script, is_executable = True)
    return [DefaultInfo(executable = program, runfiles = ctx.runfiles(ctx.files.data))]

tool = rule(_tool, executable = True, attrs = {
    "script": attr.label(allow_single_file = True),
    "data": attr.label_list(allow_files = True),
})
"#;

/// A Bazel workspace, whose server ends with it.
struct Workspace(Sandbox);

impl Workspace {
    fn new() -> Self {
        let python = exported("LIT_PYTHON_BIN").join("python3");
        let sandbox = Sandbox::bare(&[
            ("BUILD", BUILD),
            ("tool.bzl", TOOL_RULE),
            ("WORKSPACE", &repositories()),
            ("configured/lit.cfg", LIT_CFG),
            ("configured/input", "declared\n"),
            (
                "configured/it's here.test",
                "RUN: greet > \"%t\"
                 RUN: cat \"%t\" %S/input | FileCheck \"%s\"
                 CHECK: hello Bazel
                 CHECK-NEXT: declared",
            ),
            (
                "greet.sh",
                "#!/bin/sh\necho $GREETING $(cat $RUNFILES_DIR/*/name)",
            ),
            ("name", "Bazel"),
            ("python/lit.cfg", &format!("import sqlite3\n{LIT_CFG}")),
            ("python/a.test", "RUN: true"),
            ("bin/python3", &format!("#!/bin/sh\nexec {python:?} \"$@\"")),
            ("opt.ll", "; RUN: opt --version"),
        ]);
        symlink(LITRUN, sandbox.path("bin/litrun")).unwrap();
        let test = fs::read(source("tests/build_systems/project/test/CodeGen/add.ll")).unwrap();
        for name in ["a", "b", "c", "d"] {
            sandbox.write(&format!("nvptx/{name}.ll"), &test);
        }
        Self(sandbox)
    }

    fn bazel(&self, arguments: &str) -> Ran {
        let output = self.0.path("../output");
        Ran::of(
            command_in(&self.0, exported("BAZEL"))
                .args(["--nohome_rc", "--max_idle_secs=60"])
                .arg(format!("--output_base={}", output.display()))
                .args(arguments.split(' ')),
        )
    }

    /// Bzlmod would need a registry.
    fn test(&self, arguments: &str) -> Ran {
        self.bazel(&format!(
            "test --noenable_bzlmod --repository_disable_download --test_output=all {arguments}"
        ))
    }

    /// The tests that each shard's JUnit file names.
    fn reported(&self) -> [String; 3] {
        let case = regex::Regex::new(r#"<testcase name="(\w)\.ll""#).unwrap();
        [1, 2, 3].map(|shard| {
            let report = format!("bazel-testlogs/nvptx/shard_{shard}_of_3/test.xml");
            let report = self.0.read(&report);
            let names = case.captures_iter(&report);
            names.map(|found| found[1].to_owned()).collect()
        })
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        self.bazel("clean --expunge --noenable_bzlmod");
    }
}

fn repositories() -> String {
    format!(
        r#"
local_repository(name = "litrun", path = {:?})
new_local_repository(name = "llvm", path = {:?}, build_file_content = 'exports_files(["llc"])')
"#,
        source("bazel"),
        exported("LLVM19"),
    )
}

/// Bazel's status when the build worked and a test failed.
const TEST_FAILED: i32 = 3;

#[test]
#[ignore = "needs Bazel: run .ci/bazel"]
fn a_sharded_target_is_green_filtered_and_red() {
    let workspace = Workspace::new();
    workspace.test("//:nvptx").exits(0);
    assert_eq!(workspace.reported(), ["ad", "b", "c"]);
    workspace
        .test("//:nvptx")
        .exits(0)
        .prints("CHECK: (cached) PASSED");

    workspace.test("--test_filter=c.ll //:nvptx").exits(0);
    assert_eq!(workspace.reported().concat(), "c");

    let broken = workspace.0.read("nvptx/b.ll").replace("add.s32", "sub.s32");
    workspace.0.write("nvptx/b.ll", broken);
    workspace.test("//:nvptx").exits(TEST_FAILED).prints(
        "CHECK: FAIL: LLVM :: nvptx/b.ll
         CHECK: sub.s32
         CHECK: FAILED in 1 out of 3",
    );
}

#[test]
#[ignore = "needs Bazel: run .ci/bazel"]
fn tests_get_what_is_declared_and_no_other_llvm_or_python() {
    let workspace = Workspace::new();
    workspace.test("//:configured //:python").exits(0);
    workspace
        .test("//:undeclared_tool")
        .exits(TEST_FAILED)
        .prints("CHECK: FAIL: LLVM :: opt.ll");
    workspace
        .test("//:undeclared_python")
        .exits(TEST_FAILED)
        .prints("CHECK: python/lit.cfg:1");

    // A change to any input must miss Bazel's cache.
    for input in ["configured/input", "name", "configured/lit.cfg"] {
        let original = workspace.0.read(input);
        workspace.0.write(input, "changed\n");
        workspace.test("//:configured").exits(TEST_FAILED);
        workspace.0.write(input, original);
        workspace.test("//:configured").exits(0);
    }
}
