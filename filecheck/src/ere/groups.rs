//! Shares a match out among the outermost groups.
//!
//! Each part of the regex in turn takes as much as it can while the rest still fits. As in LLVM,
//! parentheses do not make a part: `(a?(ab)?)` is two.

use std::ops::Range;

use super::automaton::{Automaton, Direction, Fragment, Walker};
use super::syntax::{Count, Node, Tree, UNBOUNDED};
use crate::limits::{Budget, Refusal};

/// The span of each outermost group, where `span` of `text` is known to match.
pub(super) fn locate(
    tree: &Tree,
    text: &[u8],
    span: Range<usize>,
    budget: &mut Budget<'_>,
) -> Result<Vec<Range<usize>>, Refusal> {
    let mut parts = Vec::new();
    let mut groups = vec![0..0; tree.groups];
    for node in &tree.nodes {
        let first = parts.len();
        add_parts(node, &mut parts);
        if let Node::Group(group, _) = node {
            groups[group - 1] = first..parts.len();
        }
    }

    // One bit for each edge and position: whether the rest of the regex can finish from there.
    let bits = (parts.len() + 1).saturating_mul(span.len() + 1);
    budget.spend(bits / 8)?;
    let mut finishes = vec![0u8; bits.div_ceil(8)];
    let bit = |edge: usize, at: usize| edge * (span.len() + 1) + (at - span.start);
    let mut note = |edge, at| {
        finishes[bit(edge, at) / 8] |= 1 << (bit(edge, at) % 8);
        edge > 0
    };
    note(parts.len(), span.end);
    let backward = Automaton::new(tree, &parts, Direction::Backward)?;
    Walker::new(&backward, text, budget)?.walk(parts.len(), span.clone(), budget, note)?;

    let forward = Automaton::new(tree, &parts, Direction::Forward)?;
    let mut walker = Walker::new(&forward, text, budget)?;
    let mut edges = vec![span.start];
    for part in 0..parts.len() {
        let mut end = edges[part];
        walker.walk(part, end..span.end, budget, |edge, at| {
            if finishes[bit(edge, at) / 8] >> (bit(edge, at) % 8) & 1 == 1 {
                end = at;
            }
            false
        })?;
        edges.push(end);
    }
    Ok(groups
        .into_iter()
        .map(|parts| edges[parts.start]..edges[parts.end])
        .collect())
}

fn add_parts<'a>(node: &'a Node, parts: &mut Vec<Fragment<'a>>) {
    match node {
        Node::Group(_, body) => body.iter().for_each(|node| add_parts(node, parts)),
        // LLVM writes `x{2,4}` out as `x x? x? x`, and `x{2,}` as `x x+`.
        Node::Repeat(body, count) if count.min > 0 => {
            (1..count.min).for_each(|_| add_parts(body, parts));
            let nodes = std::slice::from_ref(&**body);
            if count.max == UNBOUNDED {
                parts.push((
                    nodes,
                    Count {
                        min: 1,
                        max: UNBOUNDED,
                    },
                ));
            } else {
                parts.extend((count.min..count.max).map(|_| (nodes, Count { min: 0, max: 1 })));
                add_parts(body, parts);
            }
        }
        _ => parts.push((std::slice::from_ref(node), Count::ONCE)),
    }
}
