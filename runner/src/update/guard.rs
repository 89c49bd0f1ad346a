//! Refuses a rewrite that would destroy checks. The scripts go on with at most a warning, and leave
//! a test whose verdict does not depend on what the compiler does.

use std::collections::{BTreeSet, HashMap};

use super::Job;
use super::plan::{self, Run};
use super::text::{Check, defined_function, is_name, is_word, split_name};

/// A new test must have no checks under the prefixes that we are about to write.
pub(super) fn no_handwritten_checks(lines: &[&str], runs: &[Run]) -> Result<(), String> {
    let is_ours = |line: &&str| {
        directive_names(line).any(|name| {
            (runs.iter().flat_map(|run| &run.prefixes)).any(|prefix| is_directive_of(name, prefix))
        })
    };
    match lines.iter().position(is_ours) {
        Some(index) => Err(format!(
            "line {} is a hand-written check; delete the hand-written checks to have them replaced",
            index + 1
        )),
        None => Ok(()),
    }
}

/// What was checked before must be checked still, unless the tool no longer prints it.
pub(super) fn nothing_lost(job: &Job<'_>, rewritten: &[String]) -> Result<(), String> {
    let (before, after) = (labels(job.lines), labels(rewritten));
    for (run, output) in job.runs.iter().zip(&job.outputs) {
        require(run, output, checked_by(run, &before), &after)?;
    }
    for prefix in plan::all_prefixes(job.lines)
        .iter()
        .filter(|prefix| !job.writes(prefix))
    {
        if count_checks(rewritten, prefix) < count_checks(job.lines, prefix) {
            return Err(format!(
                "the {prefix} checks would be lost: they stand among generated checks, but their \
                 RUN line is not one that {} handles",
                job.options.format.script()
            ));
        }
    }
    Ok(())
}

/// MIR names metadata that has no number by its address, as in `<0x55d0c8a3f098>`.
pub(super) fn no_addresses(job: &Job<'_>, rewritten: &[String]) -> Result<(), String> {
    let has_address = |line: &&String| {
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

/// In a new test, each RUN line must check something, and every function that it prints.
pub(super) fn everything_checked(job: &Job<'_>, rewritten: &[String]) -> Result<(), String> {
    let after = labels(rewritten);
    let defined = |line| defined_function(line).or_else(|| super::mir::function_name(line));
    let functions: BTreeSet<&str> = job.lines.iter().copied().filter_map(defined).collect();
    for (run, output) in job.runs.iter().zip(&job.outputs) {
        require(run, output, functions.clone(), &after)?;
        if checked_by(run, &after).is_empty() {
            return Err(run.error("none of the functions in its output is defined in the test"));
        }
    }
    Ok(())
}

/// The functions that have a label, by prefix.
type Labels<'a> = HashMap<&'a str, Vec<&'a str>>;

fn require(
    run: &Run,
    output: &str,
    owed: BTreeSet<&str>,
    after: &Labels<'_>,
) -> Result<(), String> {
    let checked = checked_by(run, after);
    match owed
        .difference(&checked)
        .find(|name| is_printed(name, output))
    {
        Some(name) => Err(run.error(&format!(
            "`{name}` would be left without checks. Usually the RUN lines that share {} print \
             different code for it, and each needs a prefix of its own as well; or a function in \
             the test does not end with `}}` on a line of its own",
            run.prefixes.join(",")
        ))),
        None => Ok(()),
    }
}

fn checked_by<'a>(run: &Run, labels: &Labels<'a>) -> BTreeSet<&'a str> {
    let lists = run
        .prefixes
        .iter()
        .filter_map(|prefix| labels.get(prefix.as_str()));
    lists.flatten().copied().collect()
}

fn labels<S: AsRef<str>>(lines: &[S]) -> Labels<'_> {
    let mut labels = Labels::new();
    for check in lines.iter().filter_map(|line| Check::parse(line.as_ref())) {
        if check.suffix == "-LABEL" {
            labels
                .entry(check.prefix)
                .or_default()
                .extend(labelled_function(check.pattern));
        }
    }
    labels
}

/// The name in `f:`, `f(`, `name: f`, `define i32 @f(` or `define {{[^@]+}}@f`.
fn labelled_function(pattern: &str) -> Option<&str> {
    let pattern = pattern.split_once("[^@]").map_or(pattern, |(_, rest)| rest);
    let start = (pattern.split_once('@').map(|(_, name)| name))
        .or_else(|| pattern.strip_prefix("name: "))
        .unwrap_or(pattern);
    Some(split_name(start).0).filter(|name| !name.is_empty())
}

/// Whether the output defines the function, in any of the formats. This is looser than the
/// formats' own parsers on purpose, so that it notices what they miss.
fn is_printed(function: &str, output: &str) -> bool {
    let names_it = |line: &str| line.split(|c| !is_name(c)).any(|word| word == function);
    output
        .lines()
        .filter(|line| line.contains(function))
        .any(|line| {
            defined_function(line) == Some(function)
                || super::mir::function_name(line) == Some(function)
                || line
                    .strip_prefix(function)
                    .is_some_and(|rest| rest.starts_with(':'))
                || (line.contains("-- Begin function") && names_it(line))
        })
}

fn count_checks<S: AsRef<str>>(lines: &[S], prefix: &str) -> usize {
    let names = lines.iter().flat_map(|line| directive_names(line.as_ref()));
    names.filter(|name| is_directive_of(name, prefix)).count()
}

/// Each word before a colon, wherever it stands, since FileCheck finds directives anywhere.
fn directive_names(line: &str) -> impl Iterator<Item = &str> {
    let heads = line
        .rsplit_once(':')
        .filter(|_| plan::run_text(line).is_none());
    heads
        .into_iter()
        .flat_map(|(heads, _)| heads.split(':'))
        .filter_map(|head| {
            let head = head.trim_end_matches("{LITERAL}");
            head.rsplit(|c| !is_word(c) && c != '-').next()
        })
}

fn is_directive_of(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|suffix| {
        matches!(
            suffix,
            "" | "-NEXT" | "-SAME" | "-EMPTY" | "-NOT" | "-DAG" | "-LABEL"
        ) || suffix.starts_with("-COUNT-")
    })
}
