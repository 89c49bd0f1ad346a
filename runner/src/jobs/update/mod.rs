//! Rewrites what tests expect: `--update-tests`, `--generate-checks`, and the edits of `--mend`.
//!
//! Every rewrite is a `transaction`. A `trial` edits one test's files until it passes, and `settle`
//! keeps the edits only if no other test now fails.
//!
//! An edit is a new `reference` for a `diff`, or new checks from [`litrun_checks::generate`], for which
//! `tools` runs the test's commands.

mod first_lines;
mod hook;
mod inputs;
mod readers;
mod reference;
mod settle;
mod skipped;
mod tools;
mod transaction;
mod trial;
mod trials;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use litrun_checks::ownership::FileEdit;

use crate::run::Batch;
use crate::run::result::{Outcome, Verdict};
use crate::run::settings::Settings;
pub(crate) use first_lines::with_first_lines;
pub(crate) use skipped::skipped_calls;
use transaction::{Journal, Transaction};
use trial::EditSource;

/// Which checks are to be written.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rewriting {
    /// New ones for the tests that fail.
    pub update: bool,
    /// New or first ones for every test.
    pub generate: bool,
}

impl Rewriting {
    pub fn any(self) -> bool {
        self.update || self.generate
    }
}

/// Rewrites the tests that `rewriting` covers, and replaces their results. Returns a note on each
/// test that it passed over although a function is unchecked.
fn rewrite(
    batch: &Batch<'_>,
    rewriting: &Rewriting,
    outcomes: &mut [Outcome],
) -> Result<Vec<String>> {
    let goal = |(index, Outcome { result, .. }): (usize, &Outcome)| match result.verdict {
        _ if result.script().is_none() => None,
        _ if rewriting.generate => Some((index, EditSource::Generate)),
        Verdict::Fail if rewriting.update => Some((index, EditSource::Update)),
        _ => None,
    };
    let goals = Vec::from_iter(outcomes.iter().enumerate().filter_map(goal));
    carry_out(batch, outcomes, &goals)?;
    let is_passed_over = |it: &&Outcome| rewriting.update && it.result.verdict == Verdict::Pass;
    let tests = Vec::from_iter(outcomes.iter().filter(is_passed_over).map(|it| &it.test));
    let remarks = batch.map(&tests, |test| Some(trial::remark(batch, test)))?;
    Ok(remarks.into_iter().flatten().flatten().collect())
}

/// Makes the edits for each outcome, and keeps those that mend its test and break no other.
pub(crate) fn apply(
    batch: &Batch<'_>,
    outcomes: &mut [Outcome],
    edits: Vec<(usize, Vec<FileEdit>)>,
) -> Result<()> {
    let goal = |(index, edits)| (index, EditSource::Apply(edits));
    carry_out(
        batch,
        outcomes,
        &Vec::from_iter(edits.into_iter().map(goal)),
    )
}

/// Makes the edits for as long as `work` takes, and then keeps those to the files that it names.
fn provisionally<T>(
    settings: &Settings,
    edits: Vec<FileEdit>,
    work: impl FnOnce() -> Result<(T, HashSet<PathBuf>)>,
) -> Result<T> {
    let journal = Journal::new(&journal_folder(settings)?);
    let mut written = Vec::new();
    for edit in edits {
        let (file, mut transaction) = (edit.file.clone(), Transaction::new(&journal));
        transaction.write(edit)?;
        written.push((file, transaction));
    }
    let (value, kept) = work()?;
    for (_, transaction) in written.into_iter().filter(|(file, _)| kept.contains(file)) {
        transaction.commit();
    }
    Ok(value)
}

/// Warns of each edit that a killed run left unconfirmed. A run that rewrites tests undoes it too.
pub(crate) fn recover(settings: &Settings, rewrites_tests: bool) -> Vec<String> {
    let recover = |folder: PathBuf| transaction::recover(&folder, rewrites_tests);
    journal_folder(settings).map(recover).unwrap_or_default()
}

fn journal_folder(settings: &Settings) -> Result<PathBuf> {
    Ok(litrun_config::user_folder(&settings.config)?.join("updates"))
}

fn carry_out(
    batch: &Batch<'_>,
    outcomes: &mut [Outcome],
    goals: &[(usize, EditSource)],
) -> Result<()> {
    if goals.is_empty() {
        return Ok(());
    }
    let journal = Journal::new(&journal_folder(batch.executor.settings)?);
    let trials = trials::run_all(batch, &journal, outcomes, goals)?;
    settle::settle(batch, trials, outcomes, goals)
}

/// The path without symbolic links, if it exists.
fn real(path: &Path) -> PathBuf {
    std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}
