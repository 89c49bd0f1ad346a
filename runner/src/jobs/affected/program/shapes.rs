//! Describes each node by its own bytes and its links to other nodes, with no address in either.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result};
use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindSection};

use super::code::{self, Body, Use};
use super::elf::{Elf, Role};
use super::map_on_all_cores;
use super::nodes::{Kind, Node, Nodes};
use crate::jobs::affected::digest::{digest, mix};

/// A compiler may take an address this far before an array, to save an addition in a loop.
const MAX_BIAS: u64 = 256;

/// The longest stub.
const STUB_SIZE: u64 = 16;

#[derive(Default)]
pub(super) struct Shape {
    pub content: u64,
    pub links: Vec<Link>,
    /// It refers to `dlsym`.
    pub looks_up: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Link {
    pub node: u32,
    /// Where in the node it leads. `None` for a neighbour, which an address may be meant for too.
    pub offset: Option<u32>,
}

pub(super) struct Graph {
    /// One for each node.
    pub shapes: Vec<Shape>,
    /// Of the places where the loader starts the code.
    pub entries: Shape,
    /// One for each export.
    pub exports: Vec<Shape>,
}

struct Resolver<'a> {
    elf: &'a Elf<'a>,
    nodes: &'a Nodes,
}

impl Graph {
    pub fn of(elf: &Elf<'_>, nodes: &Nodes, bodies: &[Body]) -> Result<Self> {
        let resolver = Resolver { elf, nodes };
        let handlers = handlers(elf, nodes).context("cannot read its frames")?;
        let mut bodies = bodies.iter();
        let with_body = |(index, node): (usize, &Node)| {
            (index, node.is_code().then(|| bodies.next()).flatten())
        };
        let items = Vec::from_iter(nodes.0.iter().enumerate().map(with_body));
        let shapes = map_on_all_cores(&items, |&(index, body)| match body {
            Some(body) => resolver.code(&nodes.0[index], body, handlers.get(&index)),
            None => resolver.data(index),
        });
        let leading_to = |addresses: &[u64], how| {
            let mut shape = Shape::default();
            addresses
                .iter()
                .for_each(|&it| resolver.refer(it, how, &mut shape));
            shape
        };
        let exports = elf.exports.iter().map(|export| match export.address {
            Some(address) => leading_to(&[address], Use::Pointer),
            None => Shape {
                content: export.value,
                ..Shape::default()
            },
        });
        Ok(Self {
            shapes,
            entries: leading_to(&elf.entries, Use::Jump),
            exports: exports.collect(),
        })
    }
}

impl Shape {
    fn add(&mut self, value: u64) {
        self.content = mix(self.content, value);
    }

    fn link(&mut self, node: usize, offset: Option<u64>) {
        self.links.push(Link {
            node: node as u32,
            offset: offset.map(|offset| offset as u32),
        });
    }
}

