//! Pairs the equal lines of two texts, in order.
//!
//! Which of several equally good pairings is chosen decides the names in a test, so a general diff
//! library cannot stand in: ties must fall as they do in the scripts.

use std::cmp::Reverse;
use std::hash::Hash;

use indexmap::IndexMap;

/// A line's index in the old text and in the new.
pub(super) type Pair = (usize, usize);

pub(super) fn align<T: Hash + Eq>(old: &[T], new: &[T]) -> Vec<Pair> {
    longest_rising(candidates(old, new))
}

/// Pairs of equal lines, rarest lines first, for as long as their number stays linear.
fn candidates<T: Hash + Eq>(old: &[T], new: &[T]) -> Vec<Pair> {
    let mut places: IndexMap<&T, (Vec<usize>, Vec<usize>)> = IndexMap::new();
    for (index, line) in old.iter().enumerate() {
        places.entry(line).or_default().0.push(index);
    }
    for (index, line) in new.iter().enumerate() {
        places
            .entry(line)
            .and_modify(|(_, in_new)| in_new.push(index));
    }
    let mut groups: Vec<_> = places.into_values().collect();
    groups.sort_by_key(|(in_old, in_new)| in_old.len() * in_new.len());
    let budget = 2 * (old.len() + new.len());
    let mut pairs = Vec::new();
    for (in_old, in_new) in groups {
        if pairs.len() + in_old.len() * in_new.len() > budget {
            break;
        }
        pairs.extend(
            in_old
                .iter()
                .flat_map(|&a| in_new.iter().map(move |&b| (a, b))),
        );
    }
    pairs
}

/// A longest chain in which both indices rise, by patience sorting.
fn longest_rising(mut pairs: Vec<Pair>) -> Vec<Pair> {
    pairs.sort_by_key(|&(old, new)| (old, Reverse(new)));
    // Each card is a pair, and the height of the pile to its left when it was dealt.
    let mut piles: Vec<Vec<(Pair, usize)>> = Vec::new();
    for pair in pairs {
        let at = piles.partition_point(|pile| pile.last().is_some_and(|(top, _)| top.1 < pair.1));
        let card = (pair, at.checked_sub(1).map_or(0, |left| piles[left].len()));
        match piles.get_mut(at) {
            Some(pile) => pile.push(card),
            None => piles.push(vec![card]),
        }
    }
    let mut height = piles.last().map_or(0, Vec::len);
    let mut chain = Vec::new();
    for pile in piles.iter().rev() {
        let (pair, left) = pile[height - 1];
        chain.push(pair);
        height = left;
    }
    chain.reverse();
    chain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_longest_common_subsequence_of_distinct_lines() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let old: Vec<u8> = (0..random.u8(..12)).collect();
            let mut new: Vec<u8> = (0..random.u8(..12)).collect();
            random.shuffle(&mut new);
            let pairs = align(&old, &new);
            assert!(pairs.iter().all(|&(a, b)| old[a] == new[b]));
            assert!(pairs.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1));
            let mut longest = vec![vec![0; new.len() + 1]; old.len() + 1];
            for (a, b) in (0..old.len()).flat_map(|a| (0..new.len()).map(move |b| (a, b))) {
                let paired = longest[a][b] + usize::from(old[a] == new[b]);
                longest[a + 1][b + 1] = paired.max(longest[a][b + 1]).max(longest[a + 1][b]);
            }
            assert_eq!(pairs.len(), longest[old.len()][new.len()]);
        }
    }
}
