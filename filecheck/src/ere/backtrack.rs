//! A backtracking matcher. It costs next to nothing to build, and only it can follow back-references.

use std::ops::Range;

use super::byte_set::ByteSet;
use super::syntax::{Anchor, Count, Node, Tree, UNBOUNDED};
use crate::limits::{MAX_REGEX_SIZE, Refusal};

const UNSET: usize = usize::MAX;
const MAX_PENDING: usize = 1 << 20;

enum Step {
    /// A part of `Program::literals`.
    Literal(Range<usize>),
    Run(ByteSet, Count),
    Anchor(Anchor),
    /// Notes the position in a slot.
    Save(usize),
    /// Goes on, and later tries the given step instead.
    Fork(usize),
    Jump(usize),
    /// Goes round a loop again, unless this pass, which began at `slot`, matched nothing.
    Again {
        slot: usize,
        head: usize,
    },
    Backref(usize),
}

pub(super) struct Program {
    steps: Vec<Step>,
    literals: Vec<u8>,
    /// Two for each group, and then one for each loop.
    slots: usize,
    group_slots: usize,
    has_backrefs: bool,
    /// With no forks or back-references, the greedy match is also the longest.
    first_is_best: bool,
}

impl Program {
    pub fn new(tree: &Tree) -> Result<Self, Refusal> {
        let mut program = Self {
            steps: Vec::with_capacity(tree.nodes.len() + 2 * tree.groups),
            literals: Vec::new(),
            slots: 2 * tree.groups,
            group_slots: 2 * tree.groups,
            has_backrefs: tree.has_backrefs,
            first_is_best: !tree.has_backrefs,
        };
        let mut room = MAX_REGEX_SIZE;
        program.add_all(&tree.nodes, true, &mut room)?;
        Ok(program)
    }

    pub fn size(&self) -> usize {
        self.steps.len()
    }

    fn add_all(&mut self, nodes: &[Node], outer: bool, room: &mut usize) -> Result<(), Refusal> {
        nodes
            .iter()
            .try_for_each(|node| self.add(node, outer, room))
    }

    fn add(&mut self, node: &Node, outer: bool, room: &mut usize) -> Result<(), Refusal> {
        let size = if let Node::Literal(bytes) = node {
            bytes.len().div_ceil(64)
        } else {
            1
        };
        *room = room.checked_sub(size).ok_or(Refusal::RegexSize)?;
        match node {
            Node::Literal(bytes) => {
                let start = self.literals.len();
                self.literals.extend_from_slice(bytes);
                self.steps.push(Step::Literal(start..self.literals.len()));
            }
            Node::Run(set, count) => self.steps.push(Step::Run(*set, *count)),
            Node::Anchor(anchor) => self.steps.push(Step::Anchor(*anchor)),
            Node::Backref(group) => self.steps.push(Step::Backref(*group)),
            Node::Group(group, body) if outer || self.has_backrefs => {
                self.steps.push(Step::Save(2 * group - 2));
                self.add_all(body, false, room)?;
                self.steps.push(Step::Save(2 * group - 1));
            }
            Node::Group(_, body) => self.add_all(body, false, room)?,
            Node::Choice(branches) => self.add_choice(branches, room)?,
            Node::Repeat(body, count) => self.add_repeat(body, *count, room)?,
        }
        Ok(())
    }

    fn add_choice(&mut self, branches: &[Vec<Node>], room: &mut usize) -> Result<(), Refusal> {
        let (last, others) = branches.split_last().expect("a choice has branches");
        let mut exits = Vec::new();
        for branch in others {
            let fork = self.placeholder();
            self.add_all(branch, false, room)?;
            exits.push(self.placeholder());
            self.steps[fork] = Step::Fork(self.steps.len());
        }
        self.add_all(last, false, room)?;
        for exit in exits {
            self.steps[exit] = Step::Jump(self.steps.len());
        }
        Ok(())
    }

    fn add_repeat(&mut self, body: &Node, count: Count, room: &mut usize) -> Result<(), Refusal> {
        let copies = if count.max == UNBOUNDED {
            count.min.max(1)
        } else {
            count.max
        };
        let mut skips = Vec::new();
        for copy in 1..=copies {
            if copy > count.min {
                skips.push(self.placeholder());
            }
            if copy < copies || count.max != UNBOUNDED {
                self.add(body, false, room)?;
                continue;
            }
            let (slot, head) = (self.slots, self.steps.len());
            self.slots += 1;
            self.first_is_best = false;
            self.steps.push(Step::Save(slot));
            self.add(body, false, room)?;
            self.steps.push(Step::Again { slot, head });
        }
        for skip in skips {
            self.steps[skip] = Step::Fork(self.steps.len());
        }
        Ok(())
    }

    /// Reserves a step for a fork or a jump whose target is not yet known.
    fn placeholder(&mut self) -> usize {
        self.first_is_best = false;
        self.steps.push(Step::Jump(UNSET));
        self.steps.len() - 1
    }

    /// The next start worth trying after `start` failed. A leading `.*` has tried all that it covers.
    pub fn start_after_failure(&self, text: &[u8], start: usize) -> usize {
        match self
            .steps
            .iter()
            .find(|step| !matches!(step, Step::Save(_)))
        {
            Some(Step::Run(set, Count { max: UNBOUNDED, .. })) if !self.has_backrefs => {
                start + set.span(&text[start..]) + 1
            }
            _ => start + 1,
        }
    }
}

