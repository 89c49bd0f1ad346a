//! Turns the accepted rules into edits to one test's files.

use std::collections::BTreeSet;

use litrun_checks::skipped::SkippedCall;

use super::Edit;
use super::nots::Nots;
use super::repair::Repair;
use super::rule::Rule;

/// The edits with which every FileCheck call of the test passes, or why there are none.
/// `free` is the test's repair with every rule allowed.
pub(super) fn edits(
    free: &Repair<'_>,
    accepted: &BTreeSet<Rule>,
    nots: &Nots<'_>,
    skipped: &[SkippedCall],
) -> Result<Vec<Edit>, String> {
    let accepts = |rule: &Rule| accepted.contains(rule);
    let mut repair = Repair::of(free.draft.subject, &accepts);
    if let Some(obstacle) = repair.obstacle {
        let refused = free.sightings.iter().find(|each| !accepts(&each.rule));
        return Err(match (&free.obstacle, refused) {
            (None, Some(refused)) => format!(
                "{} needs a rule that was not taken: {}",
                free.draft.locate(refused.place),
                refused.rule
            ),
            (in_any_case, _) => in_any_case.clone().unwrap_or(obstacle),
        });
    }
    if repair.sightings.is_empty() {
        return Err("its checks held when it was run again".into());
    }
    let draft = &mut repair.draft;
    for (index, call) in nots.rename(draft)?.iter().enumerate() {
        if call.check(&draft.check_text(index)).is_err() {
            return Err("once renamed, one of its NOT patterns matches".into());
        }
    }
    draft.edits(accepted, skipped)
}
