//! What a rule is, and which changes to a pattern may be one.

use std::fmt;

use bstr::{BString, ByteSlice};
use litrun_filecheck::wording::{Change, Part, Wording, is_word};

/// Constants that are spelled as words.
const WORD_CONSTANTS: [&str; 9] = [
    "undef",
    "poison",
    "true",
    "false",
    "null",
    "zeroinitializer",
    "inf",
    "nan",
    "qnan",
];

/// One word's replacement, such as `.u32` by `.b32` in `ld`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MendRule {
    /// The mark before both texts, if any, as the `%` of `%f`.
    pub sigil: BString,
    /// The word that goes.
    pub old: BString,
    /// Empty if `old` is dropped.
    pub new: BString,
    /// The first word of the dotted name that `old` is a later part of. What `.u32` has become in
    /// `ld.global.u32` says nothing of `shr.u32`.
    pub family: Option<BString>,
}

impl MendRule {
    /// The rule that a change stands for. `None` if it would alter a constant or check less.
    pub(super) fn of(wording: &Wording, change: &Change<'_>) -> Option<Self> {
        let index = change.tokens.start;
        let (old, new) = (wording.text_of(change.tokens.clone()), change.new);
        let is_sound = match new {
            [] => old == b"+0" && is_whole_offset(wording, index),
            _ => {
                keeps_constants(old, new)
                    && !is_in_constant(wording, index)
                    && is_as_strict(wording, index, new)
            }
        };
        let is_word = !new.is_empty();
        is_sound.then(|| Self {
            sigil: if is_word { wording.sigil(index) } else { &[] }.into(),
            old: old.into(),
            new: new.into(),
            family: family(wording, index).filter(|_| is_word).map(Into::into),
        })
    }

    /// Whether the old word stays, with others beside it. Any other rule is a rename.
    pub(super) fn adds_words(&self) -> bool {
        self.new.contains(&b' ')
    }

    /// The old text with its sigil.
    pub(super) fn old_name(&self) -> Vec<u8> {
        [&self.sigil[..], &self.old].concat()
    }

    /// Where the old text stands in a pattern's plain text, in any family, as a change to it.
    pub(super) fn places<'r>(&'r self, wording: &'r Wording) -> impl Iterator<Item = Change<'r>> {
        let length = if self.new.is_empty() { 2 } else { 1 };
        let starts = 0..(wording.tokens().len() + 1).saturating_sub(length);
        let is_old = move |&start: &usize| {
            wording.text_of(start..start + length) == self.old
                && (self.new.is_empty() || wording.sigil(start) == self.sigil)
        };
        starts.filter(is_old).map(move |start| Change {
            tokens: start..start + length,
            new: &self.new,
            at: 0,
        })
    }
}

impl fmt::Display for MendRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            sigil, old, new, ..
        } = self;
        match new.is_empty() {
            true => write!(formatter, "drop `{old}`")?,
            false => write!(formatter, "`{sigil}{old}` to `{sigil}{new}`")?,
        }
        (self.family.iter()).try_for_each(|family| write!(formatter, " in `{family}`"))
    }
}

/// The first word of the dotted name that holds the token, if the token comes after a dot.
pub(super) fn family(wording: &Wording, index: usize) -> Option<&[u8]> {
    let text = |index: usize| wording.text_of(index..index + 1);
    let in_name = |&at: &usize| {
        matches!(wording.part(at), Some(Part::Word | Part::Block)) || text(at) == b"."
    };
    let first = (0..index).rev().take_while(in_name).last()?;
    (wording.sigil(index) == b"." && wording.part(first) == Some(Part::Word)).then(|| text(first))
}

