//! The conflicts that git leaves in a file, in its `merge`, `diff3` and `zdiff3` styles.

use std::ops::Range;

use bstr::ByteSlice;

use crate::ownership::{Owner, Ownership};

/// The shortest marker. A repository may ask for longer ones.
const MARKER_SIZE: usize = 7;

/// A conflict that litrun must leave to a person. Lines count from 1.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unresolved {
    /// Its sides differ in more than generated checks.
    #[error(
        "line {0} starts a merge conflict in text that litrun did not generate; resolve it by hand"
    )]
    Authored(usize),
    /// Someone has begun to resolve it.
    #[error("line {0} is a marker of a merge conflict whose other markers are missing")]
    Partial(usize),
}

/// One of the two versions that were merged.
#[derive(Debug, Clone, Copy)]
pub enum Side {
    /// The first in each conflict.
    Ours,
    /// The last.
    Theirs,
}

struct Conflict {
    /// With its markers.
    lines: Range<usize>,
    sides: [Range<usize>; 2],
}

/// A file and its conflicts.
pub struct Conflicts<'a> {
    lines: Vec<&'a [u8]>,
    all: Vec<Conflict>,
}

/// The character and the size of the marker that a line is.
fn marker(line: &[u8]) -> Option<(u8, usize)> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let first = *line.first().filter(|it| b"<|=>".contains(it))?;
    let size = line.iter().take_while(|&&it| it == first).count();
    (size >= MARKER_SIZE && line.get(size).is_none_or(u8::is_ascii_whitespace))
        .then_some((first, size))
}

/// The positions of the lines that start or end a conflict. A line of `=` alone may be a rule.
fn markers(text: &[u8]) -> impl Iterator<Item = usize> {
    let is_marker = |line| matches!(marker(line), Some((b'<' | b'>', _)));
    (text.lines().enumerate()).filter_map(move |(index, line)| is_marker(line).then_some(index))
}

/// Fails if a rewrite would leave a conflict in the file, and so take its markers for a part of the test.
pub fn check_owned(text: &[u8], ownership: &Ownership) -> Result<(), Unresolved> {
    let is_owned = |at: &usize| matches!(ownership, Ownership::Lines(owners) if owners.get(*at) == Some(&Owner::Job));
    markers(text)
        .find(|at| !is_owned(at))
        .map_or(Ok(()), |at| Err(Unresolved::Authored(at + 1)))
}

impl<'a> Conflicts<'a> {
    /// `None` if there are none.
    pub fn of(text: &'a [u8]) -> Result<Option<Self>, Unresolved> {
        let lines = Vec::from_iter(text.lines_with_terminator());
        let mut all = Vec::<Conflict>::new();
        for start in markers(text) {
            if all.last().is_some_and(|it| it.lines.contains(&start)) {
                continue;
            }
            // The base may hold conflicts of its own, which have longer markers.
            let conflict = || {
                let (_, size) = marker(lines[start]).filter(|it| it.0 == b'<')?;
                let mut own = (start + 1..lines.len())
                    .filter_map(|at| Some((marker(lines[at]).filter(|it| it.1 == size)?.0, at)));
                let first = own.next()?;
                let middle = if first.0 == b'|' { own.next()? } else { first };
                let last = own
                    .next()
                    .filter(|last| (middle.0, last.0) == (b'=', b'>'))?;
                Some(Conflict {
                    lines: start..last.1 + 1,
                    sides: [start + 1..first.1, middle.1 + 1..last.1],
                })
            };
            all.push(conflict().ok_or(Unresolved::Partial(start + 1))?);
        }
        Ok((!all.is_empty()).then_some(Self { lines, all }))
    }

    /// The positions of the lines that one side has.
    fn kept(&self, side: Side) -> Vec<usize> {
        let (mut kept, mut start) = (Vec::new(), 0);
        for conflict in &self.all {
            kept.extend((start..conflict.lines.start).chain(conflict.sides[side as usize].clone()));
            start = conflict.lines.end;
        }
        kept.extend(start..self.lines.len());
        kept
    }

    /// The file with one side of each conflict, and no markers.
    pub fn resolved(&self, side: Side) -> Vec<u8> {
        bstr::concat(self.kept(side).into_iter().map(|at| self.lines[at]))
    }

