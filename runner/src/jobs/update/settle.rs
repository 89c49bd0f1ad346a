//! Keeps the edits that break no other test, undoes the rest, and gives the tests their results.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;

use super::inputs;
use super::readers::{Reading, Written};
use super::reference::ReferenceError;
use super::trial::{EditSource, passes, whole};
use super::trials::Trials;
use crate::run::Batch;
use crate::run::result::{Outcome, TestResult, Verdict};
use crate::suite::test::Test;

/// If the run is stopped meanwhile, every edit is undone.
pub(super) fn settle(
    batch: &Batch<'_>,
    mut trials: Trials<'_>,
    outcomes: &mut [Outcome],
    goals: &[(usize, EditSource)],
) -> Result<()> {
    let touched = std::mem::take(&mut trials.touched);
    let mut recheck = Recheck {
        readings: readings(batch, outcomes, &touched)?,
        batch,
        outcomes,
        touched: &touched,
        trials: &mut trials,
        carried: BTreeMap::new(),
        unreliable: BTreeSet::new(),
        undone: BTreeSet::new(),
    };
    recheck.spare_inputs()?;
    recheck.until_settled()?;
    let carried = recheck.carried;
    if batch.executor.control.is_cancelled() {
        for index in Vec::from_iter(trials.passing.keys().copied()) {
            undo(&mut trials, index, "the run was stopped".into());
        }
    } else {
        for (index, result) in carried {
            trials.refused.remove(&index);
            fix(&mut outcomes[index], result, String::new());
        }
    }
    for (index, passing) in trials.passing {
        let is_edited = passing.transaction.files().next().is_some();
        let (review, mut report) = passing.transaction.commit();
        if !review.functions.is_empty() {
            report += &format!("new checks for {}\n", review.totals().counts());
        } else if is_edited && report.is_empty() {
            report += "new checks\n";
        }
        let result = TestResult {
            review: Some(review.into()),
            ..passing.result
        };
        fix(
            &mut outcomes[index],
            result,
            report + &listed(&passing.notes),
        );
    }
    for (index, notes) in trials.needless {
        outcomes[index].result.update = (!notes.is_empty()).then(|| listed(&notes));
    }
    for (index, goal) in goals {
        if let Some(why) = trials.refused.get(index) {
            refuse(&mut outcomes[*index].result, goal, why);
        }
    }
    Ok(())
}

fn listed(notes: &[String]) -> String {
    notes
        .iter()
        .flat_map(|note| ["note: ", note, "\n"])
        .collect()
}

/// `report` is empty for a test that needed no edit of its own.
fn fix(outcome: &mut Outcome, result: TestResult, mut report: String) {
    if report.is_empty() {
        report = "passes with the update of another test\n".into();
    }
    outcome.result = TestResult {
        verdict: Verdict::Fixed,
        timing: outcome.result.timing,
        update: Some(report),
        ..result
    };
}

fn refuse(result: &mut TestResult, goal: &EditSource, why: &str) {
    let report = match goal {
        EditSource::Generate => format!("no checks were written: {why}\n"),
        EditSource::Update => format!("not updated: {why}\n"),
        EditSource::Apply(_) => format!("not mended: {why}\n"),
    };
    if matches!(goal, EditSource::Generate) {
        *result = TestResult {
            timing: result.timing,
            ..TestResult::unresolved(None, "no checks were written")
        };
    }
    result.update = Some(report);
}

fn undo(trials: &mut Trials<'_>, index: usize, why: String) {
    if let Some(mut passing) = trials.passing.remove(&index) {
        let reasons = [vec![why], passing.transaction.undo()].concat();
        trials.refused.insert(index, reasons.join("\n"));
    }
}

