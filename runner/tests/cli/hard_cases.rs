//! The suites in `tests/cases`, which lit gets wrong. Each `EXPECTED.md` gives the problem.

use std::fs;

use crate::sandbox::{Sandbox, check, source};

fn case(name: &str) -> Sandbox {
    let sandbox = Sandbox::bare(&[]);
    for entry in fs::read_dir(source("tests/cases").join(name)).unwrap() {
        let entry = entry.unwrap();
        sandbox.write(
            entry.file_name().to_str().unwrap(),
            fs::read(entry.path()).unwrap(),
        );
    }
    sandbox
}

#[test]
fn an_external_shell_is_accepted() {
    case("external-shell-config")
        .run("-j1 -v .")
        .gives(&["PASS a.test"]);
}

#[test]
fn a_keyword_counts_inside_data() {
    case("directive-in-data")
        .run("-j1 -v .")
        .gives(&["UNSUPPORTED a.test"]);
}

#[test]
fn a_child_that_holds_the_pipe_is_reported_and_ended() {
    let ran = case("background-child").run("-j1 -v --timeout=1 .");
    ran.gives(&["PASS a.test"])
        .complains("note: case :: a.test: ");
}

#[test]
fn env_alone_obeys_redirects_and_pipes() {
    case("bare-env-redirect")
        .run("-j1 --order=lexical .")
        .gives(&["FAIL pipe.test", "PASS redirect.test"]);
}

#[test]
fn a_torn_times_file_is_replaced() {
    let case = case("torn-times-file");
    case.write(".lit_test_times.txt", "1.5e-0");
    case.run("-j1 .").exits(0).gives(&["PASS a.test"]);
    check(
        &case.read(".lit_test_times.txt"),
        "CHECK-NOT: 1.5e-0{{$}}\nCHECK: {{^[0-9.]+e-?[0-9]+}} a.test",
    );
}

#[test]
fn a_flaky_pass_keeps_its_failed_attempt() {
    let case = case("flaky-evidence-lost");
    case.run("-j1 --xunit-xml-output=r.xml .")
        .exits(0)
        .prints("CHECK: FLAKYPASS: case :: a.test (1 of 1, 2 of 2 attempts)");
    check(
        &case.read("r.xml"),
        "CHECK: <system-out>\nCHECK: # | first-attempt",
    );
}

#[test]
fn capital_t_is_the_output_folder() {
    case("capital-t").run("-j1 -v .").gives(&["PASS a.test"]);
}

#[test]
fn shards_ignore_each_machines_history() {
    let case = case("shard-overlap");
    case.write(
        ".lit_test_times.txt",
        "9 a.test\n8 b.test\n7 c.test\n6 d.test\n",
    );
    let shard = |number| {
        case.run(&format!("-j1 --num-shards=2 --run-shard={number} ."))
            .results()
    };
    let mut results = [shard(1), shard(2)].concat();
    results.sort();
    assert_eq!(
        results,
        ["PASS a.test", "PASS b.test", "PASS c.test", "PASS d.test"]
    );
}
