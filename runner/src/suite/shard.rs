//! Splits a run over machines so that each test runs exactly once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::hash;
use crate::suite::test::Test;
use crate::suite::times::Times;

/// Which part of which run this is. Reports carry it, so that merging can check them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Shard {
    /// From one.
    pub index: usize,
    pub count: usize,
    /// Equal on every machine that split the same tests in the same way.
    pub digest: u64,
}

impl Shard {
    /// `owners` is what [`assign`] gave for `tests`.
    pub fn new(index: usize, count: usize, tests: &[Test], owners: &[usize]) -> Self {
        let dealt = tests.iter().zip(owners).flat_map(|(test, owner)| {
            [test.identity().as_bytes(), &(*owner as u64).to_le_bytes()].concat()
        });
        let digest = hash::stable(dealt);
        Self {
            index,
            count,
            digest,
        }
    }
}

/// The shard, from one, of each test. `tests` are in name order.
pub(crate) fn assign(tests: &[Test], count: usize, times: Option<&Times>) -> Vec<usize> {
    let seconds = |test| Some(times?.of(test)?.seconds);
    balance(&tests.iter().map(seconds).collect::<Vec<_>>(), count)
}

/// Gives the longest remaining test to the emptiest shard. With no times, that deals them in turn.
fn balance(seconds: &[Option<f64>], count: usize) -> Vec<usize> {
    let known: Vec<f64> = seconds.iter().flatten().copied().collect();
    let typical = known.iter().sum::<f64>() / known.len().max(1) as f64;
    let micros = |index: usize| ((seconds[index].unwrap_or(typical) * 1e6) as u64).max(1);

    let mut longest_first: Vec<usize> = (0..seconds.len()).collect();
    longest_first.sort_by_key(|&index| Reverse(micros(index)));
    let mut loads: BinaryHeap<_> = (1..=count.min(seconds.len()))
        .map(|shard| Reverse((0_u64, shard)))
        .collect();
    let mut owners = vec![0; seconds.len()];
    for index in longest_first {
        if let Some(mut emptiest) = loads.peek_mut() {
            let Reverse((load, shard)) = &mut *emptiest;
            *load = load.saturating_add(micros(index));
            owners[index] = *shard;
        }
    }
    owners
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deals_in_turn_without_times() {
        assert_eq!(balance(&[None; 5], 3), [1, 2, 3, 1, 2]);
        assert_eq!(balance(&[None; 2], usize::MAX), [1, 2]);
    }

    #[test]
    fn evens_out_known_times() {
        let seconds = [Some(1.0), Some(1.0), Some(10.0), None, Some(4.0)];
        assert_eq!(balance(&seconds, 2), [2, 2, 1, 2, 2]);
    }
}