/// What each test that ran may read of the files that were written.
fn readings(
    batch: &Batch<'_>,
    outcomes: &[Outcome],
    touched: &[(PathBuf, usize)],
) -> Result<BTreeMap<usize, Reading>> {
    let written = Written::new(
        touched
            .iter()
            .map(|(file, owner)| (file, &outcomes[*owner].test)),
    );
    let has_run = |&index: &usize| !touched.is_empty() && !outcomes[index].result.verdict.is_skip();
    let ran: Vec<usize> = (0..outcomes.len()).filter(has_run).collect();
    let tests = Vec::from_iter(ran.iter().map(|&index| &outcomes[index].test));
    let preparer = &batch.executor.preparer;
    let found = batch.map(&tests, |test| Some(written.read_by(test, preparer)))?;
    Ok(ran
        .into_iter()
        .zip(found.into_iter().map(Option::unwrap_or_default))
        .collect())
}

/// Reruns the tests that edits may bear on. Tests are known by the index of their outcome, and
/// files by their position in `touched`.
struct Recheck<'a, 'j> {
    batch: &'a Batch<'a>,
    outcomes: &'a [Outcome],
    touched: &'a [(PathBuf, usize)],
    readings: BTreeMap<usize, Reading>,
    trials: &'a mut Trials<'j>,
    /// Tests that failed, and pass with the edits of others.
    carried: BTreeMap<usize, TestResult>,
    /// Tests that fail a second run even with nothing edited, and so prove nothing.
    unreliable: BTreeSet<usize>,
    /// The tests whose edits were undone since the last round began.
    undone: BTreeSet<usize>,
}

impl Recheck<'_, '_> {
    /// Undoes the edit of each reference that a test reads as an input, or may read unseen.
    fn spare_inputs(&mut self) -> Result<()> {
        let mut owners = BTreeMap::new();
        for (&index, passing) in &self.trials.passing {
            owners.extend(passing.references.iter().map(|file| (file.clone(), index)));
        }
        let references = BTreeSet::from_iter(owners.keys().cloned());
        let editors = BTreeSet::from_iter(owners.values().copied());
        let bears = |reader: usize, owner: usize| {
            let mut files = self
                .readings
                .get(&reader)
                .into_iter()
                .flat_map(Reading::all);
            reader == owner || files.any(|file| self.touched[file].1 == owner)
        };
        let is_reader = |&index: &usize| editors.iter().any(|&owner| bears(index, owner));
        let readers = Vec::from_iter(self.readings.keys().copied().filter(is_reader));
        let tests = Vec::from_iter(readers.iter().map(|&it| whole(&self.outcomes[it].test)));
        let observe = |test: &Test| Some(inputs::observe(self.batch, test, &references));
        let observed = self.batch.map(&Vec::from_iter(&tests), observe)?;
        let mut refusals = Vec::new();
        for ((&reader, test), inputs) in readers.iter().zip(&tests).zip(observed) {
            let inputs = inputs.unwrap_or_default();
            for (file, &owner) in &owners {
                let is_read = inputs.read.contains(file);
                let stops = (inputs.is_partial && reader == owner)
                    .then(|| "it fails without its comparisons".to_owned());
                let doubt = inputs.doubt.clone().or(stops);
                let (file, test) = (file.clone(), test.name.clone());
                let why = match doubt.filter(|_| bears(reader, owner)) {
                    _ if is_read => ReferenceError::InputOf { file, test },
                    Some(cause) => ReferenceError::MaybeInputOf { file, test, cause },
                    None => continue,
                };
                refusals.push((owner, why));
            }
        }
        for (owner, why) in refusals {
            self.reject(owner, why.to_string());
        }
        Ok(())
    }

    /// Undoing an edit can break a test that relied on it, so this goes on until nothing changes.
    fn until_settled(&mut self) -> Result<()> {
        let mut readers = self.readers(|reader, owner| reader != owner);
        while !readers.is_empty() && !self.batch.executor.control.is_cancelled() {
            self.round(&readers)?;
            let undone = std::mem::take(&mut self.undone);
            readers = self.readers(|_, owner| undone.contains(&owner));
        }
        Ok(())
    }

