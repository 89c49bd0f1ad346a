//! Keeps the names of the old checks, so that one new instruction does not renumber all the rest.
//!
//! Old and new lines are aligned with their undecided names blanked out. Each aligned pair proposes
//! renamings. Adopting some tells more lines apart, so the gaps between them are aligned again.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use indexmap::IndexMap;

use super::align::{Pair, align};
use crate::generate::tools::Release;
use crate::text::split_while;

/// A line's text with a hole for each variable, and the names in the holes.
#[derive(Default)]
pub(super) struct Shape<'a> {
    text: String,
    names: Vec<&'a str>,
}

impl<'a> Shape<'a> {
    pub fn push_text(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub fn push_variable(&mut self, name: &'a str) {
        self.text.push('\0');
        self.names.push(name);
    }

    pub fn of_pattern(mut pattern: &'a str) -> Self {
        let mut shape = Self::default();
        while let Some(at) = pattern.find("[[") {
            shape.push_text(&pattern[..at]);
            pattern = match split_variable(&pattern[at + 2..]) {
                Some((name, rest)) => {
                    shape.push_variable(name);
                    rest
                }
                None => {
                    shape.push_text("[");
                    &pattern[at + 1..]
                }
            };
        }
        shape.push_text(pattern);
        shape
    }
}

/// Splits after `NAME]]` or `NAME:regex]]`, where the regex has no bracket.
fn split_variable(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = split_while(text, |c| {
        c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_' || c == '$'
    });
    let (regex, rest) = rest.split_once(']')?;
    let is_variable = !name.is_empty() && (regex.is_empty() || regex.starts_with(':'));
    is_variable.then_some((name, rest.strip_prefix(']')?))
}

/// The name to write for each variable of `new`. Those in `fixed` keep theirs.
pub(super) fn rename<'a>(
    old: &[Shape<'a>],
    new: &[Shape<'a>],
    fixed: HashSet<&'a str>,
    release: Release,
) -> HashMap<String, String> {
    let variables = new.iter().flat_map(|shape| &shape.names);
    let mut naming = Naming {
        old,
        new,
        current: variables.map(|&name| (name, Some(name))).collect(),
        taken: fixed,
    };
    let mut regions = vec![(0..old.len(), 0..new.len())];
    while let Some((in_old, in_new)) = regions.pop() {
        let pairs = naming.align(&in_old, &in_new);
        let (origin, anchors) = if release >= Release(20) {
            let shifted = pairs
                .iter()
                .map(|(a, b)| (in_old.start + a, in_new.start + b));
            (
                (in_old.start, in_new.start),
                naming.adopt_largest_group(shifted),
            )
        } else {
            // LLVM 19 reads a position in a region as one in the whole function.
            ((0, 0), naming.adopt_in_order(pairs))
        };
        if !anchors.is_empty() {
            let starts = [origin]
                .into_iter()
                .chain(anchors.iter().map(|(a, b)| (a + 1, b + 1)));
            let ends = anchors.iter().copied().chain([(in_old.end, in_new.end)]);
            let gaps: Vec<_> = starts
                .zip(ends)
                .map(|(from, to)| (from.0..to.0, from.1..to.1))
                .collect();
            regions.extend(gaps.into_iter().rev());
        }
    }
    naming.finish()
}

/// Variables of the new text, each with the old name that it would take.
type Proposal<'a> = IndexMap<&'a str, &'a str>;

/// Aligned lines whose proposals agree.
#[derive(Default)]
struct NameGroup<'a> {
    pairs: Vec<Pair>,
    proposal: Proposal<'a>,
    claimed: HashSet<&'a str>,
}

impl NameGroup<'_> {
    fn admits(&self, proposal: &Proposal<'_>) -> bool {
        proposal
            .iter()
            .all(|(variable, name)| match self.proposal.get(variable) {
                Some(own) => own == name,
                None => !self.claimed.contains(name),
            })
    }
}

struct Naming<'s, 'a> {
    old: &'s [Shape<'a>],
    new: &'s [Shape<'a>],
    /// Each variable's name for now, or `None` if another has taken it.
    current: IndexMap<&'a str, Option<&'a str>>,
    taken: HashSet<&'a str>,
}

