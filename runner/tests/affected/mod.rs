//! `--affected` and `--covering`, on a small C++ program that is edited and linked again.
#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

mod edits;
mod inputs;
mod records;

use std::process::Command;

use crate::sandbox::{Ran, Sandbox};

const RUN: &str = "--affected --order=lexical -j2 --path bin .";

/// The tests that a run has not left out, in the order of their names.
fn chosen(ran: &Ran) -> Vec<String> {
    let mut results = ran.results();
    results.sort_by(|a, b| {
        a.split_once(' ')
            .unwrap()
            .1
            .cmp(b.split_once(' ').unwrap().1)
    });
    results
}

#[track_caller]
fn expect(suite: &Sandbox, results: &[&str]) -> Ran {
    let ran = suite.run(RUN);
    assert_eq!(chosen(&ran), results, "{}\n{}", ran.stdout, ran.stderr);
    ran
}

/// Runs a command, such as a compiler's, in the suite's folder.
#[track_caller]
fn build(suite: &Sandbox, command: &str) {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("mkdir -p bin && {command}")]);
    Ran::of(shell.current_dir(suite.path(""))).exits(0);
}

#[track_caller]
fn edit(suite: &Sandbox, file: &str, old: &str, new: &str) {
    let text = suite.read(file);
    assert_eq!(text.matches(old).count(), 1, "{old} in {file}");
    suite.write(file, text.replace(old, new));
}
