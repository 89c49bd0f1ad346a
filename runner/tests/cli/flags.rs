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
fn a_shortened_flag_has_lits_meaning_or_is_an_error_that_lists_the_choices() {
    let suite = Sandbox::suite(&[("a.test", "RUN: true")]);
    suite.run("--qu --all --filter none .").exits(0).gives(&[]);
    suite
        .run("--wa .")
        .exits(2)
        .complains("--warm-tools, --watch");
}

#[test]
fn short_help_fits_a_screen_and_long_help_groups_the_jobs() {
    let folder = Sandbox::bare(&[]);
    let short = folder.run("-h");
    short.exits(0).prints("CHECK: Examples:\nCHECK: Usage:");
    assert!(short.stdout.lines().count() < 24, "{}", short.stdout);
    assert!(
        short.stdout.lines().all(|line| line.len() <= 80),
        "{}",
        short.stdout
    );
    folder.run("--help").exits(0).prints(
        "CHECK:      Warm tools are on by default
         CHECK:      Comparing two compilers (docs/against.md):
         CHECK-NEXT:   --against <OLD_BIN>
         CHECK:        --why",
    );
}
