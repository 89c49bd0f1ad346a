//! The project in `project/`, built with LLVM's own CMake rules.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use super::{LITRUN, command_in, exported};
use crate::sandbox::{Ran, Sandbox, source};

#[test]
fn check_targets_and_ctest_run_through_the_launcher() {
    let tools = Sandbox::bare(&[]);
    fs::create_dir(tools.path("é b")).unwrap();
    tools.run("--write-launcher 'é b/lit'").exits(0);
    check_project(LITRUN.as_ref(), &tools.path("é b/lit"));
}

/// Each way to run the project's tests is green, and then red once a CHECK line is wrong.
pub fn check_project(litrun: &Path, launcher: &Path) {
    let project = copy_of_project();
    let run = |program: &str, arguments: &str| {
        Ran::of(command_in(&project, program).args(arguments.split(' ')))
    };
    let llvm = exported("LLVM19").join("../lib/cmake/llvm");
    Ran::of(
        command_in(&project, "cmake")
            .args(["-S", "source", "-B", "build", "-G", "Ninja"])
            .arg(format!("-DLLVM_DIR={}", llvm.display()))
            .arg(format!("-DLLVM_EXTERNAL_LIT={}", launcher.display()))
            .arg(format!("-DLITRUN={}", litrun.display())),
    )
    .exits(0);
    // As llvm-lit is used: from outside the build, on a source folder.
    Ran::of(command_in(&project, litrun).args(["--write-launcher", "build/llvm-lit"])).exits(0);
    let ways = [
        ("ninja", "-C build check-example", 2),
        ("ninja", "-C build check-example-tool", 1),
        ("ctest", "--test-dir build --verbose", 2),
        (
            "python3",
            "build/llvm-lit -Dguest=CMake source/test/Tool",
            1,
        ),
    ];
    for (program, arguments, tests) in ways {
        run(program, arguments)
            .exits(0)
            .prints(&format!("CHECK: Passed: {tests} (100.00%)"));
    }

    let test = "source/test/Tool/greet.test";
    project.write(test, project.read(test).replace("Hello", "Goodbye"));
    for (program, arguments, _) in ways {
        let ran = run(program, arguments);
        ran.prints("CHECK: FAIL: Example :: Tool/greet.test\nCHECK: Failed: 1");
        assert_ne!(ran.status, Some(0));
    }
}

fn copy_of_project() -> Sandbox {
    let (sandbox, project) = (Sandbox::bare(&[]), source("tests/build_systems/project"));
    for entry in WalkDir::new(&project) {
        let file = entry.unwrap().into_path();
        if file.is_file() {
            let name = file.strip_prefix(&project).unwrap().display();
            sandbox.write(&format!("source/{name}"), fs::read(&file).unwrap());
        }
    }
    sandbox
}
