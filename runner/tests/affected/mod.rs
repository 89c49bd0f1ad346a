//! `--affected` and `--covering`, on a small C++ program that is edited and linked again.
#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

mod builds;
mod ci;
mod edits;
mod inputs;
mod linking;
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

/// Has Ninja make `bin/OUTPUT`, from an object file for each source. Other words go to the linker.
#[track_caller]
fn link(suite: &Sandbox, compiler: &str, output: &str, words: &str) {
    let is_source = |word: &&str| word.ends_with(".c") || word.ends_with(".cpp");
    let (sources, flags): (Vec<_>, Vec<_>) = words.split_whitespace().partition(is_source);
    let mut rules = format!(
        "rule compile\n  command = {compiler} -ffunction-sections -fdata-sections -MD -c $in -o $out\n  \
         depfile = objects/$in.d\nrule link\n  command = {compiler} $in {} '-Wl,-rpath,$$ORIGIN' -o $out\n",
        flags.join(" ")
    );
    let mut objects = String::new();
    for source in sources {
        rules += &format!("build objects/{source}.o: compile {source}\n");
        objects += &format!(" objects/{source}.o");
    }
    suite.write(
        &format!("{output}.rules"),
        rules + &format!("build bin/{output}: link{objects}\n"),
    );
    let manifest = "for rules in *.rules; do echo subninja $rules; done > build.ninja";
    build(
        suite,
        &format!("{manifest} && rm -f bin/{output} && ninja bin/{output}"),
    );
}

#[track_caller]
fn edit(suite: &Sandbox, file: &str, old: &str, new: &str) {
    let text = suite.read(file);
    assert_eq!(text.matches(old).count(), 1, "{old} in {file}");
    suite.write(file, text.replace(old, new));
}
