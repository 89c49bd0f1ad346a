//! Tells whether a word has left the tools' output.
//!
//! After a rename the old name is gone. If it is still there, a check that fails on it has merely
//! lost its line, and the nearest line that is left is some other instruction.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bstr::ByteSlice;
use litrun_filecheck::wording::{Part, Wording, is_word};

use super::rule::{family, open_sides};

/// A word of a pattern, on the kind of line that the pattern is about.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Term {
    /// With its sigil.
    text: Vec<u8>,
    /// Whether more letters may stand before it, and after it.
    open: (bool, bool),
    /// The word that says what kind of line it is: the term's family, or else the pattern's first.
    /// `None` if that is the term itself.
    pub head: Option<Vec<u8>>,
}

impl Term {
    pub fn of(wording: &Wording, tokens: Range<usize>) -> Self {
        let index = tokens.start;
        let is_word = wording.part(index) == Some(Part::Word);
        let sigil = if is_word { wording.sigil(index) } else { &[] };
        Self {
            text: [sigil, wording.text_of(tokens.clone())].concat(),
            open: (
                open_sides(wording, index).0,
                open_sides(wording, tokens.end - 1).1,
            ),
            head: head(wording, index).map(<[u8]>::to_vec),
        }
    }

    /// `text`, as the start of a word on the lines that have `head`.
    pub fn starting(text: Vec<u8>, head: Option<&[u8]>) -> Self {
        Self {
            text,
            open: (false, true),
            head: head.map(<[u8]>::to_vec),
        }
    }

    fn is_in(&self, output: &[u8]) -> bool {
        let mut next_line = 0;
        places(output, &self.text, self.open).any(|at| {
            if at < next_line {
                return false;
            }
            let start = output[..at].rfind_byte(b'\n').map_or(0, |at| at + 1);
            next_line = output[at..]
                .find_byte(b'\n')
                .map_or(output.len(), |end| at + end);
            let line = &output[start..next_line];
            (self.head.as_ref()).is_none_or(|head| has_word(line, head))
        })
    }
}

/// See [`Term::head`].
pub(super) fn head(wording: &Wording, index: usize) -> Option<&[u8]> {
    let is_whole_word = |&at: &usize| {
        let is_block = |at| wording.part(at) == Some(Part::Block);
        wording.part(at) == Some(Part::Word) && !is_block(at + 1) && !(at > 0 && is_block(at - 1))
    };
    let first = || {
        (0..index)
            .find(is_whole_word)
            .map(|at| wording.text_of(at..at + 1))
    };
    family(wording, index).or_else(first)
}

pub(super) fn has_word(text: &[u8], word: &[u8]) -> bool {
    places(text, word, (false, false)).next().is_some()
}

/// Where `word` stands in `text`, with no letters added at a side that is not open.
fn places<'t>(text: &'t [u8], word: &'t [u8], open: (bool, bool)) -> impl Iterator<Item = usize> {
    let joins = |at: usize| {
        at > 0
            && text
                .get(at - 1..=at)
                .is_some_and(|two| two.iter().all(|&byte| is_word(byte)))
    };
    (text.find_iter(word))
        .filter(move |&at| (open.0 || !joins(at)) && (open.1 || !joins(at + word.len())))
}

/// Some outputs, and what has been looked up in them.
pub(super) struct Outputs<'a> {
    texts: Vec<&'a [u8]>,
    known: Mutex<HashMap<Term, bool>>,
}

impl<'a> Outputs<'a> {
    pub fn new(texts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        Self {
            texts: texts.into_iter().collect(),
            known: Mutex::default(),
        }
    }

    pub fn have(&self, term: Term) -> bool {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let search = |term: &Term| self.texts.iter().any(|text| term.is_in(text));
        *known.entry(term).or_insert_with_key(search)
    }
}
