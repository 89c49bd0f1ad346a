//! Sees to it that no function loses its checks, or is left without any, unless the user is told.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::format::Format;
use super::generator::Generator;
use super::header::Options;
use super::run_lines::RunLine;
use super::{GenerateError, RunLineProblem, UncheckedCause};
use crate::functions::{called_name, defined_function, mir_function, opened_function};
use crate::text::{Check, split_name};

/// How much of a function is checked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Depth {
    Nothing,
    Label,
    Body,
}

/// The depth of each function's checks under each prefix, in the order of the test.
struct Coverage<'a>(IndexMap<&'a str, HashMap<&'a str, Depth>>);

impl<'a> Coverage<'a> {
    /// A check belongs to the function that it stands in, and to the one that its label names.
    fn of(lines: &[&'a str], format: Format, prefixes: &[String]) -> Self {
        let mut functions: IndexMap<_, HashMap<_, _>> = IndexMap::new();
        let (mut enclosing, mut labelled) = (None, None);
        for line in lines {
            let Some(check) = Check::under(line, prefixes) else {
                labelled = None;
                if let Some(name) = opened_function(line).filter(|_| format != Format::Clang) {
                    functions.entry(name).or_default();
                    enclosing = Some(name);
                } else if matches!(line.trim_start(), "}" | "...") {
                    enclosing = None;
                }
                continue;
            };
            if check.suffix == "-LABEL" {
                labelled = labelled_function(check.pattern);
            }
            let depth = match check.suffix {
                "-LABEL" | "-SAME" => Depth::Label,
                _ => Depth::Body,
            };
            for name in [enclosing, labelled].into_iter().flatten() {
                let known = functions.entry(name).or_default();
                let deepest = known.entry(check.prefix).or_insert(depth);
                *deepest = depth.max(*deepest);
            }
        }
        Self(functions)
    }

    fn depth(&self, function: &str, prefixes: &[String]) -> Depth {
        let depths = (prefixes.iter()).filter_map(|it| self.0.get(function)?.get(it.as_str()));
        depths.copied().max().unwrap_or(Depth::Nothing)
    }
}

/// What is amiss with a function's checks for a RUN line.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Gap {
    Unchecked,
    Gone,
    OnlyLabel,
    NeverPrinted,
}

/// A note on each function that the rewritten test checks less than one would think. Fails if one
/// that the tool prints would lose its checks, or in a new test would get none.
pub(super) fn compare(
    generator: &Generator<'_>,
    rewritten: &[&str],
) -> Result<Vec<String>, GenerateError> {
    let format = generator.options.format;
    let before = Coverage::of(generator.lines, format, generator.prefixes);
    let after = Coverage::of(rewritten, format, generator.prefixes);
    let mut gaps: IndexMap<(String, Gap), Vec<usize>> = IndexMap::new();
    let mut unseen: IndexSet<&str> = before.0.keys().copied().collect();
    for (run, output) in generator.runs.iter().zip(generator.outputs) {
        let printed: HashSet<String> = (output.lines())
            .filter_map(|line| printed_function(line, generator.options))
            .collect();
        let mut names: IndexSet<String> = before.0.keys().map(|&name| name.to_owned()).collect();
        if format == Format::Clang {
            names.extend(written_in_source(output, generator));
        }
        for name in names
            .into_iter()
            .filter(|name| generator.options.selects(name))
        {
            let [old, new] = [&before, &after].map(|it| it.depth(&name, &run.prefixes));
            let is_printed = printed.contains(&name);
            if is_printed || old.max(new) > Depth::Nothing {
                unseen.swap_remove(name.as_str());
            }
            let gap = match (old, new) {
                (_, Depth::Nothing) if is_printed && (old > new || generator.is_new) => {
                    return Err(left_without_checks(generator, run, &name));
                }
                (_, Depth::Nothing) if is_printed => Gap::Unchecked,
                (Depth::Label | Depth::Body, Depth::Nothing) => Gap::Gone,
                (Depth::Body, Depth::Label) => Gap::OnlyLabel,
                _ => continue,
            };
            gaps.entry((name, gap)).or_default().push(run.line);
        }
        let checks = |name: &&str| after.depth(name, &run.prefixes) > Depth::Nothing;
        if generator.is_new && !after.0.keys().any(checks) {
            return Err(run.error(RunLineProblem::OtherFunctions));
        }
    }
    for name in before
        .0
        .keys()
        .filter(|it| unseen.contains(*it) && generator.options.selects(it))
    {
        gaps.insert((name.to_string(), Gap::NeverPrinted), Vec::new());
    }
    let mut notes: IndexMap<(Gap, &[usize]), Vec<&str>> = IndexMap::new();
    for ((name, gap), lines) in &gaps {
        notes.entry((*gap, lines)).or_default().push(name);
    }
    let note = |((gap, lines), names): ((Gap, &[usize]), Vec<&str>)| {
        let (names, lines) = (listed(&names), run_lines(lines));
        match gap {
            Gap::Unchecked => format!(
                "no checks for {names} under {lines}; usually RUN lines that share a prefix \
                 disagree, and each needs a prefix of its own as well"
            ),
            Gap::Gone => format!("removed the checks of {names}: no longer printed by {lines}"),
            Gap::OnlyLabel => format!("only the label of {names} is now checked by {lines}"),
            Gap::NeverPrinted => format!("no checks for {names}: printed by no RUN line"),
        }
    };
    Ok(notes.into_iter().map(note).collect())
}

