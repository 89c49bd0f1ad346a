//! Drives `litrun --lint` over small tests, each with the findings that it must give.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

const RUN: &str = "; RUN: tool | FileCheck %s\n";
const RUN_GCN: &str = "; RUN: tool | FileCheck %s --check-prefixes=GCN,GFX10\n";

fn litrun(folder: &Path, args: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_litrun"));
    command
        .args(args)
        .current_dir(folder)
        .env_remove("LIT_OPTS");
    command.output().unwrap()
}

fn suite(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("litrun.toml"), "version = 1\n").unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// Each finding as `file:line:column rule`.
fn findings(output: &Output) -> Vec<String> {
    let brief = |line: &str| line.split_once(']').unwrap().0.replace(": warning[", " ");
    let text = String::from_utf8_lossy(&output.stdout);
    text.lines().map(brief).collect()
}

/// A row has a test's first lines, the rest of it, and its findings as `line:column rule`.
fn check(rows: &[(&str, &str, &[&str])]) {
    for (opening, rest, expected) in rows {
        let clean = format!("{opening}{rest}\n");
        let from_windows = format!("\u{feff}{}", clean.trim_end().replace('\n', "\r\n"));
        let expected = Vec::from_iter(expected.iter().map(|it| format!("a.test:{it}")));
        for text in [clean, from_windows] {
            let folder = suite(&[("a.test", text.as_bytes())]);
            let output = litrun(folder.path(), &["--lint", "a.test"]);
            assert_eq!(findings(&output), expected, "{text}");
            let status = i32::from(!expected.is_empty());
            assert_eq!(output.status.code(), Some(status), "{text}\n{output:?}");
        }
    }
}

