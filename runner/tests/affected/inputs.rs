//! A test runs when anything that it read, looked for or was given has changed.

use std::fs;
use std::os::unix::fs::symlink;

use super::{RUN, build, chosen, edit, expect};
use crate::sandbox::{LIT_CFG, Ran, Sandbox, wait_until};

#[test]
fn files_and_folders() {
    let suite = Sandbox::suite(&[
        ("absent.test", "RUN: not ls %S/Inputs/later"),
        (
            "built-in.test",
            "RUN: FileCheck %s --input-file %S/Inputs/one\nCHECK: 1",
        ),
        (
            "link.test",
            "RUN: rm -rf %t && mkdir %t && ln -s %S/Inputs %t/in\nRUN: grep 2 %t/in/two",
        ),
        (
            "listed.test",
            "RUN: grep -v folder %S/Inputs/list | xargs cat",
        ),
        ("pointer.test", "RUN: grep 4 %S/Inputs/pointer"),
        (
            "scratch.test",
            "RUN: split-file %s %t\nRUN: sort %t/a > %t.b\nRUN: diff %t/a %t.b\n#--- a\nx\n",
        ),
        ("wildcard.test", "RUN: cat %S/Inputs/many/* | count 1"),
        ("Inputs/one", "1"),
        ("Inputs/two", "2"),
        ("Inputs/three", "3"),
        ("Inputs/four", "4"),
        ("Inputs/list", "Inputs/three"),
        ("Inputs/many/a", "a\n"),
    ]);
    symlink("four", suite.path("Inputs/pointer")).unwrap();
    assert_eq!(chosen(suite.run(RUN).exits(0)).len(), 7);
    suite.write("Inputs/one", "1");
    suite.write("Inputs/unused", "");
    expect(&suite, &[]).exits(0);

    for (file, text, result) in [
        ("Inputs/three", "x", "PASS listed.test"),
        ("Inputs/one", "1 ", "PASS built-in.test"),
        ("Inputs/two", "2 ", "PASS link.test"),
        ("Inputs/many/b", "", "PASS wildcard.test"),
    ] {
        suite.write(file, text);
        expect(&suite, &[result]).prints("CHECK: 1 use Inputs/");
    }
    edit(&suite, "built-in.test", "CHECK: 1", "CHECK: {{1}}");
    expect(&suite, &["PASS built-in.test"]).prints("CHECK: 1 were edited");

    suite.write("Inputs/later", "");
    fs::remove_file(suite.path("Inputs/pointer")).unwrap();
    symlink("two", suite.path("Inputs/pointer")).unwrap();
    expect(&suite, &["FAIL absent.test", "FAIL pointer.test"]);
}

#[test]
fn commands_the_environment_and_the_search_path() {
    let config = format!(
        "{LIT_CFG}config.environment['A'] = lit_config.params.get('a', '')
config.substitutions.append(('%word', lit_config.params.get('word', 'x')))"
    );
    let suite = Sandbox::bare(&[
        ("lit.cfg", &config),
        ("a.test", "RUN: echo %word | sort"),
        ("b.test", "RUN: echo 1 | FileCheck %s\nCHECK: 1"),
    ]);
    let run = |flags: &str| chosen(&suite.run(&format!("{flags} {RUN}")));
    assert_eq!(run("").len(), 2);
    assert_eq!(run("-Dword=y"), ["PASS a.test"]);
    let ran = suite.run(&format!("-Da=1 {RUN}"));
    ran.prints("CHECK: 2 depend on $A, which has changed");
    assert_eq!(run("").len(), 2);
    build(
        &suite,
        "cp /bin/false bin/sort && cp /bin/false bin/FileCheck",
    );
    assert_eq!(run(""), ["FAIL a.test", "FAIL b.test"]);
}

#[test]
fn what_an_earlier_run_left_in_a_build_tree_counts() {
    let suite = Sandbox::suite(&[
        ("a.test", "RUN: not ls %t\nRUN: touch %t"),
        ("b.test", "RUN: echo a > %t\nRUN: grep a %t"),
    ]);
    expect(&suite, &["PASS a.test", "PASS b.test"]);
    expect(&suite, &["FAIL a.test"]);
}

