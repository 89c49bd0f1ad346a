//! Tests whose RUN lines print several formats.

use super::*;

const OPT: &str = "; RUN: opt -S -passes=instcombine < %s | FileCheck %s --check-prefix=IR\n";
const LLC: &str = "; RUN: llc -mtriple=x86_64 < %s | FileCheck %s --check-prefix=ASM\n";
const MIR: &str =
    "; RUN: llc -mtriple=x86_64 -stop-after=finalize-isel < %s | FileCheck %s --check-prefix=MIR\n";
const COST: &str = "; RUN: opt -passes='print<cost-model>' -disable-output < %s 2>&1 \
                    | FileCheck %s --check-prefix=COST\n";

#[test]
fn every_format_gets_its_checks_and_gets_them_back() {
    for run_lines in [
        [OPT, LLC, MIR, COST],
        [LLC, MIR, COST, OPT],
        [MIR, COST, OPT, LLC],
    ] {
        let generated = litrun(GENERATE, "a.ll", run_lines.concat() + SCALE).fixed();
        let changed = generated.replace("  %y = mul i32 %x, 8", "  %y = xor i32 %x, 77");
        let updated = litrun(UPDATE, "a.ll", changed).fixed();
        for (prefix, code) in [
            ("IR", "xor i32"),
            ("ASM", "xorl $77"),
            ("MIR", "XOR32ri"),
            ("COST", "xor i32"),
        ] {
            let is_it =
                |line: &str| line.contains(&format!("; {prefix}-NEXT:")) && line.contains(code);
            assert!(updated.lines().any(is_it), "{prefix}:\n{updated}");
        }
    }
}

#[test]
fn llvm_22_writes_mir_checks_in_the_column_of_the_assembly() {
    let test = format!("{NOTE}/update_llc_test_checks.py UTC_ARGS: --version 6\n{LLC}{MIR}{SCALE}");
    assert_holds(
        &litrun_with(22, UPDATE, "a.ll", test).fixed(),
        &["; ASM-NEXT:    retq\n; MIR-LABEL: name: scale\n; MIR: bb.0 (%ir-block.0):\n"],
    );
}

#[test]
fn hand_written_checks_of_another_format_are_never_replaced() {
    let by_hand = "; ASM-LABEL: scale:\n; ASM: leal\n; ASM-NEXT: retq\n";
    let function = SCALE.replace("{\n", &format!("{{\n{by_hand}; IR-NEXT:    stale\n"));
    let test = format!("{NOTE}/update_test_checks.py\n{OPT}{LLC}{function}");
    assert_holds(
        &litrun(UPDATE, "a.ll", &test).fixed(),
        &[by_hand, "shl i32"],
    );
    assert_refused(
        UPDATE,
        "a.ll",
        test.replace("leal", "imull"),
        "the edit was undone",
    );
}

#[test]
fn an_analysis_of_mir_is_checked_in_place_of_the_mir() {
    let function = |name| {
        format!(
            "---\nname: {name}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $vgpr0\n    %0:vgpr_32 = COPY $vgpr0\n    S_ENDPGM 0, implicit %0\n...\n"
        )
    };
    let test = format!(
        "# RUN: llc -mtriple=amdgcn -mcpu=gfx90a -passes='print<live-intervals>,print<live-vars>' \
         -filetype=null %s 2>&1 | FileCheck %s\n{}{}",
        function("one"),
        function("one_more")
    );
    let generated = litrun_with(22, GENERATE, "a.mir", test).fixed();
    assert_holds(
        &generated,
        &[
            "update_analyze_test_checks.py",
            "%0 [16r,32r:0)",
            "Live variables in machine function: one_more",
        ],
    );
    let damaged = generated.replacen("16r,32r", "16r,48r", 1);
    assert_eq!(litrun_with(22, UPDATE, "a.mir", damaged).fixed(), generated);
}
