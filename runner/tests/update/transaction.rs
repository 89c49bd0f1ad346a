//! A file is rewritten whole and confirmed, or is as it was.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::*;

const TEST: &str = "RUN: echo new > %t\nRUN: diff %S/ref %t\n";

/// A suite whose test, once its reference is updated, goes on to `more`.
fn suite(more: &str) -> Sandbox {
    Sandbox::suite(&[("a.test", &format!("{TEST}{more}")), ("ref", "old\n")])
}

#[test]
fn owner_mode_and_links_survive() {
    let suite = suite("");
    let file = suite.path("real");
    fs::rename(suite.path("ref"), &file).unwrap();
    symlink("real", suite.path("ref")).unwrap();
    if rustix::process::geteuid().is_root() {
        chown(&file, Some(4321), Some(4322)).unwrap();
    }
    fs::set_permissions(&file, Permissions::from_mode(0o2750)).unwrap();
    let facts = || {
        fs::metadata(&file)
            .map(|it| (it.uid(), it.gid(), it.mode()))
            .unwrap()
    };
    let before = facts();
    suite.run("--update-tests a.test").gives(&["FIXED a.test"]);
    assert_eq!((suite.read("real"), facts()), ("new\n".to_owned(), before));
    assert!(suite.path("ref").is_symlink());
}

#[test]
fn a_read_only_or_hard_linked_file_is_refused_by_name() {
    let (read_only, linked) = (suite(""), suite(""));
    fs::set_permissions(read_only.path("ref"), Permissions::from_mode(0o444)).unwrap();
    fs::hard_link(linked.path("ref"), linked.path("twin")).unwrap();
    for (suite, reason) in [(read_only, "read-only"), (linked, "hard-linked")] {
        let ran = suite.run("--update-tests a.test");
        ran.gives(&["FAIL a.test"])
            .prints(&format!("CHECK: /ref is {reason}"));
        assert_eq!(suite.read("ref"), "old\n");
    }
}

#[test]
fn an_edit_that_leaves_the_test_failing_is_undone() {
    let suite = suite("RUN: false\n");
    let modified = || fs::metadata(suite.path("ref")).unwrap().modified().unwrap();
    let before = modified();
    // A line that was chosen passing is not enough.
    for selection in ["a.test", "a.test:2"] {
        let ran = suite.run(&format!("--update-tests {selection}"));
        ran.exits(1)
            .prints("CHECK: not updated: the edit was undone, {{.*}} FAIL at line 3");
        assert_eq!(
            (suite.read("ref"), modified()),
            ("old\n".to_owned(), before)
        );
    }
}

#[test]
fn new_checks_that_would_break_a_passing_line_are_undone() {
    // The short label of `callee` matches the call.
    let test = format!(
        "{NOTE}/update_test_checks.py\n; RUN: opt -S < %s | FileCheck %s\n\
         define void @caller() {{\n; CHECK-NEXT:    stale\n  call void @callee()\n  ret void\n}}\n\
         define void @callee() {{\n; CHECK-LABEL: @callee() {{\n  ret void\n}}\n"
    );
    assert_refused(UPDATE, "a.ll", test, "the edit was undone");
}

#[test]
fn a_file_that_someone_saves_is_neither_written_nor_restored() {
    // File times are coarser than the clock.
    let early = Sandbox::suite(&[(
        "a.test",
        &format!("RUN: sleep 0.1; echo saved > %S/ref\n{TEST}"),
    )]);
    let during = suite("RUN: echo saved > %S/ref\nRUN: false\n");
    for suite in [&early, &during] {
        let ran = suite.run("--update-tests a.test");
        ran.gives(&["FAIL a.test"])
            .prints("CHECK: not updated: {{.*}}/ref was saved by someone else");
        assert_eq!(suite.read("ref"), "saved\n");
        if let Some((_, rest)) = ran.stdout.split_once("the original is ") {
            assert_eq!(
                fs::read_to_string(rest.lines().next().unwrap()).unwrap(),
                "old\n"
            );
        } else {
            assert!(std::ptr::eq(suite, &early), "{}", ran.stdout);
        }
    }
}

/// Starts an update, and sends the signal while the new reference is being tried.
fn cut_short(signal: Signal) -> Sandbox {
    let suite = suite(
        "RUN: test -e %S/waited || touch %S/waited %S/slow\nRUN: test ! -e %S/slow || sleep 60\n",
    );
    let mut command = suite.command("--update-tests a.test");
    let mut litrun: Child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let started = Instant::now();
    while !suite.path("slow").exists() {
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "the update never began"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(suite.read("ref"), "new\n");
    kill_process(Pid::from_child(&litrun), signal).unwrap();
    assert!(!litrun.wait().unwrap().success());
    fs::remove_file(suite.path("slow")).unwrap();
    suite
}

#[test]
fn an_interrupt_restores_the_file() {
    for signal in [Signal::INT, Signal::TERM] {
        let suite = cut_short(signal);
        assert_eq!(suite.read("ref"), "old\n");
        assert!(!suite.run("a.test").stderr.contains("killed"));
    }
}

#[test]
fn after_a_kill_the_original_can_be_recovered() {
    let suite = cut_short(Signal::KILL);
    suite.write("b.test", "RUN: true\n");
    suite
        .run("b.test")
        .complains("/ref was killed before the new contents were confirmed");
    assert_eq!(suite.read("ref"), "new\n");
    suite
        .run("--update-tests b.test")
        .complains("the original is restored");
    assert_eq!(suite.read("ref"), "old\n");
    assert!(!suite.run("b.test").stderr.contains("killed"));
}

#[test]
fn recovery_spares_a_file_that_was_saved_since() {
    let suite = cut_short(Signal::KILL);
    suite.write("ref", "saved\n");
    suite.write("b.test", "RUN: true\n");
    suite
        .run("--update-tests b.test")
        .complains("has changed since; the original is");
    assert_eq!(suite.read("ref"), "saved\n");
}
