//! The directives and flags, a row each. Every status here is also FileCheck 22's.

use litrun_filecheck::outline::{self, Kind};

/// The check file, the input, the flags and the exit status.
#[rustfmt::skip]
const ROWS: &[(&str, &str, &str, u8)] = &[
    ("CHECK: a\nCHECK-NEXT: b\n", "a\nb", "", 0),
    ("CHECK: a\nCHECK-NEXT: b\n", "a\n\nb", "", 1),
    ("CHECK: a\nCHECK-NEXT: b\n", "a\n\rb", "", 0),
    ("CHECK: a\nCHECK-SAME: b\n", "a\rb", "", 1),
    ("CHECK: a\nCHECK-EMPTY:\n", "a\n \nb", "", 1),
    ("CHECK-NOT: a\nCHECK-NEXT: b\n", "b", "", 2),
    ("CHECK: a\nCHECK-NOT: b\n", "b a", "", 0),
    ("CHECK: a\nCHECK-NOT: b\n", "a b", "", 1),
    ("CHECK-NOT: [[X]]\n", "a", "", 1),
    ("CHECK-DAG: b\nCHECK-DAG: a\nCHECK: c\n", "a b c", "", 0),
    ("CHECK-DAG: b\nCHECK-DAG: a\nCHECK: c\n", "a c b", "", 1),
    ("CHECK-DAG: ab\nCHECK-DAG: b\n", "ab", "", 1),
    ("CHECK-DAG: ab\nCHECK-DAG: b\n", "ab", "-allow-deprecated-dag-overlap", 0),
    ("CHECK-DAG: a\nCHECK-NOT: x\nCHECK-DAG: b\n", "a x b", "", 1),
    ("CHECK-LABEL: f\nCHECK: a\nCHECK-LABEL: g\n", "f g a", "", 1),
    ("CHECK-LABEL: [[X:f]]\n", "f", "", 2),
    ("CHECK-COUNT-2: a\n", "a a a", "", 0),
    ("CHECK-COUNT-2: a\n", "a", "", 1),
    ("CHECK-COUNT-0: a\n", "a", "", 2),
    ("CHECK{LITERAL}: [[a]]\n", "[[a]]", "", 0),
    ("CHECK: [[[X:a]]]\n", "[a]", "", 0),
    ("CHECK: [[X:a]b]]\n", "a", "", 1),
    ("CHECK: a\nCHECK_NEXT: b\n", "a\nb", "", 2),
    ("CHECK-DAG-NOT: a\n", "b", "", 2),
    ("COM: CHECK: b\nCHECK: a\n", "a", "", 0),
    ("COM: CHECK: b\nCHECK: a\n", "a", "--comment-prefixes REM", 1),
    ("\nCHECK: [[@LINE+1]] [[#@LINE-1]]\n", "3 1", "", 0),
    ("CHECK: [[#div(1,0)]]\n", "0", "", 1),
    ("CHECK: [[#1-2]]\n", "-1", "", 1),
    ("CHECK: [[#%x,A:]] [[#B:]]\nCHECK: [[#A+B]]\n", "1 1 2", "", 2),
    ("CHECK-LABEL: f\nCHECK: [[X:a]][[$Y:b]]\nCHECK-LABEL: g\nCHECK: [[$Y]]\n", "f ab g ab", "-enable-var-scope", 0),
    ("CHECK-LABEL: f\nCHECK: [[X:a]][[$Y:b]]\nCHECK-LABEL: g\nCHECK: [[X]]\n", "f ab g ab", "-enable-var-scope", 1),
    ("CHECK: [[X]] [[#N+1]]\n", "a.b 10", "-DX=a.b -DX=c -D#%x,N=15", 0),
    ("CHECK: a\n", "a", "-DX", 2),
    ("A: a\nB: b\n", "a b", "-check-prefix A --check-prefix=B", 0),
    ("A: a\n", "a", "--check-prefixes=A,B", 2),
    ("A: a\n", "a", "--check-prefixes A,B --allow-unused-prefixes", 0),
    ("A: a\n", "a", "--check-prefixes A,B --allow-unused-prefixes --allow-unused-prefixes=false", 2),
    ("A: a\n", "a", "--check-prefixes=A,A", 2),
    ("CHECK-NOT: a\n", "", "", 2),
    ("CHECK-NOT: a\n", "", "--allow-empty", 0),
    ("CHECK: a\n", "b a", "--implicit-check-not b", 1),
    ("", "a", "--implicit-check-not=b", 0),
    ("CHECK: a\n", " a \n", "--match-full-lines", 0),
    ("CHECK: a\n", "ab\n", "--match-full-lines", 1),
    ("CHECK: a\n", "a\n", "--match-full-lines --strict-whitespace", 1),
    ("CHECK: a b\n", "a \tb", "", 0),
    ("CHECK: a b\n", "a \tb", "--strict-whitespace", 1),
    ("CHECK: a\n", "A", "--ignore-case", 0),
    ("CHECK: a\n", "a", "--no-such-flag", 1),
    ("CHECK: a\n", "a", "second-file", 1),
    ("CHECK: a\n", "a", "--input-file=missing", 2),
    ("\u{feff}CHECK: a\r\nCHECK-NEXT: é", "a\r\né", "", 0),
    ("\u{feff}CHECK: a\r\nCHECK-NEXT: é", "b\r\né", "", 1),
    // Anchors in a row depend on the regex's length.
    ("CHECK: {{(^){2}a}}\n", "a", "", 1),
    ("CHECK: {{(^){2}ab{0,20}c?}}\n", "a", "", 0),
    ("CHECK: {{a[[:>:]][[:>:]]}}\n", "a", "", 1),
    ("CHECK: {{a[[:>:]][[:>:]]b{0,20}c?}}\n", "a", "", 0),
    // A file that ends at the colon has the suffix for its pattern.
    ("CHECK: a\nCHECK-EMPTY:", "a\n\n", "", 2),
];

#[test]
fn each_row_gives_its_status() {
    for row @ (check, input, flags, exit_code) in ROWS {
        let flags: Vec<&str> = flags.split_whitespace().collect();
        let (outcome, stderr) = crate::run(check, input, &flags);
        assert_eq!(
            (outcome.exit_code, outcome.refused),
            (*exit_code, false),
            "{row:?}\n{stderr}"
        );
    }
}

#[test]
fn bytes_need_not_be_utf8() {
    assert_eq!(
        crate::run(b"CHECK: caf\xe9{{.}}\n", b"caf\xe9\xff", &[])
            .0
            .exit_code,
        0
    );
    assert_eq!(
        crate::run(b"CHECK: caf\xe9{{.}}\n", b"caf\xe8\xff", &[])
            .0
            .exit_code,
        1
    );
}

#[test]
fn an_outline_lists_what_a_call_would_check() {
    let usage =
        outline::usage(&["FileCheck", "-check-prefixes", "A,B", "t.ll"].map(Into::into)).unwrap();
    assert_eq!(usage.check_file, Some("t.ll".into()));
    let text = b"; RUN: A: x\n;  B-NEXT: y\nC: z\nA x\n";
    let found = outline::directives(text, &usage.check_prefixes, &usage.comment_prefixes);
    let found: Vec<_> = found
        .iter()
        .map(|one| (one.line, one.column, one.prefix, one.kind))
        .collect();
    assert_eq!(
        found,
        [(1, 3, "RUN", Kind::Comment), (2, 4, "B", Kind::Next)]
    );
}
