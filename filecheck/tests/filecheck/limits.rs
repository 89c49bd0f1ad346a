//! Hostile patterns get an answer or a refusal, on a worker thread's stack.

use litrun_filecheck::cli::Outcome;

use crate::{run, run_until};

const STACK: usize = 2 << 20;

fn on_small_stack(check: String, input: String) -> (Outcome, String) {
    let thread = std::thread::Builder::new().stack_size(STACK);
    thread
        .spawn(move || run(check, input, &["--dump-input=never"]))
        .unwrap()
        .join()
        .unwrap()
}

fn nested(open: &str, depth: usize, inner: &str, close: &str) -> String {
    [&open.repeat(depth), inner, &close.repeat(depth)].concat()
}

#[test]
fn hard_patterns_within_the_limits_get_an_answer() {
    let many = "a".repeat(5000);
    let cases = [
        (
            format!("[[X:{}]]", nested("(b|", 100, "a", ")+")),
            "aaaaaaaaaaaaaaaaaaaa".to_owned(),
            0,
        ),
        (
            format!("[[#{}]]", nested("add(0,", 100, "1", ")")),
            "1".to_owned(),
            0,
        ),
        (
            format!("[[#0{}]]", "+1".repeat(100_000)),
            "100000".to_owned(),
            0,
        ),
        ("[[X:a]]{{{}}0{{}b}}".to_owned(), "b".to_owned(), 0),
        ("{{(a*)*[bc]}}".to_owned(), many.clone(), 1),
        ("{{(a|aa)+[bc]}}".to_owned(), many.clone(), 1),
        ("{{.*.*.*.*.*.*[bc]}}".to_owned(), many.clone(), 1),
        ("[[X:(a|aa)*]][[Y:a{2}$]]".to_owned(), many.clone(), 0),
        ("[[X:a*]]{{a*a*a*}}[[X]]{{[bc]}}".to_owned(), many, 1),
    ];
    for (pattern, input, exit_code) in cases {
        let (outcome, stderr) = on_small_stack(format!("CHECK: {pattern}\n"), input);
        assert_eq!(
            (outcome.exit_code, outcome.refused),
            (exit_code, false),
            "{stderr:.300}"
        );
    }
}

#[test]
fn patterns_past_a_limit_are_refused() {
    let cases = [
        (
            format!("{{{{{}}}}}", nested("(", 100_000, "a", ")")),
            "nest more than 100",
        ),
        (
            format!("[[#{}]]", nested("(", 100_000, "1", ")")),
            "nest more than 100",
        ),
        (
            format!("{{{{{}a}}}}", nested("(", 5, "a", "){255}")),
            "more than 500000 steps",
        ),
        (
            format!("{{{{{}a}}}}", nested("(", 5, "", "){255}")),
            "more than 500000 steps",
        ),
        (format!("[[#{}]]", "9".repeat(100_000)), "65536 bits"),
        (
            format!("[[#mul({0},{0})]]", "9".repeat(19_000)),
            "65536 bits",
        ),
        ("[[#%.4000000000u,1]]".to_owned(), "65536 bits"),
        (
            "a\nCHECK-COUNT-2000000000: {{b*}}".to_owned(),
            "too much work",
        ),
    ];
    for (pattern, reason) in cases {
        let (outcome, stderr) = on_small_stack(format!("CHECK: {pattern}\n"), "a".to_owned());
        assert_eq!(
            (outcome.exit_code, outcome.refused),
            (2, true),
            "{stderr:.300}"
        );
        assert!(
            stderr.starts_with("check:") && stderr.contains(reason),
            "{stderr:.300}"
        );
    }
}

#[test]
fn a_long_match_can_be_cancelled() {
    let input = format!("{}b{}c", "a".repeat(60), "a".repeat(61));
    let check = b"CHECK: {{^}}[[X:(a*)*]]b[[X]]c\n";
    let (outcome, stderr) = run_until(check, input.as_bytes(), &[], &|| true);
    assert!(outcome.refused && outcome.mismatch.is_none());
    assert!(stderr.contains("cancelled"), "{stderr}");
}
