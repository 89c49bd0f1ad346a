//! The format of `update_mir_test_checks.py`: the body of each machine function.

mod placement;
mod registers;

use super::format::Format;
use super::generator::Generator;
use super::header::{Options, Switch};
use super::merge::{Body, Table, prefix_lists};
use super::tools::Release;
use super::{GenerateError, RunLineProblem};
use crate::functions::mir_function;
use crate::text::split_while;
use placement::Placement;

pub(super) fn rewrite(generator: &Generator<'_>) -> Result<Vec<String>, GenerateError> {
    let mut table = Table::new(generator);
    for (run, output) in generator.runs.iter().zip(generator.outputs) {
        let mut functions = functions(output, generator.release);
        if functions.is_empty() {
            return Err(run.error(RunLineProblem::NoFunction));
        }
        for (_, function) in &mut functions {
            function.filter(generator.options)?;
        }
        table.add(run, &functions);
    }
    let runs = prefix_lists(generator.runs);
    Ok(splice(generator, |site, out| {
        for (index, block) in table.blocks(site.function, &runs).iter().enumerate() {
            if index > 0 {
                let indent = indentation(out.last().map_or("", String::as_str));
                out.push(format!("{indent};"));
            }
            block.body.write(generator, block.prefix, site, out);
        }
    }))
}

/// The test without its old checks, and with what `write` adds at each function.
pub(super) fn splice<'a>(
    generator: &Generator<'a>,
    mut write: impl FnMut(&Placement<'a>, &mut Vec<String>),
) -> Vec<String> {
    let lines = generator.body();
    let texts: Vec<&str> = lines.iter().map(|line| line.text).collect();
    let mut sites = placement::sites(&texts);
    // Comments below the old checks stay below the new ones.
    for index in 0..lines.len() {
        let above = (0..index)
            .rev()
            .take_while(|&it| sites[index].is_some() && placement::is_comment_or_blank(texts[it]));
        if let Some(first) = above.filter(|&it| lines[it].is_generated).last() {
            sites.swap(first, index);
        }
    }
    let mut out = vec![generator.header()];
    for (line, site) in lines.iter().zip(sites) {
        if let Some(site) =
            site.filter(|it| !line.is_closed && generator.options.selects(it.function))
        {
            write(&site, &mut out);
        }
        out.extend((!line.is_generated).then(|| line.text.to_owned()));
    }
    out
}

/// The value on a YAML line `key: value`.
fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let value = line.trim_start().strip_prefix(key)?.strip_prefix(':')?;
    Some(value.trim_start())
}

fn starts_body(line: &str) -> bool {
    field(line, "body").is_some_and(|value| value.starts_with('|'))
}

fn indentation(line: &str) -> &str {
    split_while(line, |c| c == ' ').0
}

#[derive(Clone)]
struct MachineFunction<'a> {
    fixed_stack: Vec<&'a str>,
    printed: Vec<&'a str>,
    /// The same lines, with variables for their registers.
    body: Vec<String>,
    /// The positions in `body` before which a filter has left out lines.
    gaps: Vec<usize>,
}

impl Body for MachineFunction<'_> {
    fn absorb(&mut self, other: &Self) -> bool {
        (&self.fixed_stack, &self.body, &self.gaps)
            == (&other.fixed_stack, &other.body, &other.gaps)
    }
}

fn functions(output: &str, release: Release) -> Vec<(&str, MachineFunction<'_>)> {
    let lines: Vec<&str> = output.lines().collect();
    let documents = lines.split(|line| *line == "---").skip(1);
    documents
        .filter_map(|document| MachineFunction::parse(document, release))
        .collect()
}

impl<'a> MachineFunction<'a> {
    fn parse(document: &[&'a str], release: Release) -> Option<(&'a str, Self)> {
        let name = mir_function(document.first()?)?;
        let (head, body) = document.split_at(document.iter().position(|line| starts_body(line))?);
        let body = &body[1..body.iter().position(|line| *line == "...")?];
        let body = body.strip_suffix(&[""]).unwrap_or(body);
        let fixed_stack = (head.iter().copied())
            .skip_while(|line| field(line, "fixedStack").is_none())
            .skip(1)
            .take_while(|line| line.starts_with(' '))
            .collect();
        let (printed, body) = (body.to_vec(), registers::name_all(body, release));
        let gaps = Vec::new();
        Some((
            name,
            Self {
                fixed_stack,
                printed,
                body,
                gaps,
            },
        ))
    }

    /// Filters go by what llc printed, and not by the names of variables. The labels of blocks stay.
    fn filter(&mut self, options: &Options) -> Result<(), GenerateError> {
        let named = std::mem::take(&mut self.body);
        for ((_, is_kept), line) in options.judge(&self.printed)?.into_iter().zip(named) {
            if is_kept || placement::is_block_label(&line) {
                self.body.push(line);
            } else if self.gaps.last() != Some(&self.body.len()) {
                self.gaps.push(self.body.len());
            }
        }
        if !self.gaps.is_empty() {
            registers::define_at_first_mention(&mut self.body);
        }
        Ok(())
    }

    fn write(
        &self,
        generator: &Generator<'_>,
        prefix: &str,
        site: &Placement<'_>,
        out: &mut Vec<String>,
    ) {
        let skipped = usize::from(site.in_only_block);
        let body = self.body.get(skipped..).unwrap_or_default();
        let indent = body
            .first()
            .map_or(site.indentation, |line| indentation(line));
        if body.is_empty() && self.gaps.is_empty() {
            return;
        }
        // Beside checks of assembly, those of MIR start in the same column.
        let start = match generator.host == Some(Format::Assembly) && generator.comment == ";" {
            true => format!("; {prefix}"),
            false => format!("{indent}; {prefix}"),
        };
        out.push(format!("{start}-LABEL: name: {}", site.function));
        if generator.options.has(Switch::FixedStack) {
            out.push(format!("{start}: fixedStack:"));
            out.extend(
                self.fixed_stack
                    .iter()
                    .map(|line| format!("{start}-NEXT: {line}")),
            );
        }
        let mut suffix = "";
        for (line, position) in body.iter().zip(skipped..) {
            if self.gaps.binary_search(&position).is_ok() {
                suffix = "";
            }
            if line.trim().is_empty() {
                if suffix.is_empty() && !self.gaps.is_empty() {
                    continue;
                }
                // Blank lines are indented, so -EMPTY would not match them.
                out.push([&start, "-NEXT: {{", line, "$}}"].concat());
                continue;
            }
            let text = line.get(indent.len()..).unwrap_or_default();
            out.push(format!("{start}{suffix}: {text}").trim_end().to_owned());
            suffix = "-NEXT";
        }
    }
}
