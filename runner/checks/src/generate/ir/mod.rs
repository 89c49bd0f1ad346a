//! The format of `update_test_checks.py`: the IR of each function, with variables for its values.

mod align;
mod function;
mod globals;
mod scan;
mod stable;
mod tbaa;
mod variables;

use std::collections::HashMap;

use super::format::Format;
use super::generator::Generator;
use super::header::{Globals, Switch};
use super::layout::{self, Writer};
use super::merge::{Body, CheckBlock, Table};
use super::tools::Release;
use super::{GenerateError, RunLineProblem};
use crate::functions::{called_name, defined_function};
use crate::text::Check;
use function::IrFunction;
use globals::GlobalDefinitions;
use variables::{GlobalVariables, Namer};

pub(super) fn rewrite(generator: &Generator<'_>) -> Result<Vec<String>, GenerateError> {
    let (table, writer) = read(generator)?;
    Ok(layout::splice(generator, &table, writer))
}

/// The functions in the outputs, and what writes their checks.
pub(super) fn read<'a>(
    generator: &'a Generator<'a>,
) -> Result<(Table<'a, IrFunction>, IrWriter<'a>), GenerateError> {
    let options = generator.options;
    let mut globals = GlobalVariables::default();
    let mut table = Table::new(generator);
    let mut definitions = GlobalDefinitions::default();
    for (run, output) in generator.runs.iter().zip(generator.outputs) {
        let functions = function::all_in(output, options)?;
        let is_module = output.starts_with("; ModuleID");
        if functions.is_empty() && !(is_module && options.globals() == Globals::All) {
            return Err(run.error(RunLineProblem::NoFunction));
        }
        for prefix in run.prefixes.iter().filter(|_| options.version >= 6) {
            (globals.type_names.entry(prefix.clone())).or_insert_with(|| tbaa::type_names(output));
        }
        table.add(run, &functions);
        definitions.add(run, output, options)?;
    }
    let writer = IrWriter {
        generator,
        definitions,
        globals,
        old_checks: old_checks(generator),
    };
    Ok((table, writer))
}

/// What starts each line of checks.
fn marker(generator: &Generator<'_>) -> &'static str {
    if generator.options.format == Format::Clang {
        "//"
    } else {
        ";"
    }
}

/// The patterns under each label, by function and prefix.
type OldChecks<'a> = HashMap<(&'a str, &'a str), Vec<&'a str>>;

fn old_checks<'a>(generator: &Generator<'a>) -> OldChecks<'a> {
    let mut found = OldChecks::new();
    if generator.options.has(Switch::ResetNames) || generator.options.format == Format::Clang {
        return found;
    }
    let parse = |line: &&'a str| Check::under(line, generator.prefixes);
    let checks: Vec<Option<Check<'a>>> = generator.lines.iter().map(parse).collect();
    let blocks = checks.chunk_by(|this, next| match (this, next) {
        (Some(this), Some(next)) => this.prefix == next.prefix && next.suffix != "-LABEL",
        _ => false,
    });
    for block in blocks {
        let [Some(label), rest @ ..] = block else {
            continue;
        };
        let short = label
            .pattern
            .strip_prefix('@')
            .filter(|_| generator.release >= Release(21));
        let name = defined_function(label.pattern).or_else(|| called_name(short?));
        if let Some(name) = name.filter(|_| label.suffix == "-LABEL") {
            let body = rest
                .iter()
                .flatten()
                .filter(|check| check.suffix != "-SAME");
            found.insert(
                (name, label.prefix),
                body.map(|check| check.pattern).collect(),
            );
        }
    }
    found
}

pub(super) struct IrWriter<'a> {
    generator: &'a Generator<'a>,
    definitions: GlobalDefinitions<'a>,
    globals: GlobalVariables,
    old_checks: OldChecks<'a>,
}

impl IrWriter<'_> {
    fn block(&mut self, name: &str, block: &CheckBlock<'_, IrFunction>, out: &mut Vec<String>) {
        let (options, function) = (self.generator.options, block.body);
        let (start, spelled) = (
            format!("{} {}", self.marker(), block.prefix),
            &function.name,
        );
        // The script forgets `-p` when it writes the checks at the end.
        let literal =
            options.has(Switch::PreserveNames) && !options.has(Switch::GeneratedFunctions);
        let mut namer = Namer::new(self.generator, &self.globals, block.scope, literal);

        if !function.attributes.is_empty() {
            out.push(format!("{start}: Function Attrs: {}", function.attributes));
        }
        let signature = function.checked_signature(self.generator);
        let signature = namer.signature(&signature);
        let label = match options.version {
            2.. => format!("{start}-LABEL: define {}@{spelled}", function.result),
            _ if options.has(Switch::Signature) => {
                format!("{start}-LABEL: define {{{{[^@]+}}}}@{spelled}")
            }
            _ => format!("{start}-LABEL: @{spelled}"),
        };
        if signature.contains("[[") {
            // A label cannot hold variables.
            let (open, rest) = signature.split_at(usize::from(options.version >= 3));
            out.extend([label + open, format!("{start}-SAME: {rest}")]);
        } else {
            out.push(label + &signature);
        }
        if function.is_bare() {
            return;
        }

        let body: Vec<&str> = function.checked.lines().collect();
        let old = self
            .old_checks
            .get(&(name, block.prefix))
            .map_or(&[][..], Vec::as_slice);
        let suffix = if options.leaves_gaps() { "" } else { "-NEXT" };
        let mut after_blank = false;
        for (line, printed) in namer.code(&body, old).into_iter().zip(&body) {
            if printed.is_empty() && options.version >= 7 {
                out.push(format!("{start}-EMPTY:"));
                continue;
            }
            match (line.is_empty(), after_blank) {
                (true, _) => {}
                (false, true) => out.push(format!("{start}:       {line}")),
                (false, false) => out.push(format!("{start}{suffix}:  {line}")),
            }
            after_blank = line.is_empty();
        }
        out.push(self.marker().to_owned());
        let defined = namer.into_new_globals();
        self.globals.record(block.prefix, defined);
    }
}

impl Writer for IrWriter<'_> {
    type Body = IrFunction;

    fn marker(&self) -> &'static str {
        marker(self.generator)
    }

    fn function(
        &mut self,
        name: &str,
        blocks: &[CheckBlock<'_, IrFunction>],
        out: &mut Vec<String>,
    ) {
        for block in blocks {
            self.block(name, block, out);
        }
    }

    fn before_functions(&mut self, out: &mut Vec<String>) {
        (self.definitions).write(
            globals::BEFORE_FUNCTIONS,
            self.generator,
            &mut self.globals,
            out,
        );
    }

    fn after_functions(&mut self, out: &mut Vec<String>) {
        (self.definitions).write(
            globals::AFTER_FUNCTIONS,
            self.generator,
            &mut self.globals,
            out,
        );
    }
}