impl Resolver<'_> {
    fn code(&self, node: &Node, body: &Body, handlers: Option<&Vec<Range<u64>>>) -> Shape {
        let mut shape = Shape::default();
        shape.add(body.content);
        // Only the compiler's start-up code has names with no size.
        let is_runtime = node
            .symbol
            .is_some_and(|it| self.elf.symbols[it].range.is_empty());
        for (index, reference) in body.references.iter().enumerate() {
            // What becomes content and what becomes a link must not be able to change places.
            let links = shape.links.len();
            if is_runtime && self.is_marker(reference.target) {
                continue;
            }
            self.refer(reference.target, reference.how, &mut shape);
            if shape.links.len() == links {
                shape.add(index as u64);
            }
        }
        shape.add(handlers.is_some().into());
        for range in handlers.into_iter().flatten() {
            self.add_handlers(range, &mut shape);
        }
        shape
    }

    /// Whether the address is a bound of the list of transactional clones, which is empty. It lies
    /// between other data, which the start-up code that compares the two bounds never reads.
    fn is_marker(&self, address: u64) -> bool {
        let first = self
            .elf
            .symbols
            .partition_point(|it| it.range.start < address);
        let mut here = self.elf.symbols[first..]
            .iter()
            .take_while(|it| it.range.start == address);
        here.any(|symbol| symbol.name == b"__TMC_END__")
    }

    /// The types that a function catches are words that lead to slots, which lead to the types.
    fn add_handlers(&self, range: &Range<u64>, shape: &mut Shape) {
        let mut bytes = self.elf.bytes(range.clone()).to_vec();
        let aligned = range.start.next_multiple_of(4)..range.end;
        for (at, distance) in self.elf.offsets_in(aligned, 0) {
            let slot = at.wrapping_add(distance);
            if !self
                .elf
                .pointers_in(&(slot..slot.saturating_add(1)))
                .is_empty()
            {
                bytes[(at - range.start) as usize..][..4].fill(0);
                self.refer(slot, Use::Access(8), shape);
            }
        }
        shape.add(digest(without_padding(&bytes)));
    }

    fn data(&self, index: usize) -> Shape {
        let (node, mut shape) = (&self.nodes.0[index], Shape::default());
        if node.kind == Kind::JumpTable {
            return shape;
        }
        self.add_contents(node.range.clone(), &mut shape);
        if node.symbol.is_some() || node.kind == Kind::Common {
            shape.add(node.range.end - node.range.start);
        } else if !self.is_whole_text(node)
            && let Some(next) = self.nodes.0.get(index + 1)
            && next.symbol.is_none()
            && (next.kind, next.range.start) == (node.kind, node.range.end)
        {
            // The address that ends it may lie in the middle of an array.
            shape.link(index + 1, None);
        }
        shape
    }

    fn is_whole_text(&self, node: &Node) -> bool {
        let bytes = self.elf.bytes(node.range.clone());
        let text = without_padding(bytes);
        let is_letter = |byte: &u8| !byte.is_ascii_control() || b"\0\t\n\r\x1b".contains(byte);
        node.symbol.is_none()
            && text.len() < bytes.len()
            && text.iter().all(is_letter)
            && !text.windows(2).any(|two| two == [0, 0])
            && self.elf.pointers_in(&node.range).is_empty()
    }

    fn add_contents(&self, range: Range<u64>, shape: &mut Shape) {
        let pointers = self.elf.pointers_in(&range);
        let mut bytes = std::borrow::Cow::from(self.elf.bytes(range.clone()));
        for pointer in pointers {
            let offset = pointer.at - range.start;
            let own = bytes.to_mut().iter_mut().skip(offset as usize);
            own.take(pointer.size.into()).for_each(|byte| *byte = 0);
            shape.add(mix(offset, pointer.detail));
            shape.looks_up |= pointer.is_lookup;
            match pointer.address {
                // A slot may lead back to its own stub.
                Some(address) if self.elf.role_at(address) == Some(Role::Stubs) => {
                    shape.add(address)
                }
                // `__dso_handle` leads to itself, and every constructor uses it.
                Some(address) if address == pointer.at => {}
                // One that stands alone may be there to mark the end of an array.
                Some(address) if range.end - range.start == 8 => {
                    self.refer(address, Use::Address, shape)
                }
                Some(address) => self.refer(address, Use::Pointer, shape),
                None => {}
            }
        }
        shape.add(digest(without_padding(&bytes)));
    }

    fn refer(&self, target: u64, how: Use, shape: &mut Shape) {
        let role = self.elf.role_at(target);
        if role == Some(Role::Stubs) {
            return match code::slot_of_stub(self.elf.bytes(target..target + STUB_SIZE), target) {
                Some(slot) => self.add_contents(slot..slot.saturating_add(8), shape),
                None => shape.add(target),
            };
        }
        let found = self
            .nodes
            .before(target)
            .map(|index| (index, &self.nodes.0[index]));
        // A target may be the very end of a node, or in the padding after a function.
        let is_near = |(_, node): &(_, &Node)| target <= node.range.end || role == Some(Role::Code);
        let Some((index, node)) = found.filter(is_near) else {
            // Such as the file's own header, or a section that is empty.
            let sections = &self.elf.sections;
            return shape.add(sections.partition_point(|it| it.range.start <= target) as u64);
        };
        match how {
            // Constants of this kind share a pool, where an edit may give them other neighbours.
            Use::Access(size) if role == Some(Role::Constants) && node.symbol.is_none() => {
                self.add_contents(target..target + u64::from(size), shape);
            }
            _ => shape.link(index, Some(target - node.range.start)),
        }
        if matches!(how, Use::Address | Use::Pointer)
            && !node.is_code()
            && node.kind != Kind::Common
        {
            self.add_neighbours(index, target, how, shape);
        }
    }

    /// The start of one array is also the end of the one before, and any other address may be meant
    /// for one that follows. Padding changes with each link, so it is not counted.
    fn add_neighbours(&self, index: usize, target: u64, how: Use, shape: &mut Shape) {
        let (nodes, node) = (&self.nodes.0, &self.nodes.0[index]);
        let is_array = |node: &Node| {
            matches!(node.kind, Kind::Constant | Kind::Variable)
                && self.size(node) > size_of::<u64>() as u64
                && !self.elf.bytes(node.range.clone()).is_empty()
                && !self.is_whole_text(node)
        };
        let is_start = node.range.start == target;
        if is_start && node.kind == Kind::JumpTable {
            return;
        }
        let section = self
            .elf
            .section_at(target)
            .map_or(target, |it| it.range.start);
        let is_beside = |node: &Node| node.range.start >= section || node.range.end == target;
        let before = (0..index)
            .rev()
            .take(2)
            .find(|&it| self.size(&nodes[it]) > 0);
        if let Some(before) =
            before.filter(|&it| is_start && is_beside(&nodes[it]) && is_array(&nodes[it]))
            && !(how == Use::Pointer && self.is_whole_text(node))
        {
            shape.link(before, None);
        }
        // An object's vtable is always pointed into.
        let is_meant =
            |symbol: usize| is_start || self.elf.symbols[symbol].name.starts_with(b"_ZTV");
        if how == Use::Pointer || node.symbol.is_some_and(is_meant) {
            return;
        }
        let mut distance = (node.range.start + self.size(node)).saturating_sub(target);
        for (next, node) in nodes
            .iter()
            .enumerate()
            .skip(index + 1)
            .take(MAX_BIAS as usize)
        {
            if distance > MAX_BIAS || node.is_code() {
                break;
            } else if node.symbol.is_some() && is_array(node) {
                shape.link(next, None);
            }
            distance += self.size(node);
        }
    }

    /// Without the padding that a node with no name may end in.
    fn size(&self, node: &Node) -> u64 {
        if node.symbol.is_some() || node.kind == Kind::JumpTable {
            return node.range.end - node.range.start;
        }
        let pointers = self.elf.pointers_in(&node.range).last();
        let to_last_pointer =
            pointers.map_or(0, |it| it.at + u64::from(it.size) - node.range.start);
        to_last_pointer.max(without_padding(self.elf.bytes(node.range.clone())).len() as u64)
    }
}

