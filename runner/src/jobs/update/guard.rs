//! Refuses a rewrite that would harm a test. The scripts go on with at most a warning, and leave a
//! test whose verdict does not depend on what the compiler does.

use super::job::Job;
use super::plan::Group;
use super::text::{Check, is_word};
use crate::suite::script::keyword_lines;

/// The number of the first line that has a check under one of the prefixes.
pub(super) fn first_check(lines: &[&str], prefixes: &[String]) -> Option<usize> {
    let is_check = |line: &&str| {
        directive_names(line).any(|name| prefixes.iter().any(|it| is_directive_of(name, it)))
    };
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

/// The checks of RUN lines that the format does not cover must all be there still.
pub(super) fn others_kept(job: &Job<'_>, rewritten: &[&str]) -> Result<(), String> {
    let count = |lines: &[&str], prefix: &str| {
        let others = lines
            .iter()
            .filter(|line| line.contains(prefix) && !job.owns(line));
        let names = others.flat_map(|line| directive_names(line));
        names.filter(|name| is_directive_of(name, prefix)).count()
    };
    let is_lost = |prefix: &&String| count(rewritten, prefix) < count(job.lines, prefix);
    match job.other_prefixes.iter().find(is_lost) {
        Some(prefix) => Err(format!(
            "the {prefix} checks would be lost: they stand among generated checks, but their RUN \
             line is not one that {} handles",
            job.options.format.script()
        )),
        None => Ok(()),
    }
}

/// MIR names metadata that has no number by its address, as in `<0x55d0c8a3f098>`.
pub(super) fn no_addresses(job: &Job<'_>, rewritten: &[&str]) -> Result<(), String> {
    let has_address = |line: &&&str| {
        (line.split("<0x").skip(1))
            .filter_map(|rest| rest.split_once('>'))
            .any(|(digits, _)| u64::from_str_radix(digits, 16).is_ok())
    };
    match (rewritten.iter().filter(has_address)).find(|line| job.owns(line)) {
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

/// Each word before a colon, wherever it stands, since FileCheck finds directives anywhere.
fn directive_names(line: &str) -> impl Iterator<Item = &str> {
    let is_comment = Check::under(line, &["RUN", "COM"]).is_some();
    let heads = line.rsplit_once(':').filter(|_| !is_comment);
    heads
        .into_iter()
        .flat_map(|(heads, _)| heads.split(':'))
        .filter_map(|head| {
            let head = head.trim_end_matches("{LITERAL}");
            head.rsplit(|c| !is_word(c) && c != '-').next()
        })
}

fn is_directive_of(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix)
        .is_some_and(|suffix| Check::SUFFIXES.contains(&suffix) || suffix.starts_with("-COUNT-"))
}