/// The functions that have checks under the generator's prefixes before it is done.
pub(super) fn checked<'a>(generator: &Generator<'a>) -> HashSet<&'a str> {
    let functions = Coverage::of(
        generator.lines,
        generator.options.format,
        generator.prefixes,
    )
    .0;
    let checked = functions
        .into_iter()
        .filter(|(_, checks)| !checks.is_empty());
    checked.map(|(name, _)| name).collect()
}

/// The functions of a test that have no check under any of the prefixes.
pub(super) fn unchecked<'a>(
    lines: &[&'a str],
    options: &Options,
    prefixes: &[String],
) -> Vec<&'a str> {
    let functions = Coverage::of(lines, options.format, prefixes).0.into_iter();
    let bare = functions.filter(|(name, checks)| checks.is_empty() && options.selects(name));
    bare.map(|(name, _)| name).collect()
}

pub(super) fn listed(names: &[&str]) -> String {
    format!("`{}`", names.join("`, `"))
}

pub(super) fn run_lines(lines: &[usize]) -> String {
    let numbers: Vec<String> = lines.iter().map(usize::to_string).collect();
    let plural = if lines.len() == 1 { "" } else { "s" };
    format!(
        "the RUN line{plural} at line{plural} {}",
        numbers.join(", ")
    )
}

fn left_without_checks(generator: &Generator<'_>, run: &RunLine<'_>, name: &str) -> GenerateError {
    let shares = |other: &&RunLine<'_>| other.prefixes.iter().any(|it| run.enables(it));
    let frozen = run.prefixes.iter().find(|it| generator.is_frozen(it));
    let cause = match (frozen, generator.runs.iter().filter(shares).count()) {
        (Some(prefix), _) => UncheckedCause::SkippedPrefix(prefix.clone()),
        (_, 1) if generator.options.format == Format::Clang => UncheckedCause::NoSourceLine,
        (_, 1) => UncheckedCause::NotFound,
        _ => UncheckedCause::Disagreement(run.prefixes.clone()),
    };
    let name = name.to_owned();
    run.error(RunLineProblem::Unchecked { name, cause })
}

/// The name in `f:`, `f(`, `'f'`, `name: f`, `define i32 @f(` or `define {{[^@]+}}@f`.
pub(crate) fn labelled_function(pattern: &str) -> Option<&str> {
    let pattern = pattern.split_once("[^@]").map_or(pattern, |(_, rest)| rest);
    let name = match pattern.split_once('@') {
        Some((_, rest)) => called_name(rest).or_else(|| rest.split('(').next()),
        None => (pattern.split('\'').nth(1))
            .or_else(|| mir_function(pattern))
            .or_else(|| {
                pattern
                    .strip_suffix([':', '('])
                    .filter(|it| !it.contains(' '))
            }),
    };
    name.map(|name| name.trim_matches('"'))
        .filter(|name| !name.is_empty())
}

/// The function that a line of output starts, in any of the formats. This is looser than the formats'
/// own parsers on purpose, so that it notices what they miss.
pub(super) fn printed_function(line: &str, options: &Options) -> Option<String> {
    let after = |mark: &str| line.split_once(mark).map(|(_, rest)| rest);
    let name = match options.format {
        Format::Assembly => after("-- Begin function ").or_else(|| {
            let symbol = line.split_once(':')?.0.trim_matches('"');
            Some(symbol.strip_prefix(".L").unwrap_or(symbol))
        }),
        Format::Analysis => (after("function").or_else(|| after("loop in ")))
            .map(|rest| split_name(rest.trim_start_matches([':', ' ', '\'', '@'])).0),
        _ => opened_function(line),
    };
    name.map(|name| options.generalise(name).unwrap_or(name.to_owned()))
}

/// The functions in Clang's output that the test's author wrote, as far as IR can tell.
fn written_in_source(output: &str, generator: &Generator<'_>) -> Vec<String> {
    const IMPLICIT: [&str; 5] = [
        "internal",
        "private",
        "linkonce",
        "weak",
        "available_externally",
    ];
    let is_explicit = |line: &&str| {
        let linkage = line.strip_prefix("define ");
        linkage.is_some_and(|rest| !IMPLICIT.iter().any(|word| rest.starts_with(word)))
    };
    let names = output
        .lines()
        .filter(is_explicit)
        .filter_map(defined_function);
    let generalised = |name: &str| {
        generator
            .options
            .generalise(name)
            .unwrap_or(name.to_owned())
    };
    // `--functions` goes by names as they are spelled, which IR does not have.
    let selected = names.filter(|_| generator.options.function_patterns.is_empty());
    selected.map(generalised).collect()
}
