//! Checks that loads can still be run again, as a GPU with XNACK does after a page fault.
//!
//! Such a load must not have overwritten its own address, or that of a neighbour. The checks do not say
//! whether XNACK is on, so the new version must be as safe as the old one.

use std::collections::HashSet;

use super::opcodes::Queue;
use super::{Processor, Timing};
use crate::review::code::Instruction;

type Access<'a> = (&'a Instruction<'a>, &'a Timing);

pub(in crate::review) fn keeps_replay(
    instructions: [&[Instruction<'_>]; 2],
    timings: [&[Timing]; 2],
    partners: &[usize],
    processor: Processor,
) -> bool {
    let [old, new] =
        [0, 1].map(|side| Vec::from_iter(instructions[side].iter().zip(timings[side])));
    let stays_safe = |(old, &partner): (&Access<'_>, &usize)| {
        !is_unsafe_wide_load(new[partner]) || is_unsafe_wide_load(*old)
    };
    // With XNACK on, the compiler would have broken up the old clause too.
    let keeps_clauses = || !has_unsafe_clause(&new) || has_unsafe_clause(&old);
    processor.never_replays || (old.iter().zip(partners).all(stays_safe) && keeps_clauses())
}

/// Scalar accesses in a row are replayed together, and so are vector ones.
fn has_unsafe_clause(code: &[Access<'_>]) -> bool {
    let is_scalar = |timing: &Timing| match timing.queue? {
        Queue::Lds | Queue::Export => None,
        queue => Some(queue == Queue::Scalar),
    };
    let follows = |(_, a): &Access<'_>, (_, b): &Access<'_>| {
        is_scalar(a).is_some() && is_scalar(a) == is_scalar(b) && b.follows_at_once()
    };
    (code.chunk_by(follows)).any(|clause| clause.len() > 1 && overwrites_a_source(clause))
}

/// A part of its result may have come before the fault.
fn is_unsafe_wide_load(access @ (instruction, timing): Access<'_>) -> bool {
    timing.queue == Some(Queue::Scalar)
        && instruction.writes().any(|it| it.units.len() > 1)
        && overwrites_a_source(&[access])
}

fn overwrites_a_source(clause: &[Access<'_>]) -> bool {
    let all = || clause.iter().flat_map(|(it, _)| &it.registers);
    let written = all().filter(|it| it.is_written);
    let written = HashSet::<_>::from_iter(written.flat_map(|it| it.units.clone()));
    (all().filter(|it| it.is_read)).any(|it| it.units.clone().any(|unit| written.contains(&unit)))
}
