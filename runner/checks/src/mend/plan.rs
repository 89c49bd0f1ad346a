//! Turns the accepted rules into edits to one test's files.

use std::collections::BTreeSet;

use super::MendError;
use super::nots::Nots;
use super::repair::Repair;
use super::rule::MendRule;
use crate::ownership::FileEdit;

/// The edits with which every FileCheck call of the test passes, or why there are none.
/// `free` is the test's repair with every rule allowed.
pub fn edits(
    free: &Repair<'_>,
    accepted: &BTreeSet<MendRule>,
    nots: &Nots<'_>,
) -> Result<Vec<FileEdit>, MendError> {
    let accepts = |rule: &MendRule| accepted.contains(rule);
    let mut repair = Repair::of(free.draft.test, &accepts);
    if let Some(obstacle) = repair.obstacle {
        let refused = free.sightings.iter().find(|each| !accepts(&each.rule));
        return Err(match (&free.obstacle, refused) {
            (None, Some(refused)) => MendError::NotTaken {
                place: free.draft.locate(refused.place),
                rule: refused.rule.clone().into(),
            },
            (in_any_case, _) => in_any_case.clone().unwrap_or(obstacle),
        });
    }
    if repair.sightings.is_empty() {
        return Err(MendError::Passes);
    }
    let draft = &mut repair.draft;
    for (index, call) in nots.rename(draft)?.iter().enumerate() {
        if call.check(&draft.check_text(index)).is_err() {
            return Err(MendError::NotMatches);
        }
    }
    draft.edits(accepted)
}
