//! The general matcher: follows every way through a regex at once, in time linear in the input.
//!
//! A back-reference stands here for whatever its group could match.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::anchors::AnchorRules;
use super::byte_set::ByteSet;
use super::restart;
use super::starts::Starts;
use super::syntax::{Anchor, Count, Node, Tree, UNBOUNDED};
use crate::limits::{Budget, MAX_NESTING, MAX_REGEX_SIZE, Refusal};

/// Each state but `Fork` ends with the state that follows it.
enum State {
    Byte(ByteSet, usize),
    Fork(usize, usize),
    Anchor(Anchor, usize),
    /// The edge before the part with this index, or after the last part.
    Edge(usize, usize),
}

/// A piece of a regex whose edges can be observed.
pub(super) type Fragment<'a> = (&'a [Node], Count);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

pub(super) struct Automaton {
    states: Vec<State>,
    /// The state that follows each edge.
    after_edge: Vec<usize>,
    anchors: AnchorRules,
    direction: Direction,
    /// The ends of the choices after which a search [starts again](restart), in order.
    restarts: Vec<usize>,
}

struct Builder<'a> {
    states: Vec<State>,
    groups: HashMap<usize, &'a [Node]>,
    direction: Direction,
    room: usize,
    depth: usize,
    /// The end of each choice that [`restart::rejoins`].
    rejoined: Vec<usize>,
}

/// Each method adds states that lead on to `next`, and returns the first of them.
impl Builder<'_> {
    fn push(&mut self, state: State) -> Result<usize, Refusal> {
        self.use_room()?;
        self.states.push(state);
        Ok(self.states.len() - 1)
    }

    fn use_room(&mut self) -> Result<(), Refusal> {
        self.room = self.room.checked_sub(1).ok_or(Refusal::RegexSize)?;
        Ok(())
    }

    fn chain<T>(
        &mut self,
        items: &[T],
        next: usize,
        add: impl Fn(&mut Self, &T, usize) -> Result<usize, Refusal>,
    ) -> Result<usize, Refusal> {
        let direction = self.direction;
        let link = |next, item| add(self, item, next);
        match direction {
            Direction::Forward => items.iter().rev().try_fold(next, link),
            Direction::Backward => items.iter().try_fold(next, link),
        }
    }

    fn sequence(&mut self, nodes: &[Node], next: usize) -> Result<usize, Refusal> {
        self.use_room()?;
        // A group adds two levels at most, but back-references can add more.
        if self.depth > 2 * (MAX_NESTING + 2) {
            return Err(Refusal::Nesting);
        }
        self.depth += 1;
        let first = self.chain(nodes, next, Self::node);
        self.depth -= 1;
        first
    }

    fn node(&mut self, node: &Node, next: usize) -> Result<usize, Refusal> {
        match node {
            Node::Literal(bytes) => self.chain(bytes, next, |this, &byte, next| {
                this.push(State::Byte(ByteSet::of(byte), next))
            }),
            Node::Run(set, count) => self.repeat(*count, next, |this, next| {
                this.push(State::Byte(*set, next))
            }),
            Node::Anchor(anchor) => self.push(State::Anchor(*anchor, next)),
            Node::Group(_, body) => self.sequence(body, next),
            Node::Backref(group) => {
                self.sequence(self.groups.get(group).copied().unwrap_or_default(), next)
            }
            Node::Repeat(body, count) => {
                self.repeat(*count, next, |this, next| this.node(body, next))
            }
            Node::Choice(branches) => {
                let (last, others) = branches.split_last().expect("a choice has branches");
                let (mut after_last, mut next) = (next, next);
                if restart::rejoins(branches) {
                    after_last = self.push(State::Fork(next, next))?;
                    next = self.push(State::Fork(after_last, after_last))?;
                    self.rejoined.push(after_last);
                }
                let mut first = self.sequence(last, after_last)?;
                for branch in others {
                    let other = self.sequence(branch, next)?;
                    first = self.push(State::Fork(first, other))?;
                }
                Ok(first)
            }
        }
    }

    /// Those of `rejoined` that `start` leads to with no byte and no anchor.
    fn restarts(&mut self, start: usize) -> Vec<usize> {
        let mut restarts = std::mem::take(&mut self.rejoined);
        let mut reached = HashSet::new();
        let mut stack = Vec::from_iter((!restarts.is_empty()).then_some(start));
        while let Some(state) = stack.pop() {
            if reached.insert(state)
                && let State::Fork(one, other) = self.states[state]
            {
                stack.extend([one, other]);
            }
        }
        restarts.retain(|end| reached.contains(end));
        restarts
    }

    fn repeat(
        &mut self,
        count: Count,
        next: usize,
        body: impl Fn(&mut Self, usize) -> Result<usize, Refusal>,
    ) -> Result<usize, Refusal> {
        let (mut first, mut required) = (next, count.min);
        if count.max == UNBOUNDED {
            let fork = self.push(State::Fork(next, next))?;
            let head = body(self, fork)?;
            self.states[fork] = State::Fork(head, next);
            first = if required == 0 { fork } else { head };
            required = required.saturating_sub(1);
        } else {
            for _ in count.min..count.max {
                let optional = body(self, first)?;
                first = self.push(State::Fork(optional, next))?;
            }
        }
        (0..required).try_fold(first, |first, _| body(self, first))
    }
}

