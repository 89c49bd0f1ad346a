//! The one rule of every rewrite: a job changes only the text that it owns.
//!
//! A job says what it owns in a file's old contents, and [`Ownership::check`] holds the new contents
//! to that. It knows no format, so a fault in a generator ends in a refusal and not in lost text.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};

const BOM: &[u8] = "\u{feff}".as_bytes();

/// A file's next contents.
#[derive(Debug, Clone)]
pub struct FileEdit {
    /// As the test names it.
    pub file: PathBuf,
    /// The contents that the edit was made from. A file that no longer has them is not written.
    pub old: Vec<u8>,
    /// What takes their place.
    pub new: Vec<u8>,
    /// What the job owns of `old`. An edit that changes anything else is not written.
    pub ownership: Ownership,
}

/// Whose a line is, from the least protected to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    /// The job may change or drop it.
    Job,
    /// It stays byte for byte, and new lines may follow it.
    Author,
    /// It stays byte for byte, and nothing is added after it. So is another `split-file` part.
    Sealed,
}

/// What a job owns in a file.
#[derive(Debug, Clone)]
pub enum Ownership {
    /// Some whole lines. There is one owner for each line of the file.
    Lines(Vec<Owner>),
    /// Some whole lines and the order of all, in a test that asks to be sorted.
    LinesAndOrder(Vec<Owner>),
    /// Some words of check patterns.
    Words {
        /// Where the patterns are, in bytes.
        patterns: Vec<Range<usize>>,
        /// Each word that may go, and what takes its place.
        replacements: Vec<(BString, BString)>,
    },
    /// Nothing, but text may be added at this offset.
    Insertion(usize),
}

/// New contents differ from the old in text that the job does not own.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line} is not litrun's to change, and would not stay as it is: `{text}`")]
pub struct Trespass {
    /// In the old contents, from 1.
    pub line: usize,
    /// That line.
    pub text: String,
}

impl Ownership {
    /// Fails unless `new` differs from `old` only in what is owned.
    pub fn check(&self, old: &[u8], new: &[u8]) -> Result<(), Trespass> {
        let index = match self {
            _ if old.starts_with(BOM) && !new.starts_with(BOM) => Some(0),
            Self::Lines(owners) => first_lost_line(owners, &lines(old), &lines(new)),
            Self::LinesAndOrder(owners) => first_missing_line(owners, &lines(old), &lines(new)),
            Self::Words {
                patterns,
                replacements,
            } => first_unexplained_line(patterns, replacements, old, new),
            Self::Insertion(at) => {
                let (before, after) = old.split_at(*at);
                let is_kept = (new.strip_prefix(before)).is_some_and(|rest| rest.ends_with(after));
                (!is_kept).then(|| before.find_iter("\n").count())
            }
        };
        index.map_or(Ok(()), |index| {
            let text = old.lines().nth(index).unwrap_or_default();
            Err(Trespass {
                line: index + 1,
                text: text.trim().to_str_lossy().into_owned(),
            })
        })
    }
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    let text = text.strip_prefix(BOM).unwrap_or(text);
    text.lines_with_terminator().collect()
}

/// A last line without a line break needs one if lines are added after it.
fn is_same_line(old: &[u8], new: &[u8]) -> bool {
    (new.strip_prefix(old)).is_some_and(|rest| {
        rest.is_empty() || (!old.ends_with(b"\n") && matches!(rest, b"\n" | b"\r\n"))
    })
}

/// A line that has no owner is the author's.
fn owned_lines<'a>(
    owners: &[Owner],
    old: &[&'a [u8]],
) -> impl Iterator<Item = (usize, &'a [u8], Owner)> {
    let owner = |index: usize| owners.get(index).copied().unwrap_or(Owner::Author);
    (old.iter().enumerate()).map(move |(index, line)| (index, *line, owner(index)))
}

fn first_lost_line(owners: &[Owner], old: &[&[u8]], mut new: &[&[u8]]) -> Option<usize> {
    let mut is_sealed = false;
    for (index, line, owner) in owned_lines(owners, old) {
        if owner != Owner::Job {
            let reach = if is_sealed { 1 } else { new.len() };
            let found = (new.iter().take(reach)).position(|other| is_same_line(line, other));
            let Some(found) = found else {
                return Some(index);
            };
            new = &new[found + 1..];
        }
        is_sealed = owner == Owner::Sealed;
    }
    (is_sealed && !new.is_empty()).then(|| old.len() - 1)
}

fn first_missing_line(owners: &[Owner], old: &[&[u8]], new: &[&[u8]]) -> Option<usize> {
    fn without_break(line: &[u8]) -> &[u8] {
        line.lines().next().unwrap_or_default()
    }
    let mut left: HashMap<&[u8], usize> = HashMap::new();
    for line in new {
        *left.entry(without_break(line)).or_default() += 1;
    }
    let mut is_missing = |line| match left.entry(without_break(line)).or_default() {
        0 => true,
        count => {
            *count -= 1;
            false
        }
    };
    owned_lines(owners, old)
        .find(|&(_, line, owner)| owner != Owner::Job && is_missing(line))
        .map(|(index, ..)| index)
}

