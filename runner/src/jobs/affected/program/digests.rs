//! Gives each function one number for itself and for all that it can reach.

use petgraph::graph::DiGraph;

use super::elf::Elf;
use super::nodes::{Kind, Nodes};
use super::shapes::{Graph, Link, Shape};
use super::{Export, Function, Program};
use crate::jobs::affected::digest::mix;

struct Digests<'a> {
    nodes: &'a Nodes,
    shapes: &'a [Shape],
    /// For each node. It is zero until the node's turn has come.
    deep: Vec<u64>,
}

pub(super) fn fill_in(program: &mut Program, elf: &Elf<'_>, nodes: &Nodes, graph: &Graph) {
    let digests = Digests::of(nodes, &graph.shapes);
    let mut is_referred_to = vec![false; nodes.0.len()];
    let shapes = graph
        .shapes
        .iter()
        .chain(&graph.exports)
        .chain([&graph.entries]);
    for (from, shape) in shapes.enumerate() {
        for link in shape.links.iter().filter(|link| link.offset.is_some()) {
            is_referred_to[link.node as usize] |= link.node as usize != from;
        }
    }

    // Other files call a function by these names. If one of them moves to another function, only
    // this shows the tests that came by it, as when an empty destructor stops being an alias.
    let mut exported_names = vec![0_u64; nodes.0.len()];
    for (export, shape) in elf.exports.iter().zip(&graph.exports) {
        if let Some(link) = shape.links.first() {
            let names = &mut exported_names[link.node as usize];
            *names = names.wrapping_add(mix(export.name, export.version.into()));
        }
    }

    let (mut common, mut strays) = (mix(elf.loading, digests.of_shape(&graph.entries)), 0_u64);
    for (index, node) in nodes.0.iter().enumerate() {
        let (digest, looks_up) = (digests.deep[index], graph.shapes[index].looks_up);
        match (node.kind, node.key.zip(node.symbol)) {
            (Kind::Probed, Some((key, first))) => {
                let place = program.build.functions.len();
                let digest = mix(digest, exported_names[index]);
                program.build.functions.push(Function { key, digest });
                program.lookups.extend(looks_up.then_some(place));
                let symbols = elf.symbols[first..].iter();
                let aliases = symbols.take_while(|it| it.range.start == node.range.start);
                program
                    .names
                    .extend(aliases.map(|it| (place, it.name.into())));
                continue;
            }
            (Kind::Common, _) => common = mix(common, digest),
            // The linker kept it, so it may be used in a way that we cannot see.
            (Kind::Code, _) | (_, Some(_)) if !is_referred_to[index] => {
                strays = strays.wrapping_add(mix(node.key.unwrap_or(0), digest));
            }
            _ => {}
        }
        // Every file that calls `dlsym` has a slot for it, which has no name.
        program.may_always_look_up |= looks_up && (node.symbol.is_some() || node.is_code());
    }
    program.build.common = mix(common, strays);

    for (export, shape) in elf.exports.iter().zip(&graph.exports) {
        // Several versions of a symbol share its name.
        let Export {
            digest,
            is_unmarked,
        } = program.exports.entry(export.name).or_default();
        *digest = digest.wrapping_add(mix(digests.of_shape(shape), export.version.into()));
        *is_unmarked |= shape.links.first().is_none_or(|link| digests.reaches(link));
    }
}

impl<'a> Digests<'a> {
    /// Nodes that reach each other are taken together, after all that they reach besides.
    fn of(nodes: &'a Nodes, shapes: &'a [Shape]) -> Self {
        let mut this = Self {
            nodes,
            shapes,
            deep: vec![0; shapes.len()],
        };
        let mut graph = DiGraph::<(), ()>::with_capacity(shapes.len(), shapes.len());
        shapes.iter().for_each(|_| _ = graph.add_node(()));
        for (from, shape) in (0_u32..).zip(shapes) {
            for link in shape.links.iter().filter(|link| this.reaches(link)) {
                graph.add_edge(from.into(), link.node.into(), ());
            }
        }
        for circle in petgraph::algo::kosaraju_scc(&graph) {
            let own = Vec::from_iter(circle.iter().map(|it| this.of_shape(&shapes[it.index()])));
            let members = circle.iter().zip(&own);
            let named = members
                .clone()
                .map(|(node, own)| mix(this.label(node.index()), *own));
            let all = if circle.len() > 1 {
                named.fold(0, u64::wrapping_add)
            } else {
                0
            };
            for (node, own) in members {
                this.deep[node.index()] = mix(*own, all);
            }
        }
        this
    }

    /// Whether what the link leads to counts as a part of its source.
    fn reaches(&self, link: &Link) -> bool {
        link.offset != Some(0) || self.nodes.0[link.node as usize].kind != Kind::Probed
    }

    fn label(&self, node: usize) -> u64 {
        self.nodes.0[node].key.unwrap_or(self.shapes[node].content)
    }

    fn of_shape(&self, shape: &Shape) -> u64 {
        shape.links.iter().fold(shape.content, |mut digest, link| {
            let node = link.node as usize;
            if let Some(offset) = link.offset {
                digest = mix(digest, self.label(node).wrapping_add(offset.into()));
            }
            match self.reaches(link) {
                true => mix(digest, self.deep[node]),
                false => digest,
            }
        })
    }
}