/// The pattern with changes, which are in order, made to it.
pub(super) fn reworded(wording: &Wording, changes: &[Change<'_>]) -> Vec<u8> {
    let (mut text, tokens) = (wording.text().to_vec(), wording.tokens());
    for Change {
        tokens: at, new, ..
    } in changes.iter().rev()
    {
        let span = tokens[at.start].span.start..tokens[at.end - 1].span.end;
        text.splice(span, new.iter().copied());
    }
    text
}

/// Whether the new word is only a piece of a name in `line`, and the pattern leaves the rest unchecked.
/// `max.f32` is not `lt.f32` because the output has `setp.lt.f32`.
pub(super) fn is_fragment(wording: &Wording, change: &Change<'_>, line: &[u8]) -> bool {
    let (before, after) = (&line[..change.at], &line[change.at + change.new.len()..]);
    let goes_on = |bytes: &mut dyn Iterator<Item = &u8>| match Vec::from_iter(bytes.take(2))[..] {
        [b'.', &next] | [&next, ..] => is_word(next),
        [] => false,
    };
    let start = change.tokens.start;
    let is_first = match start.checked_sub(1).and_then(|at| wording.part(at)) {
        None => true,
        Some(Part::Block) => before.ends_with(b"."),
        Some(_) => false,
    };
    let is_last = wording.part(change.tokens.end).is_none();
    !change.new.is_empty()
        && ((is_first && goes_on(&mut before.iter().rev()))
            || (is_last && goes_on(&mut after.iter())))
}

/// Whether the `+0` at `index` can go with nothing else able to take its place.
fn is_whole_offset(wording: &Wording, index: usize) -> bool {
    let before = index - 1..index;
    let block = wording.text_of(before.clone());
    let is_variable = block.starts_with(b"[[") && !block.contains(&b':');
    let can_swallow = wording.part(before.start) == Some(Part::Block)
        && !is_variable
        && (wording.finder(before).find(b"+4")).is_some_and(|found| found.start == 0);
    let is_closed = wording.part(index + 2) == Some(Part::Mark)
        && !matches!(wording.text_of(index + 2..index + 3), b"." | b"+" | b"-");
    is_closed && !can_swallow
}

/// Numbers never change, even inside a word: `v1` is not `v2`, and `.u16` is not `.b32`.
fn keeps_constants(old: &[u8], new: &[u8]) -> bool {
    let is_constant = |word: &[u8]| {
        word[0].is_ascii_digit()
            || (WORD_CONSTANTS.iter()).any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
    };
    let words = |text| runs(text, is_word);
    let digits = |text| runs(text, |byte| byte.is_ascii_digit());
    let (old_digits, new_digits) = (digits(old), digits(new));
    let is_free = |text: &[&[u8]]| text.is_empty();
    !words(old).into_iter().chain(words(new)).any(is_constant)
        && (old_digits == new_digits || is_free(&old_digits) || is_free(&new_digits))
}

/// Whether the word is an immediate, such as `#ff`, or in the text of a string that is data.
fn is_in_constant(wording: &Wording, index: usize) -> bool {
    const OPENERS: [&str; 4] = ["c", ".ascii", ".asciz", ".string"];
    let before = &wording.text()[..wording.tokens()[index].span.start];
    let pieces = Vec::from_iter(before.split(|&byte| byte == b'"'));
    let opener = pieces.len().is_multiple_of(2).then(|| {
        pieces[pieces.len() - 2]
            .fields_with(char::is_whitespace)
            .last()
    });
    let is_hex = wording
        .text_of(index..index + 1)
        .iter()
        .all(u8::is_ascii_hexdigit);
    (wording.sigil(index) == b"#" && is_hex)
        || opener
            .flatten()
            .is_some_and(|word| OPENERS.iter().any(|it| it.as_bytes() == word))
}

/// Whether `new` may stand for the word at `index`: as a word, as `word(more)`, or with the old word
/// and others beside it. It must not be a mere part of the old word where the rest goes unchecked.
fn is_as_strict(wording: &Wording, index: usize, new: &[u8]) -> bool {
    let old = wording.text_of(index..index + 1);
    let (open_start, open_end) = open_sides(wording, index);
    let is_part = (open_start && old.ends_with(new)) || (open_end && old.starts_with(new));
    let takes_from_block = wording.part(index + 1) == Some(Part::Block)
        && new.last().is_some_and(u8::is_ascii_digit)
        && !old.last().is_some_and(u8::is_ascii_digit);
    let is_phrase = |text: &[u8]| {
        let count = |mark| text.iter().filter(|&&byte| byte == mark).count();
        (text.iter()).all(|&byte| is_word(byte) || b" ()".contains(&byte))
            && count(b'(') == count(b')')
            && (!text.contains(&b'(') || text.ends_with(b")") || text.contains_str(") "))
    };
    let keeps_old =
        || new.starts_with(&[old, b" "].concat()) || new.ends_with(&[b" ", old].concat());
    !is_part && !takes_from_block && is_phrase(new) && (!new.contains(&b' ') || keeps_old())
}

/// Whether more letters may stand before a word of a pattern, and after it, in what it matches.
pub(super) fn open_sides(wording: &Wording, index: usize) -> (bool, bool) {
    let is_open = |part| matches!(part, None | Some(Part::Block));
    (
        is_open(index.checked_sub(1).and_then(|at| wording.part(at))),
        is_open(wording.part(index + 1)),
    )
}

fn runs(text: &[u8], belongs: fn(u8) -> bool) -> Vec<&[u8]> {
    let runs = text.split(|&byte| !belongs(byte));
    runs.filter(|run| !run.is_empty()).collect()
}