#[test]
#[rustfmt::skip]
fn flags_directives_that_filecheck_does_not_read() {
    check(&[
        (RUN, "CHECK: .entry scale\nCHECK-NOT st.local", &["3:1 missing-colon"]),
        (RUN, "; CHECK ret void\n; CHECK-EMPTY", &["2:3 missing-colon", "3:3 missing-colon"]),
        (RUN, "  ret void ; CHECK-NEXT; ret", &["2:14 missing-colon"]),
        (RUN_GCN, "; GCN v_mov_b32 v0", &["2:3 missing-colon"]),
        (RUN, "; CHECK-NEXT : a", &["2:3 space-before-colon"]),
        (RUN, "; CHECK_NEXT: a", &["2:3 underscore-suffix"]),
        (RUN, "; CHECK-COUNT-2 a", &["2:3 missing-colon"]),
        (
            RUN,
            "CHECK: v_mov_b32\nCHECK-DAG-SAME: absent1\nCHECk: absent2\nCHECK-NXET: absent3",
            &["3:1 unknown-suffix", "4:1 misspelt-prefix", "5:1 unknown-suffix"],
        ),
        (RUN, "; CHECK-COUNT2: a\n; CHECK NOT: b", &["2:3 unknown-suffix", "3:3 unknown-suffix"]),
        (RUN, "; CHECK-DAG-NOT: a\n; CHECK-next: b", &["2:3 unknown-suffix", "3:3 unknown-suffix"]),
        (RUN, "; CHEKC-NOT: a", &["2:3 misspelt-prefix"]),
        (RUN_GCN, "; GFX11: a\n; GFX11-NEXT: b", &["2:3 unused-prefix"]),
        (RUN_GCN, "; GCN: a\n; VI: v_add_f32\n; CHECK: c", &["3:3 unused-prefix", "4:3 unused-prefix"]),
        ("; RUN: tool %s\n", "; CHECK: a\n; CHECK: b", &["2:3 no-filecheck"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn flags_keywords_and_features() {
    check(&[
        ("RUN: false\n", "message NOT_UNSUPPORTED: true", &["2:13 keyword-in-text"]),
        (RUN, "; FIXME: RUN: other", &["2:10 keyword-in-text"]),
        (RUN, "; CHECK: THE END.\n; RUN: other", &["2:14 keyword-in-text"]),
        (RUN, "; RUN tool %s\n; XFAIL : *", &["2:3 missing-colon", "3:3 space-before-colon"]),
        (RUN, "; REQUIRES asserts", &["2:3 missing-colon"]),
        (RUN, "; REQUIRES: shell, assert", &["2:20 misspelt-feature"]),
        (RUN, "; XFAIL: system_windows", &["2:10 misspelt-feature"]),
        (RUN, "; UNSUPPORTED: nvtpx-registered-target", &["2:16 misspelt-feature"]),
        (RUN, "; RUN: a \\\n; RUN: %if ptaxs-12.0 %{ b %}", &["3:12 misspelt-feature"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn leaves_prose_and_deliberate_choices_alone() {
    check(&[
        (RUN, "; CHECK that it folds\n; Check: the result is zero\n; NOTE: {{a}}\ncheck:", &[]),
        (RUN, "; COM: CHECK-NXET: a\n; CHECK: CHECK-NOT b\n; CHECK-NOT{LITERAL}: [[", &[]),
        (RUN_GCN, "; GFX10 has v_fmac_f16.\n; GFX10+ only\n; GFX10 -mcpu=gfx_10\n; GCN variant", &[]),
        (RUN_GCN, "; FIXME-GCN-NOT: a\n; xGCN-NOT: a\n; XGCN-DAG: a\n; GCN-TODO: {{a}}", &[]),
        (RUN, "; XUN: tool | FileCheck %s --check-prefix=LATER\n; LATER-NOT: a", &[]),
        (RUN, "; CHECK: THE END.", &[]),
        ("; RUN: not FileCheck %s\n", "; CHECK_NEXT: a\n; CHECK-COUNT-0: b", &[]),
        (RUN, "; REQUIRES: ptxas-99.1, arc-registered-target, my-gpu, target={{.*}}", &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn counts_every_call_that_could_run() {
    let both = "; A-NOT: a\n; B-NOT: b\n; C-NOT: c";
    check(&[
        ("; REQUIRES: absent\n; RUN: not FileCheck-19 %s -check-prefixes A,B\n", both, &["5:3 unused-prefix"]),
        ("; RUN: tool | FileCheck %s --check-prefix=%if x %{A%} %else %{B%}\n", both, &["4:3 unused-prefix"]),
        (
            "; DEFINE: %{p} = A\n; RUN: tool | FileCheck %s --check-prefix=%{p}\n\
             ; REDEFINE: %{p} = B\n; RUN: tool | FileCheck %s --check-prefix=%{p}\n",
            both,
            &["7:3 unused-prefix"],
        ),
        (
            "; RUN: split-file %s %t\n; RUN: tool | FileCheck %t/x --check-prefixes=A,B\n;--- x\n",
            both,
            &["6:3 unused-prefix"],
        ),
        ("; RUN: sh -c 'tool | FileCheck %s --check-prefix=A'\n", both, &[]),
        ("; RUN: tool | env FILECHECK_OPTS=--check-prefixes=A,B FileCheck %s\n", both, &["4:3 unused-prefix"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn markers_silence_only_what_they_name() {
    let two = "; CHECK-NOT a\n; CHECK-NOT b";
    let marked = |marker: &str| format!("{RUN}; litrun-allow-{marker}\n");
    check(&[
        (&marked("next-line(missing-colon)"), two, &["4:3 missing-colon"]),
        (&marked("file(unused-prefix, missing-colon)"), two, &[]),
        (&marked("file(unused-prefix)"), two, &["3:3 missing-colon", "4:3 missing-colon"]),
        (&marked("file(colon)"), "", &["2:21 unknown-rule"]),
    ]);
}

#[test]
fn follows_filecheck_to_a_shared_file_and_runs_nothing() {
    let folder = suite(&[
        (
            "a.test",
            b"RUN: touch %S/ran\nRUN: tool | FileCheck %S/checks\n",
        ),
        ("checks", b"\xff\0\nOTHER-NOT: a\nCHECK-NOT caf\xe9\n"),
    ]);
    let output = litrun(folder.path(), &["--lint", "a.test"]);
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "checks:3:1: warning[missing-colon]: FileCheck ignores 'CHECK-NOT' with no colon; \
         write 'CHECK-NOT:'\n"
    );
    assert!(!folder.path().join("ran").exists());
}

#[test]
fn a_malformed_test_is_an_error_and_hides_no_finding() {
    let folder = suite(&[("a.test", b"RUN: true\nThis REQUIRES: some care\n")]);
    let output = litrun(folder.path(), &["--lint", "a.test"]);
    assert_eq!(findings(&output), ["a.test:2:6 keyword-in-text"]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("a.test:2: error:"));
    assert_eq!(output.status.code(), Some(2));
}

#[test]
fn the_projects_own_suites_are_clean() {
    let suites = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("suites");
    let folders = fs::read_dir(&suites).unwrap().map(|it| it.unwrap().path());
    for folder in folders.filter(|path| path.is_dir()) {
        let output = litrun(&folder, &["--lint", "."]);
        assert!(output.status.success(), "{folder:?}: {output:?}");
    }
}

#[test]
#[rustfmt::skip]
fn flags_run_lines_that_check_less_than_they_seem_to() {
    let llc = "; RUN: llc -mcpu=a < %s | FileCheck %s\n";
    check(&[
        (llc, "; RUN: llc  -mcpu=a <%s | FileCheck %s", &["2:3 duplicate-run"]),
        (llc, "; RUN: llc -mcpu=b < %s | FileCheck %s", &[]),
        (llc, "; RUN: tool\n; RUN: llc -mcpu=a < %s | FileCheck %s", &[]),
        (RUN, RUN, &[]),
        ("; RUN: %if a %{ llc < %s %}\n", "; RUN: %if b %{ llc < %s %}", &[]),
        (RUN, "; RUN: llc < %s FileCheck %s", &["2:17 missing-pipe"]),
        (RUN, "; RUN: tool %s 2>&1 FileCheck %s", &["2:21 missing-pipe"]),
        (RUN, "; RUN: tool %s || FileCheck %s", &["2:19 missing-pipe"]),
        (RUN, "; RUN: tool %s > FileCheck %s", &["2:18 missing-pipe"]),
        (RUN, "; RUN: tool | timeout 5 FileCheck %s\n; RUN: FileCheck %s --input-file %t", &[]),
        (RUN, "; RUN: llc %s -o %o\n; RUN: tool < %o", &["2:18 unknown-substitution", "3:15 unknown-substitution"]),
        (RUN, "; RUN: tool --flags=%{flags}", &["2:21 unknown-substitution"]),
        (RUN, "; RUN: tool %%o '%x' | grep %y\n; RUN: %if no %{ tool %z %}", &[]),
        (RUN, "; CHECK: a\n; CHECK-NEXT-COUNT-3: b", &["3:3 unknown-suffix"]),
        (RUN, "; CHECK: a\n; CHECK-COUNT-3-NEXT: b", &["3:3 unknown-suffix"]),
    ]);
}

#[test]
fn flags_a_file_that_its_suffix_keeps_from_running() {
    let folder = suite(&[
        ("a.test", b"RUN: tool %S/used.tst\n"),
        ("b.tst", b"# RUN: false\n"),
        ("used.tst", b"RUN: false\n"),
        ("a.test.orig", b"RUN: false\n"),
        ("notes", b"Each test has a RUN: line.\n"),
    ]);
    let found = |path| findings(&litrun(folder.path(), &["--lint", path]));
    assert_eq!(found("."), ["b.tst:1:3 never-run"]);
    assert!(found("a.test").is_empty());
}

#[test]
fn the_manual_has_a_row_for_every_rule() {
    let read = |page| fs::read_to_string(crate::sandbox::source(page)).unwrap();
    let page = read("../docs/lint.md") + &read("../docs/vet.md");
    for (_, name) in litrun_checks::lint::LintRule::ALL {
        assert!(
            page.contains(&format!("\n| `{name}` |")),
            "docs/lint.md lacks {name}"
        );
    }
}