impl<'a> Naming<'_, 'a> {
    fn decided(&self, variable: &str) -> Option<&'a str> {
        self.current[variable].filter(|name| self.taken.contains(name))
    }

    fn align(&self, in_old: &Range<usize>, in_new: &Range<usize>) -> Vec<Pair> {
        fn keys<'s, 'a>(
            shapes: &'s [Shape<'a>],
            decided: impl Fn(&'a str) -> Option<&'a str> + Copy,
        ) -> Vec<(&'s str, Vec<Option<&'a str>>)> {
            let names = |shape: &Shape<'a>| shape.names.iter().copied().map(decided).collect();
            shapes
                .iter()
                .map(|shape| (shape.text.trim(), names(shape)))
                .collect()
        }
        if in_old.is_empty() || in_new.is_empty() {
            return Vec::new();
        }
        align(
            &keys(&self.old[in_old.clone()], |name| {
                self.taken.get(name).copied()
            }),
            &keys(&self.new[in_new.clone()], |name| self.decided(name)),
        )
    }

    /// What would make the two lines equal, unless it goes against a decision.
    fn propose(&self, (old, new): Pair) -> Option<Proposal<'a>> {
        let mut proposal = Proposal::new();
        for (&name, &variable) in self.old[old].names.iter().zip(&self.new[new].names) {
            let fits = match self.decided(variable) {
                Some(decided) => decided == name,
                None => {
                    !self.taken.contains(name) && *proposal.entry(variable).or_insert(name) == name
                }
            };
            if !fits {
                return None;
            }
        }
        Some(proposal)
    }

    fn adopt(&mut self, proposal: &Proposal<'a>) {
        for (&variable, &name) in proposal {
            if let Some(holder) = self.current.get_mut(name) {
                holder.take_if(|held| *held == name);
            }
            self.current[variable] = Some(name);
            self.taken.insert(name);
        }
    }

    /// Adopts each proposal that still fits. Gives their pairs, or none if nothing was decided.
    fn adopt_in_order(&mut self, mut pairs: Vec<Pair>) -> Vec<Pair> {
        let before = self.taken.len();
        pairs.retain(|&pair| {
            self.propose(pair)
                .map(|proposal| self.adopt(&proposal))
                .is_some()
        });
        if self.taken.len() == before {
            Vec::new()
        } else {
            pairs
        }
    }

    /// Sorts the proposals into groups that agree, adopts the largest, and gives its pairs.
    fn adopt_largest_group(&mut self, pairs: impl Iterator<Item = Pair>) -> Vec<Pair> {
        let size = |group: &NameGroup<'_>| std::cmp::Reverse(group.pairs.len());
        let mut groups: Vec<NameGroup<'a>> = Vec::new();
        for pair in pairs {
            let Some(proposal) = self.propose(pair) else {
                continue;
            };
            if proposal.values().collect::<HashSet<_>>().len() < proposal.len() {
                continue;
            }
            let open = (0..groups.len()).filter(|&index| groups[index].admits(&proposal));
            let index = open
                .min_by_key(|&index| size(&groups[index]))
                .unwrap_or(groups.len());
            groups.resize_with(groups.len().max(index + 1), NameGroup::default);
            groups[index].pairs.push(pair);
            groups[index].claimed.extend(proposal.values());
            groups[index].proposal.extend(proposal);
        }
        let largest = groups.into_iter().min_by_key(size).unwrap_or_default();
        self.adopt(&largest.proposal);
        largest.pairs
    }

    /// A variable that lost its name counts up from it to the first that is free.
    fn finish(self) -> HashMap<String, String> {
        let kept = self.current.values().flatten().chain(&self.taken);
        let mut taken: HashSet<String> = kept.map(|name| name.to_string()).collect();
        let mut free_name = |variable: &str| {
            let stem = variable.trim_end_matches(|c: char| c.is_ascii_digit());
            let first: u128 = variable[stem.len()..].parse::<u64>().unwrap_or(1).into();
            let mut names = (first..).map(|number| format!("{stem}{number}"));
            names
                .find(|name| taken.insert(name.clone()))
                .unwrap_or_default()
        };
        let named = |(variable, name): (&str, Option<&str>)| {
            (
                variable.to_owned(),
                name.map_or_else(|| free_name(variable), str::to_owned),
            )
        };
        self.current.into_iter().map(named).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn renamed(old: &[&str], new: &[&str], release: u32) -> HashMap<String, String> {
        let old: Vec<_> = old.iter().map(|line| Shape::of_pattern(line)).collect();
        let new: Vec<_> = new.iter().map(|line| Shape::of_pattern(line)).collect();
        rename(&old, &new, HashSet::new(), Release(release))
    }

    #[test]
    fn from_llvm_20_the_majority_beats_the_first_match() {
        let old = ["load [[A]]", "add [[B]]", "mul [[B]]"];
        let new = ["load [[X]]", "add [[X]]", "mul [[X]]"];
        assert_eq!(renamed(&old, &new, 19)["X"], "A");
        assert_eq!(renamed(&old, &new, 20)["X"], "B");
    }

    #[test]
    fn no_two_variables_get_the_same_name() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let [old, new] = [(); 2].map(|()| {
                let mut number = |below| random.u8(..below);
                let line = |_| format!("[[T{}]] = op{} [[T{}]]", number(8), number(4), number(8));
                (0..8).map(line).collect::<Vec<_>>()
            });
            let [old, new] =
                [&old, &new].map(|lines| Vec::from_iter(lines.iter().map(String::as_str)));
            let names = renamed(&old, &new, 21);
            let distinct: HashSet<_> = names.values().collect();
            assert_eq!(distinct.len(), names.len(), "{old:?} {new:?}");
        }
    }
}
