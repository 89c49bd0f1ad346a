//! Prefixes and names with which LLVM's scripts write checks that cannot pass.

use super::*;

const XNOR: &str = "define i32 @same(i32 %a, i32 %b) {\n  %r = xor i32 %a, %b\n  ret i32 %r\n}\n\
                    define i32 @differs(i32 %a, i32 %b) {\n  %x = xor i32 %a, %b\n  %r = xor i32 %x, -1\n  ret i32 %r\n}\n";

fn two_gpus([older, newer]: [&str; 2]) -> String {
    format!(
        "; RUN: llc -mtriple=amdgcn -mcpu=gfx900 < %s | FileCheck %s --check-prefixes={older}\n\
         ; RUN: llc -mtriple=amdgcn -mcpu=gfx906 < %s | FileCheck %s --check-prefixes={newer}\n{XNOR}"
    )
}

#[test]
fn the_order_of_prefixes_never_doubles_a_function() {
    for prefixes in [["BOTH,OLD", "NEW,BOTH"], ["OLD,BOTH", "BOTH,NEW"]] {
        let generated = litrun(GENERATE, "a.ll", two_gpus(prefixes)).fixed();
        assert_holds(
            &generated,
            &[
                "BOTH-LABEL: same:",
                "OLD-NEXT:    v_not",
                "NEW-NEXT:    v_xnor",
            ],
        );
        assert_eq!(generated.matches("-LABEL: same:").count(), 1);
    }
}

#[test]
fn a_prefix_that_reads_as_a_directive_of_another_is_named() {
    let test = two_gpus(["GCN,GCN-DAG", "GCN,GCN-GISEL"]);
    assert_refused(
        GENERATE,
        "a.ll",
        test,
        "cannot tell the prefix GCN-DAG from a directive of GCN",
    );
}

#[test]
fn values_with_like_names_get_variables_of_their_own() {
    for (arguments, body, check) in [
        (
            "i32 %a",
            "%1 = add i32 %a, 1\n%tmp1 = mul i32 %a, 3\n%r = sub i32 %1, %tmp1",
            "[[TMP1]], [[TMP1_]]",
        ),
        (
            "i32 %a.b, i32 %a_b",
            "%r = sub i32 %a.b, %a_b",
            "[[A_B]], [[A_B_]]",
        ),
        (
            "i32 %a",
            "%A = mul i32 %a, 3\n%r = sub i32 %a, %A",
            "[[A]], [[A_]]",
        ),
        // Here the first is dead by then, so the scripts' names do no harm.
        (
            "i32 %a",
            "%1 = add i32 %a, 1\n%b = or i32 %1, 2\n%tmp1 = mul i32 %b, %a\n%r = sub i32 %tmp1, %a",
            "[[TMP1]], [[A]]",
        ),
    ] {
        let test = format!(
            "; RUN: opt -S < %s | FileCheck %s\ndefine i32 @f({arguments}) {{\n{body}\nret i32 %r\n}}\n"
        );
        let generated = litrun(GENERATE, "a.ll", test).fixed();
        assert_holds(&generated, &[&format!("= sub i32 {check}\n")]);
    }
}
