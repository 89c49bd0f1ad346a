//! The format of `update_mir_test_checks.py`: the body of each machine function.

mod placement;
mod registers;

use super::format::Format;
use super::header::{Options, Switch};
use super::job::{Job, Protection};
use super::merge::{Body, Table, prefix_lists};
use super::text::{is_word, split_while};
use super::tools::Release;
use placement::{Role, Site};

pub(super) fn rewrite(job: &Job<'_>) -> Result<Vec<String>, String> {
    let mut table = Table::new();
    for (run, output) in job.runs.iter().zip(job.outputs) {
        let mut functions = functions(output, job.release);
        if functions.is_empty() {
            return Err(run.no_function());
        }
        for (_, function) in &mut functions {
            function.filter(job.options)?;
        }
        table.add(run, &functions);
    }
    let runs = prefix_lists(job.runs);
    splice(job, |site, out| {
        for (index, block) in table.blocks(site.function, &runs).iter().enumerate() {
            if index > 0 {
                let indent = indentation(out.last().map_or("", String::as_str));
                out.push(format!("{indent};"));
            }
            block.body.write(job, block.prefix, site, out);
        }
    })
}

/// The test without its old checks, and with what `write` adds at each function.
pub(super) fn splice<'a>(
    job: &Job<'a>,
    mut write: impl FnMut(&Site<'a>, &mut Vec<String>),
) -> Result<Vec<String>, String> {
    let lines = job.body()?;
    let texts: Vec<&str> = lines.iter().map(|line| line.text).collect();
    let mut out = vec![job.header()];
    for (line, Role { in_function, site }) in lines.iter().zip(placement::roles(&texts)) {
        let is_enabled = line.protection != Some(Protection::Disabled);
        if let Some(site) = site.filter(|it| is_enabled && job.options.selects(it.function)) {
            write(&site, &mut out);
        }
        if !in_function || line.protection.is_some() || !is_stale(job, line.text) {
            out.push(line.text.to_owned());
        }
    }
    Ok(out)
}

fn is_stale(job: &Job<'_>, line: &str) -> bool {
    // Before LLVM 21, the script removes every comment, and even the checks of other RUN lines.
    let drops_comments = job.release < Release(21) && job.options.format == Format::Mir;
    job.owns(line)
        || match line.trim_start() {
            ";" => true,
            text => {
                text.starts_with(';') && drops_comments && !job.is_mixed && !job.is_others(line)
            }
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
    /// The positions in `body` before which a filter has left out lines.
    gaps: Vec<usize>,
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
        let gaps = Vec::new();
        Some((
            name,
            Self {
                fixed_stack,
                body,
                gaps,
            },
        ))
    }

    /// The labels of blocks always stay.
    fn filter(&mut self, options: &Options) -> Result<(), String> {
        for (line, is_kept) in options.judge(std::mem::take(&mut self.body))? {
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

    fn write(&self, job: &Job<'_>, prefix: &str, site: &Site<'_>, out: &mut Vec<String>) {
        let skipped = usize::from(site.in_only_block);
        let body = self.body.get(skipped..).unwrap_or_default();
        let indent = body
            .first()
            .map_or(site.indentation, |line| indentation(line));
        if body.is_empty() && self.gaps.is_empty() {
            return;
        }
        // Beside checks of assembly, those of MIR start in the same column.
        let start = match job.host == Some(Format::Assembly) && job.comment == ";" {
            true => format!("; {prefix}"),
            false => format!("{indent}; {prefix}"),
        };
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