fn first_unexplained_line(
    patterns: &[Range<usize>],
    replacements: &[(BString, BString)],
    old: &[u8],
    new: &[u8],
) -> Option<usize> {
    let mut new_lines = new.lines_with_terminator();
    let (mut offset, mut last) = (0, 0);
    for (index, line) in old.lines_with_terminator().enumerate() {
        let is_owned = |word: Range<usize>| {
            (patterns.iter())
                .any(|it| it.start <= offset + word.start && offset + word.end <= it.end)
        };
        let is_explained =
            |new: &[u8]| new == line || can_become(line, new, replacements, is_owned);
        if !new_lines.next().is_some_and(is_explained) {
            return Some(index);
        }
        (offset, last) = (offset + line.len(), index);
    }
    new_lines.next().map(|_| last)
}

/// Whether replacements in the owned parts of `old` can make `new` of it.
fn can_become(
    old: &[u8],
    new: &[u8],
    replacements: &[(BString, BString)],
    is_owned: impl Fn(Range<usize>) -> bool,
) -> bool {
    let (mut pending, mut seen) = (vec![(0, 0)], HashSet::new());
    while let Some((from, to)) = pending.pop() {
        if (from, to) == (old.len(), new.len()) {
            return true;
        }
        if !seen.insert((from, to)) {
            continue;
        }
        if from < old.len() && old.get(from) == new.get(to) {
            pending.push((from + 1, to + 1));
        }
        for (word, replacement) in replacements {
            if old[from..].starts_with(word)
                && new[to..].starts_with(replacement)
                && is_owned(from..from + word.len())
            {
                pending.push((from + word.len(), to + replacement.len()));
            }
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::Owner::{Author, Job, Sealed};
    use super::*;

    #[track_caller]
    fn assert_verdicts(ownership: &Ownership, old: &str, drafts: &[(&str, Option<usize>)]) {
        for (new, line) in drafts {
            let verdict = ownership.check(old.as_bytes(), new.as_bytes());
            assert_eq!(verdict.err().map(|it| it.line), *line, "{new:?}");
        }
    }

    #[test]
    fn the_authors_lines_stay_byte_for_byte() {
        assert_verdicts(
            &Ownership::Lines(vec![Author, Job, Author, Author]),
            "\u{feff}a \r\ncheck\n  b\nc",
            &[
                ("\u{feff}header\na \r\none\ntwo\n  b\nc\nlast\n", None),
                ("\u{feff}a \r\n  b\nc", None),
                ("a \r\n  b\nc", Some(1)),
                ("\u{feff}a\r\n  b\nc", Some(1)),
                ("\u{feff}a \n  b\nc", Some(1)),
                ("\u{feff}a \r\n    b\nc", Some(3)),
                ("\u{feff}a \r\nc\n  b\n", Some(4)),
                ("\u{feff}a \r\n  b\ncd", Some(4)),
            ],
        );
    }

    #[test]
    fn nothing_is_added_to_a_sealed_part() {
        assert_verdicts(
            &Ownership::Lines(vec![Author, Sealed, Sealed]),
            "a\n;--- b\nc\n",
            &[
                ("a\nnew\n;--- b\nc\n", None),
                ("a\n;--- b\nnew\nc\n", Some(3)),
                ("a\n;--- b\nc\nnew\n", Some(3)),
            ],
        );
    }

    #[test]
    fn sorting_loses_no_line() {
        assert_verdicts(
            &Ownership::LinesAndOrder(vec![Author, Author, Author, Job]),
            "b\na\nb\nb\n",
            &[("a\nb\nb\n", None), ("a\nb\n", Some(3))],
        );
    }

    #[test]
    fn only_accepted_words_of_patterns_change() {
        let ownership = Ownership::Words {
            patterns: vec![3..13, 23..26],
            replacements: vec![("u32".into(), "b32".into()), ("+0".into(), "".into())],
        };
        assert_verdicts(
            &ownership,
            "C: ld.u32 p+0\n; u32\nC: u32\n",
            &[
                ("C: ld.b32 p\n; u32\nC: b32\n", None),
                ("C: st.b32 p\n; u32\nC: u32\n", Some(1)),
                ("C: ld.b32 p\n; b32\nC: u32\n", Some(2)),
                ("C: ld.b32 p\n; u32\nC: u32\nC: more\n", Some(3)),
            ],
        );
    }

    #[test]
    fn an_insertion_changes_nothing_else() {
        assert_verdicts(
            &Ownership::Insertion(3),
            "a\nb\n",
            &[("a\nb | c\n", None), ("a\nb | c", Some(2))],
        );
    }
}
