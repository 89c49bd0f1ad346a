//! Nothing on the command line is ignored in silence.

use crate::sandbox::{Ran, Sandbox};

#[test]
fn every_job_that_is_asked_for_is_done() {
    let suite = Sandbox::suite(&[(
        "a.test",
        "RUN: echo a | FileCheck %s\nCHECK: a\nCHECK-NEXT b\n",
    )]);
    let ran = suite.run("--lint --show-tests --print-commands .");
    ran.exits(1)
        .prints("CHECK: S :: a.test\nCHECK: a.test:3\nCHECK: echo a");
}

#[test]
fn a_flag_that_can_have_no_effect_gets_a_warning() {
    let suite = Sandbox::suite(&[("a.test", "RUN: true")]);
    for (flags, warning) in [
        (
            "-q --show-tests --update-tests",
            "--update-tests has no effect",
        ),
        (
            "--lint --xunit-xml-output r.xml",
            "--xunit-xml-output has no effect",
        ),
        (
            "--no-execute --generate-checks",
            "--generate-checks has no effect",
        ),
        ("--llvm-bin /nowhere", "--llvm-bin has no effect"),
        ("--ptxas /nowhere", "--ptxas has no effect"),
        ("--vg-leak", "--vg-leak has no effect without --vg"),
    ] {
        suite.run(&format!("{flags} .")).exits(0).complains(warning);
    }
}

#[test]
fn lit_opts_are_flags_even_after_a_double_dash() {
    let suite = Sandbox::suite(&[("-a.test", "REQUIRES: x\nRUN: true")]);
    let ran = Ran::of(suite.command("-- -a.test").env("LIT_OPTS", "--feature x"));
    ran.exits(0).gives(&["PASS -a.test"]);
}

#[test]
fn a_shortened_flag_outlives_a_new_flag_that_starts_the_same() {
    let suite = Sandbox::suite(&[("a.test", "RUN: true")]);
    suite.run("--qu --all --filter none .").exits(0).gives(&[]);
}
