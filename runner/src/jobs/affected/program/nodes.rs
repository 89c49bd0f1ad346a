//! Cuts a file into functions and pieces of data.
//!
//! A symbol gives the bounds of most. Data without one, such as a string, is taken to reach from an
//! address that something takes up to the next such address.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use bstr::ByteSlice;

use super::code::{self, Body, Use};
use super::elf::{Elf, Role, Section, Symbol};
use super::{map_on_all_cores, tables};
use crate::jobs::affected::digest::{digest, mix};

/// Compilers name the parts that they split from a function so. Control may come to one at any place.
const PART_MARKS: [&str; 3] = [".cold", ".__part", ".eh"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A function that has a probe, or until those are made, may get one.
    Probed,
    /// Other code. Like data, it counts as a part of whatever can reach it.
    Code,
    /// It is folded into its function.
    JumpTable,
    Constant,
    Variable,
    /// A whole section that any run may use.
    Common,
}

pub(super) struct Node {
    pub range: Range<u64>,
    pub kind: Kind,
    /// The first of its symbols.
    pub symbol: Option<usize>,
    /// What it is known by in every build. A constant without a name has none.
    pub key: Option<u64>,
}

/// In the order of their addresses.
pub(super) struct Nodes(pub Vec<Node>);

impl Nodes {
    fn add(&mut self, nodes: impl IntoIterator<Item = Node>) {
        self.0.extend(nodes);
        self.0.sort_by_key(|node| node.range.start);
    }

    /// The last node that starts at or before the address.
    pub fn before(&self, address: u64) -> Option<usize> {
        (self.0.partition_point(|node| node.range.start <= address)).checked_sub(1)
    }

    pub fn holding(&self, address: u64) -> Option<&Node> {
        Some(&self.0[self.before(address)?]).filter(|node| node.range.contains(&address))
    }
}

impl Node {
    fn unnamed(range: Range<u64>, kind: Kind, key: Option<u64>) -> Self {
        let symbol = None;
        Self {
            range,
            kind,
            symbol,
            key,
        }
    }

    pub fn is_code(&self) -> bool {
        matches!(self.kind, Kind::Probed | Kind::Code)
    }
}

/// The nodes, and the bodies of those that are code. `None` if the file must count as a whole.
pub(super) fn divide(elf: &mut Elf<'_>) -> Option<(Nodes, Vec<Body>)> {
    if !elf.is_divisible {
        return None;
    }
    let mut nodes = Nodes(elf.sections.iter().flat_map(|it| named(elf, it)).collect());
    give_keys(&elf.symbols, &mut nodes.0);
    add_gaps(elf, &mut nodes, &[], |role| role == Role::Code);
    let code = Vec::from_iter(nodes.0.iter().filter(|node| node.is_code()));
    let decode = |node: &&Node| Body::of(elf.bytes(node.range.clone()), &node.range);
    let mut bodies = map_on_all_cores(&code, decode);
    if bodies.iter().any(|body| body.hides_references) {
        return None;
    }

    let references = bodies.iter().flat_map(|body| &body.references);
    let mut taken = Vec::from_iter(
        references
            .filter(|it| matches!(it.how, Use::Address | Use::Pointer))
            .map(|it| it.target),
    );
    taken.extend(elf.pointers.iter().filter_map(|pointer| pointer.address));
    taken.sort_unstable();
    taken.dedup();
    let jump_tables = tables::fold_jump_tables(elf, &nodes, &mut bodies);
    nodes.add(
        jump_tables
            .into_iter()
            .map(|range| Node::unnamed(range, Kind::JumpTable, None)),
    );
    let pointers = tables::pointers_to_constants(elf, &nodes, &bodies, &taken);
    taken.extend(pointers.iter().filter_map(|pointer| pointer.address));
    taken.sort();
    elf.pointers.extend(pointers);
    elf.pointers.sort_by_key(|pointer| pointer.at);
    elf.pointers.dedup_by_key(|pointer| pointer.at);
    add_gaps(elf, &mut nodes, &taken, |role| {
        matches!(role, Role::Constants | Role::Variables | Role::Common)
    });
    rule_out_probes(&mut nodes, &bodies, &taken);
    Some((nodes, bodies))
}

/// A node for each address of the section that has a symbol.
fn named(elf: &Elf<'_>, section: &Section<'_>) -> Vec<Node> {
    let first = (elf.symbols).partition_point(|it| it.range.start < section.range.start);
    let symbols = elf.symbols.iter().enumerate().skip(first);
    let mut nodes = Vec::<Node>::new();
    for (index, symbol) in symbols.take_while(|(_, it)| it.range.start < section.range.end) {
        let is_part = || PART_MARKS.iter().any(|mark| symbol.name.contains_str(mark));
        let (kind, end) = match (section.role, symbol.range.is_empty()) {
            // One without a size goes on to the next.
            (Role::Code, true) => (Kind::Code, section.range.end),
            (Role::Code, false) if is_part() => (Kind::Code, symbol.range.end),
            (Role::Code, false) => (Kind::Probed, symbol.range.end),
            (Role::Constants, false) => (Kind::Constant, symbol.range.end),
            (Role::Variables, false) => (Kind::Variable, symbol.range.end),
            _ => continue,
        };
        let range = symbol.range.start..end.min(section.range.end);
        match nodes.last_mut().filter(|last| range.start < last.range.end) {
            Some(last) if last.range.start == range.start => continue,
            Some(last) if section.role != Role::Code => {
                last.range.end = last.range.end.max(range.end);
                continue;
            }
            Some(last) => last.range.end = range.start,
            None => {}
        }
        nodes.push(Node {
            range,
            kind,
            symbol: Some(index),
            key: None,
        });
    }
    nodes
}