/// What is left to try.
enum Pending {
    /// Go on at `step` from each of `positions`, the last first.
    Resume {
        step: usize,
        positions: Range<usize>,
    },
    Restore {
        slot: usize,
        value: usize,
    },
}

/// The longest match from one start.
pub(super) struct Longest {
    pub end: usize,
    pub groups: Vec<Range<usize>>,
    /// Another way to the same end gives other groups.
    pub ambiguous: bool,
}

pub(super) struct Backtracker<'a> {
    program: &'a Program,
    text: &'a [u8],
    slots: Vec<usize>,
    pending: Vec<Pending>,
}

impl<'a> Backtracker<'a> {
    pub fn new(program: &'a Program, text: &'a [u8]) -> Self {
        Self {
            program,
            text,
            slots: vec![UNSET; program.slots],
            pending: Vec::new(),
        }
    }

    /// The first way, in greedy order, to the furthest end; `ends`, if given, lists those allowed.
    /// `meter` is told of each stretch of work and of the position that it reached.
    pub fn longest(
        &mut self,
        start: usize,
        ends: Option<&[usize]>,
        mut meter: impl FnMut(usize, usize) -> Result<(), Refusal>,
    ) -> Result<Option<Longest>, Refusal> {
        let mut best: Option<Longest> = None;
        let mut next = Some((0, start));
        while let Some((step, at)) = next {
            let end = self.follow(step, at, &mut meter)?;
            if let Some(end) =
                end.filter(|end| ends.is_none_or(|ends| ends.binary_search(end).is_ok()))
            {
                meter(self.program.group_slots, end)?;
                match &mut best {
                    Some(best) if best.end > end => {}
                    Some(best) if best.end == end => {
                        best.ambiguous |= !self.groups().eq(best.groups.iter().cloned());
                    }
                    _ => {
                        best = Some(Longest {
                            end,
                            groups: self.groups().collect(),
                            ambiguous: false,
                        })
                    }
                }
                if self.program.first_is_best || ends.is_some_and(|ends| ends.last() == Some(&end))
                {
                    break;
                }
            }
            next = self.back_up();
        }
        Ok(best)
    }

    fn groups(&self) -> impl Iterator<Item = Range<usize>> {
        self.slots[..self.program.group_slots]
            .chunks(2)
            .map(|pair| pair[0]..pair[1])
    }

    fn back_up(&mut self) -> Option<(usize, usize)> {
        loop {
            match self.pending.last_mut()? {
                Pending::Restore { slot, value } => self.slots[*slot] = *value,
                Pending::Resume { step, positions } => {
                    if let Some(at) = positions.next_back() {
                        return Some((*step, at));
                    }
                }
            }
            self.pending.pop();
        }
    }

    /// Takes the greedy way from `step`, and returns its end if it gets through.
    fn follow(
        &mut self,
        mut step: usize,
        mut at: usize,
        meter: &mut impl FnMut(usize, usize) -> Result<(), Refusal>,
    ) -> Result<Option<usize>, Refusal> {
        while let Some(current) = self.program.steps.get(step) {
            step += 1;
            let (rest, before) = (&self.text[at..], at);
            let mut work = 1;
            let mut literal = |bytes: &[u8]| {
                work += bytes.len() / 32;
                let matched = rest.first() == bytes.first() && rest.starts_with(bytes);
                at += if matched { bytes.len() } else { 0 };
                matched || bytes.is_empty()
            };
            let passed = match *current {
                Step::Literal(ref part) => literal(&self.program.literals[part.clone()]),
                Step::Backref(group) => {
                    let span = self.slots[2 * group - 2]..self.slots[2 * group - 1];
                    self.text.get(span).is_some_and(literal)
                }
                // Where LLVM follows back-references, no line starts at the end of the text.
                Step::Anchor(Anchor::LineStart) if self.program.has_backrefs && rest.is_empty() => {
                    at == 0
                }
                Step::Anchor(anchor) => anchor.holds(self.text, at),
                Step::Run(ref set, count) => {
                    let length = set.span(&rest[..rest.len().min(count.max)]);
                    at += length;
                    work += length / 4;
                    if length > count.min {
                        self.pending.push(Pending::Resume {
                            step,
                            positions: before + count.min..at,
                        });
                    }
                    length >= count.min
                }
                Step::Save(slot) => {
                    let value = std::mem::replace(&mut self.slots[slot], at);
                    self.pending.push(Pending::Restore { slot, value });
                    true
                }
                Step::Fork(other) => {
                    self.pending.push(Pending::Resume {
                        step: other,
                        positions: at..at + 1,
                    });
                    true
                }
                Step::Jump(target) => {
                    step = target;
                    true
                }
                Step::Again { slot, head } => {
                    if self.slots[slot] != at {
                        self.pending.push(Pending::Resume {
                            step,
                            positions: at..at + 1,
                        });
                        step = head;
                    }
                    true
                }
            };
            meter(work, at)?;
            if self.pending.len() > MAX_PENDING {
                return Err(Refusal::Work);
            }
            if !passed {
                return Ok(None);
            }
        }
        Ok(Some(at))
    }
}
