//! Finds the cheapest changes to a pattern's plain text that make it match a line.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use bstr::ByteSlice;

use super::{Finder, Part, Wording, is_word};
use crate::limits::Budget;

/// Past these sizes a pattern or a line is not compared, and later lines are not looked at.
const MAX_TOKENS: usize = 300;
const MAX_LINE: usize = 2000;
const MAX_LINES: usize = 2000;
/// The most text that may stand for one word, beyond that text's first word.
const MAX_ADDED: usize = 32;
/// With more different changes than this, a line is another line.
const MAX_CHANGES: usize = 4;
/// What any change costs, beside the bytes that it alters.
const CHANGE_COST: usize = 4;

/// Other text for some tokens of a pattern: for one word, or nothing for a word and its mark.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change<'t> {
    /// Indices into [`Wording::tokens`].
    pub tokens: Range<usize>,
    /// What the line has in their place.
    pub new: &'t [u8],
    /// Where `new` starts in the line.
    pub at: usize,
}

/// A line, and what a pattern needs to match it.
#[derive(Debug, Clone)]
pub struct Rewording<'t> {
    /// Without its line break.
    pub line: &'t [u8],
    /// In order, and never empty.
    pub changes: Vec<Change<'t>>,
}

/// The cheapest way that is known to match the tokens before some index, up to some offset.
#[derive(Clone, Default)]
struct Way<'t> {
    cost: usize,
    changes: Vec<Change<'t>>,
}

struct Aligner<'a> {
    wording: &'a Wording,
    allow: &'a dyn Fn(&Change<'_>) -> bool,
    /// One for each token that is a block.
    blocks: Vec<Option<Finder>>,
    budget: Budget<'static>,
}

impl Wording {
    /// The line of `text` that the pattern matches with the least change; the first, of equals.
    /// Regexes and variables stay as they are, and `allow` has a say on each change.
    pub fn nearest<'t>(
        &self,
        text: &'t [u8],
        allow: &dyn Fn(&Change<'_>) -> bool,
    ) -> Option<Rewording<'t>> {
        if self.tokens.len() > MAX_TOKENS {
            return None;
        }
        let indices = || 0..self.tokens.len();
        let is = |index, part| self.part(index) == Some(part);
        let mut aligner = Aligner {
            wording: self,
            allow,
            blocks: indices()
                .map(|index| is(index, Part::Block).then(|| self.finder(index..index + 1)))
                .collect(),
            budget: Budget::new(&|| false),
        };
        let words: HashSet<&[u8]> = indices()
            .filter(|&index| is(index, Part::Word))
            .map(|index| self.text_of(index..index + 1))
            .collect();

        let mut best: Option<(usize, Rewording<'t>)> = None;
        for line in text.lines().take(MAX_LINES) {
            // Each word that the line lacks is a change, so most lines need no closer look.
            let lacks = |word: &&&[u8]| !self.ignore_case && !line.contains_str(word);
            let lacking = words.iter().filter(lacks).count();
            let to_beat = best.as_ref().map_or(usize::MAX, |(cost, _)| *cost);
            if line.len() > MAX_LINE
                || lacking > MAX_CHANGES
                || lacking.max(1) * (CHANGE_COST + 1) >= to_beat
            {
                continue;
            }
            if let Some(changes) = aligner.align(line)
                && let Some(cost) = self.cost_if_alike(&changes).filter(|cost| *cost < to_beat)
            {
                best = Some((cost, Rewording { line, changes }));
            }
        }
        best.map(|(_, rewording)| rewording)
    }

