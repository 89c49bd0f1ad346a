//! Finds the tables that the linker has put together from sections with custom names.
//!
//! A program may walk such a table from one marker to another, and so read units that nothing refers to.

use std::ops::Range;

use super::linked::{Linked, Role, Section};
use super::placement::{Placement, UnitId, Units};

/// Compilers use these names, alone or before a dot. No program can count on the order within them.
const USUAL_NAMES: &str = ".text .rodata .data .bss .tdata .tbss .ltext .lrodata .ldata .lbss .init .fini \
    .init_array .fini_array .preinit_array .ctors .dtors .gcc_except_table .tm_clone_table .note .gnu";

/// Whether a section has a name of the programmer's choice.
pub(super) fn is_custom(name: &[u8]) -> bool {
    let mut rests = USUAL_NAMES
        .split(' ')
        .filter_map(|it| name.strip_prefix(it.as_bytes()));
    !name.is_empty() && !rests.any(|rest| matches!(rest, [] | [b'.', ..]))
}

pub(super) struct Table {
    /// In their order, each after its offset.
    pub units: Vec<(u64, UnitId)>,
    pub size: u64,
    /// There is only padding between the units.
    pub is_explained: bool,
}

pub(super) fn find(
    linked: &Linked<'_>,
    units: &Units<'_>,
    placement: &Placement<'_>,
) -> Vec<Table> {
    let is_custom = |id: UnitId| units.get(id).unit.is_custom;
    let within = |outer: &Range<u64>| {
        let (all, Range { start, end }) = (&placement.in_order, outer.clone());
        let later = all[all.partition_point(|it| it.0.start < start)..].iter();
        // An empty unit at an edge may as well belong to the next section.
        later
            .take_while(move |(range, _)| range.start <= end)
            .filter(move |(range, id)| {
                range.end <= end
                    && (!range.is_empty()
                        || is_custom(*id)
                        || (start < range.start && range.end < end))
            })
    };
    let table_in = |section: &Section<'_>| {
        let range = match section.is_custom {
            true => section.range.clone(),
            // A linker script may have put them into a usual section.
            false => within(&section.range)
                .filter(|(_, id)| is_custom(*id))
                .map(|(range, _)| range.clone())
                .reduce(|all, next| all.start..all.end.max(next.end))
                .filter(|range| !range.is_empty())?,
        };
        let (mut end, mut is_explained, mut units) = (range.start, true, Vec::new());
        for (place, id) in within(&range) {
            is_explained &= linked.is_blank(end..place.start);
            end = end.max(place.end);
            units.push((place.start - range.start, *id));
        }
        Some(Table {
            units,
            size: range.end - range.start,
            is_explained: is_explained && linked.is_blank(end..range.end),
        })
    };
    let sections = linked.sections.iter().filter(|it| it.role == Role::Units);
    sections.filter_map(table_in).collect()
}
