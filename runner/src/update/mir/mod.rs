//! The format of `update_mir_test_checks.py`: the body of each machine function.

mod placement;
mod registers;

use super::header::Switch;
use super::merge::{Body, Table, prefix_lists};
use super::text::{is_word, split_while};
use super::{Job, Release};
use placement::{Role, Site};

pub(super) fn rewrite(job: &Job<'_>) -> Result<Vec<String>, String> {
    let mut table = Table::new();
    for (run, output) in job.runs.iter().zip(&job.outputs) {
        let functions = functions(output, job.release);
        if functions.is_empty() {
            return Err(run.no_function());
        }
        table.add(run, &functions);
    }
    let runs = prefix_lists(&job.runs);
    let header = job.header();
    let lines: Vec<&str> = job
        .lines
        .iter()
        .copied()
        .filter(|line| *line != header)
        .collect();
    let mut out = vec![header];
    for (line, Role { in_function, site }) in lines.iter().zip(placement::roles(&lines)) {
        if let Some(site) = site {
            for (index, block) in table.blocks(site.function, &runs).iter().enumerate() {
                if index > 0 {
                    let indent = indentation(out.last().map_or("", String::as_str));
                    out.push(format!("{indent};"));
                }
                block.body.write(job, block.prefix, &site, &mut out);
            }
        }
        if !(in_function && is_stale(job, line)) {
            out.push((*line).to_owned());
        }
    }
    Ok(out)
}

fn is_stale(job: &Job<'_>, line: &str) -> bool {
    job.owns(line)
        || match line.trim_start() {
            ";" => true,
            // Before LLVM 21, the script removes every comment.
            text => text.starts_with(';') && job.release < Release(21),
        }
}

/// The function that a `name:` line introduces.
pub(super) fn function_name(line: &str) -> Option<&str> {
    let value = field(line, "name")?;
    let (name, _) = split_while(value, |c| is_word(c) || c == '.' || c == '-');
    Some(name).filter(|name| !name.is_empty())
}

/// The value on a YAML line `key: value`.
fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    Some(
        line.trim_start()
            .strip_prefix(key)?
            .strip_prefix(':')?
            .trim_start(),
    )
}

fn starts_body(line: &str) -> bool {
    field(line, "body").is_some_and(|value| value.starts_with('|'))
}

fn indentation(line: &str) -> &str {
    split_while(line, |c| c == ' ').0
}

#[derive(Clone, PartialEq)]
struct MachineFunction<'a> {
    fixed_stack: Vec<&'a str>,
    body: Vec<String>,
}

impl Body for MachineFunction<'_> {
    fn absorb(&mut self, other: &Self) -> bool {
        self == other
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
        let name = function_name(document.first()?)?;
        let (head, body) = document.split_at(document.iter().position(|line| starts_body(line))?);
        let body = &body[1..body.iter().position(|line| *line == "...")?];
        let body = body.strip_suffix(&[""]).unwrap_or(body);
        let fixed_stack = (head.iter().copied())
            .skip_while(|line| field(line, "fixedStack").is_none())
            .skip(1)
            .take_while(|line| line.starts_with(' '))
            .collect();
        let body = registers::name_all(body, release);
        Some((name, Self { fixed_stack, body }))
    }

    fn write(&self, job: &Job<'_>, prefix: &str, site: &Site<'_>, out: &mut Vec<String>) {
        let body = self
            .body
            .get(usize::from(site.in_only_block)..)
            .unwrap_or_default();
        let Some(first) = body.first() else { return };
        let indent = indentation(first);
        let start = format!("{indent}; {prefix}");
        out.push(format!("{start}-LABEL: name: {}", site.function));
        if job.options.has(Switch::FixedStack) {
            out.push(format!("{start}: fixedStack:"));
            out.extend(
                self.fixed_stack
                    .iter()
                    .map(|line| format!("{start}-NEXT: {line}")),
            );
        }
        let mut suffix = "";
        for line in body {
            if line.trim().is_empty() {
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
