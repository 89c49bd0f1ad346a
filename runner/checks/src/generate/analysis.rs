//! The format of `update_analyze_test_checks.py`: what an analysis prints for each function.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::generator::Generator;
use super::layout::{self, Writer};
use super::merge::{self, Body, CheckBlock, Table, prefix_lists};
use super::mir;
use super::tools::Release;
use super::{GenerateError, RunLineProblem};
use crate::text::{escape, map_lines, split_name, tidy};

/// The ways in which opt starts a function's section, in order of preference. `label` is what the
/// check of that line holds before the quoted name.
const HEADINGS: [Heading; 4] = [
    Heading {
        start: "Printing analysis '",
        label: "",
    },
    Heading {
        start: ": Checking a loop in '",
        label: "",
    },
    Heading {
        start: "VPlan for loop in '",
        label: "VPlan for loop in ",
    },
    Heading {
        start: "Test VPlan for function '",
        label: "Test VPlan for function ",
    },
];

struct Heading {
    start: &'static str,
    label: &'static str,
}

#[derive(Clone, PartialEq)]
struct Section {
    label: String,
    checked: String,
}

impl Body for Section {
    fn absorb(&mut self, other: &Self) -> bool {
        self == other
    }

    fn is_bare(&self) -> bool {
        self.checked.is_empty()
    }
}

pub(super) fn is_in(output: &str) -> bool {
    HEADINGS.iter().any(|it| output.contains(it.start))
}

pub(super) fn rewrite(generator: &Generator<'_>) -> Result<Vec<String>, GenerateError> {
    let mut table = Table::new(generator);
    for (run, output) in generator.runs.iter().zip(generator.outputs) {
        let sections = match run.feeder().name() {
            "llc" => machine_sections(output),
            _ => sections(output),
        };
        if sections.is_empty() {
            return Err(run.error(RunLineProblem::NoHeading));
        }
        let mut functions = Vec::new();
        for (name, Section { label, checked }) in sections {
            let body = escape(
                &generator.options.filter(checked)?,
                generator.release < Release(23),
            );
            let mut is_first = true;
            let body = map_lines(&body, |line| tidy(line, std::mem::take(&mut is_first)));
            let checked = merge::checked_part(name, &body);
            functions.push((name, Section { label, checked }));
        }
        table.add(run, &functions);
    }
    let mut writer = AnalysisWriter {
        generator,
        indentation: "",
        addresses: HashMap::new(),
    };
    if generator.comment != "#" {
        return Ok(layout::splice(generator, &table, writer));
    }
    let runs = prefix_lists(generator.runs);
    Ok(mir::splice(generator, |site, out| {
        writer.indentation = site.indentation;
        let blocks = table.blocks(site.function, &runs);
        writer.function(site.function, &blocks, out);
    }))
}

/// opt's output, by function.
fn sections(output: &str) -> Vec<(&str, Section)> {
    let Some(heading) = HEADINGS.iter().find(|it| output.contains(it.start)) else {
        return Vec::new();
    };
    let lines: Vec<&str> = output.lines().collect();
    let chunks = lines.chunk_by(|_, next| !next.contains(heading.start));
    let section = |chunk: &[&'_ str]| {
        let mut body = &chunk[1..];
        if heading.label.is_empty() {
            body = &body[body
                .iter()
                .take_while(|line| line.trim().is_empty())
                .count()..];
        } else {
            body = body.strip_suffix(&[""]).unwrap_or(body);
        }
        body.iter()
            .flat_map(|line| [line, "\n"])
            .collect::<String>()
    };
    let mut sections = Vec::new();
    for chunk in chunks {
        let Some((_, rest)) = chunk[0].split_once(heading.start) else {
            continue;
        };
        let quoted = rest.split_once("' for function '").map_or(rest, |it| it.1);
        let (name, after) = split_name(quoted);
        if after.starts_with('\'') {
            let label = format!("{}'{name}'", heading.label);
            let checked = section(chunk);
            sections.push((name, Section { label, checked }));
        }
    }
    sections
}

/// llc's output, by function. Each printer words its heading in its own way, so the whole line is the
/// label. Several printers make one section, and the MIR that follows them is left out.
fn machine_sections(output: &str) -> Vec<(&str, Section)> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?:^\S.* (?:machine function:?|for function:) ['@]?|^name: @)([\w.$-]+)('?:?)$",
        )
        .expect("valid")
    });
    let mut sections: Vec<(&str, Section)> = Vec::new();
    for line in output
        .lines()
        .take_while(|line| !matches!(*line, "---" | "--- |"))
    {
        let heading = HEADING
            .captures(line)
            .and_then(|found| Some((found.get(1)?, found.get(2)?)));
        match (heading, sections.last_mut()) {
            (Some((name, end)), last) if last.as_ref().is_none_or(|it| it.0 != name.as_str()) => {
                let anchor = if end.is_empty() { "{{$}}" } else { "" };
                let (label, checked) = (format!("{line}{anchor}"), String::new());
                sections.push((name.as_str(), Section { label, checked }));
            }
            // A line of blanks is not empty to FileCheck.
            (_, Some((_, section))) if line.trim().is_empty() && !line.is_empty() => {
                section.checked.extend([BLANKS, "\n"]);
            }
            (_, Some((_, section))) => section.checked.extend([line, "\n"]),
            _ => {}
        }
    }
    sections
}

/// Stands for a line that holds only blanks, until it is written.
const BLANKS: &str = "\0";

struct AnalysisWriter<'a> {
    generator: &'a Generator<'a>,
    indentation: &'a str,
    /// The number of each address, in order of appearance.
    addresses: HashMap<String, usize>,
}

impl AnalysisWriter<'_> {
    /// Groups of pointers are named by their address, which becomes a variable.
    fn hide_addresses(&mut self, line: &str, defined: &mut HashSet<usize>) -> String {
        static ADDRESS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(0x[0-9a-f]+)(\)?:)").expect("valid"));
        let replace = |found: &Captures<'_>| {
            let next = self.addresses.len() + 1;
            let number = *self.addresses.entry(found[1].to_owned()).or_insert(next);
            let pattern = if defined.insert(number) {
                ":0x[0-9a-f]+"
            } else {
                ""
            };
            format!("[[GRP{number}{pattern}]]{}", &found[2])
        };
        ADDRESS.replace_all(line, replace).into_owned()
    }
}

impl Writer for AnalysisWriter<'_> {
    type Body = Section;

    fn function(&mut self, _name: &str, blocks: &[CheckBlock<'_, Section>], out: &mut Vec<String>) {
        for CheckBlock { prefix, body, .. } in blocks {
            let start = format!("{}; {prefix}", self.indentation);
            out.push(format!("{start}-LABEL: {}", body.label));
            let mut defined = HashSet::new();
            for line in body.checked.lines() {
                let may_follow_more =
                    line.contains("VPlan") && self.generator.release >= Release(23);
                let is_next = !self.generator.options.leaves_gaps() && !may_follow_more;
                let suffix = if is_next { "-NEXT" } else { "" };
                out.push(match line {
                    "" => format!("{start}-EMPTY:"),
                    BLANKS => format!("{start}{suffix}:  {{{{^ $}}}}"),
                    _ => format!(
                        "{start}{suffix}:  {}",
                        self.hide_addresses(line, &mut defined)
                    ),
                });
            }
            out.extend((!body.is_bare()).then(|| format!("{};", self.indentation)));
        }
    }
}
