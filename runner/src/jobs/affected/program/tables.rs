//! Finds the table that the linker has put together from sections with custom names.
//!
//! A program may walk from one marker to another, even in a later section, and so read units that nothing
//! refers to. So all such sections count as one table. What looks like a part of it and lies elsewhere
//! is in doubt, since nothing shows how far a walk goes.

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

/// Compilers put variables into these, or into one of these with a dot and the variable's name after it.
/// The longest comes first.
const DATA_NAMES: [&str; 7] = [
    ".data.rel.ro.local",
    ".data.rel.ro",
    ".data.rel.local",
    ".data.rel",
    ".data",
    ".rodata",
    ".bss",
];

/// A section of an object file, with the names and offsets of its symbols.
pub(super) struct Candidate<'a> {
    pub name: &'a [u8],
    pub size: u64,
    pub symbols: &'a [(&'a [u8], u64)],
}

impl Candidate<'_> {
    /// Whether a programmer has chosen its name, or it has a marker: a place with no data after it.
    pub fn looks_like_table_part(&self) -> bool {
        let mut rests = (DATA_NAMES.iter()).filter_map(|it| self.name.strip_prefix(it.as_bytes()));
        let is_named_by_hand = match rests.find(|rest| matches!(rest, [] | [b'.', ..])) {
            None => return is_custom(self.name),
            Some([_, rest @ ..]) if !self.symbols.is_empty() => {
                self.symbols.iter().all(|(name, _)| *name != rest)
            }
            Some(_) => false,
        };
        is_named_by_hand || self.size == 0 || self.symbols.iter().any(|it| it.1 == self.size)
    }
}

pub(super) struct Table {
    /// In their order, each after its offset.
    pub units: Vec<(u64, UnitId)>,
    pub size: u64,
    /// There is only padding between the units.
    pub is_explained: bool,
}

pub(super) fn find(linked: &Linked<'_>, units: &Units<'_>, placement: &Placement<'_>) -> Table {
    let is_part = |id: UnitId| units.get(id).unit.looks_like_table_part;
    let within = |outer: &Range<u64>| {
        let (all, Range { start, end }) = (&placement.in_order, outer.clone());
        let later = all[all.partition_point(|it| it.0.start < start)..].iter();
        // An empty unit at an edge may as well belong to the next section.
        later
            .take_while(move |(range, _)| range.start <= end)
            .filter(move |(range, id)| {
                range.end <= end
                    && (!range.is_empty()
                        || is_part(*id)
                        || (start < range.start && range.end < end))
            })
    };
    let mut table = Table {
        units: Vec::new(),
        size: 0,
        is_explained: true,
    };
    let sections = linked.sections.iter();
    for Section { range, .. } in sections.filter(|it| it.role == Role::Units && it.is_custom) {
        let mut end = range.start;
        for (place, id) in within(range) {
            table.is_explained &= linked.is_blank(end..place.start);
            end = end.max(place.end);
            (table.units).push((table.size + place.start - range.start, *id));
        }
        table.is_explained &= linked.is_blank(end..range.end);
        table.size += range.end - range.start;
    }
    table
}
