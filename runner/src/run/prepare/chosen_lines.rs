//! `litrun file.ll:12`: some of a test's RUN lines on their own.

use std::collections::BTreeSet;
use std::ops::Range;

use litrun_checks::functions::function_around;
use litrun_filecheck::outline;
use litrun_shell::commands::Model;

use super::Ready;
use crate::suite::script::{Expansion, ScriptError};
use crate::suite::test::{Test, join_lines};

#[derive(Debug, thiserror::Error)]
#[error("no RUN line is here; they start at lines {}, and none checks this line", join_lines(starts).replace(',', ", "))]
struct NoSuchLine {
    starts: Vec<usize>,
}

/// Leaves only the suite's preamble and the RUN lines that these lines of the file lead to.
pub(super) fn narrow(ready: &mut Ready, test: &Test, lines: &[usize]) -> Result<(), ScriptError> {
    let model = ready.model(test);
    let mut kept = BTreeSet::new();
    for &line in lines {
        if let Some(step) = ready.script.run_lines().find(|it| it.lines.contains(&line)) {
            kept.insert(*step.lines.start());
            continue;
        }
        let checkers = checkers_of(ready, &model, test, line);
        if checkers.is_empty() {
            let starts = Vec::from_iter(ready.script.run_lines().map(|it| *it.lines.start()));
            return Err(ScriptError::at(line, NoSuchLine { starts }));
        }
        kept.extend(checkers.iter().flat_map(|&it| needed_by(ready, &model, it)));
        kept.extend(checkers);
    }
    for &line in &kept {
        let mut earlier = needed_by(ready, &model, line);
        earlier.retain(|earlier| !kept.contains(earlier));
        if !earlier.is_empty() {
            let earlier = join_lines(&earlier).replace(',', ", ");
            ready.notes.push(format!(
                "the RUN line at line {line} may depend on files or settings made by earlier lines \
                 ({earlier}), which did not run; name the file alone to run them"
            ));
        }
    }
    let is_kept = |number: &Option<usize>| number.is_none_or(|number| kept.contains(&number));
    let Expansion {
        lines,
        numbers,
        skipped_branches,
    } = &mut ready.expansion;
    let mut verdicts = numbers.iter().map(is_kept);
    lines.retain(|_| verdicts.next() == Some(true));
    numbers.retain(is_kept);
    skipped_branches.retain(|(number, _)| is_kept(number));
    // XFAIL says that some line fails, not these.
    ready.expects_failure = false;
    Ok(())
}

/// The RUN line at `line` with the earlier ones that it needs, unless the whole test is no more.
pub(crate) fn enough_for(ready: &Ready, test: &Test, line: usize) -> Option<Vec<usize>> {
    let lines = with_needed_lines(ready, test, line);
    let so_far = ready
        .script
        .run_lines()
        .filter(|it| *it.lines.start() <= line);
    let is_fewer = lines.len() == 1 || lines.len() < so_far.count();
    is_fewer.then_some(lines)
}

/// The RUN line at `line`, after the earlier ones that it may depend on.
pub(crate) fn with_needed_lines(ready: &Ready, test: &Test, line: usize) -> Vec<usize> {
    [needed_by(ready, &ready.model(test), line), vec![line]].concat()
}

/// The earlier RUN lines that the one at `line` may depend on.
fn needed_by(ready: &Ready, model: &Model, line: usize) -> Vec<usize> {
    let numbers = &ready.expansion.numbers;
    let index = numbers.iter().position(|number| *number == Some(line));
    let needs = index.map(|index| model.needs(index)).unwrap_or_default();
    needs
        .into_iter()
        .filter_map(|index| numbers[index])
        .collect()
}

/// The RUN lines whose FileCheck has a directive at `line`, or else in the function around it.
fn checkers_of(ready: &Ready, model: &Model, test: &Test, line: usize) -> Vec<usize> {
    let source = std::fs::read(test.file()).unwrap_or_default();
    let inherited = test.config.environment.get("FILECHECK_OPTS");
    let mut directives = Vec::new();
    for (commands, number) in model.lines.iter().zip(&ready.expansion.numbers) {
        let calls = commands.calls();
        for usage in calls.filter_map(|call| call.filecheck_usage(inherited.map(String::as_str))) {
            let found =
                outline::directives(&source, &usage.check_prefixes, &usage.comment_prefixes);
            let checks = found.iter().filter(|it| it.kind != outline::Kind::Comment);
            directives.extend(checks.filter_map(|it| Some((it.line, (*number)?))));
        }
    }
    let within = |lines: Range<usize>| {
        let inside = directives.iter().filter(|(at, _)| lines.contains(at));
        Vec::from_iter(inside.map(|(_, run_line)| *run_line))
    };
    match within(line..line + 1) {
        checkers if checkers.is_empty() => function_around(&source, line).map_or(checkers, within),
        checkers => checkers,
    }
}
