//! Checks what holds for a function as a whole: its share of registers, its wave size, and the distances
//! within its code.

use std::ops::Range;

use super::{AGPRS, SGPRS, VGPRS};
use crate::review::code::{Instruction, Unit};

/// Every function may use this many, whatever its GPU and the size of its work-group.
const SAFE_SHARES: [(Range<Unit>, Unit); 3] = [(SGPRS, 88), (VGPRS, 64), (AGPRS, 64)];

/// A kernel's header says with these how many registers it gets.
const STATED_SHARES: [&str; 2] = ["workitem_vgpr_count", ".amdhsa_next_free_vgpr"];

pub(in crate::review) fn keeps_layout(
    lines: [&[&str]; 2],
    instructions: [&[Instruction<'_>]; 2],
) -> bool {
    let mentions = |side: usize, signs: &[&str]| {
        (lines[side].iter()).any(|line| signs.iter().any(|sign| line.contains(sign)))
    };
    let is_stated = mentions(1, &STATED_SHARES);
    let fits = SAFE_SHARES.into_iter().all(|(bank, safe)| {
        let [old, new] = instructions.map(|it| registers_used(it, bank.clone()));
        new <= old || (new <= safe && !is_stated)
    });
    // Dual issue is for 32 lanes only.
    let may_pair = !mentions(1, &["v_dual_"]) || mentions(0, &["v_dual_", "vcc_lo", "exec_lo"]);
    fits && may_pair && distances_from_pc(lines[0]).eq(distances_from_pc(lines[1]))
}

/// Up to the highest one of the bank that is named.
pub(in crate::review) fn registers_used(code: &[Instruction<'_>], bank: Range<Unit>) -> Unit {
    let named = (code.iter().flat_map(|it| &it.registers)).filter(|it| !it.span.is_empty());
    let ends = named.filter(|it| it.overlaps(&bank)).map(|it| it.units.end);
    ends.max().map_or(0, |end| end - bank.start)
}

/// An offset from the program counter is only right at its own distance from `s_getpc`. Even a wait or a
/// hint between the two spoils it.
fn distances_from_pc<'a>(lines: &'a [&str]) -> impl Iterator<Item = usize> + 'a {
    let mut distance = 0;
    lines.iter().filter_map(move |line| {
        distance = if line.starts_with("s_getpc") {
            0
        } else {
            distance + 1
        };
        (line.contains("rel32@") || line.contains("@rel64")).then_some(distance)
    })
}
