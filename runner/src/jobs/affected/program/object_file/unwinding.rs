//! Makes each entry of `.eh_frame` a part of the unit that it describes. It leads to the unit's
//! exception handlers, which nothing else refers to.

use bstr::ByteSlice;
use object::read::elf::Rela;

use super::Error;
use super::reader::{LE, ObjectReader, Relocation};
use crate::jobs::affected::digest::{digest, mix};

/// An entry starts with its length, and the distance back to the entry that it has in common with others.
const HEADER: usize = 8;

pub(super) fn attach(
    reader: &mut ObjectReader<'_>,
    table: &[u8],
    relocations: &[Relocation],
) -> Result<(), Error> {
    let word = |at: usize| {
        let bytes = table.get(at..).and_then(<[u8]>::first_chunk);
        bytes
            .map(|it| u32::from_le_bytes(*it) as usize)
            .ok_or(Error::Damaged)
    };
    let mut relocations = Vec::from_iter(relocations);
    relocations.sort_by_key(|it| it.r_offset(LE));
    let entry_at = |start: usize| {
        let end = start + 4 + word(start)?;
        let before = |at: usize| relocations.partition_point(|it| it.r_offset(LE) < at as u64);
        let body = table.get(start + HEADER..end).ok_or(Error::Damaged)?;
        // The padding depends on which entry is the last.
        let unpadded = body.rfind_not_byteset([0]).map_or(0, |last| last + 1);
        Ok::<_, Error>((
            digest(&body[..unpadded]),
            &relocations[before(start)..before(end)],
        ))
    };

    let mut start = 0;
    while let Ok(length @ 1..) = word(start) {
        let back = word(start + 4)?;
        if back > 0
            && let (own, [code, others @ ..]) = entry_at(start)?
            && let Some((unit, offset)) = reader.place_of(code)?
        {
            let (common, shared) = entry_at((start + 4).checked_sub(back).ok_or(Error::Damaged)?)?;
            let draft = &mut reader.drafts[unit as usize];
            draft.content = mix(mix(draft.content, offset as u64), mix(own, common));
            draft.has_unwinding = true;
            for relocation in others.iter().chain(shared) {
                reader.add_reference(unit, relocation, None)?;
            }
        }
        start += 4 + length;
    }
    Ok(())
}