fn without_padding(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes
        .iter()
        .rposition(|&byte| byte != 0)
        .map_or(0, |last| last + 1)]
}

/// For each node that an exception can pass through, where its tables of handlers are.
fn handlers(elf: &Elf<'_>, nodes: &Nodes) -> gimli::Result<HashMap<usize, Vec<Range<u64>>>> {
    let section = |role| elf.sections.iter().find(|section| section.role == role);
    let mut handlers = HashMap::<_, Vec<_>>::new();
    let Some(frames) = section(Role::Frames) else {
        return Ok(handlers);
    };
    let bases = BaseAddresses::default().set_eh_frame(frames.range.start);
    let frames = EhFrame::new(frames.bytes, LittleEndian);
    let (mut entries, mut starts) = (frames.entries(&bases), Vec::new());
    while let Some(entry) = entries.next()? {
        if let CieOrFde::Fde(entry) = entry {
            let entry = entry.parse(EhFrame::cie_from_offset)?;
            let start = entry.lsda().map(gimli::Pointer::pointer);
            if let Some(node) = nodes.before(entry.initial_address()) {
                handlers.entry(node).or_default();
                starts.extend(start.map(|start| (start, node)));
            }
        }
    }
    starts.sort_unstable();
    let last_end = section(Role::Handlers).map(|all| all.range.end);
    for &(start, node) in &starts {
        let next = starts.get(starts.partition_point(|(other, _)| *other <= start));
        let end = next.map(|(next, _)| *next).or(last_end).unwrap_or(start);
        handlers.entry(node).or_default().push(start..end);
    }
    Ok(handlers)
}
