//! The format of `update_cc_test_checks.py`: the IR of each function, above its source.

mod syntax_tree;

use std::collections::{BTreeMap, HashSet};

use litrun_shell::commands::Input;

use super::header::{Globals, Switch};
use super::ir;
use super::job::{Job, Line};
use super::layout::{Splicer, Writer};
use super::merge::prefix_lists;
use super::pattern::Pattern;
use super::text::defined_function;
use super::tools::Splice;
use crate::support::quote;
use syntax_tree::Definition;

pub(super) fn rewrite(job: &Job<'_>) -> Result<Vec<String>, String> {
    let (table, writer) = ir::read(job)?;
    let (mut splicer, lines) = Splicer::new(job, &table, writer);
    match job.options.has(Switch::GeneratedFunctions) {
        true => splicer.at_end(&lines),
        false => above_definitions(job, &mut splicer, &lines)?,
    }
    Ok(splicer.finish())
}

fn above_definitions<'a>(
    job: &'a Job<'a>,
    splicer: &mut Splicer<'a, impl Writer>,
    lines: &[Line<'_>],
) -> Result<(), String> {
    let definitions = definitions(job)?;
    let runs = prefix_lists(job.runs);
    let mut owes_globals = job.options.globals() != Globals::None;
    for line in lines {
        if line.is_generated {
            continue;
        }
        if !line.is_closed {
            let mut written = HashSet::new();
            for function in definitions.get(&line.number).into_iter().flatten() {
                // The line may be one of an included file.
                let is_here = line.text.contains(&function.mark);
                if !is_here || !is_selected(job, function)? || !written.insert(&function.symbol) {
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

fn is_selected(job: &Job<'_>, function: &Definition) -> Result<bool, String> {
    let patterns = &job.options.function_patterns;
    Ok(patterns.is_empty() || Pattern::any_matches(patterns, &function.name)?)
}

/// The functions that start on each line. Only Clang knows their symbols. Its syntax tree can be
/// huge, so a RUN line is asked only if it prints a function that the earlier ones do not.
fn definitions(job: &Job<'_>) -> Result<BTreeMap<usize, Vec<Definition>>, String> {
    let mut by_line: BTreeMap<usize, Vec<Definition>> = BTreeMap::new();
    let mut seen = HashSet::new();
    for (run, output) in job.runs.iter().zip(job.outputs) {
        let known = seen.len();
        seen.extend(output.lines().filter_map(defined_function));
        if seen.len() == known {
            continue;
        }
        let clang = &run.stages()[0];
        let dump = match clang.has_flag("cc1") {
            true => "-ast-dump=json",
            false => "-Xclang -ast-dump=json",
        };
        let words = (clang.wrappers.iter().chain([&clang.program])).chain(&clang.args);
        let input = match &clang.input {
            Input::File(file) => {
                format!("< {}", quote::word(&file.to_string_lossy()))
            }
            _ => String::new(),
        };
        let command = format!(
            "{} -fsyntax-only -o - {dump} {input} > {}",
            quote::command(&words.collect::<Vec<_>>()),
            job.tools.file("tree")
        );
        job.tools.execute(vec![Splice::instead_of(run, command)])?;
        let found = (job.tools.take("tree").map_err(|error| error.to_string()))
            .and_then(|json| syntax_tree::definitions(&json).map_err(|error| error.to_string()))
            .map_err(|why| run.error(&format!("cannot read Clang's syntax tree: {why}")))?;
        for definition in found {
            by_line.entry(definition.line).or_default().push(definition);
        }
    }
    Ok(by_line)
}
