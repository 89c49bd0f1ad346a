//! Refuses a rewrite that would harm a test. The scripts go on with at most a warning, and leave a
//! test whose verdict does not depend on what the compiler does.

use super::job::Job;
use super::plan::Group;
use super::text::{Check, directive};
use crate::suite::script::keyword_lines;

/// The number of the first line that has a check under one of the prefixes.
pub(super) fn first_check(lines: &[&str], prefixes: &[String]) -> Option<usize> {
    let is_check = |line: &&str| directive(line, prefixes).is_some();
    lines.iter().position(is_check).map(|index| index + 1)
}

/// One set of checks cannot match two kinds of output.
pub(super) fn no_shared_prefix(groups: &[Group<'_>]) -> Result<(), String> {
    for (index, group) in groups.iter().enumerate() {
        let earlier = || groups[..index].iter().flat_map(|group| &group.runs);
        for run in &group.runs {
            for prefix in &run.prefixes {
                if let Some(other) = earlier().find(|other| other.enables(prefix)) {
                    return Err(run.error(&format!(
                        "it prints another kind of output than line {}, so the two cannot share \
                         the prefix {prefix}",
                        other.line
                    )));
                }
            }
        }
    }
    Ok(())
}

/// To a RUN line that has the prefix `A` and not `A-DAG`, a check under `A-DAG` is one of its own.
pub(super) fn no_ambiguous_prefix(job: &Job<'_>, rewritten: &[&str]) -> Result<(), String> {
    for run in job.runs {
        for prefix in job.prefixes.iter().filter(|it| !run.enables(it)) {
            let is_written = |line: &&str| Check::under(line, &[prefix]).is_some();
            if let Some(base) = directive(&format!("{prefix}:"), &run.prefixes)
                && rewritten.iter().any(is_written)
            {
                return Err(run.error(&format!(
                    "FileCheck cannot tell the prefix {prefix} from a directive of {base}; give \
                     {prefix} another name"
                )));
            }
        }
    }
    Ok(())
}

/// MIR names metadata that has no number by its address, as in `<0x55d0c8a3f098>`.
pub(super) fn no_addresses(job: &Job<'_>, rewritten: &[&str]) -> Result<(), String> {
    let has_address = |line: &&&str| {
        (line.split("<0x").skip(1))
            .filter_map(|rest| rest.split_once('>'))
            .any(|(digits, _)| u64::from_str_radix(digits, 16).is_ok())
    };
    match (rewritten.iter().filter(has_address))
        .find(|line| job.is_own_check(line) && !job.lines.contains(line))
    {
        Some(line) => Err(format!(
            "this check would hold an address that changes from run to run; write it by hand, \
             with `<0x{{{{[0-9a-f]+}}}}>`:\n{line}"
        )),
        None => Ok(()),
    }
}

/// lit finds its keywords anywhere, so a tool's output could add a RUN line, or an XFAIL, to a test.
pub(super) fn same_script(old: &[u8], new: &[u8]) -> Result<(), String> {
    let keywords = |source| {
        let mut found: Vec<_> = (keyword_lines(source))
            .map(|found| (found.keyword, found.rest.trim_ascii()))
            .collect();
        found.sort();
        found
    };
    let (before, after) = (keywords(old), keywords(new));
    let uses = |all: &[_], line| all.iter().filter(|other| *other == line).count();
    let mut all = before.iter().chain(&after);
    match all.find(|&line| uses(&before, line) != uses(&after, line)) {
        Some((keyword, rest)) => Err(format!(
            "the new contents would add or remove a line of the test's script: {keyword} {}",
            String::from_utf8_lossy(rest)
        )),
        None => Ok(()),
    }
}