impl Automaton {
    pub fn size(&self) -> usize {
        self.states.len()
    }

    /// An automaton for `parts` of `tree`, one after another.
    pub fn new(tree: &Tree, parts: &[Fragment<'_>], direction: Direction) -> Result<Self, Refusal> {
        let mut groups = HashMap::new();
        tree.any(|node| {
            if let Node::Group(group, body) = node {
                groups.insert(*group, body.as_slice());
            }
            false
        });
        let mut builder = Builder {
            states: Vec::new(),
            groups,
            direction,
            room: MAX_REGEX_SIZE,
            depth: 0,
            rejoined: Vec::new(),
        };
        let mut after_edge = vec![0; parts.len() + 1];
        let mut next = 0;
        // States are built from the last edge that a walk meets to the first.
        for built in 0..=parts.len() {
            let (edge, part) = match direction {
                Direction::Forward => (parts.len() - built, parts.len().checked_sub(built + 1)),
                Direction::Backward => (built, Some(built)),
            };
            after_edge[edge] = next;
            next = builder.push(State::Edge(edge, next))?;
            if let Some(&(nodes, count)) = part.and_then(|part| parts.get(part)) {
                next = builder.repeat(count, next, |this, next| this.sequence(nodes, next))?;
            }
        }
        Ok(Self {
            restarts: builder.restarts(after_edge[0]),
            states: builder.states,
            anchors: AnchorRules::new(tree),
            after_edge,
            direction,
        })
    }
}

/// A way through the automaton that waits for a byte.
#[derive(Clone, Copy)]
struct Thread {
    state: usize,
    start: usize,
}

/// The working memory for running an automaton over one text.
pub(super) struct Walker<'a> {
    automaton: &'a Automaton,
    text: &'a [u8],
    waiting: Vec<Thread>,
    /// The threads that took the last byte, by ascending start.
    moved: Vec<Thread>,
    /// States to enter, each with the anchors passed on the way.
    stack: Vec<(usize, usize)>,
    /// The last round in which each state was entered, and past how few anchors.
    entered: Vec<(usize, usize)>,
    round: usize,
}

impl<'a> Walker<'a> {
    pub fn new(
        automaton: &'a Automaton,
        text: &'a [u8],
        budget: &mut Budget<'_>,
    ) -> Result<Self, Refusal> {
        budget.spend(automaton.states.len())?;
        Ok(Self {
            automaton,
            text,
            waiting: Vec::new(),
            moved: Vec::new(),
            stack: Vec::new(),
            entered: vec![(0, 0); automaton.states.len()],
            round: 0,
        })
    }