    /// What resolving may change: the conflicts, and nothing around them. It is for the file as git left
    /// it, or as it is with one side.
    pub fn ownership(&self, side: Option<Side>) -> Ownership {
        let mut owners = vec![Owner::Author; self.lines.len()];
        self.all
            .iter()
            .for_each(|it| owners[it.lines.clone()].fill(Owner::Job));
        Ownership::Lines(match side {
            Some(side) => self.kept(side).into_iter().map(|at| owners[at]).collect(),
            None => owners,
        })
    }

    /// Leaves them all to a person.
    pub fn unresolved(&self) -> Unresolved {
        Unresolved::Authored(self.all[0].lines.start + 1)
    }

    /// Fails if the sides differ in code or in a RUN line. If they do not, a test does the same with either.
    pub fn check_only_in_comments(&self) -> Result<(), Unresolved> {
        self.check_alike(|_, at| {
            let line = self.lines[at].trim();
            let is_comment = [";", "#", "//"].iter().any(|it| line.starts_with_str(it));
            is_comment && !line.contains_str("RUN:")
        })
    }

    /// Fails if the sides differ in more than generated lines. `owned` says which those are in what
    /// [`Self::resolved`] gives for each side.
    pub fn check_only_in_generated(&self, owned: [&Ownership; 2]) -> Result<(), Unresolved> {
        let generated = [Side::Ours, Side::Theirs].map(|side| {
            let mut is_generated = vec![false; self.lines.len()];
            if let Ownership::Lines(owners) | Ownership::LinesAndOrder(owners) =
                owned[side as usize]
            {
                // The first line is generated too, but a person chose its options.
                for (at, owner) in self.kept(side).into_iter().zip(owners).skip(1) {
                    is_generated[at] = *owner == Owner::Job;
                }
            }
            is_generated
        });
        self.check_alike(|side, at| generated[side][at])
    }

    /// Lines that both sides have are no conflict. Git puts some between its markers, to join two
    /// conflicts that are close.
    fn check_alike(&self, may_differ: impl Fn(usize, usize) -> bool) -> Result<(), Unresolved> {
        let differs = |conflict: &&Conflict| {
            let [ours, theirs] = [0, 1].map(|side| {
                let rest = conflict.sides[side]
                    .clone()
                    .filter(|&at| !may_differ(side, at));
                Vec::from_iter(rest.map(|at| self.lines[at]))
            });
            ours != theirs
        };
        self.all
            .iter()
            .find(differs)
            .map_or(Ok(()), |it| Err(Unresolved::Authored(it.lines.start + 1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `/` stands for a line break, and each marker is written once.
    fn spelled(short: &str) -> String {
        let long = |c: char| match c {
            '/' => "\r\n".into(),
            '<' | '|' | '=' | '>' => c.to_string().repeat(MARKER_SIZE),
            _ => c.to_string(),
        };
        short.chars().map(long).collect()
    }

    #[test]
    fn reads_each_style() {
        for (text, expected) in [
            ("a/=/b", Ok(None)),
            ("a/< x/b/=/c/> y/d", Ok(Some(["a/b/d", "a/c/d"]))),
            ("< x/b/| z/o/=/> y/", Ok(Some(["b/", ""]))),
            ("<</b/=/==/c/>>/", Ok(Some(["b/=/", "c/"]))),
            ("</b/|/<</o/==/p/>>/=/c/>/", Ok(Some(["b/", "c/"]))),
            ("a/< x/b/=/c/", Err(Unresolved::Partial(2))),
            ("a/b/> y/", Err(Unresolved::Partial(3))),
            ("</</b/=/c/>/", Err(Unresolved::Partial(1))),
        ] {
            let text = spelled(text);
            let sides =
                |it: Conflicts<'_>| [Side::Ours, Side::Theirs].map(|side| it.resolved(side));
            let expected =
                expected.map(|it| it.map(|sides| sides.map(|it| spelled(it).into_bytes())));
            assert_eq!(
                Conflicts::of(text.as_bytes()).map(|it| it.map(sides)),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn only_what_differs_between_the_sides_is_a_conflict() {
        for (text, expected) in [
            ("a/</; 1/ret/; 2/=/; 3/ret/>/", Ok(())),
            ("a/</; 1/ret/=/; 3/br/>/", Err(Unresolved::Authored(2))),
            ("</; RUN: a/=/; RUN: b/>/", Err(Unresolved::Authored(1))),
        ] {
            let text = spelled(text);
            let conflicts = Conflicts::of(text.as_bytes()).unwrap().unwrap();
            assert_eq!(conflicts.check_only_in_comments(), expected, "{text}");
        }
    }
}