    /// The tests that may read a file, for whose owner `bears` holds. One that fails is asked only if
    /// it names a file that is still edited.
    fn readers(&self, bears: impl Fn(usize, usize) -> bool) -> Vec<usize> {
        let is_reader = |&(&index, reading): &(&usize, &Reading)| {
            let owner = |file: usize| self.touched[file].1;
            let is_standing = |&file: &usize| self.trials.passing.contains_key(&owner(file));
            match self.outcomes[index].result.verdict {
                _ if self.unreliable.contains(&index) => false,
                verdict if !verdict.is_failure() || self.is_mended(index) => {
                    reading.all().any(|file| bears(index, owner(file)))
                }
                Verdict::Fail => (reading.named.iter().copied())
                    .any(|file| is_standing(&file) && bears(index, owner(file))),
                _ => false,
            }
        };
        self.readings
            .iter()
            .filter(is_reader)
            .map(|(&index, _)| index)
            .collect()
    }

    fn is_mended(&self, index: usize) -> bool {
        self.trials.passing.contains_key(&index) || self.carried.contains_key(&index)
    }

    fn round(&mut self, readers: &[usize]) -> Result<()> {
        let mut victims = Vec::new();
        for (index, result) in self.rerun(readers)? {
            let had_failed = self.outcomes[index].result.verdict.is_failure();
            if self.trials.passing.contains_key(&index) {
                if !passes(&result) {
                    self.reject(
                        index,
                        "it does not pass with the updates of other tests".into(),
                    );
                }
            } else if had_failed && passes(&result) {
                self.carried.insert(index, result);
            } else if had_failed {
                self.carried.remove(&index);
            } else if result.verdict.is_failure() {
                victims.push(index);
            }
        }
        self.find_culprits(victims)
    }

    /// Takes away every edit that the victims may read, and puts back one by one those that do no harm.
    fn find_culprits(&mut self, victims: Vec<usize>) -> Result<()> {
        let mut suspects: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
        for &victim in &victims {
            for file in self.readings[&victim].all() {
                suspects
                    .entry(self.touched[file].1)
                    .or_default()
                    .insert(victim);
            }
        }
        for index in suspects.keys() {
            let passing = self.trials.passing.get_mut(index);
            let unrestored = passing.map(|it| it.transaction.undo()).unwrap_or_default();
            if !unrestored.is_empty() {
                self.reject(*index, unrestored.join("\n"));
            }
        }
        let failing_anyway = self.failing(&victims)?;
        self.unreliable.extend(failing_anyway);
        for (index, victims) in suspects {
            let Some(passing) = self.trials.passing.get_mut(&index) else {
                continue;
            };
            if let Err(why) = passing.transaction.redo() {
                self.reject(index, why.to_string());
                continue;
            }
            let broken = self.failing(&Vec::from_iter(
                victims.difference(&self.unreliable).copied(),
            ))?;
            let names = Vec::from_iter(
                broken
                    .iter()
                    .map(|&it| self.outcomes[it].test.name.as_str()),
            );
            if !names.is_empty() {
                let why = format!(
                    "the edit was undone, since it makes {} fail",
                    names.join(", ")
                );
                self.reject(index, why);
            }
        }
        Ok(())
    }

    fn reject(&mut self, index: usize, why: String) {
        undo(self.trials, index, why);
        self.undone.insert(index);
    }

    fn failing(&self, indices: &[usize]) -> Result<Vec<usize>> {
        let results = self.rerun(indices)?.into_iter();
        Ok(results
            .filter(|it| it.1.verdict.is_failure())
            .map(|it| it.0)
            .collect())
    }

    /// A test that is to be called FIXED must pass whole, even if only some of its lines were chosen.
    fn rerun(&self, indices: &[usize]) -> Result<Vec<(usize, TestResult)>> {
        let test = |&index: &usize| match &self.outcomes[index] {
            Outcome { test, result } if result.verdict.is_failure() => whole(test),
            Outcome { test, .. } => test.clone(),
        };
        let tests: Vec<Test> = indices.iter().map(test).collect();
        let results = self
            .batch
            .map(&Vec::from_iter(&tests), |test| self.batch.rerun(test))?;
        let numbered = indices.iter().zip(results);
        Ok(numbered
            .filter_map(|(&index, result)| Some((index, result?)))
            .collect())
    }
}