    /// The leftmost-longest match at or after `from`, for an automaton of one part.
    pub fn search(
        &mut self,
        starts: &mut Starts<'_>,
        from: usize,
        budget: &mut Budget<'_>,
    ) -> Result<Option<Range<usize>>, Refusal> {
        let mut best: Option<Range<usize>> = None;
        let mut next_start = starts.next(from);
        let mut at = from;
        self.moved.clear();
        loop {
            let restarts = &self.automaton.restarts;
            let is_as_new = |thread: &Thread| restarts.binary_search(&thread.state).is_ok();
            if best.is_none() && self.moved.iter().all(is_as_new) {
                self.moved.clear();
            }
            if self.moved.is_empty() {
                match next_start {
                    Some(start) if best.is_none() => at = start,
                    _ => return Ok(best),
                }
            }
            if best.is_none() && next_start == Some(at) {
                self.moved.push(Thread {
                    state: self.automaton.after_edge[0],
                    start: at,
                });
                next_start = starts.next(at + 1);
            }
            budget.reach(at);
            self.spread(at, budget, |_, start| {
                if best.as_ref().is_none_or(|best| start <= best.start) {
                    best = Some(start..at);
                }
                false
            })?;
            self.take(
                self.text.get(at),
                best.as_ref().map_or(at, |best| best.start),
            );
            at += 1;
        }
    }

    /// Where in `span` a match from its start can end, in order, for an automaton of one part.
    pub fn ends(
        &mut self,
        span: Range<usize>,
        budget: &mut Budget<'_>,
    ) -> Result<Vec<usize>, Refusal> {
        let mut ends = Vec::new();
        self.walk(0, span, budget, |_, at| {
            ends.push(at);
            false
        })?;
        Ok(ends)
    }

    /// Walks from `edge` across `span`. `visit` is given each edge that is met and its position,
    /// and says whether to go past it.
    pub fn walk(
        &mut self,
        edge: usize,
        mut span: Range<usize>,
        budget: &mut Budget<'_>,
        mut visit: impl FnMut(usize, usize) -> bool,
    ) -> Result<(), Refusal> {
        self.moved.clear();
        self.moved.push(Thread {
            state: self.automaton.after_edge[edge],
            start: 0,
        });
        while !self.moved.is_empty() {
            let (at, byte) = match self.automaton.direction {
                Direction::Forward => (span.start, span.next()),
                Direction::Backward => (span.end, span.next_back()),
            };
            self.spread(at, budget, |edge, _| visit(edge, at))?;
            self.take(byte.map(|index| &self.text[index]), 0);
        }
        Ok(())
    }

    /// Takes each thread as far as it goes without a byte. An earlier start keeps a shared state.
    fn spread(
        &mut self,
        at: usize,
        budget: &mut Budget<'_>,
        mut pass_edge: impl FnMut(usize, usize) -> bool,
    ) -> Result<(), Refusal> {
        self.round += 1;
        let mut steps = 0;
        for Thread { state, start } in self.moved.drain(..) {
            self.stack.push((state, 0));
            while let Some((state, passed)) = self.stack.pop() {
                steps += 2;
                let (round, fewest) = self.entered[state];
                if round == self.round && fewest <= passed {
                    continue;
                }
                self.entered[state] = (self.round, passed);
                match self.automaton.states[state] {
                    State::Byte(..) => self.waiting.push(Thread { state, start }),
                    State::Fork(one, other) => {
                        self.stack.extend([(one, passed), (other, passed)]);
                    }
                    State::Anchor(anchor, next) if anchor.holds(self.text, at) => {
                        let passed = match self.automaton.direction {
                            Direction::Forward => {
                                self.automaton.anchors.pass(anchor, passed, self.text, at)
                            }
                            Direction::Backward => AnchorRules::pass_back(anchor, passed),
                        };
                        self.stack.extend(passed.map(|passed| (next, passed)));
                    }
                    State::Edge(edge, next) if pass_edge(edge, start) => {
                        self.stack.push((next, passed));
                    }
                    State::Anchor(..) | State::Edge(..) => {}
                }
            }
        }
        budget.spend(steps)
    }

    /// Moves the threads that accept `byte` and began no later than `last_start`.
    fn take(&mut self, byte: Option<&u8>, last_start: usize) {
        for Thread { state, start } in self.waiting.drain(..) {
            if let State::Byte(set, next) = &self.automaton.states[state]
                && start <= last_start
                && byte.is_some_and(|&byte| set.contains(byte))
            {
                self.moved.push(Thread {
                    state: *next,
                    start,
                });
            }
        }
    }
}
