//! Parses a POSIX extended regex to a tree, accepting exactly what LLVM accepts.

use super::bracket;
use super::byte_set::ByteSet;
use crate::cursor::{Cursor, is_word};
use crate::limits::MAX_NESTING;

/// The upper count of `*`, `+` and `{n,}`.
pub(super) const UNBOUNDED: usize = usize::MAX;
const MAX_COUNT: usize = 255;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum RegexError {
    #[error("invalid collating element")]
    Collating,
    #[error("invalid character class")]
    Class,
    #[error("trailing backslash (\\)")]
    Escape,
    #[error("invalid backreference number")]
    Backref,
    #[error("brackets ([ ]) not balanced")]
    Brackets,
    #[error("parentheses not balanced")]
    Parentheses,
    #[error("braces not balanced")]
    Braces,
    #[error("invalid repetition count(s)")]
    Count,
    #[error("invalid character range")]
    Range,
    #[error("repetition-operator operand invalid")]
    Operand,
    #[error("empty (sub)expression")]
    Empty,
    /// A limit of ours, where the others are errors in LLVM too.
    #[error("nested too deeply")]
    Nesting,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Anchor {
    LineStart,
    LineEnd,
    WordStart,
    WordEnd,
}

impl Anchor {
    pub fn holds(self, text: &[u8], at: usize) -> bool {
        let (before, after) = (text[..at].last().copied(), text.get(at).copied());
        match self {
            Self::LineStart => before.is_none_or(|byte| byte == b'\n'),
            Self::LineEnd => after.is_none_or(|byte| byte == b'\n'),
            Self::WordStart => !before.is_some_and(is_word) && after.is_some_and(is_word),
            Self::WordEnd => before.is_some_and(is_word) && !after.is_some_and(is_word),
        }
    }

    pub fn is_word_edge(self) -> bool {
        matches!(self, Self::WordStart | Self::WordEnd)
    }
}

/// How often something repeats.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Count {
    pub min: usize,
    pub max: usize,
}

impl Count {
    pub const ONCE: Self = Self { min: 1, max: 1 };
}

#[derive(Debug)]
pub(super) enum Node {
    Literal(Vec<u8>),
    /// A repeated choice of one byte, as in `[0-9]+`.
    Run(ByteSet, Count),
    Anchor(Anchor),
    /// Groups are numbered from 1.
    Group(usize, Vec<Node>),
    Choice(Vec<Vec<Node>>),
    Repeat(Box<Node>, Count),
    Backref(usize),
}

impl Node {
    /// Whether `wanted` is true of this node or of one inside it.
    pub fn any<'a>(&'a self, wanted: &mut impl FnMut(&'a Node) -> bool) -> bool {
        wanted(self)
            || match self {
                Self::Group(_, body) => body.iter().any(|node| node.any(wanted)),
                Self::Choice(branches) => branches.iter().flatten().any(|node| node.any(wanted)),
                Self::Repeat(body, _) => body.any(wanted),
                _ => false,
            }
    }
}

pub(super) struct Tree {
    pub nodes: Vec<Node>,
    pub groups: usize,
    pub has_backrefs: bool,
}

impl Tree {
    pub fn any<'a>(&'a self, mut wanted: impl FnMut(&'a Node) -> bool) -> bool {
        self.nodes.iter().any(|node| node.any(&mut wanted))
    }
}

/// Who wrote the regex.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    User,
    /// Put together from a pattern's pieces. `(?N)`, an error in a user's regex, refers to group N.
    Assembled {
        ignore_case: bool,
    },
}

pub(super) fn parse(regex: &[u8], dialect: Dialect) -> Result<Tree, RegexError> {
    let mut parser = RegexParser {
        text: Cursor::new(regex),
        dialect,
        groups: 0,
        open_groups: Vec::new(),
        has_backrefs: false,
    };
    let nodes = parser.branches()?;
    Ok(Tree {
        nodes,
        groups: parser.groups,
        has_backrefs: parser.has_backrefs,
    })
}

/// What a count can follow. Bytes are kept apart, so that they can join into literals.
enum Atom {
    Byte(u8),
    Set(ByteSet),
    Other(Node),
}

struct RegexParser<'a> {
    text: Cursor<'a>,
    dialect: Dialect,
    groups: usize,
    open_groups: Vec<usize>,
    has_backrefs: bool,
}

