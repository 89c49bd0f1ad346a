//! Seeded properties of the parsers, and of each fast path outside the regex engine.

use std::fmt::Write;

use num_bigint::BigInt;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::source::{Source, find_text};
use crate::{ErrorKind, FileCheck, near_miss};

/// An expression and its value.
fn expressions() -> impl Strategy<Value = (String, BigInt)> {
    let leaf = prop_oneof![
        any::<i128>().prop_map(|value| (value.to_string(), BigInt::from(value))),
        any::<u64>().prop_map(|value| (format!("{value:#x}"), value.into())),
        Just(("N".to_owned(), 7.into())),
        Just(("@LINE".to_owned(), 1.into())),
    ];
    leaf.prop_recursive(4, 16, 2, |inner| {
        (inner.clone(), inner, 0..6).prop_map(|((left, one), (right, other), operator)| {
            match operator {
                0 => (format!("{left} + ({right})"), one + other),
                1 => (format!("{left}-( {right} )"), one - other),
                2 => (format!("mul({left},{right})"), one * other),
                3 if other != BigInt::ZERO => (format!("div({left}, {right})"), one / other),
                4 => (format!("min({left}, {right})"), one.min(other)),
                _ => (format!("max ({left} ,{right})"), one.max(other)),
            }
        })
    })
}

const TOKENS: &[&str] = &[
    "{{",
    "}}",
    "[[",
    "]]",
    "[[#",
    "[[X:",
    "[[X]]",
    "[[#N:]]",
    "@LINE",
    "%x,",
    "%.2",
    "N",
    ":",
    "+",
    "1",
    "(",
    ")",
    "|",
    "*",
    "\\",
    "[",
    "]",
    "a",
    " ",
    "add(",
    ",",
    "==",
    "$",
    "é",
    "\nCHECK-DAG:",
    "\nCHECK-NEXT:",
];

/// The lowest-scoring place, from a full comparison at each.
fn plain_near_miss(pattern: &str, text: &str) -> Option<usize> {
    let scores = text
        .char_indices()
        .filter(|(_, letter)| *letter != ' ')
        .map(|(at, _)| {
            let line = text[at..text.len().min(at + pattern.len())]
                .split('\n')
                .next()
                .unwrap();
            (
                100 * strsim::levenshtein(pattern, line) + text[..=at].matches('\n').count(),
                at,
            )
        });
    scores.min().map(|(_, at)| at).filter(|&at| at > 0)
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn an_expression_matches_only_its_value((text, value) in expressions()) {
        let checks = FileCheck::new(format!("CHECK: <[[#%d,{text}]]>")).define("#N", 7);
        checks.check(format!("<{value}>")).unwrap();
        prop_assert_eq!(checks.check(format!("<{}>", value + 1)).unwrap_err().kind(), ErrorKind::Mismatch);
    }

    #[test]
    fn a_format_reads_and_writes_the_same_text(value: u128, width in 0..45usize, notation in 0..4usize) {
        let (format, text) = [
            (format!("%.{width}u"), format!("{value:0width$}")),
            (format!("%.{width}X"), format!("{value:0width$X}")),
            (format!("%#.{width}x"), format!("0x{value:0width$x}")),
            (format!("%.{width}d"), format!("-{value:0width$}")),
        ][notation].clone();
        let checks = FileCheck::new(format!("CHECK: <[[#{format},N:]]>\nCHECK: <[[#N]]>"));
        let captures = checks.check(format!("<{text}> <{text}>")).unwrap();
        prop_assert_eq!(captures.get("N").unwrap().trim_start_matches('-'), value.to_string());
    }

    #[test]
    fn any_pattern_gets_a_verdict_or_a_located_error(tokens in vec(select(TOKENS), 0..10), input in "[a1 \n]{1,8}") {
        if let Err(error) = FileCheck::new(format!("CHECK: {}\n", tokens.concat())).check(input) {
            prop_assert_ne!(error.kind(), ErrorKind::Refused);
            prop_assert!(error.to_string().starts_with("<checks>:"), "{error}");
        }
    }

    #[test]
    fn a_nearby_search_finds_what_a_plain_one_does(wanted in "[ab]{1,7}", text in "c{0,600}[ab]{0,90}") {
        prop_assert_eq!(find_text(text.as_bytes(), wanted.as_bytes()), text.find(&wanted));
    }

    #[test]
    fn plain_text_matches_as_its_regex_does(wanted in "[ab]{1,3}", input in "[abc\n]{1,20}") {
        let rest = |pattern: &str| {
            FileCheck::new(format!("CHECK: {pattern}\nCHECK-SAME: [[REST:.*]]")).check(&input).ok()
        };
        prop_assert_eq!(rest(&wanted), rest(&format!("{{{{{wanted}}}}}")));
    }

    #[test]
    fn canonical_text_has_single_spaces_and_no_crlf(text in "[abc  \t\r\n]{0,200}|([a-z]{0,20}[ \t]{1,3}){0,9}") {
        let mut expected = text.replace("\r\n", "\n").replace('\t', " ").into_bytes();
        expected.dedup_by(|one, other| (*one, *other) == (b' ', b' '));
        prop_assert_eq!(Source::canonical("", text.into(), false).text, expected);
    }

    #[test]
    fn the_banded_near_miss_is_the_plain_one(pattern in "[abc ]{1,9}", text in "[abc \n]{0,40}") {
        prop_assert_eq!(near_miss::find(pattern.as_bytes(), text.as_bytes(), &mut 1_000_000), plain_near_miss(&pattern, &text));
    }
}

proptest! {
    #![proptest_config(crate::seeded(30))]

    /// Blanks at the end change no match, but make the input large enough for a survey.
    #[test]
    fn a_surveyed_group_matches_as_a_plain_one(
        kind in select(&["DAG", "NOT"][..]),
        patterns in vec("(\\{\\{[.]\\}\\}|\\{\\{[ab]\\*\\}\\}|\\{\\{\\[\\[:space:\\]\\]\\}\\})?[abB]{3}", 200..220),
        input in "[aabbB\n]{3000}",
        ignore_case: bool,
    ) {
        let mut checks = String::new();
        for (index, pattern) in patterns.iter().enumerate() {
            let capture = if index % 2 == 0 { format!("[[V{index}:[abB]?]]") } else { String::new() };
            writeln!(checks, "CHECK-{kind}: {pattern}{capture}").unwrap();
        }
        let checks = FileCheck::new(checks).strict_whitespace(true).ignore_case(ignore_case);
        let result = |padding: usize| {
            let result = checks.check(format!("{input}\n{}", " ".repeat(padding)));
            result.map_err(|error| error.to_string().split("<<<<<<").next().unwrap().to_owned())
        };
        prop_assert_eq!(result(20_000), result(100));
    }
}