/// Namesakes are told apart by their source files, and then by their order.
fn give_keys(symbols: &[Symbol<'_>], nodes: &mut [Node]) {
    let symbol = |node: &Node| &symbols[node.symbol.expect("all have names so far")];
    let names = Vec::from_iter(nodes.iter().map(|node| digest(stem(symbol(node).name))));
    let mut counts = HashMap::<u64, u64>::with_capacity(names.len());
    for name in &names {
        *counts.entry(*name).or_default() += 1;
    }
    // `strip` takes out the names of files, and their symbols then seem to be the last named one's.
    let namesakes = nodes
        .iter()
        .zip(&names)
        .filter(|(_, name)| counts[name] > 1);
    let mut in_files = HashSet::new();
    let repeated = namesakes
        .map(|(node, _)| symbol(node))
        .filter(|it| !in_files.insert((it.file, it.name)));
    let false_files = HashSet::<_>::from_iter(repeated.map(|it| it.file));
    let mut seen = HashMap::<u64, u64>::new();
    for (node, name) in nodes.iter_mut().zip(names) {
        node.key = Some(if counts[&name] == 1 {
            name
        } else {
            let file = Some(symbol(node).file).filter(|file| !false_files.contains(file));
            let in_file = mix(name, file.unwrap_or(0));
            mix(
                in_file,
                *seen.entry(in_file).and_modify(|it| *it += 1).or_default(),
            )
        });
    }
}

/// The name without a number, as in `table.12` or `f.llvm.345`, that any edit of its file may change.
fn stem(name: &[u8]) -> &[u8] {
    let digits = name
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let stem = name[..name.len() - digits].strip_suffix(b".");
    stem.filter(|_| digits > 0).unwrap_or(name)
}

/// Adds nodes for what no symbol covers in the sections of some roles, cut at each address in `taken`.
fn add_gaps(elf: &Elf<'_>, nodes: &mut Nodes, taken: &[u64], has_role: fn(Role) -> bool) {
    let mut added = Vec::new();
    for section in elf.sections.iter().filter(|section| has_role(section.role)) {
        let Range { start, end } = section.range;
        let first = nodes.0.partition_point(|node| node.range.start < start);
        let inside = nodes.0[first..]
            .iter()
            .take_while(|node| node.range.start < end);
        let bounds = inside.map(|node| (node.range.clone(), node.key));
        let (mut gap_start, mut last_key) = (start, None);
        for (next, key) in bounds.chain([(end..end, None)]) {
            let mut at = gap_start;
            while at < next.start {
                let cut = taken.get(taken.partition_point(|&it| it <= at));
                let cut = cut.filter(|_| section.role != Role::Common);
                let range = at..cut.map_or(next.start, |&cut| cut.min(next.start));
                at = range.end;
                added.extend(match section.role {
                    Role::Code => code::without_padding(elf.bytes(range.clone()), range.start)
                        .map(|range| Node::unnamed(range, Kind::Code, None)),
                    Role::Common => Some(Node::unnamed(range, Kind::Common, None)),
                    // Two variables are not the same one just because they start with one value.
                    Role::Variables => {
                        let place = mix(last_key.unwrap_or(0), range.start - gap_start);
                        Some(Node::unnamed(range, Kind::Variable, Some(place)))
                    }
                    _ => Some(Node::unnamed(range, Kind::Constant, None)),
                });
            }
            (gap_start, last_key) = (next.end, key);
        }
    }
    nodes.add(added);
}

/// A function gets no probe if anything leads into the bytes that the probe would overwrite.
fn rule_out_probes(nodes: &mut Nodes, bodies: &[Body], taken: &[u64]) {
    for (node, body) in nodes.0.iter_mut().filter(|node| node.is_code()).zip(bodies) {
        if body.resists_probe {
            node.kind = Kind::Code;
        }
    }
    let overlapped = |target: u64| {
        let index = nodes.before(target)?;
        let node = &nodes.0[index];
        (node.kind == Kind::Probed && code::is_under_probe(&node.range, target)).then_some(index)
    };
    let by_code = map_on_all_cores(bodies, |body| {
        Vec::from_iter(
            body.references
                .iter()
                .filter_map(|it| overlapped(it.target)),
        )
    });
    let by_data = Vec::from_iter(taken.iter().filter_map(|&target| overlapped(target)));
    for index in by_code.into_iter().flatten().chain(by_data) {
        nodes.0[index].kind = Kind::Code;
    }
}
