//! What a failure prints, which users' tests and editors match, and the same failure as data.

use crate::run;

const CHECK: &str = "CHECK: load [[R:r.]]\nCHECK-NEXT: store [[R]]\n";

#[test]
fn a_missing_string_is_explained_and_dumped() {
    let (outcome, stderr) = run(CHECK, "load r1\n\tstore r2\n", &["--dump-input-context=0"]);
    let expected = r#"check:2:13: error: CHECK-NEXT: expected string not found in input
CHECK-NEXT: store [[R]]
            ^
<stdin>:1:8: note: scanning from here
load r1
       ^
<stdin>:1:8: note: with "R" equal to "r1"
load r1
       ^
<stdin>:2:2: note: possible intended match here
 store r2
 ^

Input file: <stdin>
Check file: check

-dump-input=help explains the following input dump.

Input was:
<<<<<<
          1: load r1
next:2'0            X error: no match found
next:2'1              with "R" equal to "r1"
          2:  store r2
next:2'0     ~~~~~~~~~~
next:2'2      ?         possible intended match
>>>>>>
"#;
    assert_eq!(stderr.replace(" \n", "\n"), expected);

    let mismatch = outcome.mismatch.unwrap();
    assert!(mismatch.check_file.is_absolute());
    let [failure] = &mismatch.failures[..] else {
        panic!("{mismatch:?}")
    };
    assert_eq!((&*failure.directive, failure.line), ("CHECK-NEXT", Some(2)));
    assert_eq!(failure.message, "expected string not found in input");
    assert_eq!(failure.notes, [r#"with "R" equal to "r1""#]);
    assert_eq!(&mismatch.input[failure.searched.clone()], b"\n store r2\n");
    assert_eq!((failure.near_miss, failure.found.clone()), (Some(9), None));
}

#[test]
fn what_matched_in_the_wrong_place_is_recorded() {
    let cases = [
        (
            "load r1\n\nstore r1\n",
            "CHECK-NEXT",
            Some(2),
            "is not on the line after the previous match",
            9..17,
        ),
        (
            "spill\nload r1\n",
            "IMPLICIT-CHECK-NOT",
            None,
            "excluded string found in input",
            0..5,
        ),
    ];
    for (input, directive, line, message, found) in cases {
        let (outcome, stderr) = run(CHECK, input, &["--implicit-check-not=spill"]);
        assert!(
            stderr.contains(&format!("error: {directive}: {message}\n")),
            "{stderr}"
        );
        let failure = &outcome.mismatch.unwrap().failures[0];
        assert_eq!(
            (&*failure.directive, failure.line, &*failure.message),
            (directive, line, message)
        );
        assert_eq!(failure.found, Some(found));
    }
}

#[test]
fn each_labelled_block_reports_its_own_failure() {
    let check = "CHECK-LABEL: f\nCHECK: x\nCHECK: y\nCHECK-LABEL: g\nCHECK: z\n";
    let failures = run(check, "f\ng\n", &[]).0.mismatch.unwrap().failures;
    assert_eq!(
        failures
            .iter()
            .map(|failure| failure.line)
            .collect::<Vec<_>>(),
        [Some(2), Some(5)]
    );
}

#[test]
fn the_dump_elides_distant_lines() {
    let input = format!("{}bad\n", "good\n".repeat(20));
    let (_, stderr) = run("CHECK-NOT: bad\n", input, &["--dump-input-context=1"]);
    let dump = "<<<<<<\n       .\n       .\n       .\n      20: good \n      21: bad \n\
                not:1     !~~  error: no match expected\n>>>>>>\n";
    assert!(stderr.ends_with(dump), "{stderr}");
}

#[test]
fn a_malformed_directive_is_pointed_at() {
    let cases = [
        (
            "CHECK: {{a\n",
            "1:8: error: found start of regex string with no end '}}'",
        ),
        (
            "CHECK: {{a**}}\n",
            "1:10: error: invalid regex: repetition-operator operand invalid",
        ),
        (
            "CHECK: [[#N*2]]\n",
            "1:12: error: unsupported operation '*'",
        ),
        (
            "\nCHECK-SAME: a\n",
            "2:1: error: found 'CHECK-SAME' without previous 'CHECK: line",
        ),
    ];
    for (check, message) in cases {
        assert_eq!(
            run(check, "a", &[]).1.lines().next(),
            Some(&*format!("check:{message}"))
        );
    }
}
