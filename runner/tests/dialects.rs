//! What a RUN line means in each shell, where a test of it must fail. Those that pass are in
//! suites/shell.

use crate::sandbox::Sandbox;

/// Runs each script, whose RUN lines are given on lines of their own, and checks its verdict.
#[track_caller]
fn expect(shell: &str, cases: &[(&str, &str)]) {
    let config = format!("version = 1\nshell = '{shell}'\n");
    let sandbox = Sandbox::bare(&[("litrun.toml", &config)]);
    let mut expected = Vec::new();
    for (index, (script, verdict)) in cases.iter().enumerate() {
        let lines = script.lines().map(|line| format!("RUN: {line}\n"));
        sandbox.write(&format!("{index:02}.test"), String::from_iter(lines));
        expected.push(format!("{verdict} {index:02}.test"));
    }
    let expected = Vec::from_iter(expected.iter().map(String::as_str));
    sandbox.run("-a -j1 --order=lexical .").gives(&expected);
}

/// lit chains the lines with `&&`, and bash ignores `set -e` in all but the last link of a chain.
#[test]
fn errexit_acts_on_the_last_line() {
    expect(
        "bash",
        &[
            ("set -e; false; true", "FAIL"),
            ("set -e\nfor i in 1 2; do test $i = 2; done", "FAIL"),
            ("set -e\nfor i in 1 2; do test $i != 3; done", "PASS"),
            ("f() { false; true; }\nset -e; f", "FAIL"),
            ("(set -e; false; true)", "FAIL"),
            ("set -e; false; true\ntrue", "PASS"),
            ("trap 'exit 3' ERR; false; true", "FAIL"),
        ],
    );
}

#[test]
fn a_changed_link_does_not_move_bash() {
    let script = "mkdir -p %t/one %t/two && touch %t/two/in-two && ln -s one %t/link\n\
                  cd %t/link\nln -sfn two %t/link\nls in-two";
    expect("bash", &[(script, "FAIL")]);
}

#[test]
fn a_wildcard_finds_a_name_beyond_ascii() {
    let script = "mkdir %t && cd %t && touch é.txt\nnot ls ?.txt";
    expect("internal", &[(script, "FAIL")]);
}

#[test]
fn a_line_that_fails_on_syntax_of_bash_says_what_to_write() {
    for (line, verdict, advice) in [
        ("LEVEL=3 printenv LEVEL", "FAIL", "`env NAME=value"),
        ("ls /nowhere |& cat", "UNRESOLVED", "`2>&1 |`"),
        ("(echo a; echo b) | sort", "FAIL", "`bash -c"),
    ] {
        let sandbox = Sandbox::suite(&[("a.test", &format!("RUN: {line}\n"))]);
        let ran = sandbox.run("-v .");
        ran.exits(1).gives(&[&format!("{verdict} a.test")]);
        // A line that cannot be parsed has it in its error, and any other in a note.
        let said = ran.stdout + &ran.stderr;
        assert!(said.contains(advice), "{said}");
    }
}
