//! Tables of offsets, whose bytes change with each link although no relocation says so.
//!
//! A jump table holds the distances from itself to the cases of a `switch`. clang also turns a table
//! of pointers to constants into such distances.

use std::collections::BTreeMap;
use std::ops::Range;

use bstr::ByteSlice;

use super::code::{self, Body, Reference, Use};
use super::elf::{Elf, Pointer, Role};
use super::nodes::{Kind, Node, Nodes};
use crate::jobs::affected::digest::mix;

/// Folds each jump table into its function, and returns where they are.
pub(super) fn fold_jump_tables(
    elf: &Elf<'_>,
    nodes: &Nodes,
    bodies: &mut [Body],
) -> Vec<Range<u64>> {
    let functions = Vec::from_iter(nodes.0.iter().filter(|node| node.is_code()));
    let cases = |function: usize, table: Range<u64>| {
        let Range { start, end } = functions[function].range;
        // A case that cannot happen may lead to the very end, and a rare one to a `.cold` part.
        let is_case = move |target: &u64| {
            (start..=end).contains(target)
                || nodes
                    .holding(*target)
                    .is_some_and(|it| it.kind == Kind::Code)
        };
        let targets = elf
            .offsets_in(table.clone(), table.start)
            .map(|(_, target)| target);
        targets.take_while(is_case)
    };
    let mut owners = BTreeMap::<u64, Vec<usize>>::new();
    for (function, body) in bodies
        .iter()
        .enumerate()
        .filter(|(_, it)| it.jumps_indirectly)
    {
        for table in addresses(body).filter_map(|start| unnamed_from(elf, nodes, start)) {
            if cases(function, table.clone()).next().is_some() {
                owners.entry(table.start).or_default().push(function);
            }
        }
    }

    let mut tables = Vec::new();
    for (&start, functions_of_table) in &owners {
        let room = unnamed_from(elf, nodes, start).map_or(start, |room| room.end);
        let next = owners
            .range(start + 1..)
            .next()
            .map_or(room, |(next, _)| room.min(*next));
        let mut count = 0;
        for &function in functions_of_table {
            let cases = Vec::from_iter(cases(function, start..next));
            fold(functions[function], &mut bodies[function], &cases);
            count = count.max(cases.len() as u64);
        }
        tables.push(start..start + 4 * count);
    }
    tables
}

fn fold(function: &Node, body: &mut Body, cases: &[u64]) {
    let Range { start, end } = function.range;
    for &target in cases {
        let place = if (start..=end).contains(&target) {
            body.resists_probe |= code::is_under_probe(&function.range, target);
            target - start
        } else {
            let how = Use::Jump;
            body.references.push(Reference { target, how });
            u64::MAX
        };
        body.content = mix(body.content, place);
    }
}

/// The entries of the tables that lead to constants. `taken` is sorted.
pub(super) fn pointers_to_constants(
    elf: &Elf<'_>,
    nodes: &Nodes,
    bodies: &[Body],
    taken: &[u64],
) -> Vec<Pointer> {
    let is_named_so = |node: &&Node| {
        let name = node
            .symbol
            .map_or(&[][..], |symbol| elf.symbols[symbol].name);
        node.kind == Kind::Constant && (name.starts_with(b"reltable.") || name.contains_str(".rel"))
    };
    let named = nodes
        .0
        .iter()
        .filter(is_named_so)
        .map(|node| node.range.clone());
    let unnamed = bodies
        .iter()
        .filter(|it| it.reads_offsets)
        .flat_map(addresses)
        .filter_map(|start| {
            let room = unnamed_from(elf, nodes, start)?;
            let next = taken.get(taken.partition_point(|&it| it <= start));
            Some(start..next.map_or(room.end, |next| room.end.min(*next)))
        });
    let may_start_constant = |target: u64| match nodes.holding(target) {
        _ if elf.role_at(target) != Some(Role::Constants) => false,
        Some(node) => node.symbol.is_some(),
        None => target.is_multiple_of(4) || starts_text(elf.bytes(target..target + 8)),
    };
    let mut pointers = Vec::new();
    for table in named.chain(unnamed) {
        // A table of small 64-bit numbers has such a word in every other place.
        let is_entry = |&(_, target): &(u64, u64)| {
            !(table.start - 1..table.end).contains(&target) && may_start_constant(target)
        };
        let entries = Vec::from_iter(
            elf.offsets_in(table.clone(), table.start)
                .take_while(is_entry),
        );
        if entries.len() > 1 {
            pointers.extend(entries.into_iter().map(|(at, target)| Pointer {
                at,
                size: 4,
                address: Some(target),
                detail: 0,
                is_lookup: false,
            }));
        }
    }
    pointers
}

fn starts_text(bytes: &[u8]) -> bool {
    let mut text = bytes.iter().take_while(|&&byte| byte != 0);
    text.all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace() || *byte == 0x1b)
}

fn addresses(body: &Body) -> impl Iterator<Item = u64> {
    let taken = body.references.iter().filter(|it| it.how == Use::Address);
    taken.map(|reference| reference.target)
}

/// The constants without a name that start at an aligned address, up to the next node.
fn unnamed_from(elf: &Elf<'_>, nodes: &Nodes, start: u64) -> Option<Range<u64>> {
    let section = elf
        .section_at(start)
        .filter(|it| it.role == Role::Constants)?;
    let next = nodes
        .0
        .get(nodes.before(start).map_or(0, |index| index + 1));
    let end = next.map_or(section.range.end, |next| {
        section.range.end.min(next.range.start)
    });
    (start.is_multiple_of(4) && nodes.holding(start).is_none()).then_some(start..end)
}
