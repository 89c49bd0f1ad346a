//! Tries the edits of many tests side by side, and sees that no two write one file.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::tools::Releases;
use super::transaction::Journal;
use super::trial::{EditSource, Passing, Setback};
use crate::run::Batch;
use crate::run::result::Outcome;
use crate::suite::test::Test;

/// How the trials ended, by the index of each test's outcome.
#[derive(Default)]
pub(super) struct Trials<'a> {
    pub passing: BTreeMap<usize, Passing<'a>>,
    /// What to tell of each test that keeps its files.
    pub refused: BTreeMap<usize, String>,
    /// The notes on each test that had nothing to change.
    pub needless: BTreeMap<usize, Vec<String>>,
    /// Each file that a trial wrote, if only for a while, and whose trial that was.
    pub touched: Vec<(PathBuf, usize)>,
}

/// Tries the tests side by side, and then one by one those that wanted the same file.
pub(super) fn run_all<'a>(
    batch: &Batch<'_>,
    journal: &'a Journal,
    outcomes: &[Outcome],
    goals: &[(usize, EditSource)],
) -> Result<Trials<'a>> {
    let shared = SharedState {
        batch,
        journal,
        outcomes,
        releases: Releases::default(),
        claims: Mutex::default(),
        touched: Mutex::default(),
    };
    let tests = Vec::from_iter(goals.iter().map(|(index, _)| &outcomes[*index].test));
    let address = |test: &Test| std::ptr::from_ref(test).addr();
    let by_address: HashMap<_, _> = tests.iter().map(|test| address(test)).zip(goals).collect();
    let ended = batch.map(&tests, |test| {
        let (index, goal) = by_address[&address(test)];
        Some(shared.attempt(*index, goal, false))
    })?;
    let (busy, done): (Vec<_>, Vec<_>) =
        (goals.iter().zip(ended)).partition(|(_, ended)| matches!(ended, Some(Err(Setback::Busy))));
    let mut trials = Trials::default();
    for (&(index, _), ended) in done {
        trials.enter(index, ended.unwrap_or(Err(Setback::Stopped)));
    }
    for ((index, goal), _) in busy {
        locked(&shared.claims).retain(|_, owner| trials.passing.contains_key(owner));
        trials.enter(*index, shared.attempt(*index, goal, true));
    }
    trials.touched = std::mem::take(&mut locked(&shared.touched));
    Ok(trials)
}

impl<'a> Trials<'a> {
    fn enter(&mut self, index: usize, ended: Result<Passing<'a>, Setback>) {
        match ended {
            Ok(passing) => _ = self.passing.insert(index, passing),
            Err(Setback::Refused(why)) => _ = self.refused.insert(index, why.to_string()),
            Err(Setback::Needless(notes)) => _ = self.needless.insert(index, notes),
            Err(Setback::Busy | Setback::Stopped | Setback::NothingMore) => {}
        }
    }
}

/// What all the trials share.
pub(super) struct SharedState<'a, 'b> {
    pub batch: &'b Batch<'b>,
    pub journal: &'a Journal,
    pub outcomes: &'b [Outcome],
    pub releases: Releases,
    /// The one trial that may write each file.
    pub claims: Mutex<HashMap<PathBuf, usize>>,
    pub touched: Mutex<Vec<(PathBuf, usize)>>,
}

pub(super) fn locked<T>(shared: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
