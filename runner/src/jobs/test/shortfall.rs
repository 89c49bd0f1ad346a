//! Says when a run checked less than the user asked for, or will think.

use anyhow::{Result, bail};

use crate::report;
use crate::run::Session;
use crate::run::result::{Outcome, Skip, Verdict};
use crate::suite::script::Condition;
use crate::suite::test::Test;

pub(super) fn check_features_exist(
    session: &Session<'_>,
    chosen: &[Test],
    excluded: &[Test],
) -> Result<()> {
    for feature in &session.settings.expectations.required_features {
        if !chosen
            .iter()
            .chain(excluded)
            .any(|test| test.config.features.contains(feature))
        {
            let remarks: String = session
                .remarks
                .iter()
                .flat_map(|remark| ["\n", remark])
                .collect();
            bail!(
                "the required feature '{feature}' is not available; see `litrun --doctor`{remarks}"
            );
        }
    }
    Ok(())
}

/// Says when a green run checked less than the user will think.
pub(super) fn check_what_ran(session: &Session<'_>, outcomes: &[Outcome], left_out: usize) {
    if !outcomes.is_empty()
        && left_out == 0
        && outcomes
            .iter()
            .all(|outcome| outcome.result.verdict == Verdict::Unsupported)
    {
        let Outcome { test, result } = &outcomes[0];
        session.diagnostics.warning(format_args!(
            "every selected test was unsupported, so nothing was checked ({}: {})",
            test.name,
            report::log::of(result, 0)
        ));
    }
    for feature in &session.settings.expectations.required_features {
        let names_it = |reason: &String| {
            Condition::parse(reason).is_ok_and(|reason| reason.names().contains(&&**feature))
        };
        let mut deprived = outcomes.iter().filter(|Outcome { test, result }| {
            let unmet = match &result.skip {
                Some(Skip::Requires(unmet)) => unmet.as_slice(),
                _ => &[],
            };
            !test.config.features.contains(feature)
                && result.skipped_branches.iter().chain(unmet).any(names_it)
        });
        if let Some(first) = deprived.next() {
            session.diagnostics.error(format_args!(
                    "{} test(s) were skipped in whole or part for want of the required feature '{feature}', such as {}",
                    1 + deprived.count(),
                    first.test.name
                ));
        }
    }
}
