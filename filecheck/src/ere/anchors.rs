//! How many anchors in a row can hold at one position. LLVM allows fewer than POSIX does.
//!
//! It tries `^` and `$` first and word edges after. In a short regex it passes one word edge, and
//! only as many line anchors as are written, so that `(^){2}` matches nothing.

use super::syntax::{Anchor, Count, Node, Tree, UNBOUNDED};

/// The longest regex that counts as short, in LLVM's operators.
const SHORT: usize = 64;
const PAST_WORD_EDGE: usize = usize::MAX;

pub(super) struct AnchorRules {
    short: bool,
    line_starts: usize,
    line_ends: usize,
}

impl AnchorRules {
    pub fn new(tree: &Tree) -> Self {
        let (mut line_starts, mut line_ends) = (0, 0);
        tree.any(|node| {
            line_starts += usize::from(matches!(node, Node::Anchor(Anchor::LineStart)));
            line_ends += usize::from(matches!(node, Node::Anchor(Anchor::LineEnd)));
            false
        });
        let mut group_lengths = vec![0; tree.groups + 1];
        let short = 2 + length(&tree.nodes, &mut group_lengths) <= SHORT;
        Self {
            short,
            line_starts,
            line_ends,
        }
    }

    /// Whether the rules could change what `tree` matches.
    pub fn matter(tree: &Tree) -> bool {
        let has_anchor = |node: &Node| node.any(&mut |inner| matches!(inner, Node::Anchor(_)));
        tree.any(|node| match node {
            Node::Anchor(anchor) => anchor.is_word_edge(),
            Node::Repeat(body, count) => count.min > 1 && has_anchor(body),
            // A back-reference must also meet its group's anchors.
            Node::Group(..) => tree.has_backrefs && has_anchor(node),
            _ => false,
        })
    }

    /// Takes an anchor that holds at `at`, if it may follow those `passed` there.
    /// That count starts at 0, and a lower one never allows less.
    pub fn pass(&self, anchor: Anchor, passed: usize, text: &[u8], at: usize) -> Option<usize> {
        if anchor.is_word_edge() {
            return (passed != PAST_WORD_EDGE || !self.short).then_some(PAST_WORD_EDGE);
        }
        if !self.short {
            return (passed != PAST_WORD_EDGE).then_some(0);
        }
        let written = |anchor: Anchor, count| if anchor.holds(text, at) { count } else { 0 };
        let allowed =
            written(Anchor::LineStart, self.line_starts) + written(Anchor::LineEnd, self.line_ends);
        (passed < allowed).then(|| passed + 1)
    }

    /// As [`Self::pass`], for a walk from the end: no word edge comes before a line anchor.
    pub fn pass_back(anchor: Anchor, passed: usize) -> Option<usize> {
        match anchor.is_word_edge() {
            true => (passed == 0).then_some(0),
            false => Some(1),
        }
    }
}

/// How many operators LLVM makes of `nodes`, up to just past `SHORT`.
fn length(nodes: &[Node], groups: &mut [usize]) -> usize {
    let repeated = |body: usize, Count { min, max }| match (min, max) {
        (0, UNBOUNDED) => body + 4,
        (_, UNBOUNDED) => min * body + 2,
        _ => max * body + 4 * (max - min),
    };
    let lengths = nodes.iter().map(|node| match node {
        Node::Literal(bytes) => bytes.len(),
        Node::Anchor(_) => 1,
        Node::Run(_, count) => repeated(1, *count),
        Node::Repeat(body, count) => repeated(length(std::slice::from_ref(body), groups), *count),
        Node::Choice(branches) => branches
            .iter()
            .map(|branch| 2 + length(branch, groups))
            .sum(),
        Node::Backref(group) => 2 + groups[*group],
        Node::Group(group, body) => {
            groups[*group] = length(body, groups);
            2 + groups[*group]
        }
    });
    lengths.sum::<usize>().min(SHORT + 1)
}
