//! Checks that each instruction may use its new registers, which data flow alone does not show.

use super::{Processor, SGPRS, opcodes};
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
        pairs().all(stays_aligned)
            && (!writes_early(old, processor) || pairs().take(1).all(stays_apart))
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
