//! Refuses a rewrite that would harm a test. The scripts go on with at most a warning, and leave a
//! test whose verdict does not depend on what the compiler does.

use super::generator::Generator;
use super::run_lines::FormatGroup;
use super::{GenerateError, RunLineProblem};
use crate::text::{Check, directive};

/// The number of the first line that has a check under one of the prefixes.
pub(super) fn first_check(lines: &[&str], prefixes: &[String]) -> Option<usize> {
    let is_check = |line: &&str| directive(line, prefixes).is_some();
    lines.iter().position(is_check).map(|index| index + 1)
}

/// One set of checks cannot match two kinds of output.
pub(super) fn no_shared_prefix(groups: &[FormatGroup<'_>]) -> Result<(), GenerateError> {
    for (index, group) in groups.iter().enumerate() {
        let earlier = || groups[..index].iter().flat_map(|group| &group.runs);
        for run in &group.runs {
            for prefix in &run.prefixes {
                if let Some(other) = earlier().find(|other| other.enables(prefix)) {
                    let (other, prefix) = (other.line, prefix.clone());
                    return Err(run.error(RunLineProblem::SharedPrefix { other, prefix }));
                }
            }
        }
    }
    Ok(())
}

/// To a RUN line that has the prefix `A` and not `A-DAG`, a check under `A-DAG` is one of its own.
pub(super) fn no_ambiguous_prefix(
    generator: &Generator<'_>,
    rewritten: &[&str],
) -> Result<(), GenerateError> {
    for run in generator.runs {
        for prefix in generator.prefixes.iter().filter(|it| !run.enables(it)) {
            let is_written = |line: &&str| Check::under(line, &[prefix]).is_some();
            if let Some(base) = directive(&format!("{prefix}:"), &run.prefixes)
                && rewritten.iter().any(is_written)
            {
                let (prefix, base) = (prefix.clone(), base.to_owned());
                return Err(run.error(RunLineProblem::AmbiguousPrefix { prefix, base }));
            }
        }
    }
    Ok(())
}

/// A check with `[[@LINE+2]]` breaks if lines are added in between. For a RUN line that is skipped here,
/// no run would show that. `origins` has the old index of each of the `rewritten` lines that was kept.
pub(super) fn skipped_checks_unmoved(
    rewritten: &[String],
    origins: &[Option<usize>],
    frozen: &[String],
) -> Result<(), GenerateError> {
    for (index, (line, origin)) in rewritten.iter().zip(origins).enumerate() {
        let Some(origin) = origin.filter(|_| directive(line, frozen).is_some()) else {
            continue;
        };
        for rest in line.split("@LINE").skip(1) {
            let offset = rest.split("]]").next().unwrap_or(rest).replace(' ', "");
            let offset: isize = offset.parse().unwrap_or(0);
            let meant = index
                .checked_add_signed(offset)
                .and_then(|it| *origins.get(it)?);
            if meant != origin.checked_add_signed(offset) {
                return Err(GenerateError::MovesSkippedCheck { line: origin + 1 });
            }
        }
    }
    Ok(())
}

/// MIR names metadata that has no number by its address, as in `<0x55d0c8a3f098>`.
pub(super) fn no_addresses(
    generator: &Generator<'_>,
    rewritten: &[&str],
) -> Result<(), GenerateError> {
    let has_address = |line: &&&str| {
        (line.split("<0x").skip(1))
            .filter_map(|rest| rest.split_once('>'))
            .any(|(digits, _)| u64::from_str_radix(digits, 16).is_ok())
    };
    match (rewritten.iter().filter(has_address))
        .find(|line| generator.is_own_check(line) && !generator.lines.contains(line))
    {
        Some(line) => Err(GenerateError::Address {
            check: line.to_string(),
        }),
        None => Ok(()),
    }
}
