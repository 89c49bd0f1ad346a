//! A record that one job saves serves another, and the reports name what has no test.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use super::{RUN, build, chosen, edit, expect, link};
use crate::sandbox::{LIT_CFG, Ran, Sandbox, check, source};

const TOOL: &str = "int first(void) { return 0; } int second(void) { return 0; }
int main(int count, char **words) { return count > 1 ? first() : second(); } // End";

/// The action's script, in a shell that has first run `before`.
fn action(suite: &Sandbox, record: &str, before: &str) -> Ran {
    let litrun = Path::new(env!("CARGO_BIN_EXE_litrun")).parent().unwrap();
    let script = source("../.github/actions/run/run.sh");
    let mut shell = Command::new("bash");
    shell
        .args(["-c", &format!("PATH=$1:$PATH; {before}; . \"$0\"")])
        .args([&script, litrun]);
    for name in [
        "LLVM_BIN",
        "PTXAS",
        "SHARDS",
        "SHARD",
        "SHARD_TIMES",
        "JUNIT",
    ] {
        shell.env(format!("INPUT_{name}"), "");
    }
    shell
        .envs([
            ("INPUT_PATHS", "."),
            ("INPUT_ARGS", "--path=bin"),
            ("INPUT_RECORD", record),
        ])
        .env("RUNNER_TEMP", suite.path("../runner"))
        .env("GITHUB_STEP_SUMMARY", suite.path("../summary"));
    Ran::of(shell.current_dir(suite.path("")))
}

#[test]
fn the_action_saves_a_record_that_serves_a_fresh_machine() {
    let folders = "config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = config.test_source_root + '/out'";
    let suite = Sandbox::bare(&[
        ("lit.cfg", &format!("import os\n{LIT_CFG}{folders}")),
        ("tool.c", TOOL),
        ("sub/a.test", "RUN: tool a > %t"),
        ("sub/b.test", "RUN: tool > %t"),
    ]);
    link(&suite, "gcc", "tool", "tool.c");
    for _ in 0..2 {
        assert_eq!(chosen(action(&suite, "save", "true").exits(0)).len(), 2);
    }
    let record = "../runner/litrun-cache/litrun/affected";
    build(
        &suite,
        &format!("tar cPf ../saved {record} && rm -r ../runner out objects bin .ninja_log"),
    );
    edit(
        &suite,
        "tool.c",
        "first(void) { return 0;",
        "first(void) { return 1;",
    );
    link(&suite, "gcc", "tool", "tool.c");
    build(&suite, "umask 002 && tar xPf ../saved");
    let ran = action(&suite, "restore", "ulimit -S -i 1000 -u 9000");
    assert_eq!(chosen(ran.exits(1)), ["FAIL sub/a.test"], "{}", ran.stdout);
    action(&suite, "restore", "ulimit -S -s 4000")
        .prints("CHECK: 1 depend on the limit on stack size");
    action(&suite, "both", "true")
        .exits(2)
        .complains("'save', 'restore' or empty");
}

#[test]
fn the_reports_list_every_function_that_has_no_test() {
    let suite = Sandbox::suite(&[("tool.cpp", TOOL), ("a.test", "RUN: tool")]);
    link(&suite, "g++", "tool", "tool.cpp");
    expect(&suite, &["PASS a.test"]);
    let numbers = 10..22;
    let instances = numbers
        .clone()
        .map(|it| format!("template int added<{it}>();"));
    let added =
        "template <int N> int added() { return N; }".to_owned() + &String::from_iter(instances);
    edit(&suite, "tool.cpp", "// End", &added);
    link(&suite, "g++", "tool", "tool.cpp");
    let mut command = suite.command(&format!("--github -o report.json {RUN}"));
    Ran::of(command.env("GITHUB_STEP_SUMMARY", suite.path("summary")))
        .exits(0)
        .prints("CHECK: and 2 more");
    let report: serde_json::Value = serde_json::from_str(&suite.read("report.json")).unwrap();
    let names = Vec::from_iter(numbers.map(|it| format!("added<{it}>")));
    assert_eq!(report["untested_functions"], serde_json::json!(names));
    check(
        &suite.read("summary"),
        "CHECK: enters 12 changed\nCHECK-COUNT-12: added&lt;",
    );
}

#[test]
fn a_cache_folder_that_is_passed_over_is_named() {
    let suite = Sandbox::suite(&[("a.test", "RUN: true"), ("../cache/litrun/other", "")]);
    fs::set_permissions(
        suite.path("../cache/litrun"),
        fs::Permissions::from_mode(0o775),
    )
    .unwrap();
    let ran = Ran::of(suite.command(RUN).env("HOME", suite.path("../home")));
    ran.exits(0)
        .complains("cache/litrun: it is a link, or others can change it");
}