impl RegexParser<'_> {
    fn branches(&mut self) -> Result<Vec<Node>, RegexError> {
        let first = self.branch()?;
        if !self.text.sees("|") {
            return Ok(first);
        }
        let mut branches = vec![first];
        while self.text.eat("|") {
            branches.push(self.branch()?);
        }
        Ok(vec![Node::Choice(branches)])
    }

    fn branch(&mut self) -> Result<Vec<Node>, RegexError> {
        let mut nodes = Vec::new();
        while let Some(byte) = self.text.peek() {
            if byte == b'|' || (byte == b')' && !self.open_groups.is_empty()) {
                break;
            }
            if self.plain_text(&mut nodes) {
                continue;
            }
            self.text.at += 1;
            let atom = self.atom(byte)?;
            if !self.sees_count() {
                append(&mut nodes, atom, Count::ONCE);
                continue;
            }
            if byte == b'^' {
                return Err(RegexError::Operand);
            }
            append(&mut nodes, atom, self.count()?);
            if self.sees_count() {
                return Err(RegexError::Operand);
            }
        }
        if nodes.is_empty() {
            Err(RegexError::Empty)
        } else {
            Ok(nodes)
        }
    }

    /// Takes a stretch of ordinary bytes at once, but for a last one that a count may follow.
    fn plain_text(&mut self, nodes: &mut Vec<Node>) -> bool {
        if self.ignores_case() {
            return false;
        }
        let rest = self.text.rest();
        let length = match rest.iter().position(|&byte| is_special(byte)) {
            Some(at) if b"*+?{".contains(&rest[at]) => at.saturating_sub(1),
            Some(at) => at,
            None => rest.len(),
        };
        if length > 0 {
            append_literal(nodes, self.text.take(length).rest());
        }
        length > 0
    }

    fn ignores_case(&self) -> bool {
        self.dialect == Dialect::Assembled { ignore_case: true }
    }

    fn atom(&mut self, first: u8) -> Result<Atom, RegexError> {
        let anchor = |anchor| Atom::Other(Node::Anchor(anchor));
        let ignore_case = self.ignores_case();
        let byte = match first {
            b'(' => return self.group().map(Atom::Other),
            b')' => return Err(RegexError::Parentheses),
            b'^' => return Ok(anchor(Anchor::LineStart)),
            b'$' => return Ok(anchor(Anchor::LineEnd)),
            b'*' | b'+' | b'?' => return Err(RegexError::Operand),
            b'{' if self.sees_digit(0) => return Err(RegexError::Operand),
            b'.' => return Ok(Atom::Set(ByteSet::default().negated())),
            b'[' if self.text.eat("[:<:]]") => return Ok(anchor(Anchor::WordStart)),
            b'[' if self.text.eat("[:>:]]") => return Ok(anchor(Anchor::WordEnd)),
            b'[' => return bracket::parse(&mut self.text, ignore_case).map(Atom::Set),
            b'\\' => match self.text.next().ok_or(RegexError::Escape)? {
                digit @ b'1'..=b'9' => return self.backref((digit - b'0').into()).map(Atom::Other),
                escaped => escaped,
            },
            plain => plain,
        };
        Ok(if ignore_case && byte.is_ascii_alphabetic() {
            Atom::Set(ByteSet::of(byte).with_both_cases())
        } else {
            Atom::Byte(byte)
        })
    }

    fn group(&mut self) -> Result<Node, RegexError> {
        if self.text.is_empty() {
            return Err(RegexError::Parentheses);
        }
        let node = if self.dialect != Dialect::User && self.text.eat("?") {
            let group = self.text.take_decimal().ok_or(RegexError::Operand)?;
            self.backref(group)?
        } else {
            // The pattern may add one level around what the user wrote.
            if self.open_groups.len() >= MAX_NESTING + usize::from(self.dialect != Dialect::User) {
                return Err(RegexError::Nesting);
            }
            self.groups += 1;
            let group = self.groups;
            self.open_groups.push(group);
            let body = if self.text.sees(")") {
                Vec::new()
            } else {
                self.branches()?
            };
            self.open_groups.pop();
            Node::Group(group, body)
        };
        self.text
            .eat(")")
            .then_some(node)
            .ok_or(RegexError::Parentheses)
    }

    fn backref(&mut self, group: usize) -> Result<Node, RegexError> {
        if !(1..=self.groups).contains(&group) || self.open_groups.contains(&group) {
            return Err(RegexError::Backref);
        }
        self.has_backrefs = true;
        Ok(Node::Backref(group))
    }

    fn sees_digit(&self, offset: usize) -> bool {
        self.text
            .peek_at(offset)
            .is_some_and(|byte| byte.is_ascii_digit())
    }

    fn sees_count(&self) -> bool {
        match self.text.peek() {
            Some(b'*' | b'+' | b'?') => true,
            Some(b'{') => self.sees_digit(1),
            _ => false,
        }
    }

    fn count(&mut self) -> Result<Count, RegexError> {
        let (min, max) = match self.text.next() {
            Some(b'*') => (0, UNBOUNDED),
            Some(b'+') => (1, UNBOUNDED),
            Some(b'?') => (0, 1),
            _ => return self.braced_count(),
        };
        Ok(Count { min, max })
    }

    fn braced_count(&mut self) -> Result<Count, RegexError> {
        let min = self.number()?;
        let max = match self.text.eat(",") {
            false => min,
            true if self.sees_digit(0) => self.number()?,
            true => UNBOUNDED,
        };
        if min > max {
            return Err(RegexError::Count);
        }
        match self.text.take_through("}") {
            Some(extra) if extra.is_empty() => Ok(Count { min, max }),
            Some(_) => Err(RegexError::Count),
            None => Err(RegexError::Braces),
        }
    }

    fn number(&mut self) -> Result<usize, RegexError> {
        self.text
            .take_decimal()
            .filter(|&number| number <= MAX_COUNT)
            .ok_or(RegexError::Count)
    }
}

/// Whether `byte` needs a backslash to stand for itself. LLVM counts NUL too.
pub(super) fn is_special(byte: u8) -> bool {
    matches!(byte, 0 | b'$' | b'('..=b'+' | b'.' | b'?' | b'['..=b'^' | b'{'..=b'}')
}

fn append_literal(nodes: &mut Vec<Node>, text: &[u8]) {
    match nodes.last_mut() {
        Some(Node::Literal(bytes)) => bytes.extend_from_slice(text),
        _ => nodes.push(Node::Literal(text.to_vec())),
    }
}

fn append(nodes: &mut Vec<Node>, atom: Atom, count: Count) {
    // `x{0}` leaves nothing, so a branch with no more than that is an error.
    if count.max == 0 {
        return;
    }
    match (atom, count) {
        (Atom::Byte(byte), Count::ONCE) => append_literal(nodes, &[byte]),
        (Atom::Byte(byte), _) => nodes.push(Node::Run(ByteSet::of(byte), count)),
        (Atom::Set(set), _) => nodes.push(Node::Run(set, count)),
        (Atom::Other(node), Count::ONCE) => nodes.push(node),
        (Atom::Other(node), _) => nodes.push(Node::Repeat(Box::new(node), count)),
    }
}