#[test]
fn a_missing_folder_and_the_umask_count() {
    let suite = Sandbox::suite(&[("a.test", "RUN: not mkdir %S/Inputs/inner")]);
    expect(&suite, &["PASS a.test"]);
    let mut masked = std::process::Command::new("sh");
    masked.args([
        "-c",
        &format!("umask 057; exec \"$0\" {RUN}"),
        env!("CARGO_BIN_EXE_litrun"),
    ]);
    for (name, value) in suite.command("").get_envs() {
        match value {
            Some(value) => masked.env(name, value),
            None => masked.env_remove(name),
        };
    }
    masked.current_dir(suite.path(""));
    Ran::of(&mut masked).prints("CHECK: 1 depend on the umask, which has changed");
    expect(&suite, &["PASS a.test"]);
    suite.write("Inputs/other", "");
    expect(&suite, &["FAIL a.test"]);
}

#[test]
fn every_link_on_the_way_counts() {
    let start = "RUN: rm -rf %t && mkdir %t && ln -s %S/Inputs/current %t/link\nRUN:";
    let suite = Sandbox::suite(&[
        ("absent.test", &format!("{start} not cat %t/link/later")),
        ("moved.test", &format!("{start} grep 1 %t/link/file")),
        ("Inputs/one/file", "1"),
        ("Inputs/two/file", "2"),
    ]);
    symlink("one", suite.path("Inputs/current")).unwrap();
    expect(&suite, &["PASS absent.test", "PASS moved.test"]);
    expect(&suite, &[]);
    suite.write("Inputs/one/later", "");
    expect(&suite, &["FAIL absent.test"]);
    build(&suite, "ln -sfn two Inputs/current");
    expect(&suite, &["PASS absent.test", "FAIL moved.test"]);
}

#[test]
fn a_file_that_changes_while_the_test_runs_counts_as_changed() {
    // `tail` ends when the process that it is told of does.
    let test = "RUN: cat %S/input\nRUN: touch %t\nRUN: xargs -a %S/pid tail -s 0.01 -f /dev/null --pid\nRUN: grep good %S/input";
    let suite = Sandbox::suite(&[("a.test", test), ("input", "bad")]);
    let mut gate = std::process::Command::new("cat")
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    suite.write("pid", gate.id().to_string());
    std::thread::scope(|scope| {
        scope.spawn(|| expect(&suite, &["PASS a.test"]));
        wait_until(|| suite.path("Output/a.test.tmp").exists());
        suite.write("input", "good");
        gate.wait().unwrap();
    });
    suite.write("input", "bad");
    fs::remove_file(suite.path("Output/a.test.tmp")).unwrap();
    expect(&suite, &["FAIL a.test"]).prints("CHECK: 1 use input, which has changed");
}

#[test]
fn the_size_of_a_program_counts_for_a_test_that_asks() {
    let suite = Sandbox::suite(&[("a.test", "RUN: test -s %S/tool"), ("tool", "#!")]);
    expect(&suite, &["PASS a.test"]);
    expect(&suite, &[]);
    suite.write("tool", "");
    expect(&suite, &["FAIL a.test"]);
}

#[test]
fn scripts_always_run() {
    let suite = Sandbox::suite(&[
        ("a.test", "RUN: script"),
        ("b.test", "RUN: sh -c true"),
        ("c.test", "RUN: env -i /bin/true"),
        ("bin/script", "#!/bin/sh\n"),
    ]);
    for _ in 0..2 {
        expect(&suite, &["PASS a.test", "PASS b.test", "PASS c.test"]);
    }
}

#[test]
fn what_a_warm_llc_reads_counts() {
    let suite = Sandbox::bare(&[("body.inc", "define void @f() { ret void }")]);
    for number in 0..8 {
        let test = "; RUN: llc -mtriple=nvptx64 %S/body.inc -o - | FileCheck %s\n; CHECK: .func f(";
        suite.write(&format!("{number}.ll"), test);
    }
    let ran = suite.run("--affected -j1 .");
    assert_eq!(chosen(ran.exits(0)).len(), 8);
    suite.run("--affected .").exits(0).gives(&[]);
    edit(&suite, "body.inc", "@f", "@g");
    suite
        .run("--affected .")
        .exits(1)
        .prints("CHECK: Failed: 8");
}
