//! Finds the places where a match could start, so that the matchers skip most of the input.

use super::byte_set::ByteSet;
use super::syntax::{Node, Tree};
use crate::source::find_text;

/// A literal at the start pins the match down, so it is preferred from this length.
const GOOD_LEADING_LENGTH: usize = 3;

/// What every match of a regex has in common.
#[derive(Default)]
pub(super) struct Prefilter {
    /// Text that every match holds.
    literal: Option<Vec<u8>>,
    /// Every match starts with `literal`.
    leading: bool,
    /// No match holds a newline.
    pub one_line: bool,
    /// The bytes that a match can start with; `None` if it can be empty.
    first: Option<ByteSet>,
}

impl Prefilter {
    pub fn new(tree: &Tree) -> Self {
        let mut choice = LiteralChoice {
            best: &[],
            leading: false,
            at_start: true,
        };
        choice.consider(&tree.nodes);
        let mut first = ByteSet::default();
        Self {
            literal: (!choice.best.is_empty()).then(|| choice.best.to_vec()),
            leading: choice.leading,
            one_line: !tree.any(|node| match node {
                Node::Literal(bytes) => bytes.contains(&b'\n'),
                Node::Run(set, _) => set.contains(b'\n'),
                _ => false,
            }),
            first: add_first_bytes(&tree.nodes, &mut first).then_some(first),
        }
    }

    pub fn starts<'a>(&'a self, text: &'a [u8]) -> Starts<'a> {
        Starts {
            filter: self,
            text,
            literal_at: None,
        }
    }
}

struct LiteralChoice<'a> {
    best: &'a [u8],
    leading: bool,
    at_start: bool,
}

impl<'a> LiteralChoice<'a> {
    fn consider(&mut self, nodes: &'a [Node]) {
        for node in nodes {
            match node {
                Node::Group(_, body) => self.consider(body),
                Node::Anchor(_) => {}
                Node::Literal(bytes) => {
                    let settled = self.leading && self.best.len() >= GOOD_LEADING_LENGTH;
                    if !settled && bytes.len() > self.best.len() {
                        (self.best, self.leading) = (bytes, self.at_start);
                    }
                    self.at_start = false;
                }
                _ => self.at_start = false,
            }
        }
    }
}

/// Whether `nodes` might match no byte at all.
pub(super) fn may_be_empty(nodes: &[Node]) -> bool {
    !add_first_bytes(nodes, &mut ByteSet::default())
}

/// Adds the bytes that `nodes` can start with, and says whether they always match at least one.
fn add_first_bytes(nodes: &[Node], first: &mut ByteSet) -> bool {
    nodes.iter().any(|node| match node {
        Node::Literal(bytes) => {
            first.insert(bytes[0]);
            true
        }
        Node::Run(set, count) => {
            first.add_all(*set);
            count.min > 0
        }
        // A back-reference that comes before any byte can only repeat an empty group.
        Node::Anchor(_) | Node::Backref(_) => false,
        Node::Group(_, body) => add_first_bytes(body, first),
        Node::Choice(branches) => {
            branches
                .iter()
                .filter(|branch| !add_first_bytes(branch, first))
                .count()
                == 0
        }
        Node::Repeat(body, count) => {
            add_first_bytes(std::slice::from_ref(body), first) && count.min > 0
        }
    })
}

/// One search's progress through the possible starts.
pub(super) struct Starts<'a> {
    filter: &'a Prefilter,
    text: &'a [u8],
    literal_at: Option<usize>,
}

impl Starts<'_> {
    /// The first possible start at or after `from`.
    pub fn next(&mut self, mut from: usize) -> Option<usize> {
        loop {
            let rest = self.text.get(from..)?;
            if let Some(literal) = &self.filter.literal
                && self.literal_at.is_none_or(|at| at < from)
            {
                let skipped = find_text(rest, literal)?;
                self.literal_at = Some(from + skipped);
                if self.filter.one_line && !self.filter.leading {
                    from += memchr::memrchr(b'\n', &rest[..skipped]).map_or(0, |at| at + 1);
                }
            }
            if self.filter.leading {
                return self.literal_at;
            }
            let Some(first) = &self.filter.first else {
                return Some(from);
            };
            let end = self.literal_at.map_or(self.text.len(), |at| at + 1);
            match self.text[from..end]
                .iter()
                .position(|&byte| first.contains(byte))
            {
                Some(skipped) => return Some(from + skipped),
                None => from = self.literal_at? + 1,
            }
        }
    }
}
