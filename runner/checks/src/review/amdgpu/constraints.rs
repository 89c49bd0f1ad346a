//! Checks that each instruction may use its new registers, which data flow alone does not show.

use std::collections::HashSet;

use super::{Processor, SGPRS, VGPRS, numbered, opcodes, operands, special};
use crate::review::code::{Instruction, Register, Unit, VECTORS};

/// `partners` gives, for each old instruction, the position of the new one that does the same.
pub(in crate::review) fn keeps_constraints(
    [old, new]: [&[Instruction<'_>]; 2],
    partners: &[usize],
    processor: Processor,
) -> bool {
    old.iter().zip(partners).all(|(old, &partner)| {
        let pairs = || {
            let all = old.registers.iter().zip(&new[partner].registers);
            all.filter(|(old, _)| !old.span.is_empty())
        };
        let stays_aligned = |(old, new): (&Register, &Register)| {
            let step = alignment(old, processor);
            new.units.start.is_multiple_of(step) || !old.units.start.is_multiple_of(step)
        };
        let stays_apart = |(old_result, result): (&Register, &Register)| {
            let mut sources = pairs().filter(|(_, it)| it.is_read);
            sources.all(|(old_source, source)| {
                !result.overlaps(&source.units)
                    || offset(result, source) == offset(old_result, old_source)
            })
        };
        // From gfx11, the top bit of such an operand chooses a half of the register.
        let is_short = old.opcode.ends_with("_e32")
            && old.opcode.contains("16")
            && !matches!(processor.generation, Some(..11));
        let stays_encodable = |(old, new): (&Register, &Register)| {
            let upper = VGPRS.start + 128..VGPRS.end;
            !is_short || !new.overlaps(&upper) || old.overlaps(&upper)
        };
        pairs().all(stays_aligned)
            && pairs().all(stays_encodable)
            && (!writes_early(old, processor) || pairs().take(1).all(stays_apart))
    })
}

/// Whether the two halves of a `v_dual_` line use different banks of registers for each operand, and
/// share what else they must.
pub(super) fn can_issue_together(halves: [&str; 2], processor: Processor) -> bool {
    /// For the result and for each source.
    const BANKS: [Unit; 4] = [2, 4, 4, 2];
    let [first, second] = halves.map(|half| {
        let mut banks = [None; BANKS.len()];
        let (opcode, _) = half.split_once(' ')?;
        let (named, _) = operands(half.split(" ;").next()?, opcode.len())?;
        for (operand, register) in named.iter().filter(|(_, it)| it.overlaps(&VGPRS)) {
            *banks.get_mut(*operand)? = Some(register.units.start % BANKS.get(*operand)?);
        }
        // These add to their result, which is so their third source.
        if opcode.contains("_fmac_") || opcode.contains("_dot2acc_") {
            banks[3] = banks[0];
        }
        Some(banks)
    });
    let are_moves = halves.iter().all(|it| it.starts_with("v_dual_mov_b32 "));
    let compared = match processor.generation {
        Some(12..) if are_moves => 1,
        _ => BANKS.len(),
    };
    let is_second_only = ["add_nc_u32", "lshlrev_b32", "and_b32"]
        .iter()
        .any(|it| halves[0].starts_with(&format!("v_dual_{it} ")));
    let words = || halves.iter().flat_map(|it| it.split([' ', ',']));
    let literals =
        HashSet::<_>::from_iter(words().filter(|it| it.contains("0x") || it.contains('@')));
    let is_scalar =
        |word: &&str| numbered(word).is_some_and(|it| it.0 == SGPRS) || special(word).is_some();
    let mut scalars = HashSet::<_>::from_iter(words().filter(is_scalar));
    scalars.extend(
        words()
            .any(|it| it == "v_dual_cndmask_b32")
            .then_some("vcc_lo"),
    );
    if is_second_only || literals.len() > 1 || literals.len() + scalars.len() > 2 {
        return false;
    }
    first.zip(second).is_some_and(|(first, second)| {
        (0..compared).all(|at| first[at].is_none() || first[at] != second[at])
    })
}

fn offset(from: &Register, to: &Register) -> Unit {
    to.units.start.wrapping_sub(from.units.start)
}

/// What the number of a tuple's first register must be a multiple of.
fn alignment(register: &Register, processor: Processor) -> Unit {
    match register.units.len() {
        2 if register.overlaps(&SGPRS) => 2,
        3.. if register.overlaps(&SGPRS) => 4,
        2.. if register.overlaps(&VECTORS) && !processor.allows_odd_tuples => 2,
        _ => 1,
    }
}

/// Whether it may write its result before it has read all its sources. So may `v_qsad` and `v_mqsad`,
/// but they are not understood, and keep their registers anyway.
fn writes_early(instruction: &Instruction<'_>, processor: Processor) -> bool {
    let opcode = instruction.opcode;
    match opcodes::stem(opcode) {
        "v_wmma" | "v_swmmac" | "v_smfmac" => true,
        "v_mfma" => instruction.writes().any(|it| it.units.len() > 4),
        "v_mad" if opcode.starts_with("v_mad_u64") || opcode.starts_with("v_mad_i64") => {
            matches!(processor.generation, None | Some(11))
        }
        _ => false,
    }
}