    /// The cost with each repeated change counted once. `None` if too little of the pattern is left
    /// to tell that the line is the one that it meant.
    fn cost_if_alike(&self, changes: &[Change<'_>]) -> Option<usize> {
        let distinct: HashSet<(&[u8], &[u8])> = changes
            .iter()
            .map(|change| (self.text_of(change.tokens.clone()), change.new))
            .collect();
        let is_kept = |index: &usize| !changes.iter().any(|change| change.tokens.contains(index));
        let mut kept = (0..self.tokens.len()).filter(is_kept);
        let is_anchored = kept.any(|index| match self.tokens[index].part {
            Part::Word => true,
            Part::Block => self.value(index).is_some(),
            Part::Blank | Part::Mark => false,
        });
        let is_similar = |(old, new): &(&[u8], &[u8])| 2 * distance(old, new) <= old.len();
        let is_alike = is_anchored || distinct.iter().all(is_similar);
        (is_alike && (1..=MAX_CHANGES).contains(&distinct.len()))
            .then(|| distinct.iter().map(|(old, new)| cost(old, new)).sum())
    }
}

impl Aligner<'_> {
    /// Takes the tokens in turn, and keeps the cheapest way to each offset of the line.
    fn align<'t>(&mut self, line: &'t [u8]) -> Option<Vec<Change<'t>>> {
        let wording = self.wording;
        let count = wording.tokens.len();
        let mut ways = vec![BTreeMap::<usize, Way<'t>>::new(); count + 1];
        let indent = line.len() - line.trim_ascii_start().len();
        let last_start = if wording.full_line {
            indent
        } else {
            line.len()
        };
        ways[0].extend((0..=last_start).map(|start| (start, Way::default())));

        for index in 0..count {
            for (at, way) in std::mem::take(&mut ways[index]) {
                let mut reach = |next: usize, end: usize, way: Way<'t>| {
                    if (ways[next].get(&end)).is_none_or(|known| way.cost < known.cost) {
                        ways[next].insert(end, way);
                    }
                };
                for end in self.ends(index, line, at) {
                    reach(index + 1, end, way.clone());
                }
                for change in self.changes(index, line, at) {
                    let (next, end) = (change.tokens.end, at + change.new.len());
                    if self.could_start(next, &line[end..]) && (self.allow)(&change) {
                        let mut way = way.clone();
                        way.cost += cost(wording.text_of(change.tokens.clone()), change.new);
                        way.changes.push(change);
                        reach(next, end, way);
                    }
                }
            }
        }
        let first_end = match wording.full_line {
            true => line.trim_ascii_end().len(),
            false => 0,
        };
        let whole = ways[count].split_off(&first_end).into_values();
        whole.min_by_key(|way| way.cost).map(|way| way.changes)
    }

    /// Where the token can end if it starts at `at`, unchanged.
    fn ends(&mut self, index: usize, line: &[u8], at: usize) -> Vec<usize> {
        if let Some(Finder(regex)) = &self.blocks[index] {
            let ends = (regex.as_ref()).map(|regex| regex.ends(line, at, &mut self.budget));
            return ends.and_then(Result::ok).unwrap_or_default();
        }
        let text = self.wording.text_of(index..index + 1);
        let is_same = |found: &&[u8]| match self.wording.ignore_case {
            true => found.eq_ignore_ascii_case(text),
            false => *found == text,
        };
        let found = line.get(at..at + text.len()).filter(is_same);
        Vec::from_iter(found.map(|_| at + text.len()))
    }

    /// The changes that begin at this token, with the line read from `at`.
    fn changes<'t>(&self, index: usize, line: &'t [u8], at: usize) -> Vec<Change<'t>> {
        let part = |index| self.wording.part(index);
        let change = |tokens: usize, end: usize| Change {
            tokens: index..index + tokens,
            new: &line[at..end],
            at,
        };
        let splits_word = |at: usize| at > 0 && line.get(at - 1..=at).is_some_and(is_one_word);
        if part(index) != Some(Part::Word) {
            let is_inner = index > 0 && part(index + 2).is_some();
            let can_go = is_inner && part(index) != Some(Part::Block);
            let has_word = can_go && part(index + 1) == Some(Part::Word);
            return Vec::from_iter(has_word.then(|| change(2, at)));
        }
        // Beside a block, a word of the pattern is only a part of a word of the line.
        let follows_block = index > 0 && part(index - 1) == Some(Part::Block);
        let word = line[at..].iter().take_while(|&&byte| is_word(byte)).count();
        if word == 0 || (splits_word(at) && !follows_block) {
            return Vec::new();
        }
        let ends = match part(index + 1) {
            Some(Part::Block) => at + 1..=at + word,
            Some(_) => at + word..=line.len().min(at + word + MAX_ADDED),
            None => at + word..=at + word,
        };
        let old = self.wording.text_of(index..index + 1);
        ends.filter(|&end| end <= at + word || (!splits_word(end) && line[end - 1] != b' '))
            .map(|end| change(1, end))
            .filter(|change| change.new != old)
            .collect()
    }

    /// A quick test that the token could match at the start of `rest`, as it is or changed.
    fn could_start(&self, index: usize, rest: &[u8]) -> bool {
        let wording = self.wording;
        !matches!(wording.part(index), Some(Part::Blank | Part::Mark))
            || wording.part(index + 1) == Some(Part::Word)
            || rest.starts_with(wording.text_of(index..index + 1))
    }
}

fn is_one_word(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| is_word(byte))
}

/// Added words cost the same whatever their length. After a word they cost a little less than before
/// the next one, so that one addition always has one name.
fn cost(old: &[u8], new: &[u8]) -> usize {
    let added = new.find_iter(" ").count();
    let altered = match (new.strip_prefix(old), new.strip_suffix(old)) {
        (Some([b' ', ..]), _) => 2 * added,
        (_, Some([.., b' '])) => 2 * added + 1,
        _ => distance(old, new),
    };
    CHANGE_COST + altered
}

fn distance(old: &[u8], new: &[u8]) -> usize {
    let (limit, mut allowance) = (old.len().max(new.len()), usize::MAX);
    crate::near_miss::distance_within(old, new, limit, &mut Vec::new(), &mut allowance)
        .unwrap_or(limit)
}
