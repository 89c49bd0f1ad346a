//! Lines up two histories of a function, and finds where they part for good.

use similar::{Algorithm, DiffTag};

use super::dumps::Snapshot;

/// Where two histories part.
pub(super) struct Parting<'a> {
    /// The function after the first pass that both compilers run and that leaves it different.
    pub old: &'a Snapshot,
    pub new: &'a Snapshot,
    /// The passes since it was last the same that only one compiler runs here, and that changed it.
    pub only_old: Vec<&'a Snapshot>,
    pub only_new: Vec<&'a Snapshot>,
    /// It was the same after some earlier pass.
    pub was_ever_same: bool,
}

/// A difference that a later pass removes cannot be the cause of one in the output, so this looks
/// past the last point at which the function is the same.
pub(super) fn parting<'a>(old: &'a [Snapshot], new: &'a [Snapshot]) -> Option<Parting<'a>> {
    let ids =
        |history: &'a [Snapshot]| Vec::from_iter(history.iter().map(|it| (&it.id, it.is_partial)));
    let steps = similar::capture_diff_slices(Algorithm::Myers, &ids(old), &ids(new));
    let shared = steps.iter().filter(|step| step.tag() == DiffTag::Equal);
    let mut pairs = Vec::from_iter(shared.flat_map(|step| step.old_range().zip(step.new_range())));
    // The last passes may be ones that the other compiler lacks.
    let last = |history: &[Snapshot]| history.iter().rposition(|it| !it.is_partial);
    pairs.push((last(old)?, last(new)?));

    let is_same = |&(left, right): &(usize, usize)| old[left].text == new[right].text;
    let last_same = pairs
        .iter()
        .rposition(|pair| is_same(pair) && !old[pair.0].is_partial);
    let after = &pairs[last_same.map_or(0, |index| index + 1)..];
    let differing = after.iter().position(|pair| !is_same(pair))?;
    let (left, right) = after[differing];
    let start = last_same.map_or((0, 0), |index| (pairs[index].0 + 1, pairs[index].1 + 1));
    let is_at_end = differing + 1 == after.len();
    let unshared =
        |history: &'a [Snapshot], start: usize, end: usize, side: fn(&(usize, usize)) -> usize| {
            let is_shared =
                |index: &usize| after[..differing].iter().any(|pair| side(pair) == *index);
            let indexes = (start..end + usize::from(is_at_end)).filter(|index| !is_shared(index));
            Vec::from_iter(
                indexes
                    .map(|index| &history[index])
                    .filter(|it| it.has_changed),
            )
        };
    Some(Parting {
        old: &old[left],
        new: &new[right],
        only_old: unshared(old, start.0, left, |pair| pair.0),
        only_new: unshared(new, start.1, right, |pair| pair.1),
        was_ever_same: last_same.is_some(),
    })
}

/// Cuts both histories after the last pass of `stopped` that `other` ran too. The passes that a
/// compiler did not reach say nothing of its pipeline.
pub(super) fn cut_where_stopped(stopped: &mut Vec<Snapshot>, other: &mut Vec<Snapshot>) {
    while let Some(last) = stopped.last() {
        let is_that_pass = |it: &Snapshot| it.id == last.id && !it.is_partial;
        let earlier = stopped.iter().rev().skip(1).filter(|it| is_that_pass(it));
        let mut runs = (0..other.len()).filter(|&index| is_that_pass(&other[index]));
        match runs.nth(earlier.count()).filter(|_| !last.is_partial) {
            Some(index) => return other.truncate(index + 1),
            None => stopped.pop(),
        };
    }
}
