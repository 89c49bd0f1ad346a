//! The wheel at `LITRUN_WHEEL`, installed in a new virtual environment.

use std::fs;

use super::launcher::PRINT_PYTHON;
use super::{cmake, command_in, exported};
use crate::sandbox::{LIT_CFG, Ran, Sandbox, source};

const LITRUN: &str = "my vénv/bin/litrun";
const LAUNCHER: &str = "my vénv/bin/litrun-lit";

/// A folder with the environment in it.
fn installed() -> Sandbox {
    let sandbox = Sandbox::bare(&[]);
    Ran::of(command_in(&sandbox, "python3").args(["-m", "venv", "my vénv"])).exits(0);
    Ran::of(
        command_in(&sandbox, sandbox.path("my vénv/bin/pip"))
            .args(["install", "--no-index", "--disable-pip-version-check"])
            .arg(exported("LITRUN_WHEEL")),
    )
    .exits(0)
    .prints("CHECK: Successfully installed llvm{{[-_]}}litrun");
    sandbox
}

#[test]
#[ignore = "needs a wheel: run .ci/wheel"]
fn both_commands_run_real_tools_cold_and_warm() {
    let sandbox = installed();
    for command in [LITRUN, LAUNCHER] {
        for (flag, is_warm) in [("--no-warm-tools", false), ("--warm-tools", true)] {
            Ran::of(
                command_in(&sandbox, sandbox.path(command))
                    .args([flag, "-v", "--require-feature=ptxas", "-o", "report.json"])
                    .arg(source("../suites/nvptx")),
            )
            .exits(0);
            let report = sandbox.read("report.json").replace(' ', "");
            assert_eq!(
                report.contains("\"warm\":true"),
                is_warm,
                "{command} {flag}"
            );
        }
    }
}

#[test]
#[ignore = "needs a wheel: run .ci/wheel"]
fn its_launcher_names_the_environments_python() {
    let sandbox = installed();
    sandbox.write("suite/lit.cfg", format!("{LIT_CFG}{PRINT_PYTHON}"));
    sandbox.write("suite/a.test", "RUN: true");
    Ran::of(command_in(&sandbox, sandbox.path(LAUNCHER)).arg("suite"))
        .exits(0)
        .prints("CHECK: python {{.*}}/my vénv/bin/python3");
}

#[test]
#[ignore = "needs a wheel: run .ci/wheel"]
fn its_launcher_serves_cmake() {
    let sandbox = installed();
    cmake::check_project(&sandbox.path(LITRUN), &sandbox.path(LAUNCHER));
}

/// maturin checks the program's own symbols, but not those of the library embedded in it.
#[test]
#[ignore = "needs a wheel: run .ci/wheel"]
fn nothing_in_it_needs_a_glibc_newer_than_2_28() {
    let program = fs::read(installed().path(LITRUN)).unwrap();
    let version = regex::bytes::Regex::new(r"\x00GLIBC_2\.(\d+)").unwrap();
    let minors = version
        .captures_iter(&program)
        .map(|found| str::from_utf8(&found[1]).unwrap().parse::<u32>().unwrap());
    let newest = minors.max().expect("the program links glibc");
    assert!(newest <= 28, "it needs glibc 2.{newest}");
}
