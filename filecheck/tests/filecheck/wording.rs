//! What triage and `--mend` are told about a failed directive.

use bstr::ByteSlice;
use litrun_filecheck::FileCheck;
use litrun_filecheck::cli::{self, Mismatch};
use litrun_filecheck::wording::Wording;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn mismatch(checks: &str, input: &str) -> Mismatch {
    let args = ["FileCheck".into(), "checks".into()];
    let call = cli::SavedCall::with_texts(&args, checks.into(), input.into());
    *call.unwrap().check(checks.as_bytes()).unwrap_err().unwrap()
}

#[test]
fn names_the_words_that_differ() {
    #[rustfmt::skip]
    let table = [
        ("CHECK: ld.u32", "ld.param.b32 %r1\nld.b32 %r2\n", ".u32 .b32"),
        ("CHECK: add.f32 %f{{[0-9]+}}, %f{{[0-9]+}};", "add.f32 %r1, %r22;\n", "%f %r"),
        ("CHECK: def [[R:r[0-9]]]\nCHECK: add [[R]]", "def r1\nmul r2\nsub r1\n", "add sub"),
        ("CHECK: st.u8 [p+0], [[#N:]]", "st.b8 [p], 7\n", ".u8 .b8|+0 "),
        ("CHECK: gep inbounds i8", "gep inbounds nuw i8\n", "inbounds inbounds nuw"),
        ("CHECK: a\nCHECK-NEXT: mov 1", "a\nmov 22\nmov 3\n", "1 22"),
        ("CHECK{LITERAL}: [[x]] one", "[[x]] two\n", "one two"),
        ("CHECK: something", "else entirely\n", ""),
        ("CHECK-NOT: a", "a\n", ""),
    ];
    for (checks, input, expected) in table {
        let Mismatch {
            failures, input, ..
        } = mismatch(checks, input);
        let words = failures[0].differing_words(&input).into_iter();
        let words = Vec::from_iter(words.map(|(old, new)| format!("{old} {new}")));
        assert_eq!(words.join("|"), expected, "{checks}");
    }
}

#[test]
fn tells_when_a_label_cut_the_search_short() {
    let input = "def @f()\ncall @g()\nret 1\ndef @g()\nret 2\n";
    let table = [
        ("CHECK-NEXT: call @g()", Some(3)),
        ("CHECK: ret 1", Some(3)),
        ("CHECK-NEXT: ret 1", None),
        ("CHECK: ret 2", None),
        ("CHECK: absent", None),
    ];
    for (check, expected) in table {
        let checks = format!("CHECK-LABEL: @f(\n{check}\nCHECK-LABEL: @g(\n");
        let Mismatch {
            failures, input, ..
        } = mismatch(&checks, input);
        assert_eq!(failures[0].cut_by_label(&input), expected, "{check}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_reworded_pattern_matches_its_line(
        pattern in r"(ld|st|u8)(ld|u8|0|\.| %|\+|\{\{\[0-9\]\+\}\}|\[\[X:\.\]\]){1,5}",
        line in r"(ld|st|b8|u8|0|1|\.| %|\+){1,8}",
    ) {
        let wording = Wording::new(pattern.as_bytes(), false);
        if let Some(nearest) = wording.nearest(line.as_bytes(), &|_| true) {
            let mut text = pattern.into_bytes();
            for change in nearest.changes.iter().rev() {
                let tokens = &wording.tokens()[change.tokens.clone()];
                text.splice(tokens[0].span.start..tokens[tokens.len() - 1].span.end, change.new.bytes());
            }
            let checks = format!("CHECK: {}", text.as_bstr());
            prop_assert!(FileCheck::new(&checks).check(&line).is_ok(), "{checks}");
        }
    }
}
