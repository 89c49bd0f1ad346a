//! The format of `update_cc_test_checks.py`: the IR of each function, above its source.

mod syntax_tree;

use std::collections::{BTreeMap, HashSet};

use super::generator::{Generator, TestLine};
use super::header::HeaderRegex;
use super::header::{Globals, Switch};
use super::ir;
use super::layout::{Splicer, Writer};
use super::merge::prefix_lists;
use super::{GenerateError, RunLineProblem};
use crate::functions::defined_function;
use syntax_tree::SourceFunction;

pub(super) fn rewrite(generator: &Generator<'_>) -> Result<Vec<String>, GenerateError> {
    let (table, writer) = ir::read(generator)?;
    let (mut splicer, lines) = Splicer::new(generator, &table, writer);
    match generator.options.has(Switch::GeneratedFunctions) {
        true => splicer.at_end(&lines),
        false => above_definitions(generator, &mut splicer, &lines)?,
    }
    Ok(splicer.finish())
}

fn above_definitions<'a>(
    generator: &'a Generator<'a>,
    splicer: &mut Splicer<'a, impl Writer>,
    lines: &[TestLine<'_>],
) -> Result<(), GenerateError> {
    let definitions = definitions(generator)?;
    let runs = prefix_lists(generator.runs);
    let mut owes_globals = generator.options.globals() != Globals::None;
    for line in lines {
        if line.is_generated {
            continue;
        }
        if !line.is_closed {
            let mut written = HashSet::new();
            for function in definitions.get(&line.number).into_iter().flatten() {
                // The line may be one of an included file.
                let is_here = line.text.contains(&function.mark);
                if !is_here
                    || !is_selected(generator, function)?
                    || !written.insert(&function.symbol)
                {
                    continue;
                }
                if std::mem::take(&mut owes_globals) {
                    splicer.writer.before_functions(&mut splicer.out);
                }
                splicer
                    .out
                    .extend((written.len() > 1).then(|| "//".to_owned()));
                splicer.write(&function.symbol, &runs);
            }
        }
        splicer.out.push(line.text.to_owned());
    }
    Ok(())
}

fn is_selected(
    generator: &Generator<'_>,
    function: &SourceFunction,
) -> Result<bool, GenerateError> {
    let patterns = &generator.options.function_patterns;
    Ok(patterns.is_empty() || HeaderRegex::any_matches(patterns, &function.name)?)
}

/// The functions that start on each line. Only Clang knows their symbols. Its syntax tree can be
/// huge, so a RUN line is asked only if it prints a function that the earlier ones do not.
fn definitions(
    generator: &Generator<'_>,
) -> Result<BTreeMap<usize, Vec<SourceFunction>>, GenerateError> {
    let mut by_line: BTreeMap<usize, Vec<SourceFunction>> = BTreeMap::new();
    let mut seen = HashSet::new();
    for (run, output) in generator.runs.iter().zip(generator.outputs) {
        let known = seen.len();
        seen.extend(output.lines().filter_map(defined_function));
        if seen.len() == known {
            continue;
        }
        let found = syntax_tree::definitions(&generator.tools.syntax_tree(run)?)
            .map_err(|error| run.error(RunLineProblem::SyntaxTree(error)))?;
        for definition in found {
            by_line.entry(definition.line).or_default().push(definition);
        }
    }
    Ok(by_line)
}
