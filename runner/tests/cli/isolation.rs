//! No verdict depends on another run, whether it came before or is going on.

use std::fs;
use std::process::{Child, Stdio};

use crate::sandbox::{Ran, Sandbox, wait_until};

/// The built-in profile's suites run in litrun's own scratch folder, as do these.
const TOML: &str = "version = 1\nname = 'S'\nsuffixes = ['.test']\n";

/// Writes its parameter to `%t`, waits to be let go, and expects to find the same there.
const HOLDS_TEMP: &str = "RUN: echo %who > %t
RUN: touch %S/%who.started
RUN: sh -c 'until [ -e %S/go ]; do sleep 0.05; done'
RUN: grep %who %t";

fn start(suite: &Sandbox, arguments: &str) -> Child {
    let mut command = suite.command(arguments);
    let log = fs::File::create(suite.path("stderr")).unwrap();
    command.stdout(Stdio::null()).stderr(log).spawn().unwrap()
}

#[test]
fn two_runs_of_one_test_take_turns_and_other_tests_do_not_wait() {
    let files = [("a.test", HOLDS_TEMP), ("b.test", "RUN: echo > %t")];
    let scratch = Sandbox::bare(&[&files[..], &[("litrun.toml", TOML)]].concat());
    for suite in [Sandbox::suite(&files), scratch] {
        let mut first = start(&suite, "--subst %who=one a.test");
        wait_until(|| suite.path("one.started").exists());
        suite.run("b.test").gives(&["PASS b.test"]);

        let mut second = start(&suite, "--subst %who=two a.test");
        wait_until(|| suite.read("stderr").contains("waiting for another run"));
        assert!(!suite.path("two.started").exists());
        suite.write("go", "");
        assert!(first.wait().unwrap().success());
        assert!(second.wait().unwrap().success());
    }
}

#[test]
fn two_lines_of_one_test_take_turns() {
    let line = |word| format!("RUN: echo {word} > %t && sleep 0.3 && grep {word} %t\n");
    let suite = Sandbox::suite(&[("a.test", &(line("one") + &line("two")))]);
    let ran = suite.run("-j2 a.test:1 a.test:2");
    ran.gives(&["PASS a.test", "PASS a.test"]);
}

#[test]
fn a_test_that_runs_itself_gets_another_temp_and_no_deadlock() {
    let litrun = env!("CARGO_BIN_EXE_litrun");
    let test = format!(
        "RUN: echo outer > %t
         RUN: %if inner %{{ echo inner > %t %}} %else %{{ env -i PATH=/usr/bin:/bin {litrun} --clean --feature inner %s %}}
         RUN: grep %if inner %{{ inner %}} %else %{{ outer %}} %t"
    );
    let suite = Sandbox::suite(&[("a.test", &test)]);
    suite.run("-v --timeout 60 .").gives(&["PASS a.test"]);
}

#[test]
fn a_whole_test_starts_clean_in_the_scratch_folder() {
    let suite = Sandbox::bare(&[("litrun.toml", TOML), ("precious/file", "")]);
    suite.write(
        "a.test",
        "RUN: echo > %t.s; mkdir -p %t.d/e; ln -s %S/precious %t.d/e/link; ln -s %S/precious %t",
    );
    suite.write("a.test.tmp2.test", "RUN: echo > %t");
    suite.run(".").exits(0);

    suite.write("a.test", "RUN: cat %t.s\nRUN: true");
    suite.run("a.test:1").gives(&["PASS a.test"]);
    suite.run("a.test").gives(&["FAIL a.test"]);
    suite.write(
        "a.test",
        "RUN: not ls -d %t.d\nRUN: not ls -d %t\nRUN: cat %t2.test.tmp",
    );
    suite.run("-v a.test").gives(&["PASS a.test"]);
    assert!(suite.path("precious/file").exists());
}

#[test]
fn under_a_lit_config_old_files_stay_unless_cleaned() {
    let suite = Sandbox::suite(&[("a.test", "RUN: cat %t.s"), ("Output/a.test.tmp.s", "")]);
    suite.run(".").gives(&["PASS a.test"]);
    suite.run("--clean .").gives(&["FAIL a.test"]);
}

#[test]
fn files_from_a_run_that_came_and_went_are_cleaned_too() {
    let b = "RUN: %if other %{ touch %t.left %} %else %{ not ls %t.left %}";
    let suite = Sandbox::suite(&[("a.test", HOLDS_TEMP), ("b.test", b)]);
    let mut first = start(&suite, "--clean -j1 --order lexical --subst %who=one .");
    wait_until(|| suite.path("one.started").exists());
    suite.run("--clean --feature other b.test").exits(0);
    suite.write("go", "");
    assert!(first.wait().unwrap().success());
}

#[test]
fn the_reproduce_command_has_the_earlier_lines_that_are_needed() {
    let test = "RUN: true\nRUN: echo wrong > data.txt\nRUN: echo > other.txt\nRUN: FileCheck %s < data.txt\nCHECK: wanted";
    let suite = Sandbox::suite(&[("a.test", test)]);
    let ran = suite.run("--failure-view a.test");
    ran.prints("CHECK: Reproduce: {{.*}}a.test:2,4{{'?$}}");
    suite.run("a.test:2,4").exits(1);
    suite.write("a.test", test.replace("wrong", "wanted"));
    assert_eq!(suite.run("a.test:2,4").exits(0).stderr, "");
}

#[test]
fn suites_of_one_name_stay_apart() {
    let suite = Sandbox::bare(&[
        ("x/test/lit.cfg", crate::sandbox::LIT_CFG),
        ("y/test/lit.cfg", crate::sandbox::LIT_CFG),
        ("x/test/a.test", "RUN: true"),
        ("y/test/a.test", "RUN: false"),
    ]);
    let shard = |index: usize, paths: &str| -> Ran {
        let reports = format!("--xunit-xml-output {index}.xml --save-times {index}.txt");
        suite.run(&format!(
            "--num-shards 2 --run-shard {index} {reports} {paths}"
        ))
    };
    shard(1, "x/test y/test").gives(&["PASS a.test"]);
    shard(2, "y/test x/test").gives(&["FAIL a.test"]);
    suite.run("--merge-junit all.xml 1.xml 2.xml").exits(0);
    crate::sandbox::check(
        &(suite.read("all.xml") + &suite.read("1.txt") + &suite.read("2.txt")),
        r#"CHECK: <testsuite {{.*}}name="S (x/test)"
           CHECK: <testsuite {{.*}}name="S (y/test)"
           CHECK: S (x/test) :: a.test
           CHECK: S (y/test) :: a.test"#,
    );
}
