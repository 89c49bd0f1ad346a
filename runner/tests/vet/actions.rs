//! The scripts of the GitHub actions, and the manual's pre-commit hook, in a real repository.

use std::path::Path;
use std::process::Command;

use super::findings;
use crate::sandbox::{LIT_CFG, Ran, Sandbox, source};

/// Runs a shell command with litrun on `PATH`, and the variables that GitHub would set.
fn shell(sandbox: &Sandbox, command: &str) -> Ran {
    let folder = Path::new(env!("CARGO_BIN_EXE_litrun")).parent().unwrap();
    let inputs = "ARGS LLVM_BIN PTXAS SHARDS SHARD SHARD_TIMES JUNIT RECORD".split(' ');
    let mut bash = Command::new("bash");
    bash.args(["-ec", command])
        .current_dir(sandbox.path(""))
        .envs(inputs.map(|name| (format!("INPUT_{name}"), "")))
        .envs([
            ("INPUT_PATHS", "test"),
            ("INPUT_BASE", "base"),
            ("GITHUB_JOB", "job"),
        ])
        .envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("EMAIL", "a@example.org"),
        ])
        .envs([("GIT_AUTHOR_NAME", "A"), ("GIT_COMMITTER_NAME", "A")])
        .env_remove("GITHUB_STEP_SUMMARY")
        .env("GITHUB_OUTPUT", sandbox.path("../outputs"))
        .env("RUNNER_TEMP", sandbox.path(".."))
        .env("XDG_CACHE_HOME", sandbox.path("../cache"))
        .env("ACTIONS", source("../.github/actions"))
        .env(
            "PATH",
            format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()),
        );
    Ran::of(&mut bash)
}

#[test]
fn the_hook_and_the_action_vet_only_the_tests_that_changed() {
    let page = std::fs::read_to_string(source("../docs/vet.md")).unwrap();
    let hook = &page[page.find("#!/bin/sh").unwrap()..];
    let repository = Sandbox::bare(&[
        ("test/lit.cfg", LIT_CFG),
        ("test/old.test", "RUN: touch old"),
    ]);
    shell(
        &repository,
        "git init -q && git add . && git commit -qm one && git branch base",
    )
    .exits(0);
    repository.write(".git/hooks/pre-commit", &hook[..hook.find("```").unwrap()]);
    let action = || shell(&repository, r#"bash "$ACTIONS/vet/vet.sh""#);

    repository.write("test/Inputs/a.test", "RUN: false");
    repository.write("test/notes", "No test.");
    shell(&repository, "git add . && git commit -qm two").exits(0);
    action().exits(0).prints("CHECK: changes no test");

    repository.write("test/new é.test", "RUN: touch new");
    let refused = shell(&repository, "git add . && git commit -qm three 2>&1");
    assert_eq!(findings(refused.exits(1)), ["test/new é.test:1 stray-file"]);
    shell(&repository, "git commit -qm three --no-verify").exits(0);
    assert_eq!(
        findings(action().exits(1)),
        ["test/new é.test:1 stray-file"]
    );
}

#[test]
fn the_run_action_gathers_what_a_failure_needs() {
    let failing = "RUN: seq 100000 104000 | FileCheck %s\nCHECK: 100001\nCHECK-NEXT: 100003";
    let sandbox = Sandbox::bare(&[("test/lit.cfg", LIT_CFG), ("test/a \"b\".test", failing)]);
    shell(&sandbox, r#"bash "$ACTIONS/run/run.sh""#).exits(1);
    shell(&sandbox, r#"bash "$ACTIONS/run/collect.sh""#).exits(0);
    let outputs = sandbox.read("../outputs");
    let folder = outputs
        .lines()
        .find_map(|line| line.strip_prefix("folder="))
        .unwrap();
    let report: serde_json::Value =
        serde_json::from_str(&sandbox.read(&format!("{folder}/report.json"))).unwrap();
    let file = report["tests"][0]["actual_output"].as_str().unwrap();
    assert!(
        sandbox
            .read(&format!("{folder}{file}"))
            .contains("\n102345\n")
    );
}
